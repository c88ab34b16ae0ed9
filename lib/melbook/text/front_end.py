"""Front ends, which turn text into symbols: what they all do, and those for eSpeak's sounds and for letters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from melbook.text.espeak import INLINE_IPA, is_english, outside_ipa, phonemise, says_sign, with_arabic_vowels
from melbook.text.ipa import nearest_sound, split_sounds
from melbook.text.typography import FOOTNOTE_MARK, RAISED, WIKI_LINK, one_line, rules_for, without_marks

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
_READ_AS_WORDS = "#%٪&@§‰"  # Unicode calls these punctuation, but a reader says them
_INSIDE_WORDS = "՞՜"  # Armenian puts its question and exclamation marks on a vowel
_FEWEST_USES, _LARGE_CORPUS = 3, 5000  # in sounds; a rarer one is better served by a near one that was learned
_INNER_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")
_GERESH = "׳"  # it changes the Hebrew letter before it
_VOWELS = (*"aeiouæɐɔəɚɛɪʊʌᵻ", "iː", "oː", "uː", "ɑː", "ɔː", "ɜː", "iʲ", "iːʲ", "ɪʲ")


class Reading(NamedTuple):
    spoken: list[str]
    """Symbols of the voice's table. There are none if there is nothing to say."""
    unspoken: list[str]
    substituted: dict[str, str]
    """Sounds that the table lacks, and the near ones that stand in for them."""


def _footnotes(text: str) -> list[str]:
    return [f"{mark} is taken for a footnote's mark, and is not read." for mark in FOOTNOTE_MARK.findall(text)]


@dataclass(frozen=True)
class FrontEnd:
    """A subclass writes `transcribe`."""

    language: str
    reads_ipa: ClassVar[bool] = False
    alphabet: ClassVar[tuple[str, ...]] = ()
    """The symbols of English, for a tokenizer that is made without texts."""
    hint: ClassVar[str] = ""
    """What to try when nothing in a text from another alphabet can be spoken."""

    def words(self, text: str) -> str:
        """The text as it will be read, with any numbers and abbreviations that this front end spells out."""
        return without_marks(one_line(text, self.language))

    def doubts(self, text: str) -> list[str]:
        """A message for each thing that is passed over, or that is read as written since it has several readings."""
        return _footnotes(text) + rules_for(self.language).doubts(text)

    def transcribe(self, text: str, table: Sequence[str]) -> Iterable[str]:
        """The sounds of a text, with its spaces and punctuation still among them."""
        raise NotImplementedError

    def sounds(self, texts: Iterable[str]) -> Iterable[str]:
        """The sounds that a voice trained on `texts` needs."""
        return self.alphabet

    def substitute(self, symbol: str, table: Sequence[str]) -> str | None:
        """The symbol of `table` to say in place of one that it lacks, if any will do."""
        return None

    def ends(self, table: Sequence[str]) -> tuple[str, str]:
        """The symbols that open and close a text."""
        return START, END

    def _pause_of(self, symbol: str) -> str | None:
        if symbol.isspace() or symbol in _PAUSE_OF:
            return _PAUSE_OF.get(symbol, " ")
        if len(symbol) > 1 or symbol in _READ_AS_WORDS:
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


class Espeak(FrontEnd):
    """Any of eSpeak's languages, as the sounds of its IPA."""

    reads_ipa = True
    alphabet = (*(stress + vowel for vowel in _VOWELS for stress in ("", "ˈ", "ˌ")), *"bdfhjklmnprstvwxzðŋɡɹɾʃʒʔθ", "n̩")
    hint = " Is the voice's language the text's?"

    def words(self, text: str) -> str:
        text = WIKI_LINK.sub(lambda link: link[2] if re.search("[A-Z|]", link[0]) else link[0], text)
        text = outside_ipa(unicodedata.normalize("NFC", text), super().words)
        text = outside_ipa(text, rules_for(self.language).for_espeak)
        return outside_ipa(text, with_arabic_vowels) if self.language == "ar" else text

    def _cannot_read(self, char: str) -> bool:
        """Whether eSpeak would pass over the character, or say its name or code where a word was meant."""
        kind, name = unicodedata.category(char), unicodedata.name(char, "")
        if is_english(self.language) and (kind == "So" or (kind in ("Ll", "Lu", "Lo") and "LATIN" not in name)):
            return True
        if kind in ("Sm", "Sc", "So", "No") or char in f"*^\\{_READ_AS_WORDS}":
            return char in f"*{RAISED}" or not says_sign(char, self.language)
        return kind in ("Co", "Cn") or (self.language == "ja" and name.startswith("CJK"))

    def _readable(self, char: str) -> str:
        """eSpeak reports only Latin punctuation, and passes over the rest without even a gap."""
        if self._cannot_read(char):
            return " "
        pause = None if char.isascii() or char in _INSIDE_WORDS else self._pause_of(char)
        return f"{pause} " if pause and pause != " " else char

    def transcribe(self, text: str, table: Sequence[str]) -> list[str]:
        pieces = INLINE_IPA.split(self.words(text))
        left_out = [char for piece in pieces[::2] for char in piece if self._cannot_read(char)]
        pieces[::2] = ["".join(map(self._readable, piece)) for piece in pieces[::2]]
        pieces[1::2] = [f"[[{ipa}]]" for ipa in pieces[1::2]]
        readable = re.sub(r"\s+", " ", "".join(pieces))
        # The brackets keep a foreign letter from passing for the IPA's own, as the Greek beta would.
        return [*split_sounds(phonemise(readable, self.language)), *(f"<{char}>" for char in left_out)]

    def sounds(self, texts: Iterable[str]) -> list[str]:
        counts = Counter(sound for text in texts for sound in self.transcribe(text, ()) if sound[0].isalnum())
        fewest = _FEWEST_USES if counts.total() > _LARGE_CORPUS else 1
        common = tuple(sorted(sound for sound, count in counts.items() if count >= fewest))
        return sorted({*common, *(sound for sound in counts if not nearest_sound(sound, common))})

    def substitute(self, symbol: str, table: Sequence[str]) -> str | None:
        return nearest_sound(symbol, table)


class Characters(FrontEnd):
    """Any language, letter by letter."""

    alphabet = tuple("abcdefghijklmnopqrstuvwxyzʼ")

    def doubts(self, text: str) -> list[str]:
        return _footnotes(text)

    def transcribe(self, text: str, table: Sequence[str]) -> Iterator[str]:
        text = unicodedata.normalize("NFKC", self.words(text))
        # Turkish and its kin have a dotted and a dotless i, each with its capital.
        text = text.replace("I", "ı") if "ı" in table else text.replace("ı", "i")
        text = text.replace("İ", "i").lower()
        text = re.sub(r"(?<=[א-ת])['’]", _GERESH, re.sub(r'(?<=[א-ת])["״](?=[א-ת])', "", text))
        # An apostrophe inside a word is a letter, where one outside is a quotation mark.
        text = _INNER_APOSTROPHE.sub("ʼ" if "ʼ" in table else "", text)
        for char in text if _GERESH in table else text.replace(_GERESH, ""):
            # Korean has thousands of syllable blocks but only a few dozen letters inside them.
            yield from unicodedata.normalize("NFD", char) if "가" <= char <= "힣" else char

    def sounds(self, texts: Iterable[str]) -> list[str]:
        everything = "\n".join(texts)
        is_common = everything.count("ı") > 0.1 * everything.count("i")  # and not only in a name
        used = set(self.transcribe(everything, ["ʼ", _GERESH, *"ı" * (is_common or self.language in ("tr", "az"))]))
        return sorted(char for char in used if unicodedata.category(char)[0] in "LMN" or char == _GERESH)
