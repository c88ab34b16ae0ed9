"""Subtitles for speech, as SubRip or WebVTT, from the time of each word."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby

from melbook.speech.spoken import Word

_LINE = 42  # characters; a cue has about two lines


def _cues(sentence: Sequence[Word]) -> Iterator[list[Word]]:
    """A long sentence is cut into parts of about equal length."""
    starts = [0]
    for word in sentence:
        starts.append(starts[-1] + len(word.text) + 1)
    size = starts[-1] / max(1, math.ceil(starts[-1] / (2 * _LINE - 14)))
    for _, group in groupby(zip(starts, sentence, strict=False), lambda pair: pair[0] // size):
        yield [word for _, word in group]


def _time(seconds: float, point: str) -> str:
    whole, thousandths = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{thousandths:03}"


def subtitles(sentences: Iterable[Sequence[Word]], *, webvtt: bool) -> str:
    """The content of a `.srt` or `.vtt` file. No cue runs on from one sentence into the next."""
    blocks, point = ["WEBVTT\n"] * webvtt, "." if webvtt else ","
    for number, cue in enumerate((cue for sentence in sentences for cue in _cues(sentence)), 1):
        text = textwrap.fill(" ".join(word.text for word in cue), _LINE, break_long_words=False)
        # SubRip has no escapes, and players would take a word in angle brackets for a tag.
        text = escape(text, quote=False) if webvtt else text.replace("<", "‹").replace(">", "›")
        blocks.append(f"{number}\n{_time(cue[0].start, point)} --> {_time(cue[-1].end, point)}\n{text}\n")
    return "\n".join(blocks)
