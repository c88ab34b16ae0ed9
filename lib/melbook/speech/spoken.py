"""What a voice gives back: the sound of a sentence or of a text, with the time of each word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from melbook.errors import counted, first_few
from melbook.media.audio import Audio
from melbook.speech.models.base import Synthesis
from melbook.text.directions import WORD, Sentence
from melbook.text.espeak import INLINE_IPA
from melbook.text.tokenizer import Tokenizer, Tokens


def reading_problems(sentences: Sequence[Tokens], unspoken: Sequence[str]) -> list[str]:
    """A message for each thing that was left out, replaced or guessed."""
    found = [f"This voice cannot speak, and left out: {' '.join(unspoken)}"] if unspoken else []
    if near := dict(pair for tokens in sentences for pair in tokens.substituted):
        found.append(f"This voice never learned some sounds, and said {first_few(map(' as '.join, near.items()))}.")
    return [*found, *dict.fromkeys(doubt for tokens in sentences for doubt in tokens.doubts)]


class Word(NamedTuple):
    """A word as it is written, with its punctuation, and the seconds at which it starts and ends."""

    text: str
    start: float
    end: float


def frame_words(made: Synthesis, owners: Sequence[int | None]) -> np.ndarray:
    """The word of each frame, or -1 in a pause. Attention that looks back is taken to stay where it was."""
    places = np.maximum.accumulate(made.attention.argmax(dim=1).numpy()).repeat(made.frames_per_step)
    return np.array([-1 if owner is None else owner for owner in owners])[places[: len(made.mel.values)]]


@dataclass(frozen=True, eq=False, repr=False)
class SpokenSentence(Audio):
    """The `Audio` that `Voice.stream` yields. It also says what it was made from."""

    text: str
    tokens: Tokens
    synthesis: Synthesis
    _sentence: Sentence
    _tokenizer: Tokenizer
    _edges: np.ndarray  # of the frames, in samples

    @cached_property
    def words(self) -> tuple[Word, ...]:
        """Each word, timed from the start of this sound. What has no sound of its own goes with the word before."""
        from melbook.text.words import WordReader

        found, words = list(WORD.finditer(self.text)), []
        owners = WordReader(self._tokenizer).owners([each[0] for each in found], self.tokens.symbols)
        frames, seconds = frame_words(self.synthesis, owners), (self._edges / self.sample_rate).tolist()
        said = np.unique(frames[frames >= 0]).tolist()
        starts = [0, *(found[number].start() for number in said[1:]), len(self.text)]
        for number, start, end in zip(said, starts, starts[1:], strict=False):
            text = re.sub(r"(?<![^\W_])[*_]+(?=\S)|(?<=\S)[*_]+(?![^\W_])", "", self.text[start:end].strip())
            if self._sentence.directions and (written := self._sentence.directions[number].written):
                text = written.join(INLINE_IPA.split(text)[::2])
            first, last = np.flatnonzero(frames == number)[[0, -1]]
            words.append(Word(text, seconds[first], seconds[last + 1]))
        return tuple(words)


@dataclass(frozen=True, eq=False, repr=False)
class Speech:
    """The result of `Voice.speak`, shown as a player in a notebook. Its pieces are usually the text's sentences."""

    audio: Audio
    """The sound of the whole text."""
    sentences: tuple[Synthesis, ...]
    """What the model made for each piece."""
    tokens: tuple[Tokens, ...]
    """The tokens of each piece."""
    unspoken: tuple[str, ...]
    """The characters that could not be spoken, and were left out."""
    _sounds: tuple[SpokenSentence, ...] = ()

    def _timed(self) -> Iterator[list[Word]]:
        now = 0.0
        for sound in self._sounds:
            yield [Word(text, now + start, now + end) for text, start, end in sound.words]
            now += sound.seconds

    @property
    def words(self) -> tuple[Word, ...]:
        """Each word's `text`, and its `start` and `end` in seconds."""
        return tuple(word for sentence in self._timed() for word in sentence)

    def subtitles(self, *, webvtt: bool = False) -> str:
        """Return the content of a SubRip (`.srt`) file for this speech, or of a WebVTT (`.vtt`) one."""
        from melbook.speech.subtitles import subtitles

        return subtitles(self._timed(), webvtt=webvtt)

    def __repr__(self) -> str:
        return f"Speech({self.audio.seconds:.2f} s, {counted(len(self.sentences), 'sentence')})"

    def _repr_html_(self) -> str | None:
        return self.audio._repr_html_()

    def problems(self) -> list[str]:
        """Return a message for each thing that went wrong, such as a character left out or a sentence cut off."""
        found = reading_problems(self.tokens, self.unspoken)
        if endless := [number for number, each in enumerate(self.sentences, 1) if each.ended == "limit"]:
            found.append(f"Sentence {first_few(endless)} ran to the step limit, and was cut off.")
        return found
