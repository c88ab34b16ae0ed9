"""Find the sentences of a text that is still arriving, as a chat model's answer does."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

from melbook.text.sentences import split_sentences

LONGEST = 400
"""The most characters that wait for the end of their sentence. No piece is longer."""
_CONTEXT = 8  # sentences that are kept after they are given, since an item's place in a list depends on them
_TAIL = 60
# A stop can be judged at the next word's first letter, or else at that word's end: "plan B. Then", but "J. Lee".
_AFTER_STOP = re.compile(r"(?:[.!?][\"'”’)]*(?=\s)|[。！？।؟](?![。！？।؟])|\S(?=[^\S\n]*\n))(?=\s*(?:\S|\S+\s)\Z)")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n\Z")
_OPEN_IPA = re.compile(r"\[\[(?!.*\]\])", re.S)
_UNKNOWN_REST = "xq."  # makes the last word one that no rule knows, so that nothing is cut on a guess


def _cuts(text: str) -> list[int]:
    """The place in `text` at which each of its sentences ends."""
    ends = [character.end() for character in re.finditer(r"\S", text)]
    return [ends[count - 1] for count in accumulate(len("".join(piece.split())) for piece in split_sentences(text))]


def _certain_cuts(text: str, given: int) -> list[int]:
    """The cuts after the place `given` that no further text can undo."""
    if len(text) - given >= LONGEST:
        return [cut for cut in (*_cuts(text), len(text)) if cut > given][:1]
    tail = max(given, len(text) - _TAIL)
    if _BLANK_LINE.search(text, tail) and not text[given:].isspace():
        return [cut for cut in _cuts(text) if cut > given]
    stops = [stop.end() for stop in _AFTER_STOP.finditer(text, tail)]
    if not stops or _OPEN_IPA.search(text, given):
        return []
    cuts = _cuts(text + _UNKNOWN_REST)
    last = max((stop for stop in stops if stop in cuts), default=0)
    return [cut for cut in cuts if given < cut <= last]


def stream_sentences(pieces: Iterable[str]) -> Iterator[str]:
    """The sentences of the joined `pieces`, each as soon as it is known to be complete.

    The text is taken a character at a time, so the places at which it was broken cannot matter.

    >>> list(stream_sentences(["Dr", ". Lee came", ". So di", "d I."]))
    ['Dr. Lee came.', 'So did I.']
    """
    recent: deque[str] = deque(maxlen=_CONTEXT)
    context = waiting = ""
    for character in chain(chain.from_iterable(pieces), "\n\n"):
        waiting += character
        start = len(context)
        text = context + waiting
        for cut in _certain_cuts(text, start):
            recent.append(text[start:cut])
            context, waiting, start = "".join(recent), text[cut:], cut
            if sentence := " ".join(recent[-1].split()):
                yield sentence
