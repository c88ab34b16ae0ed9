"""Read a corpus's list of items, whatever its layout."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from tqdm.auto import tqdm

from melbook.corpus.columns import to_record
from melbook.corpus.corrections import corrected
from melbook.corpus.folders import FOLDER_LAYOUTS, Folder, festvox_voice, usual_list
from melbook.corpus.json_manifests import JSON_LAYOUTS, looks_like_json, read_json_rows
from melbook.corpus.kaldi import read_kaldi
from melbook.corpus.list_layouts import LIST_LAYOUTS
from melbook.corpus.media_paths import locate
from melbook.corpus.pairing import one_of_each_format, one_of_each_take
from melbook.corpus.records import Manifest, ManifestSource, MediaType, Reader, Record, Row
from melbook.corpus.tables import TABLE_LAYOUTS, read_table
from melbook.errors import MelbookError, check_choice, counted, first_few, missing, warn
from melbook.files.reading import check_encoding, read_noted_text
from melbook.files.writing import PathLike, to_json_value, write_text
from melbook.media.kinds import kind_of
from melbook.secrecy import hide_in_values, hide_plain_secrets

_LAYOUTS = dict.fromkeys(
    ["auto", *FOLDER_LAYOUTS, "kaldi", *(each.name for each in LIST_LAYOUTS), *TABLE_LAYOUTS, *JSON_LAYOUTS]
)
_ADVISES_AN_OPTION = re.compile(r"\b[Ss]et (columns|layout|encoding|path_template)\b")
_WHERE_OPTIONS_GO = "To set that option here, pass it to read_manifest, and give the result in place of the path."


def _find(source: ManifestSource, revision: int) -> Folder | list[Path]:
    """The files that list the source's items, or else its folder of media."""
    path, named = Path(source.path).expanduser(), source.layout
    if not path.exists():
        raise missing(path, "file or folder")
    if FOLDER_LAYOUTS["arctic"].holds(path):  # these lists stand for the folders that they describe
        path = festvox_voice(path)
    elif FOLDER_LAYOUTS["librispeech"].holds(path):
        path = path.parent
    elif path.is_dir() and named not in FOLDER_LAYOUTS:
        path = usual_list(path, named) or path
    if not path.is_dir():
        return [path]
    folder = Folder(path, revision)
    return folder if named in FOLDER_LAYOUTS else folder.inner_lists() or folder


def _rows(
    source: ManifestSource, path: Folder | Path, read: Reader, notes: list[str]
) -> tuple[ManifestSource, str, Iterator[Row]]:
    """The source, narrowed to its manifest file if it has one; the layout; the rows."""
    if isinstance(path, Folder):
        layout = path.layout(source.layout if source.layout in FOLDER_LAYOUTS else "auto")
        return replace(source, path=path.path, root=source.root or path.path), layout, path.rows(layout, read, notes)
    if path.name == "wav.scp":
        return replace(source, path=path.parent), "kaldi", read_kaldi(path.parent, read, notes)
    source, text = replace(source, path=path), read(path)
    text = re.sub(r"(?m)^```\w*$", "", text) if "```" in text else text  # pasted from a chat or a README
    if not text.strip(" \t\n,;|"):
        raise MelbookError(f"{path} is empty.")
    return source, *(read_json_rows(text, path) if looks_like_json(text) else read_table(text, source, notes))


def _unlisted(records: list[Record], folder: Path) -> list[str]:
    """Media beside the listed files that the list leaves out, as it does when it is out of date."""
    listed = {path for record in records for path in record.paths}
    places = {Path(record.paths[0]).parent for record in records[:1] if record.paths} | {folder.absolute()}
    near = (each for place in sorted(places) if place.is_relative_to(folder.absolute()) for each in place.glob("[!.]*"))
    return [each.name for each in near if kind_of(each.name) == records[0].media_type and each.as_posix() not in listed]


def _checked(source: ManifestSource) -> ManifestSource:
    if source.media_type is not None:
        check_choice("media_type", source.media_type, get_args(MediaType))
    source = replace(source, layout=source.layout.strip().lower() or "auto")
    check_choice("layout", source.layout, _LAYOUTS)
    check_encoding(source.encoding)
    return source


def _read_one(
    source: ManifestSource, found: Folder | Path, notes: list[str], progress: bool, revision: int
) -> tuple[list[Record], str]:
    given = Path(source.path).expanduser()
    assumed: dict[str, list[str]] = {}  # each encoding's notes

    def read(file: Path) -> str:
        text, note = read_noted_text(file, source.encoding)
        if note:
            assumed.setdefault(note.removeprefix(str(file)).partition(".")[0], []).append(note)
        return text

    source, layout, rows = _rows(source, found, read, notes)
    path, has_columns = Path(source.path), layout not in (*FOLDER_LAYOUTS, "kaldi", *JSON_LAYOUTS)
    if source.columns and not has_columns:
        notes.append(f"columns was not used for {path}, whose layout is {layout}.")
    if source.layout not in ("auto", layout) and not (source.columns and has_columns):
        raise MelbookError(f"layout is {source.layout}, but {path} is laid out as {layout}. Set layout to auto.")
    with_bar = tqdm(rows, desc=path.name, unit=" rows", delay=2, disable=not progress)
    records = [to_record(place, row, source) for place, row in with_bar]
    for first, *more in assumed.values():  # one note serves for a folder of thousands
        notes.append(first + (f" {len(more)} more files were read in that way." if more else ""))
    if not records:
        wanted = " It needs a metadata.csv, or audio files with a .txt beside each." if layout == "folder" else ""
        raise MelbookError(f"{path} holds no items.{wanted}")
    if records[0].extras and layout not in FOLDER_LAYOUTS and not any(record.texts for record in records):
        notes.append(f"{path} gives no texts. If one of {first_few(records[0].extras)} holds them, name it `text`.")
    locate(records, source, path if path.is_dir() else path.parent, notes)
    if given.is_dir() and path.is_file() and (unlisted := _unlisted(records, given)):
        files = f"{counted(len(unlisted), 'file')}: {first_few(sorted(unlisted))}"
        notes.append(f"{path} was read, and it leaves out {files}.")
    if revision > 2 and layout in FOLDER_LAYOUTS:
        records = one_of_each_format(records, path, notes)
    if revision > 1:
        records = one_of_each_take(records, path, notes)
    return records, layout


def read_manifest(
    path: PathLike | ManifestSource | Sequence[PathLike | ManifestSource],
    *,
    root: PathLike | None = None,
    prefix: str = "",
    media_type: MediaType | None = None,
    path_template: str | None = None,
    layout: str = "auto",
    columns: str | Sequence[str] | None = None,
    encoding: str = "auto",
    progress: bool = True,
    revision: int = 3,
) -> Manifest:
    """The records of a manifest file or a corpus folder, or of several in turn. No media is opened.

    Each has `paths`, `texts`, `speaker`, `extras`, and `start` and `end` in seconds. The options are those of
    `ManifestSource`, and apply to each plain path: `layout`, `columns` and `encoding` say what would otherwise be
    recognised. Every note is also a warning. A `revision` of 1 or 2 gives the records that a run folder of that
    version was started with, so that it can be resumed.

    >>> read_manifest("metadata.csv")[0].texts  # of the line: speech.wav|Good morning.
    ('Good morning.',)
    """
    records: list[Record] = []
    notes: list[str] = []
    layouts = []
    sources: Any = path if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    for source in sources:
        if not isinstance(source, ManifestSource):
            source = ManifestSource(source, root, prefix, media_type, path_template, columns, layout, encoding)
        source = _checked(source)
        found = _find(source, revision)
        for each in [found] if isinstance(found, Folder) else found:
            read, own_layout = _read_one(source, each, notes, progress, revision)
            records += read
            layouts.append(own_layout)
    for note in notes:
        warn(note)
    return Manifest(records, ", ".join(dict.fromkeys(layouts)), notes)


def as_manifest(
    source: Any, layout: str = "auto", columns: str | Sequence[str] = "", encoding: str = "auto"
) -> Manifest:
    """Records as they are, an audit's usable ones, and anything else through `read_manifest` and the review."""
    source = source.usable() if hasattr(source, "usable") else source
    if isinstance(source, Sequence) and all(isinstance(item, Record) for item in source[:1]) and source != "":
        return source if isinstance(source, Manifest) else Manifest(list(source), "")
    return corrected(read_manifest(source, layout=layout, columns=columns, encoding=encoding))


def as_records(source: Any) -> Manifest:
    """For callers that take none of `read_manifest`'s options, whose users must be told where to set them."""
    try:
        manifest = as_manifest(source)
    except MelbookError as error:
        if _ADVISES_AN_OPTION.search(str(error)):
            raise MelbookError(f"{error} {_WHERE_OPTIONS_GO}") from None
        raise
    if manifest is not source and any(map(_ADVISES_AN_OPTION.search, manifest.notes)):
        warn(_WHERE_OPTIONS_GO)
    return manifest


def write_manifest(path: PathLike, records: Iterable[Record]) -> None:
    """Write `records` to `path` as JSON Lines (one object on each line), which `read_manifest` reads back.

    People share run folders, so inside one a URL's password and token are left out, with a warning.
    """
    is_shared = any((folder / "run.json").is_file() for folder in Path(path).absolute().parents)
    lines, secret_rows = [], 0
    for record in records:
        kind = "video" if record.media_type == "audio_video" else record.media_type
        row: dict[str, Any] = {"id": record.id, kind: record.paths, "captions": record.texts, "speaker": record.speaker}
        row |= {"start": record.start, "end": record.end, "media_type": record.media_type, "extras": record.extras}
        given = to_json_value({key: value for key, value in row.items() if value is not None})
        texts = {"captions": [hide_plain_secrets(text) for text in record.texts]}  # a spoken address stays whole
        hidden = hide_in_values(given) | texts if is_shared else given
        secret_rows += hidden != given
        lines.append(json.dumps(hidden, ensure_ascii=False))
    write_text(path, "\n".join(lines) + "\n")
    if secret_rows:
        rows = counted(secret_rows, "row")
        warn(f"{path} has *** for the password or token in {rows}. Put those back to fetch the files.")
