"""Every language but English, as people write it, turned into what a reader says.

Any language gets what the CLDR knows of its numbers and units. One that has a table beside this file gets the rest.
"""

import re
from functools import cache
from pathlib import Path

from melbook.text.espeak import phonemise, says_sign
from melbook.text.languages import cldr
from melbook.text.typography import either, with_pauses

GROUP, POINT = "\u066c", "\u066b"  # Arabic's separators stand in for those of any language
NUMBER = rf"\d[\d{GROUP}]*(?:{POINT}\d+)?"
LONGEST_NUMBER = 12  # digits; longer runs are codes
WORD_END = r"(?![\w'’]|-\w)"
DATE = re.compile(r"(?<![\w./-])(?:(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)|(\d{4})-(\d\d)-(\d\d))(?![\w/]|[.-]\d)")
_LOCALES = {"pt": "pt_PT", "pt-br": "pt_BR", "es-419": "es_419", "fr-be": "fr_BE", "fr-ch": "fr_CH"}


def count_of(number: str) -> float:
    """A small number that takes the same plural as `number`."""
    whole, _, fraction = number.replace(GROUP, "").partition(POINT)
    return int(whole[-2:]) + 100 * (len(whole) > 2) + 0.5 * bool(fraction)


class Language:
    """The rules of a language with no table, by eSpeak's code for it."""

    def __init__(self, code: str) -> None:
        family = code.partition("-")[0]
        self.code, self.locale = code, _LOCALES.get(code, family) if family in cldr.KNOWN.split() else ""
        self.units = cldr.unit_symbols(self.locale) | cldr.CURRENCIES if self.locale else {}
        self.points = cldr.formatted(1.5, "number", self.locale)[1] if self.locale else ""

    def is_small_word(self, word: str) -> bool:
        return False

    def is_one_word(self, head: str, tail: str) -> bool:
        return True

    def ends_sentence(self, left: str, right: str) -> bool:
        return not re.search(r"(?<!\w)[^\W\d]$", left)  # a lone letter is an initial

    def doubts(self, text: str) -> list[str]:
        found = [each[0] for each in DATE.finditer(text)]
        found = found or [each for each in re.findall(r"\b\d+/\d+", text) if not says_sign("/", self.code)]
        return [f"{each} is read as its numbers alone. Write it in words." for each in found]

    def _plain_numbers(self, text: str) -> str:
        """Numbers with one kind of separator for thousands, one for decimals, and one minus sign."""
        other = {",": ".", ".": ","}.get(self.points[:1], "")
        grouped = rf"(?<![\d.,:])[1-9]\d{{0,2}}([ '’{other}])\d{{3}}(?:\1\d{{3}}){{0,3}}(?!\d|\1\d{{3}})"
        text = re.sub(grouped, lambda match: match[0].replace(match[1], GROUP), text)
        text = re.sub(rf"(?<![\d.,])(\d[\d{GROUP}]*)[{self.points}{POINT}](?=\d+(?!\d|[.,]\d))", rf"\1{POINT}", text)
        return re.sub(r"(?<![\w.,%)°])(?<!\d )[-–](?=[€$£]?\d)|(?<=\d )[-–](?= \d+ ?=)", "−", text)

    def _say_minus(self, text: str) -> str:
        if self.locale:
            return text.replace("−", f" {cldr.in_words(-1, self.locale).replace(cldr.in_words(1, self.locale), '')} ")
        is_said = "−" in text and phonemise("-5", self.code) != phonemise("5", self.code)
        return text.replace("−", "-") if is_said else text  # which is then reported

    def _say_measure(self, match: re.Match[str]) -> str:
        return cldr.measure(count_of(match[1]), self.units[match[2]], self.locale).replace("{}", match[1])

    def _say_number(self, match: re.Match[str]) -> str:
        digits = match[0].replace(GROUP, "").replace(POINT, ".")
        if "." in digits and self.locale and len(digits) <= LONGEST_NUMBER:
            return cldr.in_words(float(digits), self.locale)
        return digits.replace(".", self.points or ".")

    def _read(self, text: str) -> str:
        # A lone letter may well be a word, and a dot may end the sentence.
        symbols = (each for each in self.units if each[-1] != "." and (each[1:] or each in "mg" or not each.isalpha()))
        amount = rf"(?<![\w{GROUP}{POINT}/])({NUMBER}) ?({either(symbols)}){WORD_END}"
        text = re.sub(amount, self._say_measure, self._plain_numbers(text))
        return re.sub(NUMBER, self._say_number, self._say_minus(text))

    def for_espeak(self, text: str) -> str:
        """
        >>> language_of("de").for_espeak("Am 3. Mai waren es ca. -5 °C.")
        'Am dritten Mai waren es circa minus 5 Grad Celsius.'
        """
        return with_pauses(re.sub(r"\xad| (?=[,.](?: |$))", "", " ".join(self._read(text).split())))


@cache
def language_of(code: str) -> Language:
    for path in Path(__file__).parent.glob("*.yaml"):
        if path.stem == code.partition("-")[0]:
            from melbook.text.languages.tabled import TabledLanguage

            return TabledLanguage(code, path)
    return Language(code)
