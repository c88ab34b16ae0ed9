"""The words of one paragraph of Markdown, without the marks around them."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from markdown_it import MarkdownIt

from melbook.text.typography import FOOTNOTE_MARK, RAISED

Skip = Callable[[str, int, str], None]
"""Told of each thing that is left out: its kind, its first line and its source."""
BRIDGE = "\u200b"
"""A line that holds only this is passed over, and does not end its paragraph."""

HTML_BLOCKS = (
    "article|aside|blockquote|body|caption|center|dd|details|div|dl|dt|figcaption|figure|footer|h[1-6]|head|header|hr"
    "|html|li|main|nav|ol|p|section|summary|table|tbody|tfoot|thead|title|tr|ul"
)
_HTML_SPANS = (
    "a|abbr|b|big|cite|code|col|colgroup|del|em|font|i|ins|kbd|link|mark|meta|picture|q|s|samp|small|source|span"
    "|strike|strong|sub|sup|time|tt|u|var|wbr"
)
_PARSER = MarkdownIt("js-default", {"html": True})
_ASIDES = {
    "illustrations": re.compile(r"\[Illustration\b[^\[\]]*\]"),
    "footnote marks": re.compile(rf"\[\^[^\[\]\s]+\]|\[\d{{1,3}}\]|{FOOTNOTE_MARK.pattern}"),
}
_RAISED_NUMBER = re.compile(r"<sup>\s*([-−]?\d+(?:[,–-]\d+)*)\s*</sup>")
_RAISED_MARK = re.compile(r"<sup\b(?!>[a-zèº]{1,4}</sup>)(?:(?!<sup).){0,200}?</sup>")  # but not "1st"
_RAISE = str.maketrans("0123456789−", f"{RAISED}⁻")
# Markdown takes the middle of "a<b and c>d" for a tag. A real one's attributes have values.
_NO_TAG = re.compile(r"<\w+\s+(?!(?:open|hidden|controls)\b)[\w.-]++(?!\s*=|:)")
_STRAY_MARKS = re.compile(r"[*`]+|(?<![^\W_])_+|_+(?![^\W_])|\{#[\w-]+\}")
_EMPHASIS = "\ufdd2"  # a character that Unicode reserves for such private work
_TYPED_DASH = re.compile(r"(?<!\s)--+|--+(?!\w)")
_ORNAMENT = re.compile(r"[\s\u200b*_=~#+|•·—–─━-]*")


def leave_out(pattern: re.Pattern[str], kind: str, text: str, line: int, skip: Skip) -> str:
    """`text` without the matches of `pattern`. Their line breaks stay, so that later lines keep their numbers."""

    def blank(match: re.Match[str]) -> str:
        skip(kind, line + text.count("\n", 0, match.start()), match[0])
        return "\n" * match[0].count("\n")

    return pattern.sub(blank, text)


def _tag_words(tag: str, line: int, skip: Skip) -> str:
    name = re.split(r"[\s/>]", tag.lstrip("</"))[0].lower()
    if name.startswith(("!", "?")):
        skip("comments", line, tag)
    elif name == "img":
        skip("images", line, tag)
    elif _NO_TAG.match(tag):
        return tag
    elif name in ("td", "th"):
        return ", " if tag.startswith("</") else ""
    elif re.fullmatch(f"br|{HTML_BLOCKS}", name):
        return " "
    elif not re.fullmatch(_HTML_SPANS, name):
        if "=" not in tag and "/" not in tag:
            return tag[1:-1]  # no tag at all, as in "press <Enter>"
        skip("unknown HTML tags", line, tag)
    return ""


def _words(source: str, line: int, links: dict[str, Any], skip: Skip) -> Iterator[str]:
    tokens = iter(_PARSER.parseInline(source, links)[0].children or ())
    for token in tokens:
        if token.type in ("softbreak", "hardbreak"):
            line += 1
            yield "\n"
        elif token.type == "text":
            yield _TYPED_DASH.sub("—", _STRAY_MARKS.sub("", token.content))
        elif token.type in ("em_open", "em_close", "strong_open", "strong_close"):
            yield _EMPHASIS
        elif token.type == "code_inline":
            yield token.content
        elif token.type == "html_inline":
            yield _tag_words(token.content, line, skip)
        elif token.type == "image":
            skip("images", line, "")
        elif token.type == "link_open" and token.markup == "autolink":
            skip("link addresses", line, next(tokens).content)  # its text is the address itself
        elif token.type == "s_open":
            skip("struck-out words", line, "")
            next((each for each in tokens if each.type == "s_close"), None)


def plain_words(source: str, line: int, links: dict[str, Any], skip: Skip, stress: str = "") -> str:
    """What a reader would say for `source`, which starts at `line`. Line breaks are kept, for lists and verse.

    `links` is where the block parser keeps the link definitions that it has seen. `stress` is put around emphasis.
    """
    source = _RAISED_NUMBER.sub(lambda match: re.sub("^-", "−", match[1]).translate(_RAISE), source)
    source = leave_out(_RAISED_MARK, "footnote marks", source, line, skip)
    text = "".join(_words(source, line, links, skip))
    text = re.sub(rf"(?<=\w){_EMPHASIS}+(?=\w)", "", text).replace(_EMPHASIS, stress)  # part of a word takes no stress
    for kind, pattern in _ASIDES.items():
        text = leave_out(pattern, kind, text, line, skip)
    lines = (" ".join(each.split()) for each in text.split("\n") if not _ORNAMENT.fullmatch(each))
    return "\n".join(lines)
