"""SSML, the W3C's markup for speech, read into directed sentences."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import escape

from babel import UnknownLocaleError
from babel.dates import format_date, format_skeleton
from defusedxml import DefusedXmlException, ElementTree
from num2words import CONVERTER_CLASSES, num2words

from melbook.errors import MelbookError
from melbook.text.directions import Direction, Sentence, by_word
from melbook.text.sentences import split_sentences

MOST_CHARACTERS, DEEPEST, LONGEST_BREAK = 1_000_000, 50, 10.0
_PARAGRAPH_PAUSE = 0.7
_NUMBER = re.compile(r"([+-]?)(\d{1,6}(?:\.\d*)?|\.\d+) ?(%|[a-z]*)")
_WITHIN_WORDS = ("emphasis", "prosody", "sub", "phoneme", "say-as")  # any other tag parts two words
_OPENS_WORD = re.compile(r"[\"'(\[“„‘«¿¡$€£]*\w")
_NAMED: dict[str, dict[str, float]] = {
    "strength": {"none": 0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2},
    "level": {"reduced": -1, "none": 0, "moderate": 1, "strong": 1.5},
    "rate": {"x-slow": 0.6, "slow": 0.8, "medium": 1, "default": 1, "fast": 1.25, "x-fast": 1.6},
    "pitch": {"x-low": -4, "low": -2, "medium": 0, "default": 0, "high": 2, "x-high": 4},
    "volume": {"silent": -100, "x-soft": -12, "soft": -6, "medium": 0, "default": 0, "loud": 4, "x-loud": 8},
}
_EXAMPLES = {"time": "500ms or 1.5s", "rate": "80%", "pitch": "+2st or -10%", "volume": "-6dB"}
_RANGES = {"time": (0, LONGEST_BREAK), "rate": (0.25, 4), "pitch": (-12, 12), "volume": (-100, 20)}


def _number(name: str, value: str) -> float | None:
    """In seconds, times the usual rate, semitones or decibels."""
    if value in _NAMED.get(name, ()):
        return _NAMED[name][value]
    if not (match := _NUMBER.fullmatch(value)):
        return None
    number, unit = float(match[1] + match[2]), match[3]
    if (name, unit) in (("time", "s"), ("rate", ""), ("pitch", "st"), ("volume", "db")):
        return number
    if (name, unit, number) == ("pitch", "hz", 0):  # some programs write this for no change
        return 0.0
    if (name, unit) == ("time", "ms"):
        return number / 1000
    ratio = max(number / 100 + bool(match[1]), 1e-6)  # "+20%" is "120%"
    ratios = {"rate": ratio, "pitch": 12 * math.log2(ratio), "volume": 20 * math.log10(ratio)}
    return ratios.get(name) if unit == "%" else None


def _said_as(text: str, kind: str, order: str, language: str) -> str | None:
    """What to read for a `say-as`, or None if it cannot be told."""
    if kind in ("characters", "spell-out", "verbatim", "digits") and re.search(r"(?<!\w)[-−]\d|\d[.,]\d", text):
        return None  # spelled out, it would lose its minus or its point
    if kind in ("characters", "spell-out", "verbatim"):
        return ", ".join(re.sub(r"[ .,-]", "", text.upper()))
    if kind in ("digits", "telephone"):
        return ", ".join(" ".join(group) for group in re.findall(r"\w+|\+", text))
    if kind in ("cardinal", "number", "ordinal") and re.fullmatch(r"-?\d{1,15}", text):
        with suppress(NotImplementedError, OverflowError, TypeError, KeyError):
            if language in CONVERTER_CLASSES and language != "am":  # its Amharic can loop for ever
                return str(num2words(int(text), lang=language, to=kind.replace("number", "cardinal"))).replace(",", "")
    if kind == "date" and {"d", "m"} <= set(fields := dict.fromkeys(re.findall("[dmy]", order.lower()))):
        with suppress(ValueError, OverflowError, UnknownLocaleError):
            parts = dict(zip(fields, map(int, re.findall(r"\d+", text)), strict=True))
            day = date(parts.get("y", 2000), parts["m"], parts["d"])
            if "y" not in parts:
                return format_skeleton("MMMMd", day, locale=language)
            if day.year >= 1000:
                return format_date(day, "long", language)
    return text if kind in ("time", "currency", "unit") else None  # the usual rules read these


class _Character(NamedTuple):
    text: str
    direction: Direction


class _Reader:
    def __init__(self, language: str, reads_ipa: bool) -> None:
        self.language, self.reads_ipa = language.partition("-")[0] or "en", reads_ipa
        self.characters: list[_Character] = []
        self.lead: float | None = None
        self.notes: list[str] = []

    def _value(self, tag: Element, name: str, default: float) -> float:
        if (written := tag.get(name)) is None:
            return default
        value = _number(name, written.strip().lower())
        if value is None:
            choices = ", ".join(filter(None, [*_NAMED.get(name, ()), _EXAMPLES.get(name)]))
            raise MelbookError(f"The SSML has {name}={written[:30]!r}. Write one such as: {choices}.")
        return self._within(name, value)

    def _within(self, name: str, value: float) -> float:
        low, high = _RANGES.get(name, (value, value))
        if not low <= value <= high:
            self.notes.append(
                f"The SSML asks for a {name} beyond the range of {low:g} to {high:g}, and gets the limit."
            )
        return min(max(value, low), high)

    def _add(self, text: str | None, direction: Direction) -> None:
        # Only <p> and <s> begin a piece: the layout of the markup means nothing.
        self.characters += [_Character(each, direction) for each in re.sub(r"\s", " ", text or "") if each != "\xad"]

    def _pause(self, seconds: float, *, adds: bool) -> None:
        places = (at for at in reversed(range(len(self.characters))) if not self.characters[at].text.isspace())
        last = next(places, None)
        before = (self.lead if last is None else self.characters[last].direction.pause) or 0.0
        seconds = self._within("time", before + seconds) if adds else before or seconds
        if last is not None:
            text, direction = self.characters[last]
            self.characters[last] = _Character(text, direction._replace(pause=seconds))
        elif adds:
            self.lead = seconds

    def _replacement(self, tag: Element, name: str, words: str) -> str | None:
        """What a `sub`, `phoneme` or `say-as` has read in place of its words."""
        if name == "sub":
            return tag.get("alias")
        if name == "phoneme":
            is_usable = self.reads_ipa and tag.get("alphabet", "ipa") == "ipa" and tag.get("ph", "").strip()
            return f"[[ {tag.attrib['ph']} ]]" if is_usable else None
        order = tag.get("format", "ymd" if re.match(r"\d{4}-", words) else "")
        return _said_as(words, tag.get("interpret-as", ""), order, self.language)

    def walk(self, tag: Element, direction: Direction, depth: int = 0) -> None:
        if depth > DEEPEST:
            raise MelbookError(f"The SSML nests over {DEEPEST} deep, which is the limit.")
        name = tag.tag.rpartition("}")[2]
        if name in ("sub", "phoneme", "say-as"):
            words = " ".join("".join(tag.itertext()).split())
            if (said := self._replacement(tag, name, words)) is None:
                self.notes.append(
                    f"The SSML's <{name}> around {words[:30]!r} cannot be followed, so it is read as usual."
                )
            return self._add(said or words, direction._replace(written=words if name == "phoneme" else ""))
        if name == "break":
            self._pause(self._value(tag, "time", self._value(tag, "strength", 0.4)), adds=True)
        elif name == "emphasis":
            direction = direction._replace(stress=self._value(tag, "level", 1))
        elif name == "prosody":
            direction = direction._replace(
                length=1 / self._within("rate", self._value(tag, "rate", 1) / direction.length),
                pitch=self._within("pitch", direction.pitch + self._value(tag, "pitch", 0)),
                loudness=self._within("volume", direction.loudness + self._value(tag, "volume", 0)),
            )
            unknown = [each[:30] for each in tag.attrib if each not in _EXAMPLES]
            self.notes += [f"The SSML's <prosody {each}> is not supported, and is passed over." for each in unknown]
        elif name not in ("speak", "p", "s"):
            self._add(" " * bool(tag.text or len(tag)), direction)  # as between two <voice>s
            self.notes.append(f"The SSML's <{name[:30]}> is not supported. Any words in it are read as usual.")
        gap = [_Character(each, Direction()) for each in {"p": "\n\n", "s": "\n\n"}.get(name, "")]
        if name == "p":
            self._pause(_PARAGRAPH_PAUSE, adds=False)
        self.characters += gap
        self._add(tag.text, direction)
        for child in tag:
            self.walk(child, direction, depth + 1)
            if child.tag.rpartition("}")[2] not in _WITHIN_WORDS and _OPENS_WORD.match(child.tail or "a"):
                self._add(" ", direction)
            self._add(child.tail, direction)
        self.characters += gap


def _parse(text: str) -> Element:
    if len(text) > MOST_CHARACTERS:
        raise MelbookError(f"The SSML has over {MOST_CHARACTERS:,} characters, which is the limit. Give it in parts.")
    try:
        # Some services' tags have a prefix that is never declared, as in <amazon:effect>.
        declared = re.sub(r"(</?\w{1,30}):", r"\1-", text.lstrip().lstrip("\ufeff"))
        root: Element = ElementTree.fromstring(declared)
    except DefusedXmlException:
        raise MelbookError("The SSML declares an entity, which is not allowed. Write its text in its place.") from None
    except (ParseError, ValueError) as error:
        raise MelbookError(
            f"The SSML is malformed: {error}. Close each tag, and write & as &amp; and < as &lt;."
        ) from None
    return root


def read_ssml(text: str, language: str, *, reads_ipa: bool = True) -> Iterator[Sentence]:
    """The sentences of a `<speak>` element. The first has the notes on all that could not be followed.

    >>> [each.describe() for each in read_ssml('<speak>Wait <break time="1s"/> now.</speak>', "en")]
    [['Wait: then pause 1 s']]
    """
    reader = _Reader(language, reads_ipa)
    reader.walk(_parse(text), Direction())
    # Splitting loses only white space, so the other characters keep their order.
    directions = (each.direction for each in reader.characters if not each.text.isspace())
    lead, notes = reader.lead, tuple(dict.fromkeys(reader.notes))
    for sentence in split_sentences("".join(each.text for each in reader.characters), language):
        words = by_word(sentence, [Direction() if each == " " else next(directions) for each in sentence])
        is_directed = lead is not None or any(each != Direction() for each in words)
        yield Sentence(sentence, words if is_directed else (), lead, notes)
        lead, notes = 0.0 if words and words[-1].pause is not None else None, ()


def write_ssml(words: Sequence[str], directions: Sequence[Direction]) -> str:
    """Return the SSML that says each of `words` as its direction asks.

    >>> write_ssml(["Not", "now."], [Direction(pitch=3, pause=0.2), Direction()])
    '<speak><prosody pitch="+3st">Not</prosody> <break time="200ms"/> now.</speak>'
    """
    parts = []
    for word, (stress, pitch, length, loudness, pause, _) in zip(map(escape, words), directions, strict=True):
        if stress:
            level = min(_NAMED["level"], key=lambda name: abs(_NAMED["level"][name] - stress))
            word = f'<emphasis level="{level}">{word}</emphasis>'
        asked = {f' pitch="{pitch:+g}st"': pitch, f' rate="{100 / length:.0f}%"': length - 1}
        if changes := "".join(
            each for each, value in (asked | {f' volume="{loudness:+g}dB"': loudness}).items() if value
        ):
            word = f"<prosody{changes}>{word}</prosody>"
        parts.append(word if pause is None else f'{word} <break time="{1000 * pause:.0f}ms"/>')
    return f"<speak>{' '.join(parts)}</speak>"
