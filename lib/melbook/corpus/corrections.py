"""What a person decided on hearing a clip: keep it, with this text, or drop it.

Each run has a new folder, so the decisions are stored once for the user, and find their clips by the recording's
content. They thus hold for every run, wherever the recording is moved.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from melbook.corpus.decoding import content_digest
from melbook.corpus.records import Manifest, Record
from melbook.errors import MelbookError, check_fields, check_version, counted
from melbook.files.reading import read_json
from melbook.files.writing import write_json

FORMAT_VERSION = 1
_LOCK_PATIENCE = 30  # seconds


@dataclass(frozen=True)
class Correction:
    file: str
    """Only for a person who reads the stored list."""
    checksum: str
    start: float | None
    end: float | None
    was: str
    """The text that the clip had."""
    text: str
    keep: bool
    speaker: int | None = None
    """Whose voice it was kept for, if the audit had chosen among several people."""

    def is_of(self, record: Record) -> bool:
        """For a record of the same file. A text that has been changed since was not the one that was judged."""
        return (self.start, self.end) == (record.start, record.end) and _text(record) in (self.was, self.text)

    def overlaps(self, record: Record) -> bool:
        return max(self.start or 0, record.start or 0) + 0.5 < min(self.end or np.inf, record.end or np.inf)


def corrections_file() -> Path:
    return Path(os.environ.get("MELBOOK_CORRECTIONS") or platformdirs.user_data_path("melbook") / "corrections.json")


def _text(record: Record) -> str:
    return " ".join(record.texts)


def _stored() -> list[Correction]:
    if not (path := corrections_file()).exists():
        return []
    stored = read_json(path)
    check_version(path, stored.get("format_version") if isinstance(stored, dict) else None, FORMAT_VERSION)
    try:
        for each in stored["corrections"]:
            check_fields("A correction", Correction, each)
        return [Correction(**each) for each in stored["corrections"]]
    except (KeyError, TypeError, AttributeError, MelbookError) as error:
        raise MelbookError(f"{path} is damaged ({error}). Mend it, or move it away to start afresh.") from None


def _of_each_file(records: Sequence[Record]) -> list[list[Correction]]:
    by_checksum: dict[str, list[Correction]] = {}
    for each in _stored():
        by_checksum.setdefault(each.checksum, []).append(each)
    found: list[list[Correction]] = [[] for _ in records]
    for index, record in enumerate(records if by_checksum else ()):
        if record.media_type != "image" and record.paths and "://" not in record.paths[0]:
            with suppress(MelbookError):  # the audit names a file that cannot be read
                found[index] = by_checksum.get(content_digest(record.paths[0]), [])
    return found


def corrections_of(records: Sequence[Record]) -> list[Correction | None]:
    pairs = zip(records, _of_each_file(records), strict=True)
    return [next((each for each in near if each.is_of(record)), None) for record, near in pairs]


def save_correction(record: Record, text: str, keep: bool | None, speaker: int | None = None) -> None:
    """Store a decision in place of any earlier one for this clip. With `keep` None, only forget that one."""
    if "://" in record.paths[0]:
        raise MelbookError("Decisions are kept only for files on this computer. Download the clips first.")
    path, checksum, text = corrections_file(), content_digest(record.paths[0]), " ".join(text.split())
    if keep and not text:
        raise MelbookError("A clip that is kept needs its words. Type them, or drop the clip.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock", timeout=_LOCK_PATIENCE):  # two kernels may be reviewing
        stored = _stored()
        own = [each for each in stored if each.checksum == checksum and each.is_of(record)]
        stored = [each for each in stored if each not in own]
        name, was = Path(record.paths[0]).name, own[0].was if own else _text(record)
        if keep is not None:
            stored.append(Correction(name, checksum, record.start, record.end, was, text, keep, speaker))
        write_json(path, {"format_version": FORMAT_VERSION, "corrections": [asdict(each) for each in stored]})


def corrected(manifest: Manifest) -> Manifest:
    """The clips with their corrected texts and without the dropped ones, and a note that says so."""
    manifest = manifest.unreviewed or manifest
    records: list[Record] = []
    applied, nearby = set(), set()
    for record, near in zip(manifest, _of_each_file(manifest), strict=True):
        nearby |= {each for each in near if each.overlaps(record)}
        if own := next((each for each in near if each.is_of(record)), None):
            applied.add(own)
        if own is None or own.keep:
            records.append(replace(record, texts=(own.text,)) if own else record)
    notes = []
    if applied:
        dropped, mended = len(manifest) - len(records), sum(each.keep and each.text != each.was for each in applied)
        notes.append(
            f"Your review is applied: {counted(dropped, 'clip')} dropped, {counted(mended, 'text')} corrected and "
            f"{len(applied) - dropped - mended} kept as written."
        )
    if stale := nearby - applied:
        notes.append(
            f"{counted(len(stale), 'earlier correction is', 'earlier corrections are')} not applied, since the text "
            "or the times of the clip have changed. Listen to it again in the review."
        )
    if not notes:
        return manifest
    origin = "\n".join(filter(None, [manifest.summary(), *notes]))
    result = Manifest(records, manifest.layout, [*manifest.notes, *notes], manifest.language, origin)
    result.unreviewed = manifest
    return result
