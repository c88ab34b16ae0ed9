"""The review of doubtful clips: its half in the kernel. Its half in the browser is `review.js`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from melbook.audit.findings import Audit
from melbook.corpus.corrections import corrections_of, save_correction
from melbook.corpus.records import DOUBTFUL, Manifest, Record
from melbook.errors import counted
from melbook.media.audio_stream import mixed_down
from melbook.plot.display import show_table
from melbook.plot.interactive import has_a_reader
from melbook.recording.widget import AnsweringWidget, Message, playable, show_widget, source

_PAST_MENDING = ("missing", "broken", "silent", "too long", "leak", "rate")  # listening decides nothing about these
_LONGEST_PLAYED = 60  # seconds
_MOST_IN_A_REPORT = 30  # each player makes the report larger


@dataclass(frozen=True)
class Doubtful:
    record: Record
    why: str
    is_left_out: bool = False


def doubtful_clips(clips: Audit | Sequence[Record]) -> list[Doubtful]:
    """Those with a finding, then those of whose text the cutting was unsure, then the others that were reviewed."""
    audit = clips if isinstance(clips, Audit) else None
    records = clips.records if isinstance(clips, Audit) else clips
    manifest = audit.manifest if audit else clips
    reasons: dict[int, list[str]] = defaultdict(list)
    for finding in audit.findings if audit else ():
        reasons[finding.index] += [] if finding.kind in _PAST_MENDING else [f"{finding.kind}: {finding.reason}"]
    left_out = {finding.index for finding in audit.faults()} if audit else set()
    found = [Doubtful(records[index], "; ".join(why), index in left_out) for index, why in reasons.items() if why]
    unsure = sorted((each for each in records if each.doubt >= DOUBTFUL), key=lambda each: -each.doubt)
    found += [Doubtful(each, str(each.extras.get("remark") or "")) for each in unsure]
    before = (manifest.unreviewed if isinstance(manifest, Manifest) else None) or records  # with the dropped ones
    found += [Doubtful(each, "") for each, decided in zip(before, corrections_of(before), strict=True) if decided]
    # Each is held as it was before any review, since that is how the next run will look it up.
    originals = {(each.id, each.paths, each.start): each for each in before}
    first: dict[object, Doubtful] = {}
    for each in found:
        key = each.record.id, each.record.paths, each.record.start
        first.setdefault(key, replace(each, record=replace(each.record, texts=originals[key].texts)))
    return [each for each in first.values() if each.record.media_type == "audio" and len(each.record.texts) < 2]


class Review(AnsweringWidget):
    _esm = source(Path(__file__).with_name("review.js"))

    def __init__(self, clips: Sequence[Doubtful], **traits: object) -> None:
        super().__init__(**traits)
        self.clips = clips

    def _described(self, clips: Sequence[Doubtful]) -> list[Message]:
        return [
            {"name": clip.record.id, "why": clip.why, "keep": decided.keep if decided else None}
            | {"text": decided.text if decided else " ".join(clip.record.texts)}
            | {"fate": "Left out, unless you keep it." if clip.is_left_out else "Used, unless you drop it."}
            for clip, decided in zip(clips, corrections_of([clip.record for clip in clips]), strict=True)
        ]

    def answer(self, request: Message, buffers: Sequence[bytes]) -> Message:
        if request["action"] == "list":
            return {"clips": self._described(self.clips)}
        clip = self.clips[request["index"]]
        if request["action"] == "play":
            return playable(mixed_down(clip.record.sound(_LONGEST_PLAYED)))
        save_correction(clip.record, request["text"], request["keep"])
        return self._described([clip])[0]


def show_review(clips: Audit | Sequence[Record]) -> None:
    """Show every doubtful clip of an audit or a cutting, to play, keep or drop, and to correct its text.

    Each decision is saved at once, for this user and outside any run folder. From then on `find_clips`, `audit_corpus`
    and `prepare_corpus` apply it to that recording. Outside JupyterLab, this shows a table of the first thirty.
    """
    doubtful = doubtful_clips(clips)
    stand_in = f"Worth a listen: {counted(len(doubtful), 'clip')}. Run this notebook in JupyterLab to correct any."
    if not doubtful:
        print("No clip needs a listen.")
    elif has_a_reader():
        show_widget(partial(Review, doubtful, language=getattr(clips, "language", None) or ""), stand_in)
    else:
        print(stand_in)
        shown = [(each.record, each.why or "reviewed") for each in doubtful[:_MOST_IN_A_REPORT]]
        show_table([{"clip": x.id, "why": why, "text": " ".join(x.texts), "sound": x.preview()} for x, why in shown])
