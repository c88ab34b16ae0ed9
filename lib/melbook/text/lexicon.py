"""A user's own pronunciations: a file of words, each with a respelling or its IPA."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from melbook.errors import MelbookError
from melbook.files.sources import fetch_text
from melbook.files.writing import PathLike
from melbook.text.espeak import outside_ipa

Entries = tuple[tuple[str, str], ...]
"""Words, and what is read in their place: other words, or `[[ ipa ]]`."""

_MOST_LINES, _LONGEST_LINE = 100_000, 1000
_SEPARATORS = ("\t", r"->|=>|→", "=", r"\|", ";", ": ", ",")
_WIDE_GAP = r"\s{2,}|\s(?=[/\[])"  # a single space may as well be inside a name
_COMMENT = r"^\s*#(?!\w.*?(?:\t\s*\S|=|->|→|\|)|\w*[,;]\S| ?= ).*|\s+#\s.*"  # but not "#MeToo = me too"
_HEADINGS = {"pronunciation", "respelling", "ipa", "phonemes", "say", "reading"}
_IPA = re.compile(r"\[\[(.*)\]\]|\[(.*)\]|/(.*)/|(.*[ˈˌː].*)")
_CONTRACTION = re.compile(r"(?i)'(t|ll|d|re|ve|m)$")  # "don't" holds no Don, where "Don's" does
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Chinese have no gaps between words
_PIECE = re.compile(rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+|\s+|.", re.S)


def _separator(line: str) -> str:
    """The surest kind of separator that a line has, outside quotes."""
    unquoted = re.sub(r'"[^"]*"', "", line)
    return next((each for each in _SEPARATORS if re.search(each, unquoted)), _WIDE_GAP)


def _cells(line: str, separator: str) -> list[str]:
    delimiter = separator if separator in ",;" else "\t"
    cells = next(csv.reader([re.sub(separator, delimiter, line)], delimiter=delimiter, skipinitialspace=True))
    return [" ".join(cell.split()) for cell in cells]


def _rows(path: PathLike) -> Iterator[tuple[int, str, list[str]]]:
    """Each entry's line number, line and cells. Under a header, they are those of the word and of how to say it."""
    columns: list[int] = []
    separator, is_first = "", True
    for number, line in enumerate(unicodedata.normalize("NFC", fetch_text(path)).split("\n"), 1):
        if len(line) > _LONGEST_LINE or number > _MOST_LINES:
            raise MelbookError(
                f"{path}, line {number}: the limit is {_MOST_LINES:,} lines of {_LONGEST_LINE} characters."
            )
        line = re.sub(rf"{_COMMENT}|^sep=.$|\x1b\[[0-9;]*m|[\u200b\r]", "", line)
        if not line.strip(" \t\xa0,;"):
            continue
        separator = separator if columns else _separator(line.strip())
        cells = _cells(line if columns else line.strip(), separator)
        names = [cell.lower() for cell in cells]
        if is_first and "word" in names and (said := [name for name in names if name in _HEADINGS]):
            columns = [names.index("word"), names.index(said[0])]
        else:
            chosen = [cells[column] for column in columns if column < len(cells)] if columns else cells
            yield number, line, [cell for cell in chosen if cell]
        is_first = False


def read_lexicon(path: PathLike) -> Entries:
    """Each line holds a word, then `=`, a tab or a comma, then a respelling or `/ipa/`. `# ` starts a comment."""
    entries: dict[str, tuple[str, int]] = {}
    for number, line, cells in _rows(path):
        if len(cells) != 2:
            raise MelbookError(
                f"{path}, line {number}: {line!r} must be a word and how to say it, as in: Nguyen = win. "
                "Put = between the two, and nowhere else."
            )
        word, said = cells
        if ipa := _IPA.fullmatch(said):
            said = f"[[ {ipa[ipa.lastindex or 0].strip()} ]]"
        if entries.setdefault(word, (said, number))[0] != said:
            raise MelbookError(f"{path}, line {number}: {word} is said otherwise on line {entries[word][1]}. Keep one.")
    if not entries:
        raise MelbookError(f"{path} has no entries. Write one on each line, as in: Nguyen = win.")
    return tuple((word, said) for word, (said, _) in entries.items())


def _pieces(text: str) -> tuple[str, ...]:
    return tuple(" " if piece.isspace() else piece.replace("’", "'") for piece in _PIECE.findall(text))


@lru_cache(maxsize=8)
def _index(entries: Entries) -> tuple[dict[str, str], int]:
    """The entries by spelling, and the most pieces that any has. One in capitals, such as US, matches only those."""
    spellings = [("".join(_pieces(word)), said) for word, said in entries]
    any_case = {word.lower(): said for word, said in spellings if not word.isupper()}
    return any_case | dict(spellings), max(len(_pieces(word)) for word, _ in entries)


def respell(text: str, entries: Entries) -> str:
    """`text` with each whole word or phrase of `entries` replaced, the longest first. Inline IPA is left alone."""
    known, longest = _index(entries)

    def replace(stretch: str) -> str:
        pieces, result, start = _pieces(stretch), [], 0
        while start < len(pieces):
            for end in range(min(len(pieces), start + longest), start, -1):
                phrase, ending = "".join(pieces[start:end]), "".join(pieces[end : end + 2])
                if said := None if _CONTRACTION.match(ending) else known.get(phrase) or known.get(phrase.lower()):
                    break
            result.append(said or phrase)
            start = end
        return "".join(result)

    return outside_ipa(unicodedata.normalize("NFC", text), replace)
