"""Manifests of one item per line: lists without a header, and CSV or TSV with one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from melbook.corpus.cells import QUOTED, split_cells, table_rows
from melbook.corpus.columns import is_header, plain_name, roles_of
from melbook.corpus.records import ManifestSource, Row
from melbook.errors import MelbookError
from melbook.media.kinds import kind_of

_DELIMITERS = "|\t;,"
_TITLE_LINES = 20
_SAMPLE = 1000


def _undo_spreadsheet(lines: list[str]) -> list[str]:
    """A `|` list that was opened as CSV and saved comes back with quoted lines, padded with commas or semicolons."""
    filled = [line.rstrip() for line in islice(filter(str.strip, lines), _SAMPLE)]
    for mark in ",;\t":
        counts = {len(split_cells(line, mark)) for line in filled}
        same_width = len(counts) == 1 and sum(line.endswith(mark) for line in filled) > 0
        if len(filled) > 1 and (same_width or all(line.endswith(mark) for line in filled)):
            # As many marks as every line has are padding; with ragged widths, one more is the text's own.
            extra = min(len(line) - len(line.rstrip(mark)) for line in filled)
            lines = [line.rstrip().rstrip(mark) if same_width else line.rstrip()[: -extra or None] for line in lines]
            break
    whole = re.compile(QUOTED)
    return [
        m[1].replace('""', '"') if line[:1] == '"' and (m := whole.fullmatch(line.rstrip())) else line for line in lines
    ]


def _is_item_name(cell: str) -> bool:
    return bool(kind_of(cell)) or re.fullmatch(r"[^\s,;|]+", cell) is not None


def _find_header(lines: Sequence[str], templated: bool) -> tuple[int, str] | None:
    for index, line in enumerate(lines[:_TITLE_LINES]):
        splits = {mark: split_cells(line, mark) for mark in _DELIMITERS}
        if any(kind_of(cell) for cells in splits.values() for cell in cells[:2] if " " not in cell):
            return None
        for mark in sorted(splits, key=lambda mark: -sum(map(bool, splits[mark]))):
            names = [cell for cell in splits[mark] if cell]
            known = len(names) - len(roles_of(tuple(names)).others)
            # One known name may be a coincidence: a clip whose text is "File".
            if is_header(names, templated) and (known > 1 or (mark != "|" and (len(names) > 1 or not index))):
                return index, mark
    return None


def _find_delimiter(lines: Sequence[str], name: object) -> str:
    sample = list(islice(filter(str.strip, lines), _SAMPLE))
    if 2 * sum("|" in line for line in sample) >= len(sample):
        return "|"
    firsts = Counter(match[0] for line in sample if (match := re.search(f"[{_DELIMITERS}]", line)))
    if firsts and 2 * firsts.most_common(1)[0][1] >= len(sample):
        return firsts.most_common(1)[0][0]
    if all(kind_of(line.strip()) for line in sample):
        return "|"
    raise MelbookError(
        f"{name}, line {lines.index(sample[0]) + 1}: expected `file|text`, or a header such as `path,text`."
    )


def _guess_columns(rows: list[list[str]], name: object, line: int, delimiter: str) -> tuple[str, tuple[str, ...]]:
    first = "path" if 2 * sum(bool(kind_of(row[0])) for row in rows) > len(rows) else "id"
    triples = [row for row in rows if len(row) == 3]
    problem = f"{name}, line {line}: cannot tell which column is the text."
    remedy = "Add a header line such as `path|speaker|text`, or pass columns=."
    if 2 * sum(len(row) > 3 for row in rows) > len(rows):
        raise MelbookError(f"{problem} {remedy}")
    if first == "id" and all(len(row) == 2 and _is_item_name(row[1]) for row in rows):
        if all(kind_of(row[1]) for row in rows):
            return "text|path", ("text", "path")
        if all(" " in row[0] and re.search(r"\d$", row[1]) for row in rows):
            raise MelbookError(f"{problem} {remedy}")
    second, third = ([row[index] for row in triples] for index in (1, 2))

    def start_or_end_alike(written: str, read: str) -> bool:
        written, read = written.lower(), read.lower()
        return (
            written[:3] == read[:3]
            or written[-3:] == read[-3:]
            or bool(re.search(r"\d", written) and not re.search(r"\d", read))
        )

    def names_speakers(column: list[str]) -> bool:
        return all(len(cell.split()) <= 3 and len(cell) <= 130 and cell[-1:] not in ".!?。！？" for cell in column)

    ljspeech = ("ljspeech", (first, "text", "normalized_text"))
    alike = 2 * sum(map(start_or_end_alike, second, third)) > len(triples)
    if not triples or (2 * len(triples) <= len(rows) and not (alike and first == "id")):
        return "ljspeech" if first == "id" else "path|text", (first, "text")
    if 2 * sum(a.lower() == b.lower() for a, b in zip(second, third, strict=True)) > len(triples):
        return ljspeech
    candidates = [index for index, column in ((1, second), (2, third)) if names_speakers(column)]
    if len(candidates) == 2:  # short texts: the speakers are the column that repeats, or else is all numbers
        sizes = len(set(second)), len(set(third))
        candidates = [index for index in (1, 2) if 2 * sizes[index - 1] <= sizes[2 - index]]
        if not candidates and first == "id" and alike:
            return ljspeech
        candidates = candidates or [
            index for index in (1, 2) if all(re.fullmatch(r"\w{0,7}\d+", row[index]) for row in triples)
        ]
        if len(candidates) != 1:
            raise MelbookError(f"{problem} {remedy}")
    if candidates:
        columns = (first, "speaker", "text") if candidates == [1] else (first, "text", "speaker")
        return "|".join(("path", *columns[1:])), columns
    if alike or delimiter == "|":
        return ljspeech
    raise MelbookError(f"{problem} {remedy}")


def _named(rows: Iterator[tuple[int, list[str]]], names: Sequence[str], delimiter: str, name: object) -> Iterator[Row]:
    blanks, header = [""] * len(names), [plain_name(each) for each in names]
    for number, cells in rows:
        if len(cells) > len(names):
            raise MelbookError(
                f"{name}, line {number}: {len(cells)} cells, where {len(names)} are expected ({', '.join(names)}). "
                f"Put a text that holds {delimiter!r} in double quotes."
            )
        if cells[0] == names[0] and [plain_name(cell) for cell in cells] == header:
            continue  # files that were joined keep their headers
        if len(cells) == 1 and len(names) > 1 and not _is_item_name(cells[0]):
            raise MelbookError(f"{name}, line {number}: there is no {delimiter!r} between the file and its text.")
        yield f"line {number}", dict(zip(names, cells + blanks, strict=False))


def read_table(text: str, source: ManifestSource, notes: list[str]) -> tuple[str, Iterator[Row]]:
    name, lines = source.path, text.split("\n")
    head = list(islice(filter(str.strip, lines), _SAMPLE))
    if 2 * sum("|" in line for line in head) > len(head):
        lines = _undo_spreadsheet(lines)
    header = None if source.columns else _find_header(lines, source.path_template is not None)
    if header is not None:
        index, delimiter = header
        cells = next(table_rows(lines[index : index + 1], 0, delimiter, bool, name))[1]
        names = [cell or f"column {number}" for number, cell in enumerate(cells, 1)]
        plain = [plain_name(each) for each in names]
        if repeated := [each for each, key in zip(names, plain, strict=True) if key and plain.count(key) > 1]:
            raise MelbookError(f"{name}, line {index + 1}: there is more than one column named {repeated[0]!r}.")
        known = {"clientid": "common-voice", "caption5": "clotho", "youtubeid": "audiocaps"}
        layout, first = next((known[key] for key in known if key in plain), "table"), index + 1
    else:
        delimiter = _find_delimiter(lines, name)
        starts = (split_cells(line, delimiter) for line in lines[:_TITLE_LINES])
        index = first = next(
            (
                at
                for at, row in enumerate(starts)
                if kind_of(row[0]) or (any(row[1:]) and (delimiter == "|" or _is_item_name(row[0])))
            ),
            0,
        )
        names, layout = list(source.columns or ()), "|".join(source.columns or ())
    if skipped := [str(at + 1) for at in range(index) if lines[at].strip(_DELIMITERS + " ")]:
        notes.append(f"{name}: line {', '.join(skipped)} was taken for a title, and skipped.")

    media = roles_of(tuple(names)).by_role.get("media")
    column = names.index(media) if media else 0
    unquoted = (delimiter == "|" or layout == "common-voice") and not lines[index].lstrip().startswith('"')

    def is_row(cells: list[str]) -> bool:
        return len(cells) > max(column, 1, len(names) // 2) and (
            bool(kind_of(cells[column]))
            or (
                (not media)
                and len(cells) >= len(names)
                and _is_item_name(cells[0])
                and (delimiter != "," or bool(re.search(r"\d", cells[0])))
            )
        )

    def rows() -> Iterator[tuple[int, list[str]]]:
        return table_rows(lines, first, delimiter, is_row, name, keep_plain_quotes=unquoted)

    if not names:
        sample = [cells for _, cells in islice(rows(), _SAMPLE)]
        layout, guessed = _guess_columns(sample, name, first + 1, delimiter)
        names = list(guessed)
    return layout, _named(rows(), names, delimiter, name)
