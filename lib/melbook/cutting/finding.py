"""Whatever a user has, as clips with their text: cut if it needs cutting, and read as it is if not."""

import warnings
from contextlib import suppress
from pathlib import Path

from melbook.corpus.manifest import read_manifest
from melbook.corpus.records import Manifest, Record
from melbook.cutting.cut import RECORDING_SUFFIXES, SCRIPT_SUFFIXES, cut_recording
from melbook.errors import MelbookError, warn
from melbook.files.places import list_files
from melbook.files.writing import PathLike
from melbook.text.espeak import check_language

_LONGEST_CLIP = 20.0  # seconds; what training takes by default
_CLIPS_TRIED = 15


def _is_long(record: Record) -> bool:
    with suppress(MelbookError, IndexError):  # the audit names a file that cannot be read
        return record.sound(_LONGEST_CLIP + 1).seconds > _LONGEST_CLIP
    return False


def _mostly_long(manifest: Manifest) -> bool:
    tried = manifest[:: max(1, len(manifest) // _CLIPS_TRIED)]
    return 2 * sum(map(_is_long, tried)) >= len(tried)


def _script_beside(recording: Path) -> Path | None:
    found = [path for suffix in SCRIPT_SUFFIXES if (path := recording.with_suffix(suffix)).is_file()]
    if len(found) > 1:
        raise MelbookError(f"The script of {recording} could be {found[0].name} or {found[1].name}. Set text to one.")
    return found[0] if found else None


def _scripts_in(folder: Path) -> Path | None:
    return folder if list_files(folder, SCRIPT_SUFFIXES) else None


def find_clips(
    recording: PathLike,
    text: PathLike | None = None,
    *,
    language: str = "en-us",
    folder: PathLike = "cut",
    layout: str = "auto",
    columns: str = "",
    recogniser: str | None = None,
    encoding: str = "auto",
) -> Manifest:
    """Return the clips in `recording`, cutting it first if need be. Their `summary()` says how they were found.

    A corpus of short clips with their texts is read as it is, with the options of `read_manifest`. Anything else is cut
    into `folder` by `cut_recording`. If `text` is not given, the script is the text file with the recording's name, or
    the text files in the recording's folder.
    """
    path, language = Path(recording).expanduser(), check_language(language)
    if not path.exists():
        raise MelbookError(f"recording is {recording}, but there is nothing at {path.absolute()}.")
    if text is None:
        if path.is_dir() or path.suffix.lower() not in RECORDING_SUFFIXES:
            with warnings.catch_warnings(record=True) as notes:  # they hold only if these turn out to be clips
                manifest = read_manifest(path, layout=layout, columns=columns, encoding=encoding)
            if not path.is_dir() or not _mostly_long(manifest):
                for note in notes:
                    warn(str(note.message))
                if not path.is_dir() or any(record.texts for record in manifest):
                    origin = f"These are clips already, so nothing is cut. {manifest.summary()}"
                    return Manifest(list(manifest), manifest.layout, manifest.notes, language, origin)
        text = _scripts_in(path) if path.is_dir() else _script_beside(path)
        warn(f"The script is taken from {text}." if text else "There is no script, so a recogniser will write one.")
    cutting = cut_recording(path, text, language=language, folder=folder, recogniser=recogniser, encoding=encoding)
    labelled = [f"The texts are model-labelled, by {cutting.labelled_by}."] if cutting.labelled_by else []
    return Manifest(cutting.clips(), "", [*labelled, *cutting.notes], language, cutting.summary())
