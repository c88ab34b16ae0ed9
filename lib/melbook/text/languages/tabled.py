"""A language with a table of the little that the CLDR does not know. docs/languages.md explains a table's fields.

The early steps leave their numbers as digits, and the last gives each the form that its neighbours ask for.
"""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial
from pathlib import Path

import yaml

from melbook.text.languages import DATE, GROUP, LONGEST_NUMBER, NUMBER, POINT, WORD_END, Language, cldr, count_of
from melbook.text.typography import RAISED, after, before, either

_HOUR = "\u2060"  # follows the hour of a time of day, so that a cue can tell it from other numbers
_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = {"X" * (value // 10) + _ONES[value % 10]: value for value in range(1, 40)}
_KINDS = ("cardinal", "ordinal", "year")
_CASES = ("nominative", "genitive", "dative", "accusative", "instrumental", "ablative", "locative")
_FRACTIONS = str.maketrans({"¼": " 1/4", "½": " 1/2", "¾": " 3/4", "⅓": " 1/3", "⅔": " 2/3"})
_TIME = re.compile(r"(?<![\d:.,])(2[0-4]|[01]?\d):([0-5]\d)(?!\d|:\d)")
_WITH_SECONDS = re.compile(r"(?<![\d:])(\d\d?):([0-5]\d):([0-5]\d)(?!\d|:\d)")  # a time of day, or a length of time
_PHONE = r"(?<![\w.,])(?<!\d )(?=(?:[ ()/.+-]{0,2}\d){7})(?:\+|\(?0)\d+(?:[ ()/.-]{1,3}\d+){0,7}"
_PAIR = re.compile(rf"(?<![\w{GROUP}{POINT}:/-])({NUMBER})([-:/]| ?– ?)({NUMBER})(?![\d:/-])")
_VOWELS = "aeiouyà-æè-ïò-öù-ýąęаеёиоуыэюя"
_PRONOUNCEABLE = re.compile(rf"[^{_VOWELS}][{_VOWELS}].+|(?=.{{4}}).*[{_VOWELS}].+")


def _abbreviation(short: str) -> str:
    """A pattern for it. It may have a capital at the start of a sentence, and spaces after its inner dots or none."""
    first = f"[{short[0]}{short[0].upper()}]" if short.strip(".")[1:] else short[0]
    rest = re.sub(r"\\\.(?:\\ )?(?=.)", r"\\. ?", re.escape(short[1:]))
    return rf"(?<![\w.]){first}{rest}" + ("" if short.endswith(".") else r"(?!\w)")


class TabledLanguage(Language):
    def __init__(self, code: str, path: Path) -> None:
        super().__init__(code)
        self.table = table = yaml.load(path.read_text("utf-8"), yaml.BaseLoader)  # every value is a string
        self.signs: dict[str, str] = table["signs"]
        self.small_words = {*table["small words"].split(), *table["conjunctions"].split()}
        self.units |= table["units"]
        self.points += "."  # as those write who learned it from English
        self.scales = {
            cldr.scale(count, size, self.locale, width).rstrip("."): size
            for size in (10**9, 10**6, 1000)
            for count in (1, 2, 5, 1.5)
            for width in ("short", "long")
        } | {symbol: int(size) for symbol, size in table.get("scales", {}).items()}
        unit = f"({either(symbol.rstrip('.') for symbol in self.units)})"
        scale = f"({either(filter(None, self.scales))})"
        self._price = re.compile(rf"(?<!\w)({either(cldr.CURRENCIES)}) ?(−?{NUMBER}(?: ?{scale}{WORD_END})?)")
        self._amount = re.compile(
            rf"(?<![\w{POINT}{GROUP}/])({NUMBER})(?: ?{scale}(?:\.(?= ?(?:{unit[1:]}{WORD_END}))?{WORD_END})?"
            rf"(?: ?(?![sс] \w){unit}(?:\.? ?/ ?{unit})?{WORD_END})?(\.(?!\.))?"
        )
        roman = rf"(?<![\w'’])({either(_ROMAN)})(?![^\Wºªᵉ]|['’])"
        self._numeral = re.compile(rf"(?:({NUMBER})|{roman})({table['ordinal']})?")
        self._phone = re.compile(
            rf"(?i)(\b(?:{table['phone']})\W+(?:\w+ ){{0,2}}?)(\d\d+(?:[ -]\d\d+){{2,5}})|{_PHONE}"
        )
        self._compile_patterns()
        self._reading = lru_cache(maxsize=1024)(self.for_espeak)

    def _compile_patterns(self) -> None:
        table, months = self.table, cldr.months(self.locale)
        macros = {"UPPER": "(?-i:[A-ZÀ-ÖØ-ÞĆŁŚŹŻА-ЯЁ])", "ROMAN": "(?-i:<[IVX]+>)", "HOUR": _HOUR}
        macros["MONTH"] = rf"(?:{either(months.values())})\b"

        def expand(pattern: str) -> str:
            return re.sub("[A-Z]{4,}", lambda name: macros[name[0]], pattern.replace("_", "<[^<>]+>"))

        for name, pattern in table.get("macros", {}).items():
            macros[name] = f"(?:{expand(pattern.replace('| ', '|'))})"
        day = r"(?:(?<=\d )|(?<=\d\. )|(?<=\d de ))"
        rewrites = [
            *((expand(pattern), words) for pattern, words in table["rewrites"]),
            *((rf"{day}{short}(?:\.|(?= \d{{4}}))", f"{name}.") for short, name in months.items() if short != name),
            *((_abbreviation(short), words) for short, words in table["abbreviations"].items()),
            *(
                (rf"{_abbreviation(short)}(?= ?(?:\d|[IVX]+\b))", words)
                for short, words in table["before numbers"].items()
            ),
        ]
        self._rewrites = [(re.compile(pattern), words) for pattern, words in rewrites]
        self._cues = [(re.compile(expand(pattern), re.I), names.split()) for pattern, names in table["cues"]]

    def is_small_word(self, word: str) -> bool:
        return word in self.small_words

    def is_one_word(self, head: str, tail: str) -> bool:
        return tail not in self.table["conjunctions"].split()

    def doubts(self, text: str) -> list[str]:
        return []  # these languages put the day first, and keep m for metres

    def ends_sentence(self, left: str, right: str) -> bool:
        """It does if the dot is still there once the text is read."""
        left, right = " ".join(left.split()[-5:]), re.sub(r"(?<=\w)(\S*) .*", r"\1", right)
        return self._reading(f"{left}. {right}").endswith(f". {self._reading(right)}")

    def _opens_sentence(self, text: str) -> bool:
        """Whether `text`, which follows a dot, is the next sentence or the end."""
        if not (first := re.match(r" [^\w,;:]*(\w+)", text)):
            return not re.search(r"[\w,;:]", text)
        is_name = ("capital nouns" in self.table and not self.is_small_word(first[1].lower())) or first[1] in _ROMAN
        return first[1][0].isupper() and (not is_name or first[1] == "I")

    def _rewritten(self, words: str, match: re.Match[str]) -> str:
        """A dot at the end of `words` stays only if it ends the sentence as well as an abbreviation."""
        words, has_dot = match.expand(words), match[0].endswith(".")
        if words.endswith("."):
            words = words[:-1] + "." * (has_dot and self._opens_sentence(after(match)))
        return words + " " * (has_dot and after(match)[:1].isalnum())

    def _form(self, left: str, number: str, right: str) -> tuple[str, str, str]:
        """A number's kind, gender and case, each from the first cue that names one."""
        found: dict[int, str] = {}
        for pattern, names in self._cues:
            for name in names if pattern.search(f"{left}<{number}>{right}") else ():
                slot = 0 if name in _KINDS else 2 if name in _CASES else 1
                found.setdefault(slot, "" if name in ("plain", "nominative") else name)
        return found.get(0, ""), found.get(1, ""), found.get(2, "")

    def _say_date(self, match: re.Match[str]) -> str:
        day, joint, month, year = match.groups()[:4] if match[1] else (match[7], "-", match[6], match[5])
        with suppress(ValueError):  # which is no date, then
            if len(year) == 4 or len(day + month) == 4 or joint == "/":
                written = cldr.formatted(date(2000, int(month), int(day)), "date, long", self.locale)
                return written.replace("2000", year).rstrip(".")
        return match[0]

    def _say_time(self, match: re.Match[str]) -> str:
        hour, minute = int(match[1]), int(match[2])
        return str(self.table["times"][minute > 0]).format(h=f"{hour}{_HOUR}", m=minute, mm=match[2])

    def _say_phone(self, match: re.Match[str]) -> str:
        groups, longest = re.findall(r"\d+|\+", match[2] or match[0]), int(self.table.get("phone group", 1))
        return (match[1] or "") + ", ".join(each if len(each) <= longest else " ".join(each) for each in groups)

    def _name(self, unit: str, count: float, amount: str = "") -> str:
        name = re.sub(self.table["surplus"], "", cldr.measure(count, unit, self.locale))
        return " ".join(name.replace("{}", amount).split())

    def _say_measure_in(self, case: str, number: str, scale: str, unit: str) -> str:
        count, words, endings = count_of(number), number, self.table.get("endings", {})
        if case not in ("", "accusative"):  # the CLDR's names are nominative, but those after 5 and 1.5 are genitive
            count = 1.5 if self._name("meter", count) == self._name("meter", 1) else 5
        if scale:
            words, count = f"{number} {cldr.scale(count, self.scales[scale], self.locale) or scale}", 5
            words += f" {self.signs.get('of', '')}" if unit and self.scales[scale] > 1000 else ""
        words = self._name(unit, count, words) if unit else words
        return re.sub(rf"{endings['genitive']}\b", endings[case], words, count=1) if case in endings else words

    def _say_amount(self, match: re.Match[str]) -> str:
        number, scale, symbol, per, dot = match.groups("")
        if not scale and not symbol:
            return match[0]
        unit, divisor = (self.units.get(each) or self.units.get(f"{each}.", "") for each in (symbol, per))
        whole, _, cents = number.partition(POINT)
        is_price = unit.isupper() and not scale and len(cents) == 2
        case = self._form(before(match), number, f" {scale or symbol}{after(match)}")[2]
        words = self._say_measure_in(case, whole if is_price else number, scale, unit)
        if is_price and int(cents):
            coins = self.table["coins"]
            coin = cldr.formatted(int(cents), f"plural, {coins.get(unit, coins['any'])}", self.locale)
            price = self.table["price"] if count_of(whole) else "{cents} {coin}"
            words = price.format(whole=words, cents=int(cents), coin=coin)
        if divisor:
            words += f" {self.signs['per']} {self._name(divisor, 1)}"
        last = per or symbol or scale
        is_cut_short = f"{last}." in self.units or (last == scale and len(last) <= 3) or after(match)[:2].islower()
        return words + (dot if not is_cut_short or self._opens_sentence(after(match)) else "")

    def _say_pair(self, match: re.Match[str]) -> str:
        """A range, a score or a fraction."""
        first, sign, second = match.groups()
        if sign not in ":/":
            low, high = (float(each.replace(GROUP, "").replace(POINT, ".")) for each in (first, second))
            sign = "-" if low < high else ":" if low < 10 else ""
        return self.signs.get(match[0]) or f"{first} {self.signs.get(sign, '')} {second}"

    def _say_power(self, match: re.Match[str]) -> str:
        exponent = match[0].translate(str.maketrans(f"{RAISED}⁻", "0123456789−"))
        return f" {self.signs.get(match[0]) or self.signs['^'] + ' ' + exponent} "

    def _say_signs(self, text: str) -> str:
        text = re.sub(r"(?<=\d) (?=[123]/[234]\b)", f" {self.signs['and']} ", text.translate(_FRACTIONS))
        text = re.sub(r"(?<=\d)( ?)x\1(?=\d)", "×", text)
        text = _PAIR.sub(self._say_pair, re.sub(rf"(?<=\S)⁻?[{RAISED}]+", self._say_power, text))
        return re.sub(r"[&=<>+×÷±§№~≈]|(?<=\d)[./](?=\d)", lambda sign: f" {self.signs[sign[0]]} ", text)

    def _say_initial(self, match: re.Match[str]) -> str:
        """An initial's dot is no stop."""
        letter, name, dot = match.groups()
        is_name = dot or name.islower() or not (name.isdigit() or self.is_small_word(name.lower()))
        is_numeral = letter in _ROMAN and self._form(before(match), letter, f".{after(match)}")[0]
        return f"{letter} " if letter.isupper() and is_name and not is_numeral else match[0]

    def _say_decimal(self, whole: str, fraction: str, case: str) -> str:
        longest = int(self.table.get("decimals", 0))
        if not longest and len(whole + fraction) <= LONGEST_NUMBER:
            gender = self.table["gender"] if case else ""
            return cldr.in_words(float(f"{whole}.{fraction}"), self.locale, "cardinal", gender, case)
        point = cldr.in_words(1.1, self.locale).split()[1] if longest else self.signs["."]
        return f"{whole} {point} {fraction if len(fraction) <= longest and fraction[0] != '0' else ' '.join(fraction)}"

    def _say_numeral(self, match: re.Match[str]) -> str:
        written, roman, suffix = match.groups("")
        digits, _, fraction = written.replace(GROUP, "").partition(POINT)
        left, right = before(match), after(match)
        kind, gender, case = self._form(left, written or roman, suffix + right)
        kind = kind or ("ordinal" if suffix.strip(".") else "")
        if fraction:
            return self._say_decimal(digits, fraction, case) + suffix
        if len(digits) > LONGEST_NUMBER or (digits[1:] and digits[0] == "0" and not kind):
            return " ".join(digits) + suffix
        if len(roman) == 1 and not kind:
            return match[0]  # a letter, or a word such as the Italian "I"
        value = _ROMAN[roman] if roman else int(digits)
        gender = gender or (self.table.get("gender", "") if kind == "ordinal" or case else "")
        words = cldr.in_words(value, self.locale, kind or "cardinal", gender, case)
        is_plain = words == cldr.in_words(value, self.locale) and value < int(self.table.get("words from", 10**9))
        # eSpeak says most numbers better from their digits than from their spelling, but it would join "100 200".
        if is_plain and not (value > 99 and re.search(r"\d $", left)):
            words = str(value)
        if suffix == "." and (kind != "ordinal" or self._opens_sentence(right)):
            return f"{words}."
        return words + " " * (suffix == "." and right[:1].isalnum())

    def _say_capitals(self, match: re.Match[str]) -> str:
        word, lower = match[0], match[0].lower()
        if word in self.table.get("spelled", "").split():
            return " ".join(word)
        return lower if word.isupper() and (self.is_small_word(lower) or _PRONOUNCEABLE.fullmatch(lower)) else word

    def _read(self, text: str) -> str:
        text = DATE.sub(self._say_date, text)
        text = _WITH_SECONDS.sub(lambda match: ", ".join(str(int(each)) for each in match.groups()), text)
        for pattern, words in self._rewrites:
            text = pattern.sub(partial(self._rewritten, words), text)
        text = self._phone.sub(self._say_phone, _TIME.sub(self._say_time, text))
        text = self._plain_numbers(re.sub(r"(?<=\d),[-–]+(?!\d)", "", text))  # "5,-" is a whole price
        text = self._amount.sub(self._say_amount, self._price.sub(r"\2 \1", text))
        text = self._say_minus(self._say_signs(text))
        text = re.sub(r"(?<![\w°'’])([^\W\d])\.(?=[ -]?(\w+)(\.?))", self._say_initial, text)
        text = self._numeral.sub(self._say_numeral, " ".join(text.split())).replace(_HOUR, "")
        for pattern, words in self.table.get("fixes", ()):
            text = re.sub(pattern, words, text)
        return re.sub(r"\b[^\W\d_]{2,}\b", self._say_capitals, text)
