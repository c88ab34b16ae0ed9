"""A book, and how its chapters are found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

from melbook.errors import MelbookError
from melbook.files.sources import source_name
from melbook.files.writing import PathLike
from melbook.text.blocks import MOST_CHARACTERS, Block, name_lines, read_document
from melbook.text.typography import without_marks

_HOUR_OF_CHARACTERS = 55_000


class Mark(NamedTuple):
    """A heading, or an entry in a table of contents: the block that it leads to, its depth and its words."""

    block: int
    level: int
    title: str


class Chapter(NamedTuple):
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Book:
    """`cover` is a JPEG, and `notes` say what is not read aloud. `unit` is what each block's `line` counts."""

    name: str
    title: str
    chapters: list[Chapter]
    author: str = ""
    cover: bytes = b""
    notes: list[str] = field(default_factory=list)
    unit: str = "line"

    def place(self, lines: list[int]) -> str:
        """'line 3' or 'chapters 3, 8', for a message."""
        return name_lines(lines).replace("line", self.unit)


def heading_marks(blocks: Sequence[Block]) -> list[Mark]:
    titles = ((at, block.level, without_marks(block.text)) for at, block in enumerate(blocks) if block.level)
    return [Mark(at, level, " ".join(title.split())) for at, level, title in titles]


def find_title(blocks: Sequence[Block], name: str) -> str:
    """A heading that comes first and outranks all the others, or else the file's name."""
    marks = heading_marks(blocks)
    is_title = marks and marks[0].block == 0 and all(mark.level > marks[0].level for mark in marks[1:])
    return marks[0].title if is_title else PurePath(name).stem


def find_chapters(blocks: Sequence[Block], marks: Sequence[Mark], title: str, least_level: int = 0) -> list[Chapter]:
    """Cut at the highest level that has several marks, and at lower ones while chapters would last over an hour."""
    characters, counts, deepest = sum(len(block.text) for block in blocks), Counter(mark.level for mark in marks), 0
    for level in sorted(level for level, count in counts.items() if count > 1 or level == least_level):
        deepest = level
        if level >= least_level and characters < _HOUR_OF_CHARACTERS * sum(mark.level <= level for mark in marks):
            break
    starts = {0: title} | {mark.block: mark.title for mark in reversed(marks) if mark.level <= deepest}
    chapters = [Chapter(starts[start], blocks[start:end]) for start, end in pairwise([*sorted(starts), len(blocks)])]
    chapters = [chapter for chapter in chapters if any(block.text for block in chapter.blocks)]
    if len(chapters) > 1 and chapters[0].title == title and all(each.level for each in chapters[0].blocks):
        chapters[:2] = [Chapter(chapters[1].title, [*chapters[0].blocks, *chapters[1].blocks])]  # a title is no chapter
    return chapters


def read_book(path: PathLike) -> Book:
    """An EPUB, a DOCX, or whatever `read_document` takes. One with no words to read is an error."""
    ending = PurePath(source_name(path)).suffix.lower()
    if ending in (".epub", ".docx"):
        from melbook.text.books import archive, docx, epub  # their libraries are slow to import

        with archive.open_archive(path) as opened:
            book = epub.read_epub(opened) if ending == ".epub" else docx.read_docx(opened)
    else:
        document = read_document(path)
        title = document.title or find_title(document.blocks, document.name)
        chapters = find_chapters(document.blocks, heading_marks(document.blocks), title)
        book = Book(document.name, title, chapters, document.author, notes=document.notes())
    if not book.chapters:
        raise MelbookError(f"{book.name} has no text to read. If its pages are pictures, have them recognised first.")
    if sum(len(block.text) for chapter in book.chapters for block in chapter.blocks) > MOST_CHARACTERS:
        raise MelbookError(f"{book.name} is over the limit of {MOST_CHARACTERS:,} characters. Split it.")
    return book
