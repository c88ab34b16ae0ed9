"""The review of doubtful clips: its half in the kernel. Its half in the browser is `review.js`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from melbook.audit.findings import MUSIC, OTHER_SPEAKER, Audit
from melbook.corpus.corrections import Correction, corrections_of, save_correction
from melbook.corpus.records import DOUBTFUL, Manifest, Record
from melbook.errors import counted
from melbook.media.audio_stream import mixed_down
from melbook.plot.display import show_table
from melbook.plot.interactive import has_a_reader
from melbook.recording.widget import AnsweringWidget, Message, playable, show_widget, source

_PAST_MENDING = ("missing", "broken", "silent", "too long", "leak")  # no decision brings such a clip back
_LONGEST_PLAYED = 60  # seconds
_MOST_IN_A_REPORT = 30  # each player makes the report larger


@dataclass(frozen=True)
class Doubtful:
    record: Record
    why: str
    is_left_out: bool = False
    speaker: int | None = None
    """The number of the speaker whose voice it is to be kept for, if there are several."""


def doubtful_clips(clips: Audit | Sequence[Record]) -> list[Doubtful]:
    """Those with a finding, those of whose text the cutting was unsure, those reviewed before, and other people's."""
    audit = clips if isinstance(clips, Audit) else None
    records, findings = (clips.records, clips.findings) if isinstance(clips, Audit) else (clips, ())
    manifest = audit.manifest if audit else clips
    keys: list[tuple[object, ...]] = [(each.id, each.paths, each.start) for each in records]
    reasons: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for finding in findings:
        if finding.kind not in ("rate", MUSIC):
            reasons[keys[finding.index]].append(f"{finding.kind}: {finding.reason}")
    for key, record in sorted(zip(keys, records, strict=True), key=lambda pair: -pair[1].doubt):
        if record.doubt >= DOUBTFUL:
            reasons.setdefault(key, [str(record.extras.get("remark") or "")])
    # Each is held as it was before any review, since that is how the next run will look it up.
    before = (manifest.unreviewed if isinstance(manifest, Manifest) else None) or records  # with the dropped ones
    originals: dict[tuple[object, ...], Record] = {(each.id, each.paths, each.start): each for each in before}
    for key, decided in zip(originals, corrections_of(list(originals.values())), strict=True):
        if decided:
            reasons.setdefault(key, [])
    left_out = {keys[finding.index] for finding in (audit.faults() if audit else ())}
    lost = {keys[finding.index] for finding in findings if finding.kind in _PAST_MENDING}
    others = {keys[finding.index] for finding in findings if finding.kind == OTHER_SPEAKER}
    sounds = {key for key, each in zip(keys, records, strict=True) if each.media_type == "audio"}
    return [
        Doubtful(originals[key], "; ".join(reasons[key]), key in left_out, audit.speaker if audit else None)
        for key in sorted(reasons, key=others.__contains__)
        if key not in lost and len(originals[key].texts) < 2 and (key in sounds or originals[key].media_type == "audio")
    ]


def _choice(clip: Doubtful, decided: Correction | None) -> bool | None:
    """Which button is down. Someone else's clip that was kept for its text, or for another voice, is still open."""
    if decided is None or (decided.keep and clip.is_left_out and clip.speaker not in (None, decided.speaker)):
        return None
    return decided.keep


class Review(AnsweringWidget):
    _esm = source(Path(__file__).with_name("review.js"))

    def __init__(self, clips: Sequence[Doubtful], **traits: object) -> None:
        super().__init__(**traits)
        self.clips = clips

    def _described(self, clips: Sequence[Doubtful]) -> list[Message]:
        return [
            {"name": clip.record.id, "why": clip.why, "keep": _choice(clip, decided)}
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
        save_correction(clip.record, request["text"], request["keep"], clip.speaker)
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
