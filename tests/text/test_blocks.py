import io
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook import MelbookError, MelbookWarning
from melbook.text.blocks import DEEPEST, MOST_CHARACTERS, parse_document, read_document
from melbook.text.sentences import split_sentences

NOTES = """\
---
title: Tea
---
# Making *tea* {#tea}

Warm the **pot**,[^1] as [the guide](https://example.com/a_b "Title")
and [its author][who] say. ![A pot](pot.png)<!-- check this -->

1. Boil <b>fresh</b> water
1. Run `pour`
   - [x] Slowly

```sh
boil --now
```

| Leaf | Minutes |
|------|--------:|
| Green | 2 | or less |

* * *

> [!TIP]
> Milk &amp; sugar cost ~~little~~ more.<sup>2</sup> Press <Enter>.

<div align="center"><h2>Thanks</h2>
<script>count()</script>
<p>To <a href="x.html">all</a></p></div>

[who]: https://example.com/who
[^1]: Always.
"""

BOOK = """\
The Project Gutenberg eBook of Tea

*** START OF THE PROJECT GUTENBERG EBOOK TEA ***

CHAPTER I.
The Pot

[Illustration: A pot,
steaming]

It was _very
hot_--too hot[1] for the year
1884. She sang:

    Pour it out,
    Drink it up.

       *       *       *       *       *

Sums
~~~~

2*3*4 is not 5 * 5.*

• One
• Two

1985.

*** END OF THE PROJECT GUTENBERG EBOOK TEA ***
Terms of use.
"""


def outline(document):
    return [(block.line, block.kind, block.text) for block in document.blocks]


def test_markdown_is_read_without_its_markup():
    document = parse_document(NOTES)
    assert outline(document) == [
        (4, "heading", "Making tea"),
        (6, "paragraph", "Warm the pot, as the guide\nand its author say."),
        (9, "item", "1. Boil fresh water"),
        (10, "item", "2. Run pour"),
        (11, "item", "Slowly"),
        (17, "item", "Leaf, Minutes"),
        (19, "item", "Green, 2, or less"),
        (21, "rule", ""),
        (23, "paragraph", "Tip:\nMilk & sugar cost more. Press Enter."),
        (26, "heading", "Thanks"),
        (28, "paragraph", "To all"),
        (31, "item", "Always."),
    ]
    assert document.skipped == {
        "front matter": ["1-3"],
        "images": ["7"],
        "comments": ["7"],
        "footnote marks": ["6", "24"],
        "code blocks": ["13-15", "27"],
        "struck-out words": ["24"],
        "link addresses": ["30"],
    }
    assert "code blocks (lines 13-15, 27)" in document.notes()[0]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_a_plain_book_is_read_sensibly(encoding, newline):
    Path("book.txt").write_text(BOOK, encoding, newline=newline)
    document = read_document("book.txt")
    assert outline(document) == [
        (5, "heading", "CHAPTER I.\nThe Pot"),
        (11, "paragraph", "It was *very\nhot*—too hot for the year\n1884. She sang:"),
        (15, "paragraph", "Pour it out,\nDrink it up."),
        (18, "rule", ""),
        (20, "heading", "Sums"),
        (23, "paragraph", "2*3*4 is not 5 * 5."),
        (25, "item", "One"),
        (26, "item", "Two"),
        (28, "item", "1985."),
    ]
    assert document.skipped == {
        "Project Gutenberg's header": ["1-3"],
        "Project Gutenberg's licence": ["30-31"],
        "illustrations": ["8-9"],
        "footnote marks": ["12"],
    }


def test_pasted_spaces_and_terminal_colours_hide_no_markup():
    assert outline(parse_document("\x1b[1;32m#\xa0Tea\x1b[0m")) == [(1, "heading", "Tea")]


def test_long_lines_of_plain_text_are_paragraphs():
    text = "Chapter 2\n" + "It rained. " * 30 + "\nThen it stopped."
    kinds = [(block.line, block.kind) for block in parse_document(text, markdown=False).blocks]
    assert kinds == [(1, "heading"), (2, "paragraph"), (3, "paragraph")]


def test_a_rule_at_the_top_is_not_front_matter():
    assert [block.text for block in parse_document("---\nIt began.\n\n---\nIt ended.").blocks if block.text] == [
        "It began.",
        "It ended.",
    ]


@pytest.mark.parametrize("frame", ["{}", "# {}", "- *{}*", "[{}](a.md)", "| {} |\n|---|", "<p>{}</p>"])
def test_sounds_pass_through_untouched(frame):
    sounds = "[[ *t_ə* | <b> ˈmɑː--toʊ ]]"
    assert [block.text for block in parse_document(frame.format(sounds)).blocks] == [sounds]


def test_standard_input_is_decoded_like_a_file(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("# Café".encode("utf-16"))))
    assert outline(read_document("-")) == [(1, "heading", "Café")]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Привет".encode("cp1251"))))
    with pytest.warns(MelbookWarning, match=r'^Standard input is not Unicode.*"Ïðèâåò".* Save it as UTF-8\.$'):
        read_document("-")


WORDS = st.lists(st.text("abcdé", min_size=1, max_size=6), min_size=1, max_size=4).map(" ".join)
SPANS = st.sampled_from(["{}", "*{}*", "__{}__", "`{}`", "[{}](http://x.y/z)", "<em>{}</em>", "{}[^9]", "{} ![x](y)"])
STARTS = st.sampled_from(["", "## ", "- ", "* ", "> ", "> - "])


@given(st.lists(st.tuples(STARTS, SPANS, WORDS), min_size=1, max_size=8), st.booleans())
def test_every_word_is_kept_on_its_line_and_no_mark_is(parts, markdown):
    text = "\n\n".join(start + span.format(words) for start, span, words in parts)
    found = [(block.line, block.text) for block in parse_document(text, markdown=markdown).blocks]
    assert found == [(2 * index + 1, words) for index, (_, _, words) in enumerate(parts)]


MARKS = ["\n", "\n\n", "    ", "1. ", "- ", "|", "|-|", "[[", "]]", "<!--", "<p>", "```", "~~", "\ufdd00\ufdd1", "a"]


@given(st.lists(st.sampled_from(MARKS) | st.text(max_size=3), max_size=40).map("".join), st.booleans())
def test_any_text_gives_blocks_in_order(text, markdown):
    blocks = parse_document(text, markdown=markdown).blocks
    lines = [block.line for block in blocks]
    assert lines == sorted(lines) and all(1 <= line <= text.count("\n") + text.count("\r") + 1 for line in lines)
    assert all(bool(block.text) != (block.kind == "rule") and "\ufdd0" not in block.text for block in blocks)


def said(text, markdown=False):
    document = parse_document(text, markdown=markdown)
    return [piece for block in document.blocks for piece in split_sentences(block.text)], document.skipped


@pytest.mark.parametrize(
    "furniture", ["\n\n{}\n\nA Quiet Year\n\n", "\n\n- {} -\n\f", "\n\n{} A QUIET YEAR\n\n", "\n\nPage {} of 90\n\n"]
)
def test_a_sentence_runs_on_over_a_pages_furniture(furniture):
    text = (
        "We planted the"
        + furniture.format(7)
        + "beans in the gar-"
        + furniture.format(8)
        + "den."
        + furniture.format(9)
        + "It rained."
    )
    sentences, skipped = said(text)
    assert sentences == ["We planted the beans in the garden.", "It rained."]
    assert len(skipped["page numbers"]) == 3 and skipped["page numbers"][0] == "3"


def test_the_text_beside_a_page_number_stays():
    text = "Он пошёл\n\n4\n\nдомой.\n\nДа.\n\n5\n\nДа.\n\nЕму было 6\n\nГЛАВА 40"
    assert said(text) == (["Он пошёл домой.", "Да.", "Да.", "Ему было 6", "ГЛАВА 40"], {"page numbers": ["3", "9"]})


def test_the_numbers_of_chapters_are_not_those_of_pages():
    assert said("1\n\nIt began.\n\n2\n\nIt ended.") == (["1", "It began.", "2", "It ended."], {})


@pytest.mark.parametrize(
    "text",
    [
        "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>Feed the cat,</i>\n\n"
        "2\n00:00:02,500 --> 00:00:04,000\n[door]\nBEN: then go.",
        "WEBVTT\n\nNOTE mine\n\nfirst\n00:01.000 --> 00:02.000 align:start\n<v Ben>Feed the cat,\n\n"
        "00:02.500 --> 00:04.000\nthen <00:03.000>go.",
    ],
)  # fmt: skip
def test_subtitles_are_read_as_their_words(text):
    sentences, skipped = said(text)
    assert sentences == ["Feed the cat, then go."] and len(skipped["subtitles' times"]) == 2


@pytest.mark.parametrize(
    ("text", "read", "kinds"),
    [
        ("In 1902<sup>7</sup> came 30<sup>[3](#n)</sup> men.²", "In 1902 came 30 men.", ["footnote marks"]),
        ("9 m<sup>2</sup>, 10<sup>-6</sup>, H<sub>2</sub>O, 1<sup>st</sup>", "9 m², 10⁻⁶, H2O, 1st", []),
        ("If x<i or j>k, or p<q and r=1 or s>t, go.", "If x<i or j>k, or p<q and r=1 or s>t, go.", []),
        ("See [[Old Notes]], [[Plan B|the plan]] and [[ˈɛnd]].", "See Old Notes, the plan and [[ˈɛnd]].", []),
        ("- [One](#one)\n- [Two](#two)\n\nTea. ![[pot.png]]", "Tea.", ["contents pages", "images"]),
    ],
)
def test_no_word_is_lost_or_made_up(text, read, kinds):
    sentences, skipped = said(text, markdown=True)
    assert (sentences, list(skipped)) == ([read], kinds)


@pytest.mark.parametrize(
    "nest", [lambda n: "> " * n + "Deep.", lambda n: "\n".join("  " * i + "- Deep." for i in range(n))]
)
def test_nesting_is_read_whole_up_to_its_limit_and_refused_beyond(nest):
    assert said(f"Before.\n\n{nest(DEEPEST)}\n\nAfter.", markdown=True)[0][-2:] == ["Deep.", "After."]
    for depth in (DEEPEST + 1, 300):
        with pytest.raises(MelbookError, match=rf"line \d+: .* over {DEEPEST} deep"):
            parse_document(f"Before.\n\n{nest(depth)}\n\nAfter.")


def test_a_document_past_the_limit_of_size_is_refused():
    with pytest.raises(MelbookError, match="over 10,000,000 characters"):
        parse_document("a" * (MOST_CHARACTERS + 1))


def test_headings_have_levels_and_a_document_its_title():
    document = parse_document('---\ntitle: "Tea"\nauthor: A. Potter\n---\n## Pots\n\n<h3>Lids</h3>')
    assert (document.title, document.author, [block.level for block in document.blocks]) == ("Tea", "A. Potter", [2, 3])
    assert [block.level for block in parse_document("Chapter 1\n\nPOTS\n\nTea.", markdown=False).blocks] == [1, 2, 0]
