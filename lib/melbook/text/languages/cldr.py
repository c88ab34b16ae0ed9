"""What Unicode's language data, the CLDR, knows of a language: its numbers, dates, units and currencies."""

import re
from datetime import date
from functools import lru_cache

from icu4py.messageformat import MessageFormat
from num2words import num2words

# The languages whose numbers it has in words. For any other, ICU would answer in the computer's own language.
KNOWN = (
    "af am ar az be bg bs ca chr cs cy da de el eo es et fa fi fr ga gu he hi hr ht hu hy id is it ja ka kk kl ko ky "
    "lb lt lv mk ms mt my nb ne nl pl pt qu ro ru sk sl sq sr sv sw ta th tr uk vi yue"
)
_UNITS = {
    "km/h": "kilometer-per-hour", "m/s": "meter-per-second", "km": "kilometer", "m": "meter", "cm": "centimeter",
    "mm": "millimeter", "km²": "square-kilometer", "m²": "square-meter", "cm²": "square-centimeter", "ha": "hectare",
    "m³": "cubic-meter", "cm³": "cubic-centimeter", "l": "liter", "dl": "deciliter", "cl": "centiliter",
    "ml": "milliliter", "t": "tonne", "kg": "kilogram", "g": "gram", "mg": "milligram", "h": "hour", "min": "minute",
    "s": "second", "ms": "millisecond", "°C": "celsius", "°F": "fahrenheit", "°": "degree", "%": "percent",
    "‰": "permille", "W": "watt", "kW": "kilowatt", "MW": "megawatt", "kWh": "kilowatt-hour", "V": "volt",
    "Hz": "hertz", "kHz": "kilohertz", "MHz": "megahertz", "GHz": "gigahertz", "kB": "kilobyte", "MB": "megabyte",
    "GB": "gigabyte", "TB": "terabyte", "kcal": "kilocalorie", "hPa": "hectopascal",
}  # fmt: skip
CURRENCIES = {"€": "EUR", "$": "USD", "US$": "USD", "£": "GBP", "¥": "JPY", "₽": "RUB", "zł": "PLN", "R$": "BRL"}
CURRENCIES |= {code: code for code in (*CURRENCIES.values(), "CHF")}
_SAMPLE = re.compile(r"\d+(?:\D\d+)?")


@lru_cache(maxsize=1024)
def _message(style: str, locale: str) -> MessageFormat:
    return MessageFormat(f"{{value, {style}}}", f"{locale}@numbers=latn;calendar=gregorian")


def formatted(value: float | date, style: str, locale: str) -> str:
    """`value` in one of the styles of ICU's messages, such as `spellout` or `date, long`."""
    return " ".join(re.sub("[\u200e\u200f\u061c]", "", _message(style, locale).format({"value": value})).split())


def in_words(value: float, locale: str, kind: str = "cardinal", gender: str = "", case: str = "") -> str:
    """`kind` is `cardinal`, `ordinal` or `year`. With no gender or case, a cardinal is as in counting."""
    if locale == "ru" and kind == "ordinal":  # the CLDR has some of these wrong
        case, is_plural = {"locative": "p", "ablative": "i", "": "n"}.get(case, case[:1]), gender == "plural"
        options = {"case": case, "plural": is_plural, "gender": "m" if is_plural else gender[0], "animate": False}
        return str(num2words(value, lang="ru", to="ordinal", **options))
    name = "numbering-year" if kind == "year" else "-".join(filter(None, (kind, gender, case)))
    name = "numbering" if name == "cardinal" else name
    return formatted(value, f"spellout,%spellout-{name}", locale)


def measure(count: float, unit: str, locale: str) -> str:
    """The name of a unit or a currency as it goes with `count`, whose place is marked by `{}`."""
    kind = "currency" if unit.isupper() else "unit"
    return _SAMPLE.sub("{}", formatted(count, f"number, ::{kind}/{unit} unit-width-full-name .# group-off", locale))


def scale(count: float, size: int, locale: str, width: str = "long") -> str:
    """The word for a million or the like, as it goes with `count`."""
    return _SAMPLE.sub("", formatted(count * size, f"number, ::compact-{width} .#", locale)).strip()


def months(locale: str) -> dict[str, str]:
    """Each month's name as it follows a day's number, by its abbreviation."""
    days = [date(2000, month, 1) for month in range(1, 13)]
    short, long = (
        [formatted(day, f"date, ::d{width}", locale).split()[-1] for day in days] for width in ("MMM", "MMMM")
    )
    return {each.rstrip("."): name for each, name in zip(short, long, strict=True)}


def unit_symbols(locale: str) -> dict[str, str]:
    """Each unit by its international symbol and by the language's own, which may end in a dot."""
    own = {formatted(5, f"number, ::unit/{unit} unit-width-short", locale): unit for unit in _UNITS.values()}
    return {symbol.replace("5", "").strip(): unit for symbol, unit in own.items() if "5" in symbol} | _UNITS
