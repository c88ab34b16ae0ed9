"""What EPUB and DOCX share: both are zip archives of XML."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from bs4 import ParserRejectedMarkup
from defusedxml import DefusedXmlException, ElementTree

from melbook.errors import MelbookError
from melbook.files.sources import open_source, source_name
from melbook.files.writing import PathLike
from melbook.text.books.book import Book, Chapter
from melbook.text.books.pages import Pages

MAX_ARCHIVE_BYTES = 1000 * 10**6
MAX_READ_BYTES = 50 * 10**6
MAX_ENTRIES = 20_000

_OLE = b"\xd0\xcf\x11\xe0"
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParserRejectedMarkup, EOFError, OSError, ValueError, NotImplementedError)


class Archive:
    """Nothing is unpacked to disk, and every size is checked before anything is unpacked at all."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        if stream.read(4) == _OLE:
            raise MelbookError(f"{name} has a password or DRM, or is an old .doc. Save a plain .docx copy of it.")
        self.name, self._zip, self._left = name, zipfile.ZipFile(stream), MAX_READ_BYTES
        entries = self._zip.infolist()
        if len(entries) > MAX_ENTRIES or sum(entry.file_size for entry in entries) > MAX_ARCHIVE_BYTES:
            limit = f"{MAX_ARCHIVE_BYTES // 10**6:,} MB unpacked, or {MAX_ENTRIES:,} files"
            raise MelbookError(f"{name} is over the limit for a book: {limit}. Split it, or save its text as .txt.")
        if any(entry.flag_bits & 1 for entry in entries):
            raise MelbookError(f"{name} is locked with a password. Use a copy that has none.")
        # Some programs write names in UTF-8 and do not say so. Python then takes them for code page 437.
        self.entries = {entry.filename.encode("cp437", "replace").decode(errors="replace"): entry for entry in entries}
        self.entries |= {entry.filename: entry for entry in entries}

    def reserve(self, paths: list[str]) -> None:
        """Refuse to go on if reading `paths` would pass the limit."""
        for path in paths:
            if path not in self.entries:
                raise MelbookError(f"{self.name} is damaged: it lacks {path}. Download or export it again.")
        if sum(self.entries[path].file_size for path in paths) > self._left:
            limit = f"{MAX_READ_BYTES // 10**6} MB of text and markup"
            raise MelbookError(f"{self.name} is over the limit of {limit}. Split it, or save its text as .txt.")

    def read(self, path: str) -> bytes:
        self.reserve([path])
        entry = self.entries[path]
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without a bound
            raise zipfile.BadZipFile(f"{path} is packed by a method that books may not use")
        self._left -= entry.file_size
        with self._zip.open(entry) as file:
            return file.read(entry.file_size + 1)

    def xml(self, path: str) -> Element:
        try:
            return ElementTree.fromstring(self.read(path).lstrip())
        except DefusedXmlException:
            raise self.refuse_entities(path) from None
        except (ParseError, LookupError, ValueError) as error:
            raise MelbookError(f"{self.name} is damaged: {path} is not XML ({error}). Export it again.") from None

    def refuse_entities(self, path: str) -> MelbookError:
        return MelbookError(f"{self.name}: {path} defines XML entities, which melbook never expands. Export it again.")


def texts(root: Element, name: str) -> list[str]:
    return [text for each in root.iterfind(f".//{{*}}{name}") if (text := " ".join("".join(each.itertext()).split()))]


def make_book(pages: Pages, title: str, chapters: list[Chapter], authors: list[str], cover: bytes = b"") -> Book:
    numbered = [
        Chapter(chapter.title, [replace(block, line=number) for block in chapter.blocks])
        for number, chapter in enumerate(chapters, 1)
    ]
    skipped = "; ".join(f"{kind} ({count:,})" for kind, count in pages.skipped.items())
    notes = [f"{pages.name}: not read aloud: {skipped}."] if skipped else []
    return Book(pages.name, title, numbered, ", ".join(authors), cover, notes, "chapter")


@contextmanager
def open_archive(path: PathLike) -> Iterator[Archive]:
    """Damage that is found on opening, or in the block, becomes an error that names the file."""
    name = source_name(path)
    with open_source(path) as stream:
        try:
            yield Archive(stream, name)
        except RecursionError:
            raise MelbookError(f"{name} nests too deeply to be read. Save its text as .txt.") from None
        except _DAMAGE as error:
            raise MelbookError(f"{name} is cut off or damaged ({error}). Download or export it again.") from error
