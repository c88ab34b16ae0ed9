"""What a cutting leaves in its folder: `clips.jsonl`, and the account of it in `cutting.json`."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from melbook.corpus.corrections import corrected
from melbook.corpus.manifest import read_manifest
from melbook.corpus.records import DOUBTFUL, Manifest, Record
from melbook.errors import MelbookError, check_version, counted
from melbook.files.reading import read_json
from melbook.files.writing import write_json
from melbook.media.audio import Audio
from melbook.media.audio_stream import mixed_down

FORMAT_VERSION = 1
CLIPS, ACCOUNT, REPORT, TRANSCRIPT = "clips.jsonl", "cutting.json", "left_out.txt", "transcript.txt"


@dataclass(frozen=True)
class LeftOut:
    """A stretch of a recording that is in no clip, from `start` to `end` seconds."""

    recording: str
    start: float
    end: float
    reason: str
    heard: str
    remark: str


@dataclass(frozen=True)
class Unread:
    """A passage of the script that was not found in the recording."""

    script: str
    line: int
    text: str


def clock(seconds: float) -> str:
    """As a player shows it, such as 1:02:03.4."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return (f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else f"{minutes}") + f":{tenths / 10:04.1f}"


def _quoted(text: str) -> str:
    return f"“{text}”" if len(text) <= 70 else f"“{text[:40]} … {text[-25:]}”"


@dataclass(frozen=True, repr=False)
class Cutting:
    """The result of `cut_recording`."""

    path: Path
    """The manifest `clips.jsonl`, which `prepare_corpus` and `audit_corpus` take."""
    recordings: dict[str, float]
    """Each file, with its length in seconds."""
    speech_kept: float
    """The share of all the speech that is in a clip, from 0 to 1."""
    labelled_by: str | None
    """The recogniser that wrote the texts, or None where they are the script's."""
    left_out: tuple[LeftOut, ...]
    """Each stretch of the recording that is in no clip, with its `start` and `end` in seconds and its `reason`."""
    unread: tuple[Unread, ...]
    """Each passage of the script that was not heard, with its `line` and `text`."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Cutting({str(self.path)!r})"

    def clips(self) -> Manifest:
        """Read the clips from `clips.jsonl`, with any corrections that have been made to it, or in a review."""
        return corrected(read_manifest(self.path))

    def doubtful(self) -> list[Record]:
        """Return the clips whose text may be wrong, the worst first. Their `extras` have a `doubt` and a `remark`."""
        return sorted((clip for clip in self.clips() if clip.doubt >= DOUBTFUL), key=lambda clip: -clip.doubt)

    def sound(self, recording: str, start: float, end: float) -> Audio:
        """Read a stretch of one of the `recordings`, from the track and the channels that were cut."""
        extras = next((clip.extras for clip in read_manifest(self.path) if clip.paths[0] == recording), {})
        return mixed_down(Record((recording,), (), None, start, end, extras).sound())

    def cautions(self) -> list[str]:
        """Return what someone who makes a voice from these clips should be told."""
        return [f"The texts are model-labelled, by {self.labelled_by}."] * bool(self.labelled_by) + list(self.notes)

    def _describe(self, gap: LeftOut) -> str:
        place = f"{Path(gap.recording).name} " * (len(self.recordings) > 1) + f"{clock(gap.start)}-{clock(gap.end)}"
        detail = gap.remark or (gap.heard and f"heard {_quoted(gap.heard)}")
        return f"  {place} {gap.reason}" + (f": {detail}" if detail else "")

    def summary(self, limit: int | None = 8) -> str:
        """Describe the clips, and list up to `limit` of the stretches left out and of the passages not read."""
        lengths = [(clip.end or 0) - (clip.start or 0) for clip in read_manifest(self.path)]
        lines = [
            f"{counted(len(lengths), 'clip')} of {min(lengths):.1f} to {max(lengths):.1f} s, "
            f"{sum(lengths) / 60:.1f} minutes in all. They hold {self.speech_kept:.0%} of the speech in "
            f"{sum(self.recordings.values()) / 60:.1f} minutes of recording. Worth a listen: {len(self.doubtful())}."
        ]
        if self.labelled_by:
            lines.append(f"The texts are model-labelled, by {self.labelled_by}. {CLIPS} has the most doubtful first.")
        lines += self.notes
        reasons = Counter(gap.reason for gap in self.left_out)
        lists = {
            f"Left out ({', '.join(f'{reason}: {count}' for reason, count in reasons.most_common())}):": [
                self._describe(gap) for gap in self.left_out
            ],
            "In the script, but not heard:": [
                f"  {each.script}, line {each.line}: {_quoted(each.text)}" for each in self.unread
            ],
        }
        for title, items in lists.items():
            rest = len(items) - len(items[:limit])
            lines += [title] * bool(items) + items[:limit] + [f"  and {rest} more, which {REPORT} lists"] * bool(rest)
        return "\n".join(lines)


def write_account(cutting: Cutting, inputs: str) -> None:
    fields = {name: value for name, value in asdict(cutting).items() if name != "path"}
    write_json(cutting.path.with_name(ACCOUNT), {"format_version": FORMAT_VERSION, "inputs": inputs} | fields)


def finished_cutting(folder: Path, inputs: str) -> Cutting | None:
    """What `folder` holds already for these inputs. It is an error if it holds anything else of the same names."""
    present = [folder / name for name in (CLIPS, ACCOUNT, REPORT, TRANSCRIPT) if (folder / name).exists()]
    if not present:
        return None
    account = folder / ACCOUNT
    stored = read_json(account) if account in present else None
    if isinstance(stored, dict):
        check_version(account, stored.get("format_version"), FORMAT_VERSION)
    if not isinstance(stored, dict) or stored.get("inputs") != inputs:
        raise MelbookError(
            f"{present[0]} was made from other inputs, and is not replaced. "
            "Name another folder, or run the notebook from the top for a new one."
        )
    if folder / CLIPS not in present:
        return None
    try:
        left_out, unread = tuple(LeftOut(**x) for x in stored["left_out"]), tuple(Unread(**x) for x in stored["unread"])
        facts = stored["recordings"], stored["speech_kept"], stored["labelled_by"]
        return Cutting(folder / CLIPS, *facts, left_out, unread, tuple(stored["notes"]))
    except (KeyError, TypeError):
        raise MelbookError(
            f"{account} is damaged. Start a new run, or name another folder: what was heard is remembered."
        ) from None
