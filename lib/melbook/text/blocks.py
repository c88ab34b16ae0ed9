"""Plain text or Markdown, as the headings, paragraphs and list items that a reader would say."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from melbook.errors import MelbookError, first_few, warn
from melbook.files.reading import decode_text
from melbook.files.sources import fetch_text, source_name
from melbook.files.writing import PathLike
from melbook.text.directions import is_ssml
from melbook.text.markup import HTML_BLOCKS, leave_out, plain_words
from melbook.text.pages import without_cues, without_furniture
from melbook.text.typography import WIKI_LINK

MOST_CHARACTERS, DEEPEST = 10_000_000, 40
"""The limits of a document's length, and of its lists and quotations inside one another."""
_MARKDOWN_ENDINGS = (".md", ".markdown", ".mdown", ".mkd", ".mdx", ".qmd", ".rmd")
_OTHER_DOCUMENTS = r"\.(?:pdf|docx?|odt|rtf|epub|mobi|azw3?|kfx|acsm|fb2|pages|ipynb)"
_LONGEST_WRAPPED_LINE = 200

# Markdown would find markup in sounds and in products such as 2*3*4. While it parses, a number stands in for each,
# between two characters that Unicode reserves for such private work.
_VERBATIM = re.compile(r"\[\[[^\[\]\n]*(?:\n[^\[\]\n]*)?\]\](?!\()|(?<=\d)\*(?=\d)|(?<=\d )\*(?= \d)")
_CONTENTS = re.compile(r"^(?:[ \t]*(?:[-*+]|\d+[.)]) +\[[^\n]*\]\(#[^\s()]*\)[ \t]*(?:\n|\Z)){2,}", re.M)
_STAND_IN = re.compile("\ufdd0(\\d+)\ufdd1")
_UNSEEN = re.compile("[\0\ufdd0\ufdd1]|\x1b\\[[0-9;]*m")  # with the colours in a command's piped output

_FRONT_MATTER = re.compile(
    r"\A\s*(?:---|\+\+\+) *\n(?=(?:#.*\n|\n)*[\w-]+ *[:=])(?s:.*?)\n(?:---|\+\+\+|\.\.\.) *$", re.M
)
_GUTENBERG = r"^\*\*\* ?{} OF TH(?:E|IS) PROJECT GUTENBERG"
_AROUND_THE_TEXT = {
    "front matter": _FRONT_MATTER,
    "contents pages": _CONTENTS,
    "Project Gutenberg's header": re.compile(rf"\A.*?{_GUTENBERG.format('START')}[^*]*\*\*\*", re.M | re.S),
    "Project Gutenberg's licence": re.compile(rf"{_GUTENBERG.format('END')}.*", re.M | re.S),
}
_HIDDEN_HTML = {
    "comments": re.compile(r"<!--.*?(?:-->|\Z)", re.S),
    "code blocks": re.compile(r"<(script|style|pre|svg)\b.*?(?:</\1>|\Z)", re.S | re.I),
}
_HTML_BOUNDARY = re.compile(rf"(?=<(?:{HTML_BLOCKS})[\s/>])", re.I)
_OTHER_BULLETS = re.compile(r"^([ \t]*)(?:[•◦▪‣●]|\[\^[^\[\]\s]+\]:)", re.M)  # a footnote's text is an item too
_BOX = re.compile(r"^\[[ xX]\] |^\[!(?=[A-Z]+\])([A-Z]+)\]")  # of a task, or a label such as [!NOTE]
_CHAPTER = re.compile(r"(?i:chapter|book|part|act|scene) (?:\d+|[IVXLC]+)\b(?![ ,]+[a-z])")


@dataclass(frozen=True, slots=True)
class Block:
    """`kind` is `heading`, `paragraph`, `item`, or `rule`, which has no text. `line` is its first, counted from 1."""

    kind: str
    text: str
    line: int
    level: int = 0
    """Of a heading, from 1 to 6."""


@dataclass(frozen=True)
class Document:
    """`skipped` has the lines, such as `7` or `9-12`, of each kind of thing that is not to be read aloud."""

    name: str
    blocks: tuple[Block, ...]
    skipped: dict[str, list[str]]
    title: str = ""
    author: str = ""

    def notes(self) -> list[str]:
        kinds = "; ".join(f"{kind} ({name_lines(lines)})" for kind, lines in self.skipped.items())
        return [f"{self.name}: not read aloud: {kinds}."] if kinds else []


def name_lines(lines: list[int] | list[str]) -> str:
    """'line 3' or 'lines 3, 8-12', for a message."""
    places = list(dict.fromkeys(map(str, lines)))
    return f"{'line' if len(places) == 1 and places[0].isdigit() else 'lines'} {first_few(places)}"


def _heading_level(text: str) -> int:
    """In plain text, 1 for a line such as "Chapter 3", 2 for one in capitals, and otherwise 0."""
    if len(text) > 80 or text.count("\n") > 1:
        return 0
    return 1 if _CHAPTER.match(text) else 2 * (text.isupper() and text[-1] not in "!?\"”'’")


class _Reader:
    """Walks the block parser's tokens, and keeps account of what it leaves out."""

    def __init__(self, markdown: bool, name: str, stress: str) -> None:
        self.markdown, self.name, self.stress = markdown, name, stress
        self.header = ""
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self._links: dict[str, Any] = {}
        self._verbatim: list[str] = []

    def _skip(self, kind: str, line: int, source: str) -> None:
        last = line + source.rstrip().count("\n")
        self.skipped[kind].append(f"{line}-{last}" if last > line else str(line))

    def _hide(self, match: re.Match[str]) -> str:
        first = len(self._verbatim)
        self._verbatim += match[0].split("\n")
        return "\n".join(f"\ufdd0{index}\ufdd1" for index in range(first, len(self._verbatim)))

    def _words(self, source: str, line: int) -> str:
        words = plain_words(source, line, self._links, self._skip, self.stress)
        return _STAND_IN.sub(lambda match: self._verbatim[int(match[1])], words)

    def _prepared(self, text: str) -> str:
        text = _UNSEEN.sub("", re.sub(r"\r\n?", "\n", text)).replace("\xa0", " ")
        header = _FRONT_MATTER.match(text) or _AROUND_THE_TEXT["Project Gutenberg's header"].match(text)
        self.header = header[0] if header else ""
        for kind, pattern in _AROUND_THE_TEXT.items():
            text = leave_out(pattern, kind, text, 1, self._skip)
        text = WIKI_LINK.sub(lambda link: "![]()" if link[1] else link[2].replace("#", " "), text)
        if not self.markdown:
            text = without_furniture(without_cues(text, self._skip), self._skip)
            text = re.sub("~{3,}", "---", text)  # an underline, where Markdown would open a code block
        return _OTHER_BULLETS.sub(r"\1- ", _VERBATIM.sub(self._hide, text))

    def _html(self, source: str, line: int) -> Iterator[Block]:
        for kind, pattern in _HIDDEN_HTML.items():
            source = leave_out(pattern, kind, source, line, self._skip)
        for part in _HTML_BOUNDARY.split(source):
            kind = "heading" if re.match(r"<h\d", part) else "item" if re.match(r"<(li|tr)\b", part) else "paragraph"
            yield Block(kind, self._words(part, line).rstrip(","), line, int(part[2]) if kind == "heading" else 0)
            line += part.count("\n")

    def _row(self, source: str, line: int) -> Block:
        # From the source, since the parser drops the cells that have no column.
        cells = (self._words(cell, line) for cell in re.split(r"(?<!\\)\|", source.lstrip(" >")))
        return Block("item", ", ".join(filter(None, cells)), line)

    def _prose(self, kind: str, source: str, line: int, level: int = 0) -> Iterator[Block]:
        text = self._words(_BOX.sub(lambda match: f"{match[1].title()}:" if match[1] else "", source), line)
        if self.markdown or kind != "paragraph":
            yield Block(kind, text, line, level)
            return
        # Word processors save each paragraph as one long line, with no blank line after it.
        lines = text.split("\n")
        parts = lines if max(map(len, lines)) > _LONGEST_WRAPPED_LINE else [text]
        for number, part in enumerate(parts, line):
            level = _heading_level(part.replace("*", ""))
            yield Block("heading" if level else kind, part, number, level)

    def _blocks(self, tokens: list[Token], lines: list[str]) -> Iterator[Block]:
        depth = quotations = 0
        for before, token in pairwise([Token("start", "", 0), *tokens]):
            line = token.map[0] + 1 if token.map else 0
            depth += token.nesting * token.type.startswith("list_item")
            quotations += token.nesting * token.type.startswith("blockquote")
            if depth + quotations > DEEPEST:  # not far beyond, the parser would drop the rest of the text
                raise MelbookError(
                    f"{self.name}, line {line}: lists and quotations are nested over {DEEPEST} deep. Indent them less."
                )
            if token.type == "inline" and before.type == "heading_open":
                yield from self._prose("heading", token.content, line, int(before.tag[1]))
            elif token.type == "inline" and before.type == "paragraph_open":
                yield from self._prose("item" if depth else "paragraph", token.content, line)
            elif token.type == "tr_open":
                yield self._row(lines[line - 1], line)
            elif token.type == "html_block":
                yield from self._html(token.content, line)
            elif token.type == "hr":
                yield Block("rule", "", line)
            elif token.type in ("fence", "code_block", "definition") and token.map:
                kind = "link addresses" if token.type == "definition" else "code blocks"
                self._skip(kind, line, "\n".join(lines[slice(*token.map)]))

    def read(self, text: str) -> list[Block]:
        text = self._prepared(text)
        # Only the blocks are parsed here. The tokens inside them would take many times the memory of a book.
        parser = MarkdownIt("js-default", {"html": True, "inline_definitions": True}).disable("inline")
        if not self.markdown:
            parser.disable("code")  # indented plain text is verse or a quotation
        tokens = parser.parse(text, self._links)
        blocks = [block for block in self._blocks(tokens, text.split("\n")) if block.text or block.kind == "rule"]
        return _numbered(blocks, _item_numbers(tokens))


def _item_numbers(tokens: list[Token]) -> dict[int, int]:
    """The number of each item in a numbered list, by its line. Items that are all typed as `1.` count upwards."""
    numbers: dict[int, int] = {}
    lists: list[list[int]] = []
    for token in tokens:
        if token.type == "ordered_list_open":
            lists.append([])
        elif token.type == "ordered_list_close":
            lists.pop()
        elif token.type == "list_item_open" and token.info and token.map:
            typed = lists[-1]
            typed.append(int(token.info))
            numbers[token.map[0] + 1] = typed[-1] + (len(typed) - 1 if typed[-1] == typed[0] else 0)
    return numbers


def _numbered(blocks: list[Block], numbers: dict[int, int]) -> list[Block]:
    """Numbers are said, since the text may refer to them, and since one may be a year that opens a line."""
    said = [
        replace(block, text=f"{numbers.pop(block.line)}. {block.text}")
        if block.text and block.line in numbers
        else block
        for block in blocks
    ]
    alone = [Block("item", f"{number}.", line) for line, number in numbers.items()]
    return sorted(said + alone, key=lambda block: block.line)


def parse_document(text: str, *, markdown: bool = True, name: str = "The text", stress: str = "") -> Document:
    """Plain text is read as Markdown too, as people type its marks anyway, but indenting does not make code of it.

    `stress` is the mark to put around emphasis.

    >>> [(block.kind, block.text) for block in parse_document("# Tea\\n- *Warm* the [pot](pot.md).").blocks]
    [('heading', 'Tea'), ('item', 'Warm the pot.')]
    """
    if len(text) > MOST_CHARACTERS:
        raise MelbookError(f"{name} has over {MOST_CHARACTERS:,} characters, which is the limit. Read it in parts.")
    reader = _Reader(markdown, name, stress)
    blocks = reader.read(text)
    fields = (
        re.search(rf"(?im)^{field} *[:=] *[\"']?(\w.*?)[\"']? *$", reader.header) for field in ("title", "author")
    )
    title, author = (field[1] if field else "" for field in fields)
    return Document(name, tuple(blocks), dict(reader.skipped), title, author)


def _read_standard_input() -> str:
    text, note = decode_text(sys.stdin.buffer.read(), "Standard input")
    if note:
        warn(note)
    return text


def is_markdown(path: PathLike) -> bool:
    """By the name's ending. That of a word processor's file or an e-book is an error."""
    ending = Path(path).suffix.lower()
    if re.fullmatch(_OTHER_DOCUMENTS, ending):
        raise MelbookError(f"{path} is not plain text or Markdown. Save or export it as .txt or .md.")
    return ending in _MARKDOWN_ENDINGS


def read_document(path: PathLike) -> Document:
    """A file, a URL, or standard input for `-`. One with no words to read is an error."""
    name = source_name(path)
    markdown = is_markdown(name)
    name, text = ("Standard input", _read_standard_input()) if name == "-" else (name, fetch_text(path))
    if is_ssml(text):
        return Document(name, (Block("paragraph", text, 1),), {})
    document = parse_document(text, markdown=markdown, name=name, stress="*")
    if not any(block.text for block in document.blocks):
        state = f"has only {', '.join(document.skipped) or 'markup'}" if text.strip() else "is empty"
        raise MelbookError(f"{name} {state}: there is nothing to say. Give a document with some words in it.")
    return document
