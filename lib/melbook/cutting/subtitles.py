"""The words of SRT and WebVTT subtitles. Their times are seldom exact, so they are not used."""

import html
import re
from collections.abc import Iterator

_TIME = r"(?:\d+:)?\d+:\d+(?:[.,:]\d+)?"
_TIMING = re.compile(rf"^[^\S\n]*{_TIME}[^\S\n]*(?:-+>|[–—]>|→)[^\S\n]*{_TIME}.*$", re.M)
_ASIDE = re.compile(r"(?<=\n\n)(?:NOTE|STYLE|REGION)\b.*(?:\n.+)*")
_CUE_NAME = re.compile(r"\n\s*\n.+\n\Z|\n[^\S\n]*\d+\s*\Z")  # of the next cue
_MARKUP = re.compile(r"</?[A-Za-z\d][^<>\n]*>|\{\\[^{}\n]*\}")
_MARKS = re.compile(r"^(?:[-–—](?!\d)|>>+)|[♪♫]")  # of a new speaker, and of music
_HEAD = re.compile(r"\s*(?:WEBVTT|\d*\s*\Z)")


def has_cues(text: str) -> bool:
    return _TIMING.search(text) is not None


def are_subtitles(text: str) -> bool:
    """They open with a cue. A line such as "9:00 -> 10:30" further down is only text."""
    return has_cues(text) and _HEAD.match(_TIMING.split(text, 1)[0]) is not None


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def subtitle_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line of the cues without its markup, and its number in the file."""
    head, *cues = _TIMING.split(text)
    first = 1 + head.count("\n")
    for index, cue in enumerate(cues):
        body = _ASIDE.sub(_blank, cue)
        body = _CUE_NAME.sub("", body) if index < len(cues) - 1 else body
        lines = (_MARKS.sub("", line.strip()).split() for line in html.unescape(_MARKUP.sub("", body)).split("\n"))
        yield from ((number, " ".join(words)) for number, words in enumerate(lines, first) if words)
        first += cue.count("\n")
