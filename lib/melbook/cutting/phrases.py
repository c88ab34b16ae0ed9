"""A phrase is what lies between two pauses, and is never cut. Find the phrases, and group them into clips."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from melbook.cutting.activity import FRAMES_PER_SECOND, Activity, Span, frames
from melbook.cutting.scripts import phonemes_of, spoken_words
from melbook.speech.evaluate.recogniser import Word

NOISE = "a sound with no words"
UNEXPLAINED = "has a sound that its words do not explain"
SENTENCE_END = re.compile(r"(?<!\.)[.!?।؟][^\w.]*$")  # three dots trail off

_LOUD = -15  # in dB against the speech. A breath is fainter
_SECONDS_PER_SOUND = (0.025, 0.12)  # the quickest and the slowest that anyone reads
_SLACK = 0.35  # seconds of sound that a word may have beyond that
_RUN = 5  # words over which the pace is judged
_REACH = 0.4  # a word this far from any sound was imagined

SHORTEST, LONGEST = 2.0, 15.0
_COMFORTABLE = 10.0  # seconds; a longer clip is parted if it has a comma
_LONGEST_PAUSE = 1.5  # inside a clip
_MARGINS = (0.15, 0.25)  # of silence before and after, where there is room
_WIDEST_MARGIN = 0.6  # with which a short sentence can reach the shortest length


@dataclass(frozen=True)
class Phrase:
    file: int
    start: float
    end: float
    room: Span
    """How far a clip may reach: to the middle of the pause on each side."""
    speech_seconds: float
    words: tuple[Word, ...]
    fault: str | None = None
    """Why it is left out."""
    text: str = ""
    doubt: float = 0.0
    """From 0 to 1."""
    remark: str = ""
    """What the doubt is about."""
    follows: bool = True
    """Whether its text goes on from that of the phrase before."""
    speaker: int = 0
    """Tells the people in one recording apart."""

    @property
    def heard(self) -> str:
        return " ".join(word.text for word in self.words)


def _placed(words: Sequence[Word], bursts: list[Span]) -> Iterator[tuple[int, int, Word]]:
    """Each word with the first and the last burst that it touches. One in a pause goes to the nearer side."""
    starts, ends, floor = [start for start, _ in bursts], [end for _, end in bursts], 0
    for word in words:
        first, last = bisect_left(ends, word.start), bisect_right(starts, word.end) - 1
        if first > last:
            sides = [(word.start - ends[last], last)] if last >= 0 else []
            distance, first = min(sides + [(start - word.end, first) for start in starts[first : first + 1]])
            if distance > _REACH:
                continue
            last = first
        first, floor = max(first, floor), max(last, floor)  # words keep their order
        yield first, floor, word


def _grouped(words: Sequence[Word], activity: Activity) -> list[tuple[Span, list[Word]]]:
    """The bursts that matter, with their words. Those that share a word are one."""
    bursts = activity.bursts()
    held: list[list[Word]] = [[] for _ in bursts]
    bridged = set()
    for first, last, word in _placed(words, bursts) if bursts else ():
        while first < last and _is_noise(activity, bursts[first]):  # a cough was heard as the word's first letter
            first, word = first + 1, replace(word, start=bursts[first + 1][0])
        held[first].append(word)
        bridged |= set(range(first + 1, last + 1))
    groups: list[tuple[Span, list[Word]]] = []
    for index, ((start, end), own) in enumerate(zip(bursts, held, strict=True)):
        # The last sounds of a word can follow a long closure.
        is_tail = bool(groups and groups[-1][1]) and not own and start - groups[-1][0][1] < 0.2 and end - start < 0.4
        if index in bridged or is_tail:
            groups[-1] = (groups[-1][0][0], end), groups[-1][1] + own
        elif own or _loud_seconds(activity, (start, end)) > 0.06 or activity.speech_seconds((start, end)) > 0.4:
            groups.append(((start, end), own))
    return groups


def _is_noise(activity: Activity, span: Span) -> bool:
    return activity.speech_seconds(span) < 0.2 * (span[1] - span[0])


def _loud_seconds(activity: Activity, span: Span) -> float:
    return float((activity.decibels[frames(span)] > _LOUD).sum() / FRAMES_PER_SECOND)


def _fault(span: Span, words: list[Word], activity: Activity, language: str) -> str | None:
    """Whether the words fill the phrase. They do not where there is a cough, or the recogniser skipped or looped."""
    if not words or _is_noise(activity, span):
        return NOISE
    counts = [sum(len(phonemes_of(each, language)) for each in spoken_words(word.text, language)) for word in words]
    quickest, slowest = _SECONDS_PER_SOUND
    starts = [span[0], *(word.start for word in words), span[1]]
    stretches = zip(pairwise(starts), [0, *counts], strict=True)
    is_sparse = any(_loud_seconds(activity, stretch) > _SLACK + slowest * count for stretch, count in stretches)
    runs = zip(range(len(words)), starts[1:], starts[1 + _RUN :], strict=False)
    is_crowded = any(quickest * sum(counts[first : first + _RUN]) > end - start + 0.1 for first, start, end in runs)
    return UNEXPLAINED if is_sparse or is_crowded or quickest * sum(counts) > span[1] - span[0] + 0.05 else None


def find_phrases(file: int, words: Sequence[Word], activity: Activity, language: str) -> list[Phrase]:
    """The phrases of one recording, in order. Until a script says otherwise, their text is what was heard."""
    groups = _grouped(words, activity)
    middles = [0.0, *((before[1] + after[0]) / 2 for (before, _), (after, _) in pairwise(groups)), activity.seconds]
    phrases = []
    for (span, own), room in zip(groups, pairwise(middles), strict=False):
        fault = _fault(span, own, activity, language)
        phrase = Phrase(file, *span, room, activity.speech_seconds(span), tuple(own), fault)
        if own:
            weakest = min(own, key=lambda word: word.confidence)
            remark = f"unsure of “{weakest.text}”"
            phrase = replace(phrase, text=f"{phrase.heard} ", doubt=1 - weakest.confidence, remark=remark)
        phrases.append(phrase)
    return phrases


def clip_span(phrases: Sequence[Phrase]) -> Span:
    """The phrases, with a little of the pause on each side."""
    first, last = phrases[0], phrases[-1]
    earliest, latest = max(first.room[0], first.start - _WIDEST_MARGIN), min(last.room[1], last.end + _WIDEST_MARGIN)
    start, end = max(earliest, first.start - _MARGINS[0]), min(latest, last.end + _MARGINS[1])
    end = min(latest, max(end, start + SHORTEST + 0.01))
    return round(max(earliest, min(start, end - SHORTEST - 0.01)), 3), round(end, 3)


def _joins(before: Phrase, after: Phrase) -> bool:
    is_near = before.file == after.file and after.start - before.end <= _LONGEST_PAUSE
    return is_near and after.follows and before.speaker == after.speaker and not before.fault


def _ending(phrase: Phrase) -> float:
    """How good a place the end of `phrase` is for a cut. Above zero, it is worth a cut for its own sake."""
    mark = 2 if SENTENCE_END.search(phrase.text) else -3 if phrase.text.rstrip()[-1].isalnum() else -1
    return mark + min(0.8, 4 * (phrase.room[1] - phrase.end))


def pack(phrases: Sequence[Phrase]) -> list[range]:
    """Which phrases make each clip. Keeping speech comes first, and good places to cut second."""
    best: list[tuple[float, int | None]] = [(0.0, None)]  # for the first n: the score, and the last clip's start
    for stop in range(1, len(phrases) + 1):
        best.append((best[-1][0], None))
        for start in range(stop - 1, -1, -1) if not phrases[stop - 1].fault else ():
            clip = phrases[start:stop]
            begins, ends = clip_span(clip)
            if ends - begins > LONGEST:
                break
            kept = sum(1 + phrase.end - phrase.start for phrase in clip)
            score = best[start][0] + 10 * kept + _ending(clip[-1]) - 0.6 * max(0, ends - begins - _COMFORTABLE)
            if ends - begins >= SHORTEST and score > best[stop][0]:
                best[stop] = score, start
            if start == 0 or not _joins(phrases[start - 1], phrases[start]):
                break
    clips, stop = [], len(phrases)
    while stop:
        first = best[stop][1]
        clips += [] if first is None else [range(first, stop)]
        stop = stop - 1 if first is None else first
    return clips[::-1]
