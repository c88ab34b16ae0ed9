"""What every front end does, and how punctuation becomes pauses."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from melbook.text.cmudict import PHONEMES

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
_PAUSE_BY_NAME = {  # for the marks of other scripts, by their names in Unicode
    "QUESTION": "?",
    "EXCLAMATION|INTERROBANG": "!",
    "FULL STOP|DANDA|PASUQ": ".",
    "COMMA$|COLON|BRACKET|PARENTHESIS|DASH|HORIZONTAL BAR|BULLET": ",",
}
_READ_AS_WORDS = "#%&@§‰"  # Unicode calls these punctuation, but a reader says them


class Reading(NamedTuple):
    spoken: list[str]
    """Symbols of the voice's table. There are none if there is nothing to say."""
    unspoken: list[str]
    substituted: dict[str, str]
    """Sounds that the table lacks, and the near ones that stand in for them."""


@dataclass(frozen=True)
class FrontEnd:
    """A subclass writes `transcribe`. A voice keeps the `revision` of the rules that it was trained with."""

    language: str
    revision: int
    reads_ipa: ClassVar[bool] = False
    hint: ClassVar[str] = ""
    """What to try when nothing in a text from another alphabet can be spoken."""

    def words(self, text: str) -> str:
        """The text as it will be read, with any numbers and abbreviations that this front end spells out."""
        return text

    def transcribe(self, text: str, table: Sequence[str]) -> Iterable[str]:
        """The sounds of a text, with its spaces and punctuation still among them."""
        raise NotImplementedError

    def sounds(self, texts: Iterable[str]) -> Iterable[str]:
        """The sounds that a voice trained on `texts` needs. By default, all English phonemes."""
        return PHONEMES

    def substitute(self, symbol: str, table: Sequence[str]) -> str | None:
        """The symbol of `table` to say in place of one that it lacks, if any will do."""
        return None

    def ends(self, table: Sequence[str]) -> tuple[str, str]:
        """The symbols that open and close a text."""
        return START, END

    def _pause_of(self, symbol: str) -> str | None:
        if symbol.isspace() or symbol in _PAUSE_OF:
            return _PAUSE_OF.get(symbol, " ")
        if self.revision == 1 or len(symbol) > 1 or symbol in _READ_AS_WORDS:
            return None
        if symbol in "`´" or unicodedata.category(symbol)[0] == "P":
            name = unicodedata.name(symbol, "")
            return next((pause for pattern, pause in _PAUSE_BY_NAME.items() if re.search(pattern, name)), " ")
        return None

    def read(self, text: str, table: Sequence[str]) -> Reading:
        """A text in the symbols of `table`."""
        spoken, unspoken, substituted = reading = Reading([], [], {})
        for symbol in self.transcribe(text, table):
            if len(symbol) == 1 and unicodedata.category(symbol) == "Cf":  # invisible, such as a soft hyphen
                continue
            if symbol in table:
                pass
            elif pause := self._pause_of(symbol):
                symbol = pause
            elif near := self.substitute(symbol, table):
                substituted[symbol], symbol = near, near
            else:
                unspoken.append(symbol[1:-1] if symbol[0] + symbol[-1] == "<>" else symbol)
                symbol = " "
            if symbol not in PAUSES:
                spoken.append(symbol)
            elif spoken and spoken[-1] in PAUSES:
                spoken[-1] = max(spoken[-1], symbol, key=PAUSES.index)
            elif spoken:
                spoken.append(symbol)
        if spoken and spoken[-1] == " ":
            spoken.pop()
        if spoken and spoken[-1] not in PAUSES:  # a text ends the same way whether or not its writer closed it
            spoken.append(".")
        return reading
