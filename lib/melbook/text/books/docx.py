"""Word documents, which mammoth turns into HTML."""

import io
import re
import zipfile
from xml.etree.ElementTree import Element, SubElement, tostring

import mammoth

from melbook.errors import MelbookError
from melbook.text.books.archive import Archive, make_book, texts
from melbook.text.books.book import Book, find_chapters, find_title, heading_marks
from melbook.text.books.pages import Pages

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# Word's Title outranks its Heading 1.
_WORD_STYLES = [
    "p[style-name='Title'] => h1:fresh",
    *(f"p[style-name='heading {level}'] => h{min(level + 1, 6)}:fresh" for level in range(1, 10)),
    *(f"p[style-name^='{name} '] => nav:fresh" for name in ("toc", "Contents")),
    *(f"p:ordered-list({level}) => ul > li:fresh" for level in range(1, 10)),  # their numbers are in their text
]


def _value(parent: Element | None, path: str, default: str = "") -> str:
    found = None if parent is None else parent.find("/".join(_W + name for name in path.split("/")))
    return default if found is None else found.get(_W + "val", default)


def _by(root: Element | None, name: str, key: str) -> dict[str, Element]:
    return {each.get(_W + key, ""): each for each in ([] if root is None else root.findall(_W + name))}


def _write_numbers(document: Element, numbering: Element, styles: Element | None) -> None:
    """Put each item's number into its text. mammoth would start from 1 again after every interruption."""
    lists, kinds = _by(numbering, "num", "numId"), _by(numbering, "abstractNum", "abstractNumId")
    named = _by(styles, "style", "styleId")
    restarts = {name: _by(each, "lvlOverride", "ilvl") for name, each in lists.items()}  # each applies once
    counts: dict[str, dict[int, int]] = {}  # for each kind of list, the last number at each level
    for paragraph in document.findall(f".//{_W}p"):
        style = named.get(_value(paragraph, "pPr/pStyle"))
        name, depth = (_value(paragraph, path, _value(style, path)) for path in ("pPr/numPr/numId", "pPr/numPr/ilvl"))
        kind, depth = _value(lists.get(name), "abstractNumId"), depth or "0"
        levels = _by(kinds.get(kind), "lvl", "ilvl")
        if _value(levels.get(depth), "numFmt", "none") in ("bullet", "none"):
            continue
        last = counts[kind] = {level: count for level, count in counts.get(kind, {}).items() if level <= int(depth)}
        following = last.get(int(depth), int(_value(levels[depth], "start", "1")) - 1) + 1
        last[int(depth)] = int(_value(restarts[name].pop(depth, None), "startOverride") or following)
        label = _value(levels[depth], "lvlText")
        for level, count in last.items():  # Roman numerals stay digits, which are read as they are meant
            is_letter = _value(levels.get(str(level)), "numFmt").endswith("Letter")
            label = label.replace(f"%{level + 1}", chr(ord("a") + (count - 1) % 26) if is_letter else str(count))
        paragraph.insert(1, run := Element(_W + "r"))
        SubElement(run, _W + "t").text = re.sub(r"%\d", "1", label) + " "


def read_docx(archive: Archive) -> Book:
    pages, parts = Pages(archive.name), [path for path in archive.entries if path.endswith((".xml", ".rels"))]
    archive.reserve(parts)
    roots = {path: archive.xml(path) for path in parts}
    about = roots.get("docProps/core.xml", Element("none"))
    with zipfile.ZipFile(checked := io.BytesIO(), "w") as copy:  # mammoth sees only XML that has passed our parser
        for path, root in roots.items():
            if "word/numbering.xml" in roots and root.tag == _W + "document":
                _write_numbers(root, roots["word/numbering.xml"], roots.get("word/styles.xml"))
            for run in root.findall(".//{*}r"):
                hidden = run.find("{*}rPr/{*}vanish")
                if hidden is not None and not {"0", "false", "off"} & set(hidden.attrib.values()):
                    pages.skipped["hidden text"] += 1
                    run.clear()
            if re.fullmatch(r"word/(header|footer)\d*\.xml", path) and root.find(".//{*}r") is not None:
                pages.skipped["headers, footers and page numbers"] = 1
            pages.skipped.update("equations" for _ in root.iterfind(".//{*}oMath"))
            copy.writestr(path, tostring(root))
    try:
        html = mammoth.convert_to_html(
            checked,
            style_map="\n".join(_WORD_STYLES),
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(lambda image: {}),
        ).value
    except Exception as error:  # it has no error of its own
        raise MelbookError(f"{archive.name} is damaged, or is no Word document ({error}). Save it again.") from error
    pages.add("the text", html)
    title = [*texts(about, "title"), find_title(pages.blocks, archive.name)][0]
    chapters = find_chapters(pages.blocks, heading_marks(pages.blocks), title)
    return make_book(pages, title, chapters, texts(about, "creator"))
