"""Align the phrases with the script, and give each the script's own words unless the reader said something else.

A reader may jump at any pause, so a skip or a repeat never shifts the rest.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from rapidfuzz.distance import Levenshtein

from melbook.cutting.phrases import NOISE, SENTENCE_END, Phrase
from melbook.cutting.scripts import Written, spoken_words, written_words

UNSCRIPTED = "not in the script"
MISREAD = "differs from the script"
REPEATED = "read again later"
_SURE = 0.95
_WITHIN_A_WORD = 0.2  # seconds; a shorter pause may lie inside a long word
_CONTEXT = 12  # words, or phrases, within which an optional passage is listened for

# Costs are in sounds that differ.
_JUMP = 3.0
_UNSCRIPTED = 0.45  # for each sound of a phrase that is not in the script; unrelated texts differ in about 0.75
_BEAM, _NEARBY, _KEY, _MOST_HITS = 6, 30, 9, 4


@dataclass(frozen=True, slots=True)
class _Path:
    """One way to have read the phrases so far. The last of them was `words`, or None if it was not in the script."""

    cost: float
    position: int
    words: range | None = None
    before: "_Path | None" = None


class _Index:
    """The script as one string of sounds, with where each word starts."""

    def __init__(self, script: Sequence[Written]) -> None:
        words = ["".join(word.sounds) for word in script]
        self.sounds, self.offsets = "".join(words), [0, *accumulate(map(len, words))]
        self._places: dict[str, list[int]] = defaultdict(list)
        for offset in self.offsets[:-1]:
            self._places[self.sounds[offset : offset + _KEY]].append(offset)

    def starts(self, heard: str, position: int) -> set[int]:
        """Where `heard` might begin: near the reader's position, or wherever a run of its sounds occurs."""
        starts = set(range(position - _NEARBY, position + _NEARBY))
        for shift in range(len(heard) - _KEY + 1):
            places = self._places.get(heard[shift : shift + _KEY], [])
            nearest = bisect_left(places, self.offsets[position])
            for place in places[max(0, nearest - _MOST_HITS) : nearest + _MOST_HITS]:
                word = bisect_left(self.offsets, place - shift)
                starts |= set(range(word - 2, word + 2))
        return starts

    def readings(self, heard: str, start: int) -> Iterator[tuple[int, int]]:
        """Each word at which `heard` might end if it begins at `start`, and how many sounds would differ."""
        most, offset = int(_UNSCRIPTED * len(heard)) + 2, self.offsets[start]
        first, last = (bisect_left(self.offsets, offset + len(heard) + slack) for slack in (-most, most + 1))
        for end in range(max(first, start + 1), last):
            distance = Levenshtein.distance(heard, self.sounds[offset : self.offsets[end]], score_cutoff=most)
            if distance <= most:
                yield end, distance


def _extended(paths: list[_Path], heard: str, index: _Index) -> list[_Path]:
    """The cheapest paths after one more phrase. `paths` has the cheapest first."""
    best, at = paths[0], {path.position: path for path in paths}
    options = [_Path(path.cost + _UNSCRIPTED * len(heard) + 1, path.position, None, path) for path in paths]
    for start in index.starts(heard, best.position) | set(at) if heard else ():
        if 0 <= start < len(index.offsets) - 1:
            # Of two places with the same words, the nearer wins, and one ahead wins over one behind.
            step = start - best.position
            cost, before = best.cost + _JUMP + 0.5 * (step < 0) + 0.4 * abs(step) / (abs(step) + 100), best
            if start in at and at[start].cost <= cost:
                cost, before = at[start].cost, at[start]
            options += [
                _Path(cost + more, end, range(start, end), before) for end, more in index.readings(heard, start)
            ]
    cheapest: dict[int, _Path] = {}
    for option in sorted(options, key=lambda path: (path.cost, path.position)):
        cheapest.setdefault(option.position, option)
    return list(cheapest.values())[:_BEAM]


def locate(phrases: Sequence[str], script: Sequence[Written]) -> list[range | None]:
    """For the sounds of each phrase, the script's words that it reads. A beam search, in linear time."""
    index, paths = _Index(script), [_Path(0.0, 0)]
    for heard in phrases:
        paths = _extended(paths, heard, index)
    found, path = [], paths[0]
    while path.before is not None:
        found.append(path.words)
        path = path.before
    return found[::-1]


def _sounds(words: Sequence[Written]) -> str:
    return "".join(sounds for word in words for sounds in word.sounds)


def _as_it_was_read(script: Sequence[Written], heard: Sequence[str]) -> list[Written]:
    """The script with only those of its optional passages that bring it nearer to the sounds `heard` around them."""
    required = [word for word in script if not word.optional]
    if len(required) == len(script) or not required:
        return list(script)
    places, readers = locate(heard, required), defaultdict(list)
    for phrase, place in enumerate(places):
        for number in place or ():
            readers[number].append(phrase)

    def is_said(passage: list[Written], at: int) -> bool:
        # From the nearest phrase that was placed before it, or the very first, to the nearest after it.
        before = next((readers[n][0] for n in range(at - 1, at - _CONTEXT, -1) if readers[n]), None)
        after = next((readers[n][-1] for n in range(at, at + _CONTEXT) if readers[n]), None)
        if before is None and after is None:
            return False
        first = max(0, (after or 0) - 2) if before is None else before
        last = first + 2 if after is None else after
        spans = [place for place in places[first : last + 1] if place and abs(place.start - at) < 8 * _CONTEXT]
        if not spans or last - first > _CONTEXT:
            return False
        start = min(at, *(span.start for span in spans)) if before is not None else max(0, at - _CONTEXT)
        stop = max(at, *(span.stop for span in spans)) if after is not None else at + _CONTEXT
        said, left, right = "".join(heard[first : last + 1]), _sounds(required[start:at]), _sounds(required[at:stop])
        return Levenshtein.distance(said, left + _sounds(passage) + right) < Levenshtein.distance(said, left + right)

    read, position = [], 0
    for optional, group in groupby(script, lambda word: word.optional):
        passage = list(group)
        read += passage if not optional or is_said(passage, position) else []
        position += 0 if optional else len(passage)
    return read


@dataclass(frozen=True)
class Difference:
    """A run of the script's words in whose place others were heard."""

    written: str
    heard: str
    severity: float
    """From 1 up, it is taken for the reader's slip. Below that, for the recogniser's."""


def _severity(written: str, heard: str) -> float:
    """Of two strings of sounds. A word that was added or left out is always a slip."""
    if not written or not heard:
        return 1.0
    distance = Levenshtein.distance(written, heard)
    return max(distance / (1.5 + 0.35 * max(len(written), len(heard))), abs(len(written) - len(heard)) / 3.5)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def differences(
    phrase: Phrase, written: Sequence[Written], heard: Sequence[Written], guesses: bool
) -> Iterator[Difference]:
    """`heard` is the phrase's words, with the number of each as its line."""
    sides = [[(sounds, word) for word in words for sounds in word.sounds] for words in (written, heard)]
    steps = Levenshtein.opcodes(*([sounds for sounds, _ in side] for side in sides))
    for is_same, group in groupby(steps, lambda step: step.tag == "equal"):
        run = list(group)
        parts = sides[0][run[0].src_start : run[-1].src_end], sides[1][run[0].dest_start : run[-1].dest_end]
        if not is_same and (severity := _severity(*("".join(sounds for sounds, _ in part) for part in parts))):
            wanted, got = ("".join(word.text for word, _ in groupby(word for _, word in part)) for part in parts)
            # "He" for "she" is a small difference, but a real one if a recogniser that cannot guess is sure of it.
            is_sure = all(phrase.words[word.line].confidence >= _SURE for _, word in parts[1])
            if _letters(wanted) == _letters(got):  # "ie" is how a recogniser spells "i.e."
                severity = min(severity, 0.5)
            elif is_sure:
                severity = max(severity, 0.95 if guesses else 1.0)
            yield Difference(wanted.strip(), got.strip(), severity)


def _checked(phrase: Phrase, written: Sequence[Written], heard: Sequence[Written], guesses: bool) -> Phrase:
    phrase = replace(phrase, text="".join(word.text for word in written), doubt=0.0, remark="")
    if worst := max(differences(phrase, written, heard, guesses), key=lambda each: each.severity, default=None):
        got, wanted = (f"“{text}”" if text else "nothing" for text in (worst.heard, worst.written))
        fault = MISREAD if worst.severity >= 1 else phrase.fault
        return replace(phrase, fault=fault, doubt=min(1.0, worst.severity), remark=f"heard {got} for {wanted}")
    return phrase


def follow_script(
    phrases: Sequence[Phrase], script: Sequence[Written], language: str, guesses: bool = False
) -> tuple[list[Phrase], list[list[Written]]]:
    """The phrases with their text or their fault, and the passages of the script that were never read.

    `guesses` tells whether the recogniser that heard the phrases does.
    """
    said = [[word.text for word in phrase.words if phrase.fault != NOISE] for phrase in phrases]
    heard = [written_words(list(enumerate(words)), language) for words in said]
    sounds = [_sounds(words) for words in heard]
    script = _as_it_was_read(script, sounds)
    places = locate(sounds, script)
    checked, position = [], None
    for phrase, words, place in zip(phrases, heard, places, strict=True):
        if place is None:
            checked.append(replace(phrase, fault=UNSCRIPTED if words else phrase.fault or UNSCRIPTED, remark=""))
        else:
            # A heading has no full stop, and must not run on into its paragraph.
            is_apart = script[place.start].opens_block and script[place.start - 1].text.rstrip()[-1].isalnum()
            phrase = replace(phrase, follows=place.start == position and not is_apart)
            checked.append(_checked(phrase, script[place.start : place.stop], words, guesses))
        position = place and place.stop
    # A word that was misheard beside a short pause may go on after it.
    for first, (before, after) in enumerate(pairwise(phrases)):
        if before.file == after.file and after.start - before.end < _WITHIN_A_WORD:
            for own, other in ((first, first + 1), (first + 1, first)):
                if checked[other].fault == UNSCRIPTED and places[own] and checked[own].doubt:
                    checked[own] = replace(checked[own], fault=MISREAD)
    # A reader repeats what went wrong, so the last good take is the one to keep.
    taken: set[int] = set()
    for index, place in reversed(list(enumerate(places))):
        if place and not taken.isdisjoint(place):
            checked[index] = replace(checked[index], fault=REPEATED, remark="")
        elif place and not checked[index].fault:
            taken.update(place)
    read = {number for place in places for number in place or ()}
    runs = groupby(range(len(script)), lambda number: (number in read, script[number].file))
    return checked, [[script[number] for number in run] for (is_read, _), run in runs if not is_read]


def without_false_starts(phrases: Sequence[Phrase], language: str) -> list[Phrase]:
    """With no script, a false start is a phrase that the next one begins with."""
    checked = list(phrases)
    for index, (phrase, after) in enumerate(pairwise(phrases)):
        words, again = (spoken_words(each.heard, language) for each in (phrase, after))
        if 2 <= len(words) <= len(again) and words[:-1] == again[: len(words) - 1]:
            # A word that breaks off is often misheard, so in a long phrase the last need not agree.
            breaks_off = len(words) > 3 and not SENTENCE_END.search(phrase.text)
            if breaks_off or again[len(words) - 1].startswith(words[-1]):
                checked[index] = replace(phrase, fault=REPEATED)
    return checked
