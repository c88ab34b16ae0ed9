"""Take out what a text has only because of where it came from: a printed page's furniture, or subtitles' cues.

Lines are emptied and never removed, so that the rest keep their numbers.
"""

import re
from collections import Counter
from itertools import pairwise

from melbook.text.markup import BRIDGE, Skip, leave_out

_PAGE_NUMBER = re.compile(r"(?:\D{2,60} |[-–—\[] ?)?(\d{1,4})(?: ?[-–—\]]| OF \d+| \D{2,60})?")
_LONGEST_TITLE = 80
_TIME = r"(?:\d+:)?\d\d:\d\d[,.]\d{1,3}"
_CUE = rf"^(?:.+\n)?[ \t]*{_TIME} *--> *{_TIME}.*"
_SUBTITLES = re.compile(rf"\s*(?:WEBVTT\b|{_CUE})", re.M)
_NOT_SPEECH = {
    "subtitles' times": re.compile(rf"(?:(?<=\n\n)|\A){_CUE}|^(?:\d+ *\n)?{_TIME} *--> *{_TIME}.*", re.M),
    "comments": re.compile(r"(?:\A\s*WEBVTT|(?<=\n\n)(?:NOTE|STYLE|REGION))\b.*(?:\n.+)*"),
    "descriptions of sounds": re.compile(r"(?<!\[)\[[^\[\]]{1,200}\](?!\])|[♪♫]+"),
    "speakers' names": re.compile(r"(?:^|(?<=^- ))[A-Z][A-Z .'\d]{1,30}:(?=\s)", re.M),
}
_STYLING = re.compile(rf"\{{\\[^{{}}]*\}}|</?(?:[cv]|lang|font)\b[^<>]*>|</?[biu]>|<{_TIME}>")


def _is_unfinished(line: str) -> bool:
    return not re.search(r"[.!?:…。！？][\"'”’»)*_]*$", line.rstrip())


def _page_number(line: str) -> int | None:
    """The number of a line that has nothing else, or only a title in capitals."""
    found = _PAGE_NUMBER.fullmatch(line.upper())
    has_words = any(map(str.islower, re.sub(r"^[Pp]age | of \d+$", "", line)))
    return int(found[1]) if found and not has_words and not re.match("CHAPTER|BOOK|PART|ACT|SCENE", line) else None


def _bridged(lines: list[str], emptied: set[int]) -> str:
    """A sentence runs on across the lines that were emptied."""
    kept = [index for index, line in enumerate(lines) if line.strip() and index not in emptied]
    lines = ["" if index in emptied else line for index, line in enumerate(lines)]
    for above, below in pairwise(kept):
        if _is_unfinished(lines[above]) and emptied.intersection(range(above + 1, below)):
            lines[above + 1 : below] = [BRIDGE] * (below - above - 1)
    return "\n".join(lines)


def without_cues(text: str, skip: Skip) -> str:
    """The words of SRT or WebVTT subtitles. Any other text is returned as it is."""
    if not _SUBTITLES.match(text):
        return text
    text = _STYLING.sub("", re.sub(r"(?m)[ \t]+$", "", text))
    for kind, pattern in _NOT_SPEECH.items():
        text = leave_out(pattern, kind, text, 1, skip)
    lines = [line.strip() for line in text.split("\n")]
    return _bridged(lines, {index for index, line in enumerate(lines) if not line})


def without_furniture(text: str, skip: Skip) -> str:
    """`text` without its page numbers, and the running titles beside them.

    Numbers that stand alone and count upwards are those of pages if one interrupts a sentence. Otherwise they may be
    those of chapters.
    """
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line.strip()]
    rows = [lines[index].strip() for index in filled]
    numbers = [
        (row, value)
        for row, index in enumerate(filled)
        if (value := _page_number(rows[row])) is not None
        if not all(each.strip() and "\f" not in each for each in lines[max(0, index - 1) : index + 2])
    ]
    pages = {  # a chapter's number may come between those of two pages
        row
        for place, (row, value) in enumerate(numbers)
        if any(abs(other - value) == 1 for _, other in numbers[max(0, place - 2) : place + 3])
    }
    beside = {row + step for row in pages for step in (-1, 1)}.intersection(range(len(rows))) - pages
    counts = Counter(rows[row] for row in beside if len(rows[row]) <= _LONGEST_TITLE and _is_unfinished(rows[row]))
    titles = {row for row in beside if counts[rows[row]] > 1}
    body = [row for row in range(len(rows)) if row not in pages and row not in titles]
    if not any(b - a > 1 and _is_unfinished(rows[a]) and rows[b][0].islower() for a, b in pairwise(body)):
        return text
    for row in sorted(pages | titles):
        skip("page numbers" if row in pages else "running titles", filled[row] + 1, "")
    return _bridged(lines, {filled[row] for row in pages | titles})
