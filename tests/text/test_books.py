import io
import random
from contextlib import suppress
from html import escape
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from PIL import Image

from books import W, paragraph, write_docx, write_epub, xhtml
from melbook import MelbookError
from melbook.text.books import archive, book as books
from melbook.text.books.book import read_book

PAGES = {"One": "<h1>First</h1><p>Warm the pot.</p>", "Two": "<p>Add milk.</p>"}
ENCRYPTION = '<encryption><EncryptedData><EncryptionMethod Algorithm="{}"/></EncryptedData></encryption>'
LOCKED = {"META-INF/encryption.xml": ENCRYPTION.format("http://www.w3.org/2001/04/xmlenc#aes128-cbc")}


def chapters(book):
    return [(chapter.title, [block.text for block in chapter.blocks]) for chapter in book.chapters]


def read_page(body):
    book = read_book(write_epub("a.epub", {"One": body}, version=2))
    return [block.text for chapter in book.chapters for block in chapter.blocks], "".join(book.notes)


@pytest.mark.parametrize("version", [2, 3])
def test_an_epub_is_read_in_spine_order_with_its_title_author_and_cover(version):
    book = read_book(write_epub("a.epub", PAGES, version=version))
    assert chapters(book) == [("One", ["First", "Warm the pot."]), ("Two", ["Add milk."])]
    assert (book.title, book.author, Image.open(io.BytesIO(book.cover)).size) == ("Tea & Cake", "Zoë Lee", (30, 40))
    assert book.place([book.chapters[1].blocks[0].line]) == "chapter 2"


def test_a_page_with_an_accent_is_found_though_the_archive_does_not_mark_its_name_as_utf8():
    package = '<package><item id="a" href="caf%C3%A9.xhtml"/><itemref idref="a"/></package>'
    path = Path(write_epub("a.epub", {}, files={"book/a.opf": package, "book/cafXX.xhtml": xhtml("<p>Tea.</p>")}))
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert chapters(read_book(path)) == [("a", ["Tea."])]


def test_chapters_follow_the_contents_into_and_across_pages():
    pages = {"a": '<p>For you.</p><p id="x">A.</p><p><a name="y"/>B.</p>', "b": "<p>Still B.</p>"}
    contents = [("X", "p%200.xhtml#x"), ("Y", "p%200.xhtml#y"), ("Lost", "gone.xhtml")]
    found = chapters(read_book(write_epub("a.epub", pages, contents=contents)))
    assert found == [("Tea & Cake", ["For you."]), ("X", ["A."]), ("Y", ["B.", "Still B."])]


def test_with_no_contents_the_headings_or_else_the_pages_are_chapters():
    for pages, titles in [({"a": "<h2>A</h2><p>x</p><h2>B</h2>"}, ["A", "B"]), (PAGES, ["Part 1", "Part 2"])]:
        assert [each.title for each in read_book(write_epub("a.epub", pages, contents=[])).chapters] == titles


@pytest.mark.parametrize(
    ("text", "title", "titles"),
    [
        ("# T\n\n## A\n\nx\n\n### a\n\n### b\n\n## B\n\ny", "T", ["A", "B"]),
        ("# T\n\nw\n\n## A\n\nx\n\n## B\n\ny", "T", ["T", "A", "B"]),
        ("# A\n\nx\n\n## a\n\n## b\n\n# B\n\ny", "a", ["A", "B"]),
        ("---\ntitle: Tea\n---\n\nx", "Tea", ["Tea"]),
        ("# P\n\n## A\n\n{0}\n\n## B\n\n{0}\n\n# Q\n\n## C\n\n{0}".format("word " * 8000), "a", list("PABQC")),
    ],
    ids=["title", "foreword", "sections", "front matter", "long parts"],
)
def test_markdown_headings_give_the_title_and_chapters(text, title, titles):
    Path("a.md").write_text(text)
    book = read_book("a.md")
    assert (book.title, [chapter.title for chapter in book.chapters]) == (title, titles)


@pytest.mark.parametrize(
    ("body", "said", "note"),
    [
        ('<p>Tea<a epub:type="noteref" href="#n">1</a> is hot.</p>', ["Tea is hot."], "footnote marks (1)"),
        ('<p>Tea<sup><a href="#n">1</a></sup><a href="#m">[2]</a>.<sup>3</sup></p>', ["Tea."], "footnote marks (3)"),
        (
            '<p>Te<span role="doc-pagebreak">12</span>a<span class="pagenum">[13]</span></p>',
            ["Tea"],
            "page numbers (2)",
        ),
        (
            '<h2>Contents</h2><p>I. <a href="#a">A</a> 3</p><p><a href="#b">B</a></p><p>x</p><p>y</p>',
            ["x", "y"],
            "contents",
        ),
        ("<pre>ls</pre><p>A<img/></p><p hidden=''>B</p>", ["A"], "code blocks (1); images (1); hidden text (1)"),
        ('<p>See <a href="#a">this</a>.</p><p>And <a href="#b">that</a>.</p>', ["See this.", "And that."], ""),
        (
            "<p><b>T</b>he 1<sup>st</sup> *is*&nbsp;2<sup>10</sup><br/>ca&#173;ke<!-- x --></p>",
            ["The 1st *is* 2¹⁰ cake"],
            "",
        ),
        ('<ol start="3"><li><p>A</p><ul><li>B</li></ul></li><li>C</li></ol>', ["3. A", "B", "4. C"], ""),
        ("<table><tr><td><p>A</p></td><td/><td>B</td></tr></table>", ["A, B"], ""),
        ('<h2 class="pagebreak">One</h2>', ["One"], ""),
        ('<div class="pagebreak"><p>A</p><p>* * *</p>B</div>', ["A", "", "B"], ""),
    ],
)
def test_what_a_page_says_and_what_it_leaves_out(body, said, note):
    found, notes = read_page(body)
    assert found == said and note in notes and bool(note) == bool(notes)


@given(st.lists(st.text("ab1<>&*_[]#é \n").map("w{}".format), min_size=1), st.sampled_from(["p", "div", "li", "h2"]))
def test_no_word_of_a_page_is_lost_or_taken_for_markup(texts, tag):
    found, _ = read_page("".join(f"<{tag}><i>{escape(text)}</i></{tag}>" for text in texts))
    assert found == [" ".join(text.split()) for text in texts]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_page_is_read_in_its_own_encoding(encoding):
    page = xhtml("<p>Café</p>").replace("utf-8", encoding.removesuffix("-sig")).encode(encoding)
    book = read_book(write_epub("a.epub", {"One": ""}, files={"book/text/p 0.xhtml": page}))
    assert book.chapters[0].blocks[0].text == "Café"


def test_a_docx_is_read_by_its_styles():
    more = '<w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:rPr><w:vanish/></w:rPr><w:t>Secret</w:t></w:r>'
    more += "<w:del><w:r><w:delText>Old</w:delText></w:r></w:del>"
    parts = [("Tea", "T"), ("One 1", "C"), ("One", "H1"), ("Warm it.", "", more), ("Lid", "H2"), ("Two", "H1")]
    book = read_book(write_docx("a.docx", *(paragraph(*each) for each in parts)))
    assert chapters(book) == [("One", ["Tea", "One", "Warm it.", "Lid"]), ("Two", ["Two", "1. From India."])]
    assert (book.title, book.author) == ("Tea", "Zoë Lee")
    assert all(kind in book.notes[0] for kind in ("contents pages", "footnote marks", "page numbers", "hidden text"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (LOCKED, "is locked with DRM"),
        (LOCKED | {"META-INF/rights.xml": ""}, "is locked with Adobe's DRM"),
        (LOCKED | {"META-INF/license.lcpl": ""}, "is locked with Readium's LCP DRM"),
        ({"rights.xml": "", "book/text/p 0.xhtml": b"\x93\x01" * 50}, "is locked with Kobo's DRM"),
        ({"book/text/p 1.xhtml": None}, "lacks book/text/p 1.xhtml"),
        ({"book/a.opf": "<package"}, "book/a.opf is not XML"),
        ({"book/a.opf": '<!DOCTYPE p [<!ENTITY a "b">]><p>&a;</p>'}, "defines XML entities"),
        ({"book/text/p 0.xhtml": '<!DOCTYPE html [<!ENTITY a "b">]><html>&a;</html>'}, "defines XML entities"),
        ({"book/text/p 0.xhtml": "<div>" * 300}, "limit of 200 levels"),
        ({"book/text/p 0.xhtml": "<img/>", "book/text/p 1.xhtml": ""}, "has no text"),
    ],
)
def test_a_book_that_cannot_be_read_is_refused_by_name(files, message):
    with pytest.raises(MelbookError, match=f"a.epub.*{message}"):
        read_book(write_epub("a.epub", PAGES, files=files))


def test_obfuscated_fonts_and_a_broken_cover_stop_nothing():
    files = {"META-INF/encryption.xml": ENCRYPTION.format("http://www.idpf.org/2008/embedding"), "book/c.png": "?"}
    book = read_book(write_epub("a.epub", PAGES, files=files))
    assert len(book.chapters) == 2 and not book.cover and "cover" in book.notes[0]


def test_a_docx_list_has_the_numbers_that_word_shows():
    level = '<w:lvl w:ilvl="{}"><w:start w:val="{}"/><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/></w:lvl>'
    levels = level.format(0, 3, "decimal", "%1.") + level.format(1, 1, "lowerLetter", "%1%2)")
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    lists = "".join(
        f'<w:num w:numId="{at}"><w:abstractNumId w:val="0"/>{more}</w:num>' for at, more in enumerate(["", again], 1)
    )
    numbering = (
        f'<w:numbering xmlns:w="{W}"><w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>{lists}</w:numbering>'
    )
    item = (
        '<w:p><w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr></w:pPr><w:r><w:t>x</w:t></w:r></w:p>'
    )
    places = [(0, 1), (1, 1), (1, 1), (0, 0), (0, 1), (1, 1), (0, 2), (0, 2)]
    path = write_docx("a.docx", *(item.format(*each) for each in places), files={"word/numbering.xml": numbering})
    assert chapters(read_book(path))[0][1] == ["3. x", "3a) x", "3b) x", "x", "4. x", "4a) x", "1. x", "2. x"]


def test_a_docx_with_entities_or_a_password_is_refused():
    Path("note.txt").write_text("Private")
    styles = '<!DOCTYPE s [<!ENTITY a SYSTEM "note.txt">]><s>&a;</s>'
    with pytest.raises(MelbookError, match="defines XML entities"):
        read_book(write_docx("a.docx", paragraph("Hi"), files={"word/styles.xml": styles}))
    Path("a.docx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    with pytest.raises(MelbookError, match="has a password or DRM"):
        read_book("a.docx")


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (archive, "MAX_ARCHIVE_BYTES", 500),
        (archive, "MAX_READ_BYTES", 500),
        (archive, "MAX_ENTRIES", 3),
        (books, "MOST_CHARACTERS", 5),
    ],
)
def test_a_book_past_a_limit_is_refused(monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    for path in (write_epub("a.epub", PAGES), write_docx("a.docx", paragraph("Warm the pot."))):
        with pytest.raises(MelbookError, match=f"{path} is over the limit"):
            read_book(path)


def test_a_damaged_archive_reads_the_same_or_is_refused():
    chance = random.Random(0)
    for path in (write_epub("a.epub", PAGES), write_docx("a.docx", paragraph("Warm the pot."))):
        whole, words = Path(path).read_bytes(), read_book(path).chapters[-1].blocks[-1].text
        for _ in range(100):
            at = chance.randrange(len(whole))
            Path(path).write_bytes(whole[:at] + chance.randbytes(1) + whole[at + 1 :])
            with suppress(MelbookError):
                assert read_book(path).chapters[-1].blocks[-1].text == words
