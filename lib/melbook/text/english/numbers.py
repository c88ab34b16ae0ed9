"""Numbers, dates, times, prices and phone numbers."""

import re
from collections.abc import Callable

from melbook.text.english.context import ANSWER_NO, MONTHS, in_words, say_digits
from melbook.text.typography import PHONE, after, before, either

NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_LONGEST_NUMBER = 15  # digits; longer runs are codes, and are read digit by digit
CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
}
SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_SIGNS = {
    "&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "×": "times", "÷": "divided by", "°": "degrees",
    "<": "less than", ">": "greater than", "<=": "at most", ">=": "at least",
}  # fmt: skip
_SLASHED = re.compile(r"(?<![\w/.,])(\d{1,3})/(\d{1,3})(?![\w/]|[.,]\d)", re.ASCII)
_SAID_AS_NAMES = {(9, 11), (24, 7), (7, 7), (20, 20), (50, 50), (7, 11)}
_SCORE = re.compile(r"(?i)\b(?:scor\w+|rat(?:e[sd]?|ing)|got|gets?|gave|gives?|marks?|solid)\b(?: \w+){0,2}:? $")
_DATE = re.compile(r"(?i)\b(?:on|due|until|since|dated|(?:mon|tues|wednes|thurs|fri|satur|sun)day,?) $")
# These shapes are also amounts, so they need a word about phones in front.
_BARE_PHONE = re.compile(r"(?<![\w.,$£€¥-])(?:\d{7,11}|\d{3}[ .-]\d{4}|911|999|112|[1-8]11)(?![\w-]|[.,]\d)", re.ASCII)
_PHONE_CUE = re.compile(
    r"(?i)\b(?:call(?:ed|ing|s)?|dial(?:l?ed|s)?|ring|rang|(?:tele)?phoned?|tel|fax|text|mobile|cell"
    r"|(?:my|our|your|his|her|their) number)"
    r"[.:]? (?:(?:me|us|him|her|them|number|is|on|at) ){0,3}$"
)
_EXTENSION = re.compile(r"(?i)(?:\b(?:ext\.?|extension) ?|(?<=\d{4} )x)(\d{1,6})\b", re.ASCII)
UNSETTLED_DATE = re.compile(
    r"\b0?([1-9]|1[0-2])/(?!0?\1\b)0?(?:[1-9]|1[0-2])/(?:\d\d)?\d\d\b"
    r"|(?i:(?<=\bon )|(?<=\bdue ))0?([1-9]|1[0-2])/(?!0?\2\b)0?(?:[1-9]|1[0-2])\b(?!/| of)"
)


def say_number(written: str) -> str:
    whole, _, fraction = written.replace(",", "").partition(".")
    is_code = len(whole) > _LONGEST_NUMBER or (len(whole) > 1 and whole[0] == "0")
    spoken = say_digits(whole) if is_code else in_words(int(whole)) if whole else ""
    return f"{spoken} point {say_digits(fraction)}" if fraction else spoken


def _number_or_year(written: str) -> str:
    is_year = len(written) == 4 and written.isdigit() and 1100 <= int(written) < 2100
    return in_words(int(written), "year") if is_year else say_number(written)


def _money(sign: str, amount: str, scale: str | None = None) -> str:
    one, many, small_one, small_many = CURRENCIES[sign]
    whole, _, cents = amount.replace(",", "").partition(".")
    if scale or len(cents) > 2:
        scale = (scale or "").strip().lower()
        return f"{say_number(amount)} {SCALES.get(scale, scale)} {many}"
    small = int(cents.ljust(2, "0"))
    parts = []
    if whole.strip("0") or not small:
        parts.append(f"{say_number(whole or '0')} {one if whole == '1' else many}")
    if small:
        parts.append(f"{in_words(small)} {small_one if small == 1 else small_many}")
    return " and ".join(parts)


def _time(hour: str, minute: str | None, second: str | None, half: str | None) -> str:
    spoken = in_words(int(hour))
    if int(minute or 0):
        spoken += f" {'oh ' if int(minute or 0) < 10 else ''}{in_words(int(minute or 0))}"
    elif not half:
        spoken += " o'clock" if 1 <= int(hour) <= 12 else " hundred"
    if second and int(second):
        spoken += f" and {in_words(int(second))} second{'' if int(second) == 1 else 's'}"
    return f"{spoken} {half.upper()}.M." if half else spoken


def _fraction(top: str, bottom: str) -> str:
    if int(top) >= int(bottom) or int(top) == 0:
        return f"{say_number(top)} {say_number(bottom)}"
    one, many = {2: ("half", "halves"), 4: ("quarter", "quarters")}.get(int(bottom), ("", ""))
    one = one or in_words(int(bottom), "ordinal")
    return f"{in_words(int(top))} {one if int(top) == 1 else many or one + 's'}"


def _date(year: str, month: str, day: str) -> str:
    return f"{MONTHS[int(month) - 1]} {in_words(int(day), 'ordinal')}, {_number_or_year(year)}"


def _month(start: str) -> str:
    return next(month for month in MONTHS if month.startswith(start))


def _plural(spoken: str) -> str:
    return spoken[:-1] + "ies" if spoken.endswith("y") else spoken + ("es" if spoken.endswith("x") else "s")


def _slashed(match: re.Match[str]) -> str:
    top, bottom, left = int(match[1]), int(match[2]), before(match)
    if re.match(r" (?:of|inch|cup|mile)", after(match)) and top < bottom:
        return match[0]
    if (top, bottom) in _SAID_AS_NAMES:
        return f"{in_words(top)} {in_words(bottom)}"
    if _SCORE.search(left) and top <= bottom and bottom % 5 == 0:
        return f"{in_words(top)} out of {in_words(bottom)}"
    if _DATE.search(left) and 1 <= top <= 31 and 1 <= bottom <= 31:
        month, day = sorted((top, bottom))
        is_settled = month <= 12 and (day > 12 or day == month)
        return f"{MONTHS[month - 1]} {in_words(day, 'ordinal')}" if is_settled else f"{top} {bottom}"
    return match[0]


def _after_no(match: re.Match[str]) -> str:
    """Spell the number out, so that the later rules find no 'no. 5' to call 'number five'."""
    return f"no. {say_number(match[1])}" if ANSWER_NO.search(before(match) + "no") else match[0]


def _say_phone(number: str) -> str:
    groups = re.findall(r"\d+", number)
    spoken = [say_digits(group) for group in groups]
    if "800" in groups[:2] and len(groups) > 2 and number[0] != "+":
        spoken[groups.index("800")] = "eight hundred"
    return ("plus " if number[0] == "+" else "") + ", ".join(spoken)


def say_phones(text: str) -> str:
    text = _EXTENSION.sub(lambda match: f"extension {say_digits(match[1])}", text)
    text = PHONE.sub(lambda match: _say_phone(match[0]), text)
    return _BARE_PHONE.sub(lambda match: _say_phone(match[0]) if _PHONE_CUE.search(before(match)) else match[0], text)


_HALF_DAY = r"\s?([AaPp])\.?[Mm]\b\.?"
_DAY, _MONTH, _LATE_DAY = r"(3[01]|[12]\d|0?[1-9])", r"(1[0-2]|0?[1-9])", r"(3[01]|2\d|1[3-9])"
_MONTH_NAME = f"({either([*MONTHS, 'Sept', *(month[:3] for month in MONTHS)])})"
_PERIODS = "second|minute|hour|day|night|week|month|year|person"

# In order: each rule sees what the earlier ones left. A rule's function takes the pattern's groups.
_RULES: list[tuple[str, Callable[..., str]]] = [
    (rf"\b(\d{{4}})-(0[1-9]|1[0-2])-{_DAY}\b", _date),
    # Only where the day cannot be the month; 3/4/2020 is read as its numbers.
    (rf"\b{_MONTH}/{_LATE_DAY}/(\d{{4}})\b", lambda m, d, y: _date(y, m, d)),
    (rf"\b{_MONTH}/\1/(\d{{4}})\b", lambda m, y: _date(y, m, m)),
    (rf"\b{_LATE_DAY}[/.]{_MONTH}[/.](\d{{4}})\b", lambda d, m, y: _date(y, m, d)),
    (
        rf"\b(?!May\.){_MONTH_NAME}(?:(?<=\b\w\w\w)\.|(?<=Sept)\.)? {_DAY}(?:st|nd|rd|th)?\b(?![:.,]\d)",
        lambda m, d: f"{_month(m)} {in_words(int(d), 'ordinal')}",
    ),
    (rf"(?<![\w.,:]){_DAY} {_MONTH_NAME}\b", lambda d, m: f"{in_words(int(d), 'ordinal')} of {_month(m)}"),
    (r"\b(\d{1,3}(?: \d{3}){0,3} 000)\b", lambda spaced: spaced.replace(" ", ",")),
    (r"\b([1-7])'(1[01]|\d)\"", lambda feet, inches: f"{feet} foot {inches}"),
    (rf"(?<=\w)/({_PERIODS})\b", lambda period: f"per {period}"),
    (r"(?<=\d) - (?=[\d.]+ ?=)", lambda: "minus"),
    (rf"([$£€¥])({NUMBER})[-–](?=\d)", lambda sign, low: f"{low} to {sign}"),
    (
        r"\b(\d{3})-(\d{3}-|(?!(?<=0-)\d\d00\b))(\d{4})\b",
        lambda *parts: ", ".join(map(say_digits, filter(None, parts))),
    ),
    (r"(?<![\w.,%])-(?=[$£€¥]?\.?\d)", lambda: "minus"),
    (r"(?i)(?<![\d.,:])(\d[\d.,:]*(?: ?[ap]m|%|°[CF]?|st|nd|rd|th))[-–](?=\d)", lambda first: f"{first} to"),
    (r"(?<=\d)[-–](?=[$£€¥]?\d)", lambda: "to"),
    (rf"([$£€¥])\s?({NUMBER}|\.\d+)((?i:\s(?:thousand|[mb]illion|trillion)|bn|[kmb])\b)?", _money),
    (rf"(?<![\d,.])({NUMBER})\s?([$£€¥])", lambda amount, sign: _money(sign, amount)),
    (rf"\b(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))?(?::([0-5]\d))?{_HALF_DAY}", _time),
    (r"\b(2[0-4]|[01]?\d):([0-5]\d)(?::([0-5]\d))?\b()", _time),
    (
        r"(?i)\b(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:st|nd|rd|th)\b",
        lambda n: in_words(int(n.replace(",", "")), "ordinal"),
    ),
    (r"'?\b(\d{1,3}(?:,000)+|\d{1,3}0)'?s\b", lambda n: _plural(_number_or_year(n))),
    (r"(?:#|\b[Nn]o\.)\s?(?=\d)", lambda: "number"),
    (r"(?<=\d) (?=[1-9]/[2-9]\b)", lambda: "and"),
    (r"(?<![\d/])(\d{1,2})/(\d{1,2})(?![\d/])", _fraction),
    (r"(?<!\d)(\d+(?:\.\d+){2,})", lambda dotted: " point ".join(map(say_number, dotted.split(".")))),
    (r"(?<![\w<>])([<>]=?)(?= ?\d)", _SIGNS.__getitem__),
    (rf"({NUMBER}|(?<![\w.])\.\d+)", _number_or_year),
    (r"(?<=\w)( *)([<>]=?)(?:(?<! [<>])| +)(?=\w)", lambda _, sign: _SIGNS[sign]),
    (r"([&%+=@×÷°])", _SIGNS.__getitem__),
]  # fmt: skip
_COMPILED = [(re.compile(pattern, re.ASCII), speak) for pattern, speak in _RULES]


def say_in_context(text: str) -> str:
    """Numbers whose reading depends on the words around them: '9/11', '24/7' and 'no. 5'."""
    text = re.sub(r"\bno\. ([0-9]+)(?![\w:/]|[.,]\d)", _after_no, text)
    text = re.sub(r"(?<=\b[Nn])O\.(?= ?\d)", "o.", text)
    return _SLASHED.sub(_slashed, text)


def say_numbers(text: str) -> str:
    for pattern, speak in _COMPILED:
        text = pattern.sub(lambda match: f" {speak(*match.groups())} ", text)  # noqa: B023
    return text
