"""Units and money, which are singular in front of a noun: 'five dollars', but 'a five dollar bill'."""

import re

from melbook.text.english.context import SMALL_WORDS
from melbook.text.english.numbers import CURRENCIES, NUMBER, SCALES, say_number
from melbook.text.typography import after, before, either

_PREFIXES = {"m": "milli", "k": "kilo", "M": "mega", "G": "giga", "T": "tera"}
_PREFIXED = {"W": "watt{}", "Wh": "watt hour{}", "V": "volt{}", "Hz": "hertz", "bps": "bit{} per second"}
# "{}" marks the place of a plural's "s".
_UNITS = _PREFIXED | {
    prefix + unit: start + name for prefix, start in _PREFIXES.items() for unit, name in _PREFIXED.items()
} | {
    "km/h": "kilometer{} per hour", "mph": "mile{} per hour", "km": "kilometer{}", "cm": "centimeter{}",
    "mm": "millimeter{}", "kg": "kilogram{}", "mg": "milligram{}", "ml": "milliliter{}", "lb": "pound{}",
    "lbs": "pound{}", "oz": "ounce{}", "GB": "gigabyte{}",
    "MB": "megabyte{}", "min": "minute{}", "ms": "millisecond{}", "°C": "degree{} celsius",
    "°F": "degree{} fahrenheit", "°": "degree{}", "¢": "cent{}", "m/s": "meter{} per second", "m": "meter{}",
    "g": "gram{}",
    "mi": "mile{}", "yd": "yard{}", "yds": "yard{}", "ft": "foot{}", "in.": "inch{}", "nm": "nanometer{}",
    "μm": "micrometer{}", "μg": "microgram{}", "μs": "microsecond{}", "ns": "nanosecond{}", "s": "second{}",
    "sec": "second{}", "secs": "second{}", "mins": "minute{}", "h": "hour{}", "hr": "hour{}", "hrs": "hour{}",
    "wk": "week{}", "wks": "week{}", "yr": "year{}", "yrs": "year{}", "kB": "kilobyte{}", "KB": "kilobyte{}",
    "TB": "terabyte{}", "KiB": "kibibyte{}", "MiB": "mebibyte{}", "GiB": "gibibyte{}", "L": "liter{}",
    "mL": "milliliter{}", "gal": "gallon{}", "qt": "quart{}", "tsp": "teaspoon{}", "tbsp": "tablespoon{}",
    "fl oz": "fluid ounce{}", "kph": "kilometer{} per hour", "mpg": "mile{} per gallon", "rpm": "R.P.M",
    "psi": "P.S.I", "fps": "frame{} per second", "bpm": "beat{} per minute", "dB": "decibel{}", "hp": "horsepower",
    "mA": "milliamp{}", "mAh": "milliamp hour{}", "kJ": "kilojoule{}", "kcal": "kilocalorie{}", "cal": "calorie{}",
    "kPa": "kilopascal{}", "hPa": "hectopascal{}", "ha": "hectare{}", "px": "pixel{}", "Ω": "ohm{}",
}  # fmt: skip
_UNIT = either(_UNITS)
_MEASURE = re.compile(
    rf"(?<![\w.,:/$£€¥'])((?:{NUMBER}[-–])?)({NUMBER}|\.\d+)([ -]?)(?:(sq|cu)\.? )?({_UNIT})"
    rf"(?:/({_UNIT}))?(?![\w'/])(\.(?= [a-z]|,))?",
    re.ASCII,
)
_MONEY = re.compile(
    rf"([$£€¥])({NUMBER})((?i:[ -](?:thousand|[mb]illion|trillion)|bn|[kmb])\b)?(?![\w.,]?\d)", re.ASCII
)
_RATE = re.compile(rf"([$£€¥]{NUMBER})/({_UNIT})\b", re.ASCII)
# Metres, minutes or millions, unless a word that goes with lengths says which.
UNSETTLED_M = re.compile(
    rf"(?<![\w.,$£€¥])(?<![$£€¥]\d-)(?<![x×] )(?<!by )({NUMBER})m(?![\w/²³])"
    r"(?![ -](?:long|wide|high|tall|deep|thick|away|apart|across|above|below|ahead|behind|by|x|×"
    r"|in (?:length|height)|race|sprint|final|freestyle|hurdles|pool|cable|rope)\b)"
)
# Words that follow an amount without being the thing that it describes.
_NOT_NOUNS = SMALL_WORDS | {
    "ago", "away", "apart", "long", "wide", "high", "tall", "deep", "thick", "more", "less", "extra", "off", "up",
    "down", "back", "later", "today", "here", "now", "worth", "left", "last", "next", "went", "came", "spent",
    "once", "twice",
}  # fmt: skip
_OWNER = r"(?i)(?:\b(?:an?|the|this|my|your|his|our|their|its|each|every|another)|\w's)"
_ADJECTIVE = (
    r"(?: (?:new|old|single|crisp|big|small|huge|large|cheap|steep|short|long|fast|quick"
    r"|\w+(?:ful|ive|ing|ous|al|ly)))?"
)
_NOUNS = r"(?:bill|note|coin|fine|fee|ticket|prize|voucher|loan|budget|deal|bulb|battery|race|bag|bottle)s?"


def _describes_noun(match: re.Match[str]) -> bool:
    following = re.match(r"[ -]([a-z]+|[A-Z]{2,})", after(match))
    if not following or following[1].lower() in _NOT_NOUNS or re.search(r"..(?:ly|[^e]ed)$", following[1]):
        return False
    return bool(re.search(f"{_OWNER}{_ADJECTIVE} $", before(match)) or re.fullmatch(_NOUNS, following[1]))


def _name(unit: str, is_plural: bool) -> str:
    return _UNITS[unit].format("s" if is_plural else "").replace("foots", "feet").replace("inchs", "inches")


def _measure(match: re.Match[str]) -> str:
    low, amount, gap, power, unit, per, _ = match.groups()
    if unit == "s" and not gap and not _means_seconds(match):
        return f"{say_number(amount)}'s" if amount[-1] != "0" and not low else match[0]  # "two 7s"
    is_preposition = unit == "in." and not re.match(" [a-z]", after(match))  # "Let 5 in."
    is_direction = unit == "W" and re.match(r"\.? [A-Z0-9]", after(match))
    if is_preposition or is_direction:
        return match[0]
    is_plural = amount != "1" and gap != "-" and not _describes_noun(match)
    words = [
        f"{say_number(low[:-1])} to" if low else "",
        say_number(amount),
        {"sq": "square", "cu": "cubic"}.get(power, ""),
        _name(unit, is_plural),
        f"per {_name(per, False)}" if per else "",
    ]
    return " ".join(filter(None, words))


def _means_seconds(match: re.Match[str]) -> bool:
    """Tell 'after 30s' from 'her 30s', 'the 1930s' and 'two 7s'."""
    amount, left = match[2], before(match)
    if "." in amount:
        return True
    if len(amount) > 3 or re.match(r" of\b| and \d", after(match)):
        return False
    timing = r"(?i)\b(?:an?|after|for|within|every|in|took|takes?|waits?|waited|last(?:s|ed)|about|under|than) $"
    return bool(re.search(timing, left)) or (int(amount) > 10 and int(amount) % 10 != 0 and len(amount) == 2)


def _money(match: re.Match[str]) -> str:
    sign, amount, scale = match.groups()
    if not _describes_noun(match) or ("." in amount and not scale and not amount.startswith("0.")):
        return match[0]
    if amount.startswith("0.") and len(amount) == 4 and not scale:
        return f"{say_number(str(int(amount[2:])))} {CURRENCIES[sign][2]}"
    scale = (scale or "").strip(" -").lower()
    return f"{say_number(amount)} {SCALES.get(scale, scale)} {CURRENCIES[sign][0]}"


def say_amounts(text: str) -> str:
    text = UNSETTLED_M.sub(r"\1 M", text)
    # The rules for numbers know a minus sign and a range by the digits beside them, which are about to go.
    text = re.sub(r"(?<![\w.,%])-(?=\.?[0-9])", "minus ", text)
    text = re.sub(rf"([0-9] ?(?:{_UNIT}))[-–](?=[0-9])", r"\1 to ", text)
    text = _RATE.sub(lambda match: f"{match[1]} per {_name(match[2], False)}", text)
    text = _MONEY.sub(_money, text)
    # They read a fraction, but not the unit behind it.
    text = re.sub(rf"(?<=\d/\d) ({_UNIT})(?![\w'/])", _after_fraction, text)
    return _MEASURE.sub(_measure, text)


def _after_fraction(match: re.Match[str]) -> str:
    return f" {_name(match[1], is_plural=re.search(r'[0-9] [0-9]/[0-9]$', before(match)) is not None)}"
