"""EPUB 2 and 3."""

import io
import posixpath
import re
from collections.abc import Iterator
from html.entities import name2codepoint
from urllib.parse import unquote

from PIL import Image

from melbook.errors import MelbookError
from melbook.media.images import read_image
from melbook.text.books.archive import Archive, make_book, texts
from melbook.text.books.book import Book, Mark, find_chapters, find_title, heading_marks
from melbook.text.books.pages import Pages, parse_page, roles

_COVER_SIDE = 1400
_DRM_FILES = {
    "META-INF/rights.xml": "Adobe's DRM",
    "META-INF/sinf.xml": "Apple's FairPlay DRM",
    "META-INF/license.lcpl": "Readium's LCP DRM",
    "rights.xml": "Kobo's DRM",
}
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")


def _locked(archive: Archive) -> MelbookError:
    scheme = next((scheme for path, scheme in _DRM_FILES.items() if path in archive.entries), "DRM")
    return MelbookError(f"{archive.name} is locked with {scheme}, so it cannot be read. Use a DRM-free copy.")


def _resolve(base: str, link: object) -> tuple[str, str]:
    """The file and the id that a link in the file `base` leads to."""
    path, _, name = str(link).partition("#")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(path))).lstrip("/") if path else base
    return path, unquote(name)


def _contents(archive: Archive, path: str) -> Iterator[tuple[tuple[str, str], int, str]]:
    """The target, depth and words of each entry in EPUB 3's navigation page or EPUB 2's NCX."""
    page = parse_page(archive.read(path))
    for point in page.find_all("navpoint"):
        if (target := point.find("content")) and (label := point.find("text")):
            yield _resolve(path, target.get("src")), 1 + len(point.find_parents("navpoint")), label.text
    for nav in page.find_all(lambda tag: "toc" in roles(tag) or "doc-toc" in roles(tag), limit=1):
        for link in nav.find_all("a", href=True):
            yield _resolve(path, link["href"]), len(link.find_parents("li")), link.text


def _cover(archive: Archive, path: str, pages: Pages) -> bytes:
    try:
        picture = Image.fromarray(read_image(archive.read(path), name=path, srgb=True))
    except MelbookError:
        pages.skipped["a cover that cannot be shown"] += 1
        return b""
    picture.thumbnail((_COVER_SIDE, _COVER_SIDE))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue()


def read_epub(archive: Archive) -> Book:
    if "META-INF/encryption.xml" in archive.entries:
        methods = archive.xml("META-INF/encryption.xml").iterfind(".//{*}EncryptionMethod")
        if any(method.get("Algorithm") not in _FONT_OBFUSCATION for method in methods):
            raise _locked(archive)
    root = archive.xml("META-INF/container.xml").find(".//{*}rootfile")
    base = "its package file" if root is None else root.get("full-path", "")
    package, pages = archive.xml(base), Pages(archive.name)
    items = {item.get("id"): item for item in package.iterfind(".//{*}item")}
    paths = {name: _resolve(base, item.get("href"))[0] for name, item in items.items()}
    special = {word: paths[name] for name, item in items.items() for word in item.get("properties", "").split()}

    spine = []
    for entry in package.iterfind(".//{*}itemref"):
        path = paths.get(name := entry.get("idref"), f"the page {name}")
        if path == special.get("nav"):
            pages.skipped["contents pages"] += 1
        elif entry.get("linear") == "no":
            pages.skipped["pages outside the reading order"] += 1
        elif name in items and items[name].get("media-type", "").startswith("image/"):
            pages.skipped["images"] += 1
        else:
            spine.append(path)
    spine = list(dict.fromkeys(spine))  # some books list a page once for each of its sections
    archive.reserve(spine)
    for path in spine:
        markup = archive.read(path)
        if b"<" not in markup[:8] + markup.lstrip()[:1] and _DRM_FILES.keys() & archive.entries:
            raise _locked(archive)
        if any(name.decode() not in name2codepoint for name in re.findall(rb"<!ENTITY\s+(\w+)", markup)):
            raise archive.refuse_entities(path)
        pages.add(path, markup)

    ncx = (paths[name] for name, item in items.items() if "dtbncx" in item.get("media-type", ""))
    marks: list[Mark] = []
    for path in (path for path in (special.get("nav", ""), *ncx) if path in archive.entries and len(marks) < 2):
        marks = [
            Mark(pages.anchors.get((page, name), pages.anchors[page, ""]), level, " ".join(words.split()))
            for (page, name), level, words in _contents(archive, path)
            if (page, "") in pages.anchors
        ]
    title = [*texts(package, "title"), find_title(pages.blocks, archive.name)][0]
    tops = sorted({pages.anchors[path, ""] for path in spine})
    if len(marks) < 2:
        marks = heading_marks(pages.blocks)
    if len(marks) < 2 and len(tops) > 1:
        marks = [Mark(top, 1, f"Part {number}") for number, top in enumerate(tops, 1)]
    first_marks = {mark.block: mark.level for mark in reversed(marks)}
    least_level = max((first_marks.get(top, 0) for top in tops), default=0)  # what has a page of its own is a chapter
    chapters = find_chapters(pages.blocks, marks, title, least_level)

    named = (paths.get(meta.get("content")) for meta in package.iterfind(".//{*}meta[@name='cover']"))
    cover = special.get("cover-image") or next(named, None)
    return make_book(pages, title, chapters, texts(package, "creator"), _cover(archive, cover, pages) if cover else b"")
