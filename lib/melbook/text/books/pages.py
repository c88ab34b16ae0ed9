"""The HTML pages of a book, as the blocks that a reader would say."""

import re
import warnings
from collections import Counter
from itertools import accumulate, compress, groupby

from bs4 import BeautifulSoup, NavigableString, Tag

from melbook.errors import MelbookError
from melbook.text.blocks import Block

MAX_NESTING = 200

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = re.compile(
    "address|article|aside|blockquote|caption|center|d[dlt]|details|div|figcaption|figure|footer|h[1-6r]|header|hgroup"
    "|li|main|[ou]l|p|section|summary|table|t[dhr]"
)
# For each kind of thing that is left out: its tags, and its names as an epub:type, a role or a class.
_SKIPPED = {
    "contents pages": ("nav", "toc|landmarks|page-?list|navigation"),
    "page numbers": ("", "pagebreak|page-?num(ber)?|pageno"),
    "footnote marks": ("", "noteref|backlink|fnanchor|footnote-ref(erence)?"),
    "Project Gutenberg's header and licence": ("", "pg-boilerplate"),
    "code blocks": ("pre", ""),
    "images": ("img|svg", ""),
    "equations": (r"(\w+:)?math", ""),
    "struck-out words": ("s|del|strike", ""),
}
_PATTERNS = {kind: (re.compile(tags), re.compile(f"(doc-)?({names})")) for kind, (tags, names) in _SKIPPED.items()}
_UNSEEN = ("head", "script", "style", "template", "rt", "rp")
_NOTE_MARK = re.compile(r"\[(\d{1,4}|[a-zA-Z])\]|\[?[*†‡§¶↑↩]+\]?\ufe0e?")
_ENTRY_NUMBER = re.compile(r"(?i:chapter|part|page)\b|\b([IVXLC]+|[ivxlc]+|[A-Z])\b|[\W\d_]")
_PAGE_NUMBER = re.compile(r"\W*((p|pg|page)\W*)?(\d+|[ivxlc]+)\W*|\s*", re.I)
_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def parse_page(markup: bytes | str) -> BeautifulSoup:
    """As HTML, since many books break XML's rules. This parser defines no entities, and fetches nothing."""
    with warnings.catch_warnings(action="ignore"):
        return BeautifulSoup(markup, "html.parser")


def roles(tag: Tag) -> list[str]:
    return [word for key in ("epub:type", "role") for word in str(tag.get(key, "")).split()]


def _is_inner_link(tag: Tag) -> bool:
    return tag.name == "a" and tag.has_attr("href") and not re.match(r"\w+:", str(tag["href"]))


class Pages:
    """Takes page after page. `anchors` has the block at which each `(page, id)` lies, where no id means the top."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.blocks: list[Block] = []
        self.anchors: dict[tuple[str, str], int] = {}
        self.skipped: Counter[str] = Counter()
        self._page = self._number = ""
        self._ids: dict[str, int] = {}
        self._words: list[tuple[str, bool]] = []  # each with whether it links to a place in the book
        self._read: list[tuple[Block, bool]] = []  # this page's blocks, each with whether it is only such a link

    def _why_skipped(self, tag: Tag) -> str | None:
        names = [*roles(tag), *tag.get_attribute_list("class")]
        if "pagebreak" in names and not _PAGE_NUMBER.fullmatch(tag.text[:40]):
            names = [name for name in names if name != "pagebreak"]  # text that only starts a new page
        for kind, (tags, pattern) in _PATTERNS.items():
            if tags.fullmatch(tag.name) or any(name and pattern.fullmatch(name.lower()) for name in names):
                return kind
        if _is_inner_link(tag) and (_NOTE_MARK.fullmatch(tag.text.strip()) or (tag.sup and len(tag.text.strip()) <= 6)):
            return "footnote marks"
        if tag.name == "sup" and len(tag.text.strip()) <= 6:
            follows_stop = self._words and self._words[-1][0].endswith(tuple('.,;:!?"”’'))
            if follows_stop or tag.find("a") or _NOTE_MARK.fullmatch(tag.text):  # after a word, it may be a power
                return "footnote marks"
        is_hidden = tag.has_attr("hidden") or re.search(r"display\s*:\s*none", str(tag.get("style", "")))
        return "hidden text" if is_hidden else None

    def _end_block(self, kind: str, level: int) -> None:
        text = " ".join("".join(words for words, _ in self._words).replace("\xad", "").split())
        text = text.rstrip(", ") if kind == "row" else text
        if any(map(str.isalnum, text)):
            unlinked = "".join(words for words, is_link in self._words if not is_link)
            is_entry = not level and any(link for _, link in self._words) and not _ENTRY_NUMBER.sub("", unlinked)
            if is_entry and text.isdigit():
                self.skipped["footnote marks"] += 1
            else:
                self._read.append((Block("item" if kind == "row" else kind, self._number + text, 0, level), is_entry))
            self._number = ""
        elif text:  # an ornament, such as * * *
            self._read.append((Block("rule", "", 0), False))
        self._words = []

    def _walk(self, tag: Tag, kind: str, level: int, is_link: bool, depth: int) -> None:
        if depth > MAX_NESTING:
            raise MelbookError(f"{self.name}: {self._page} nests deeper than the limit of {MAX_NESTING} levels.")
        number = int(start) if re.fullmatch(r"\d{1,9}", start := str(tag.get("start"))) else 1
        for child in tag.children:
            if type(child) is NavigableString:  # not a comment or a declaration
                is_power = tag.name == "sup" and child.lstrip("-").isdigit()
                self._words.append((child.translate(_RAISED) if is_power else str(child), is_link))
            if not isinstance(child, Tag) or child.name in _UNSEEN:
                continue
            is_block = kind != "row" and _BLOCKS.fullmatch(child.name)
            if is_block:
                self._end_block(kind, level)
            why = self._why_skipped(child)
            for each in [child, *child.find_all()] if why else [child]:
                self._ids.setdefault(str(each.get("id") or each.get("name") or ""), len(self._read))
            if why:
                self.skipped[why] += 1
            elif is_block:
                if child.name == "li" and tag.name == "ol":
                    self._number, number = f"{number}. ", number + 1
                self._walk_block(child, kind, level, is_link, depth + 1)
            else:
                self._walk(child, kind, level, is_link or _is_inner_link(child), depth + 1)
                if child.name in ("td", "th") and child.text.strip():
                    self._words[-1:] = [(words.rstrip(), link) for words, link in self._words[-1:]]
                    self._words.append((", ", False))
                elif child.name == "br" or _BLOCKS.fullmatch(child.name):
                    self._words.append((" ", False))

    def _walk_block(self, tag: Tag, kind: str, level: int, is_link: bool, depth: int) -> None:
        if tag.name in _HEADINGS:
            kind, level = "heading", int(tag.name[1])
        elif tag.name == "tr" and not tag.find([*_HEADINGS, "table"]):  # else the table only lays the page out
            kind = "row"
        elif tag.name in ("li", "dt"):
            kind = "item"
        elif tag.name == "hr":
            self._read.append((Block("rule", "", 0), False))
        self._walk(tag, kind, level, is_link, depth)
        self._end_block(kind, level)
        if tag.name == "li":
            self._number = ""

    def _without_contents(self, is_marked: bool) -> list[bool]:
        """Whether each block of the page stays. A run of links is a table of contents, even if nothing marks it."""
        stays: list[bool] = []
        for is_entry, group in groupby(is_entry for _, is_entry in self._read):
            count = len(list(group))
            stays += [not is_entry or count == 1] * count
        if not all(stays) and not is_marked:
            self.skipped["contents pages"] += 1
        if all(stays) and not is_marked:
            return stays
        blocks = [block for block, _ in self._read]
        rest = [block.text for block, stay in zip(blocks, stays, strict=True) if stay and block.text]
        is_only_heading = len(rest) == 1 and len(rest[0]) < 40
        return [
            stay and not is_only_heading and not re.fullmatch(r"(table of )?contents\W*", block.text, re.I)
            for block, stay in zip(blocks, stays, strict=True)
        ]

    def add(self, page: str, markup: bytes | str) -> None:
        """Read one more page."""
        self._page, self._read, self._ids = page, [], {"": 0}
        contents, parsed = self.skipped["contents pages"], parse_page(markup)
        self._walk(parsed.html or parsed, "paragraph", 0, False, 0)
        self._end_block("paragraph", 0)
        stays = self._without_contents(self.skipped["contents pages"] > contents)
        places = list(accumulate(stays, initial=len(self.blocks)))
        self.anchors |= {(page, name): places[at] for name, at in self._ids.items()}
        self.blocks += compress((block for block, _ in self._read), stays)
