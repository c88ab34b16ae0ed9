"""Which written word each sound of a sentence belongs to.

A front end reads a sentence as a whole, and that is how it is spoken. But its words are not the text's: eSpeak fuses
"in the", and "$42" is three. So each word is also read alone, and the two readings are matched sound by sound.
"""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from melbook.errors import MelbookError
from melbook.text.directions import WORD
from melbook.text.front_end import END, PAUSES, START
from melbook.text.ipa import STRESSES
from melbook.text.tokenizer import Tokenizer

_GAP = " "
_SPOKEN_MARKS = "#%&@§‰"
VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻᵿAEIOU"  # the capitals begin CMUdict's


@dataclass(frozen=True)
class Transcript:
    """`symbols` are what the aligner reads. `owners` has each one's place in `words`, or None for a pause."""

    words: list[str]
    symbols: list[str]
    owners: list[int | None]


def _spelling(word: str) -> str:
    """Without the punctuation around it. The sign and point of a number stay, as do the brackets of inline IPA."""
    marks = "".join(char for char in word if unicodedata.category(char)[0] == "P" and char not in _SPOKEN_MARKS)
    if "[[" in word:
        marks = marks.replace("[", "").replace("]", "")
    if number := re.search(r"(?<![\w.-])[-.]{1,2}\d", word):
        return (word[: number.start()].lstrip(marks) + word[number.start() :]).rstrip(marks)
    return word.strip(marks) or word


def _sounds(text: str, tokenizer: Tokenizer) -> list[str]:
    """With a gap for any pause, and none at the ends."""
    symbols = [_GAP if each in PAUSES else each for each in tokenizer.encode(text).symbols if each not in (START, END)]
    return symbols[:-1] if symbols[-1] == _GAP else symbols


def _cost(first: str, second: str) -> float:
    """Of taking one sound for the other. Leaving one out costs 1."""
    first, second = first.lstrip(STRESSES)[0], second.lstrip(STRESSES)[0]
    if first == second:
        return 0.0
    if _GAP in (first, second):
        return 3.0
    return 0.8 if (first in VOWELS) == (second in VOWELS) else 1.9


def _match(spoken: list[str], alone: list[str]) -> list[int | None]:
    """For each of `spoken`, its place in `alone` along the cheapest edit, or None."""
    cost = lru_cache(maxsize=None)(_cost)
    totals = [[float(column) for column in range(len(alone) + 1)]]
    for sound in spoken:
        above, row = totals[-1], [totals[-1][0] + 1]
        for column, other in enumerate(alone):
            row.append(min(above[column] + cost(sound, other), above[column + 1] + 1, row[column] + 1))
        totals.append(row)
    places: list[int | None] = [None] * len(spoken)
    line, column = len(spoken), len(alone)
    while line and column:
        if totals[line][column] == totals[line - 1][column - 1] + cost(spoken[line - 1], alone[column - 1]):
            line, column = line - 1, column - 1
            places[line] = column
        elif totals[line][column] == totals[line - 1][column] + 1:
            line -= 1
        else:
            column -= 1
    return places


def _fill_in(spoken: list[str], owners: list[int | None]) -> list[int]:
    """A sound that only the sentence has, such as a linking r, joins a neighbour with no gap between them."""
    filled = list(owners)
    for places, side in ((range(1, len(spoken)), -1), (range(len(spoken) - 2, -1, -1), 1)):
        for place in places:
            if filled[place] is None and spoken[place] != _GAP:
                filled[place] = filled[place + side]
    latest, result = 0, []
    for owner in filled:
        latest = latest if owner is None else owner
        result.append(latest)
    return result


class WordReader:
    """Reads texts into transcripts. It remembers each word's own sounds, which saves most of the work."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._known: dict[str, list[str]] = {}

    def alone(self, word: str) -> list[str]:
        if word not in self._known:
            self._known[word] = []
            with suppress(MelbookError):  # punctuation has no sounds
                self._known[word] = _sounds(word, self.tokenizer)
        return self._known[word]

    def _owners(self, written: Sequence[str], spoken: list[str]) -> list[int]:
        said = [(place, sounds) for place, word in enumerate(written) if (sounds := self.alone(word))]
        alone = [(sound, place) for place, sounds in said for sound in (*sounds, _GAP)][:-1]
        places = _match(spoken, [sound for sound, _ in alone])
        return _fill_in(spoken, [None if at is None or alone[at][0] == _GAP else alone[at][1] for at in places])

    def owners(self, written: Sequence[str], symbols: Sequence[str]) -> list[int | None]:
        """For each of a sentence's `symbols`, the place of its word in `written`, or None for a pause."""
        spoken = [_GAP if each in (START, END, *PAUSES) else each for each in symbols]
        pairs = zip(spoken, self._owners(written, spoken), strict=True)
        return [None if sound == _GAP else owner for sound, owner in pairs]

    def read(self, text: str) -> Transcript:
        written = [word for word in WORD.findall(text) if self.alone(word)] or [text]
        spoken = _sounds(text, self.tokenizer)
        result, named = Transcript([], [START], [None]), 0
        for sound, owner in zip(spoken, self._owners(written, spoken), strict=True):
            begins_word = sound != _GAP and owner >= named
            if (sound == _GAP or begins_word) and result.symbols[-1] not in (START, _GAP):
                result.symbols.append(_GAP)  # a speaker may pause between any two words
                result.owners.append(None)
            if begins_word:  # a word that got no sound shares the next one's interval
                result.words.append(" ".join(map(_spelling, written[named : owner + 1])))
                named = owner + 1
            if sound != _GAP:
                result.symbols.append(sound)
                result.owners.append(len(result.words) - 1)
        result.words[-1] = " ".join([result.words[-1], *map(_spelling, written[named:])])
        return Transcript(result.words, [*result.symbols, END], [*result.owners, None])
