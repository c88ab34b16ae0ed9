"""A text as sentences whose words carry directions: stress, pitch, length, loudness and pauses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from melbook.text.espeak import is_english
from melbook.text.sentences import stream_sentences

WORD = re.compile(r"(?:\[\[.*?\]\]|(?!--|\.\.)[^\s—…、。，！？])+")  # inline IPA may hold spaces
_SSML = re.compile(r"[\s\ufeff]*<(?:speak[\s>/]|\?xml\s)")
_MARKED = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3})(?![\s*_])([^*_]{1,80})(?<!\s)\1(?![\w*])")
_MOST_STRESSED = 3  # words in a row; more is a title or a quotation, and a stress on all is a stress on none


class Direction(NamedTuple):
    """How a word is to be said. The default leaves all of it to the voice."""

    stress: float = 0.0
    """1 makes it stand out, and a negative value plays it down."""
    pitch: float = 0.0
    """In semitones."""
    length: float = 1.0
    """2 lasts twice as long."""
    loudness: float = 0.0
    """In decibels."""
    pause: float | None = None
    """The seconds of silence after it."""
    written: str = ""
    """The word itself, where the text has its sounds."""


class Sentence(NamedTuple):
    """`directions` has one for each match of `WORD` in `text`, or none at all."""

    text: str
    directions: tuple[Direction, ...] = ()
    lead: float | None = None
    """The seconds of silence before it, in place of the usual pause. Only a sentence with directions has it."""
    notes: tuple[str, ...] = ()

    def describe(self) -> list[str]:
        """A line for each direction, with the words that it is for."""
        lines = [f"pause {self.lead:g} s first"] if self.lead else []
        for direction, group in groupby(zip(WORD.findall(self.text), self.directions, strict=False), lambda x: x[1]):
            stress, pitch, length, loudness, pause, _ = direction
            asked = {f"stress {stress:g}": stress, f"pitch {pitch:+.3g} semitones": pitch}
            asked |= {f"length x{length:.3g}": length - 1, f"loudness {loudness:+.3g} dB": loudness}
            said = [name for name, value in asked.items() if value] + [f"then pause {pause or 0:g} s"] * (
                pause is not None
            )
            lines += [f"{' '.join(word for word, _ in group)}: {', '.join(said)}"] if said else []
        return lines


def by_word(text: str, characters: Sequence[Direction]) -> tuple[Direction, ...]:
    """The direction of each word, from those of the text's characters. Punctuation gives only its pause."""
    words: list[Direction] = []
    starts = [*(word.start() for word in WORD.finditer(text)), len(text)]
    for start, end in pairwise(starts):
        letters = [characters[at] for at in range(start, end) if text[at].isalnum()] or [characters[start]]
        pauses = [each.pause for each in characters[start:end] if each.pause is not None]
        direction = next((each for each in letters if each._replace(pause=None) != Direction()), Direction())
        words.append(direction._replace(pause=sum(pauses) if pauses else None))
    return tuple(words)


def stressed(text: str, language: str) -> Sentence:
    """`*word*`, `_word_` and, in English, a common word in capitals."""
    spans = [marked.span(2) for marked in _MARKED.finditer(text)]
    if is_english(language or "en") and not text.isupper():
        from melbook.text.english.capitals import shouted_spans

        spans += shouted_spans(text)
    characters = [Direction()] * len(text)
    for start, end in spans:
        if len(text[start:end].split()) <= _MOST_STRESSED:
            characters[start:end] = [Direction(stress=1)] * (end - start)
    return Sentence(text, by_word(text, characters) if Direction(stress=1) in characters else ())


def is_ssml(text: str) -> bool:
    return _SSML.match(text) is not None


def read_sentences(text: str | Iterable[str], language: str, *, reads_ipa: bool = True) -> Iterator[Sentence]:
    """The sentences of a text, or of its pieces as they arrive. SSML is read once it is whole.

    >>> next(read_sentences("I said *red*.", "en")).describe()
    ['*red*.: stress 1']
    """
    pieces, opening = iter([text] if isinstance(text, str) else text), ""
    for piece in pieces:
        opening += piece
        if not any(tag.startswith(opening.lstrip().lstrip("\ufeff")) for tag in ("<speak", "<?xml")):
            break
    if is_ssml(opening):
        from melbook.text.ssml import read_ssml

        yield from read_ssml(opening + "".join(pieces), language, reads_ipa=reads_ipa)
    else:
        yield from (stressed(each, language) for each in stream_sentences(chain([opening], pieces), language))
