"""Small EPUB and DOCX files, written from their specifications."""

import io
import zipfile
from html import escape

from PIL import Image

W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            if content is not None:
                archive.writestr(name, content)
    return path


def xhtml(body):
    head = '<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml">'
    return f"{head}<head><title>Unseen</title><style>p {{}}</style></head><body>{body}</body></html>"


def write_epub(path, pages, *, version=3, contents=None, files=None):
    """`pages` maps titles to bodies. They are stored in reverse, as `p 0.xhtml` and so on: only the spine is right."""
    links = [f"p%20{index}.xhtml" for index in range(len(pages))]
    contents = list(zip(pages, links, strict=True)) if contents is None else contents
    items = "".join(f'<item id="p{at}" href="text/{link}"/>' for at, link in reversed(list(enumerate(links))))
    spine = "".join(f'<itemref idref="p{at}"/>' for at in range(len(pages)))
    if version == 3:
        items += (
            '<item id="n" href="text/n.xhtml" properties="nav"/><item id="c" href="c.png" properties="cover-image"/>'
        )
        spine, meta = '<itemref idref="n"/>' + spine, ""
        entries = "".join(f'<li><a href="{link}">{escape(title)}</a></li>' for title, link in contents)
        table = {"book/text/n.xhtml": xhtml(f'<nav epub:type="toc"><ol>{entries}</ol></nav>')}
    else:
        items += '<item id="n" href="n.ncx" media-type="application/x-dtbncx+xml"/><item id="c" href="c.png"/>'
        meta = '<meta name="cover" content="c"/>'
        point = '<navPoint><navLabel><text>{}</text></navLabel><content src="text/{}"/></navPoint>'
        entries = "".join(point.format(escape(title), link) for title, link in contents)
        table = {"book/n.ncx": f'<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap>{entries}</navMap></ncx>'}
    Image.new("RGB", (30, 40), "red").save(cover := io.BytesIO(), "PNG")
    own = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
        '<rootfile full-path="book/a.opf"/></rootfiles></container>',
        "book/a.opf": f'<package xmlns="http://www.idpf.org/2007/opf" version="{version}.0">'
        '<metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>Tea &amp; Cake</dc:title>'
        f"<dc:creator>Zoë Lee</dc:creator>{meta}</metadata>"
        f"<manifest>{items}</manifest><spine>{spine}</spine></package>",
        "book/c.png": cover.getvalue(),
    }
    bodies = {f"book/text/p {at}.xhtml": xhtml(body) for at, body in reversed(list(enumerate(pages.values())))}
    return write_zip(path, own | table | bodies | (files or {}))


def paragraph(text, style="", more=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r>{more}</w:p>'


def write_docx(path, *paragraphs, files=None):
    names = {"T": "Title", "H1": "heading 1", "H2": "heading 2", "C": "toc 1"}
    style = '<w:style w:type="paragraph" w:styleId="{}"><w:name w:val="{}"/></w:style>'
    note = f'<w:footnote w:id="2">{paragraph("From India.")}</w:footnote>'
    own = {
        "word/document.xml": f'<w:document xmlns:w="{W}"><w:body>{"".join(paragraphs)}</w:body></w:document>',
        "word/styles.xml": f'<w:styles xmlns:w="{W}">{"".join(map(style.format, names, names.values()))}</w:styles>',
        "word/footnotes.xml": f'<w:footnotes xmlns:w="{W}">{note}</w:footnotes>',
        "word/footer1.xml": f'<w:ftr xmlns:w="{W}">{paragraph("Page 7")}</w:ftr>',
        "docProps/core.xml": '<p xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:creator>Zoë Lee</dc:creator></p>',
    }
    return write_zip(path, own | (files or {}))
