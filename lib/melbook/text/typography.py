"""What written text is like in every language: its line breaks, raised digits, asterisks and addresses."""

import re
from collections.abc import Iterable
from typing import Protocol

_REACH = 60  # characters; a rule that looked further would no longer run in linear time
RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LETTER = rf"[^\W\d_{RAISED}]"
# Raised digits are a power after a short number, a lone letter or a unit, and a footnote's mark elsewhere.
FOOTNOTE_MARK = re.compile(
    rf"(?=[{RAISED}])(?:(?<=[.,;:!?\"”’»\]])|(?<={_LETTER}{{2}}\))|(?<=\b(?:1[1-9]|20)\d\d)|(?<={_LETTER}{{3}})"
    rf"|(?<={_LETTER}{{2}})(?<![cdkm]m|[дксм]м|ft|yd|mi|mc|πr|.x)(?<!\d in))[{RAISED}]+(?:[,–-][{RAISED}]+)*"
    r"|(?<=\S)[†‡]"
)
# A link between notes looks like IPA, but has neither its letters nor a space after the brackets.
WIKI_LINK = re.compile(r"(!?)\[\[(?![^\[\]\n]*[ɐ-˿θðŋ])(?! )(?:[^\[\]|\n]*\|)?([^\[\]|\n]+)\]\](?!\()")
_EMPHASIS = re.compile(r"(?<![\w*])\*+(?=[^\s*])|(?<=[^\s*])\*+(?![\w*])")
_BROKEN_WORD = re.compile(rf"(?<!{_LETTER})({_LETTER}+)[-‐][^\S\n]*\n\s*(?=({_LETTER}+))")
MARKER = re.compile(r"\s*(?:[-*–•◦▪‣]|(\d{1,2})[.)]|\(?([a-z])\))\s+(?=\S)", re.ASCII)
"""What opens an item of a list."""

# Only known endings count, since a missing space ("came home.It rained") looks like an address too.
_ENDINGS = (
    "com|org|net|edu|gov|mil|int|info|biz|io|ai|dev|app|xyz|tv|fm|co|uk|eu|de|fr|nl|ca|au|nz|jp|cn|ru|ch|"
    "se|es|br|pl|ie|za|ly|gg|tech|blog|wiki|pdf|txt|html|csv|json|png|jpg|wav|mp3|py|md"
)
_HOST = r"(?:[A-Za-z0-9-]{1,63}\.){1,8}"
_PATH = r"(?::\d{2,5}\b)?(?:/(?:[^\s<>\"“”]*[\w/=])?)?"
_BYTE = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
ADDRESS = re.compile(
    rf"(?<![\w.+%-])(?:(?i:https?|ftp)://[^\s<>\"“”]{{0,2000}}[\w/=]"
    rf"|[\w.+%-]{{1,64}}@{_HOST}[A-Za-z]{{2,}}"
    rf"|(?i:www)\.{_HOST}[A-Za-z]{{2,}}{_PATH}"
    rf"|(?:\w{{1,63}}_)?{_HOST}(?:{_ENDINGS}|COM|ORG|NET)\b{_PATH}"
    rf"|(?<![Vv]ersion )[1-9]\d{{1,2}}(?:\.{_BYTE}){{3}}(?!\.?\d){_PATH})",
    re.ASCII,
)
PHONE = re.compile(
    r"(?<![\w.+$£€¥-])(?<!\d[, ])(?:"
    r"\+(?=(?:[\s.()-]{0,2}\d){8})\d{1,15}(?:[\s.-]?\(\d{1,4}\)\s?\d{1,8}|[\s.-]\d{1,8}){0,6}"  # international
    r"|(?:1[\s.-]?)?\(\d{3}\)\s?\d{3}[\s.-]\d{4}"  # North American
    r"|(?:1[\s.-])?[2-9]\d\d[\s.-]\d{3}[\s.-]\d{4}"
    r"|(?:0\d{2,4}|\(0\d{1,4}\))[\s-]\d{3,4}[\s-]?\d{3,4}"  # national, with a leading zero
    r"|0\d(?:[\s.]\d\d){4}"
    r")(?!\w|[.,]\d)",
    re.ASCII,
)


class Rules(Protocol):
    """How one language is written."""

    def for_espeak(self, text: str) -> str:
        """`text`, with all that eSpeak would misread put into words."""

    def doubts(self, text: str) -> list[str]:
        """A message for each thing in `text` that has several readings, and so is read as it is written."""

    def ends_sentence(self, left: str, right: str) -> bool:
        """Whether a dot between `left` and `right` ends a sentence, and not only an abbreviation or an ordinal."""

    def is_small_word(self, word: str) -> bool:
        """Whether it is an article, a conjunction or the like."""

    def is_one_word(self, head: str, tail: str) -> bool:
        """Whether a hyphen between these two was put there only to break a line."""


def rules_for(language: str) -> Rules:
    """The rules of an eSpeak code. A voice that names no language reads English."""
    if language.partition("-")[0] in ("en", ""):
        from melbook.text import english

        return english
    from melbook.text.languages import language_of

    return language_of(language)


def either(names: Iterable[str]) -> str:
    """A pattern for any of `names`, the longest first."""
    return "|".join(re.escape(name) for name in sorted(names, key=len, reverse=True)) or "(?!)"


def before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _REACH) : match.start()]


def after(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _REACH]


def one_line(text: str, language: str) -> str:
    """`text` with single spaces, and with each word whole that the end of a line broke."""

    def mend(match: re.Match[str]) -> str:
        head, tail, rules = match[1], match[2], rules_for(language)
        if tail.islower() and rules.is_one_word(head, tail):
            return head
        return f"{head}- " if rules.is_small_word(tail) else f"{head}-"  # "pre- and post-war"

    return " ".join(_BROKEN_WORD.sub(mend, re.sub(r"\xad(?:[^\S\n]*\n\s*)?", "", text)).split())


def without_marks(text: str) -> str:
    """`text` without the marks of footnotes and the asterisks of emphasis."""
    text = re.sub(r"(?<!\w)<(\w+)>", r"\1", FOOTNOTE_MARK.sub("", text))  # as in "press <Enter>"
    return _EMPHASIS.sub("", re.sub(r"(?<=\d)( ?)\*\1(?=\d)", " × ", text))


def with_pauses(text: str) -> str:
    """eSpeak fuses the words on both sides of typed dots and dashes, where a reader pauses."""
    text = re.sub(r"(?<=\w)(?: ?-- ?| - )(?=\w)", ", ", text)
    dots = re.compile(r"(?<=\w) ?\.{3,} ?(?=(I\b)|(\w))")
    return dots.sub(lambda match: ". " if match[2] and match[2].isupper() else ", ", text)
