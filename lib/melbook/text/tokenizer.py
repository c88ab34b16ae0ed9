"""Text to the symbols that a voice is trained on."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from melbook.errors import MelbookError, check_choice
from melbook.text.english import spell_out
from melbook.text.lexicon import PHONEMES
from melbook.text.mozilla import mozilla_text
from melbook.text.pronounce import pronounce

PAD, START, END = "<pad>", "<start>", "<end>"
PAUSES = (" ", ",", ".", "!", "?")
"""Weakest first. A run of spaces and punctuation becomes its strongest pause."""

_PAUSE_OF = {
    **dict.fromkeys(",;:()[]{}—–…、،؛՝፣፤၊", ","),
    **dict.fromkeys(".。।॥۔።։།။។", "."),
    "!": "!",
    **dict.fromkeys("?؟", "?"),
    **dict.fromkeys("-‐/_\"'“”„‚‘’«»‹›「」『』¿¡·・་፡", " "),
}
_ENGLISH_PIECE = re.compile(r"(?P<word>(?:[A-Za-z]\.){2,}|'?[A-Za-z]+(?:'[A-Za-z]+)*'?)|--|\s-\s|.", re.S)
_LETTER_A = re.compile(r"(?<=[a-z] )A(?![\w'.]|\s+[A-Z])|(?<=[a-z] )A(?=\.(?: |$))")  # "plan A", but not "Once A Day"
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Tokens:
    """A text as a model reads it. `unspoken` lists the characters that had to be left out."""

    ids: tuple[int, ...]
    symbols: tuple[str, ...]
    unspoken: tuple[str, ...]


def _english_symbols(text: str) -> Iterator[str]:
    if text.isupper() and len(text.split()) > 2:  # a shouted sentence, not a row of acronyms
        text = text.lower()
    for piece in _ENGLISH_PIECE.finditer(_LETTER_A.sub("ay", _CAMEL_CASE_JOINT.sub(" ", spell_out(text)))):
        if piece["word"]:
            yield from pronounce(piece["word"])
        else:
            yield "," if len(piece[0]) > 1 else piece[0]


def _characters(text: str) -> Iterator[str]:
    text = re.sub(r"(?<=\w)['’](?=\w)", "", unicodedata.normalize("NFKC", text).lower())
    for char in text:
        # Korean has thousands of syllable blocks but only a few dozen letters inside them.
        yield from unicodedata.normalize("NFD", char) if "가" <= char <= "힣" else char


def _is_invisible(symbol: str) -> bool:
    return len(symbol) == 1 and unicodedata.category(symbol) == "Cf"


@dataclass(frozen=True)
class Tokenizer:
    """`phonemes` reads English. `characters` reads any language, letter by letter. A symbol's id is its place."""

    mode: Literal["phonemes", "characters", "mozilla-phonemes", "mozilla-characters"] = "phonemes"
    """The `mozilla` modes serve imported voices, whose tables have their own pauses and marks."""
    symbols: tuple[str, ...] = (PAD, START, END, *PAUSES, *PHONEMES)
    marks_ends: bool = True
    """Whether a text is wrapped in start and end tokens."""

    def __post_init__(self) -> None:
        check_choice("The text mode", self.mode, ("phonemes", "characters", "mozilla-phonemes", "mozilla-characters"))
        object.__setattr__(self, "symbols", tuple(self.symbols))

    @classmethod
    def for_texts(cls, texts: Iterable[str], mode: Literal["phonemes", "characters"]) -> "Tokenizer":
        """A tokenizer for a corpus: all English phonemes, or the letters and digits that `texts` use."""
        if mode != "characters":
            return cls(mode)
        used = {char for text in texts for char in _characters(text)}
        letters = sorted(char for char in used if unicodedata.category(char)[0] in "LMN")
        return cls(mode, (PAD, START, END, *PAUSES, *letters))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    def ids_of(self, symbols: Iterable[str]) -> list[int]:
        """The ids of those of `symbols` that this tokenizer has."""
        return [self._ids[symbol] for symbol in symbols if symbol in self._ids]

    def encode(self, text: str) -> Tokens:
        """Raises an error when nothing in `text` can be spoken."""
        if self.mode.startswith("mozilla"):
            return self._encode_as_mozilla(text)
        spoken: list[str] = []
        unspoken: dict[str, None] = {}
        for symbol in _english_symbols(text) if self.mode == "phonemes" else _characters(text):
            if symbol.isspace() or symbol in _PAUSE_OF:
                symbol = _PAUSE_OF.get(symbol, " ")
            elif _is_invisible(symbol):
                continue
            elif symbol not in self._ids:
                unspoken[symbol], symbol = None, " "
            if symbol not in PAUSES:
                spoken.append(symbol)
            elif spoken and spoken[-1] in PAUSES:
                spoken[-1] = max(spoken[-1], symbol, key=PAUSES.index)
            elif spoken:
                spoken.append(symbol)
        if not spoken:
            raise nothing_to_say(text, self.mode)
        if spoken[-1] == " ":
            spoken.pop()
        if spoken[-1] not in PAUSES:  # a text ends the same way whether or not its writer closed it
            spoken.append(".")
        symbols = (START, *spoken, END) if self.marks_ends else tuple(spoken)
        return Tokens(tuple(self.ids_of(symbols)), symbols, tuple(unspoken))

    def _encode_as_mozilla(self, text: str) -> Tokens:
        written, (pad, end, start) = mozilla_text(text, self.mode == "mozilla-phonemes"), self.symbols[:3]
        known = self._ids.keys() - {pad, end, start}
        spoken = [char for char in written if char in known]
        if not any(char.isalpha() for char in spoken):
            raise nothing_to_say(text, self.mode)
        symbols = (start, *spoken, end) if self.marks_ends else tuple(spoken)
        return Tokens(
            tuple(self.ids_of(symbols)),
            symbols,
            tuple(dict.fromkeys(char for char in written if char not in known)),
        )


def nothing_to_say(text: str, mode: str) -> MelbookError:
    if not text.strip():
        return MelbookError("The text is empty: there is nothing to say.")
    hint = " Other languages need text_mode 'characters'." if mode == "phonemes" and not text.isascii() else ""
    return MelbookError(f"Nothing in {text[:60]!r} can be spoken.{hint}")
