import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from melbook import MelbookError
from melbook.files import atomic_path, read_text
from melbook.files.places import list_files
from melbook.files.reading import parse_json
from melbook.files.writing import protect_inputs

TEXT = "Café “quoted” – naïve\nsecond line\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_text_reads_the_same_however_it_was_saved(encoding, ending):
    Path("a").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    assert read_text("a") == TEXT


@pytest.mark.parametrize("content", ["ok\nПривет мир".encode("cp1251"), "ok\né".encode() + b" caf\xe9"])
def test_an_encoding_that_would_be_misread_is_refused_with_its_line(content):
    Path("a").write_bytes(content)
    with pytest.raises(MelbookError, match="a, line 2"):
        read_text("a")


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing():
    Path("a").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_path("a") as partial:
        partial.write_text("half")
        raise ZeroDivisionError
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a", "old")]


def test_an_input_is_protected_under_another_name():
    Path("a").touch()
    Path("b").symlink_to("a")
    with pytest.raises(MelbookError, match="overwrite"):
        protect_inputs("b", "a")


@given(
    st.recursive(
        st.text('a/*"\\,]} \n') | st.integers(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("/k"), inner),
    )
)
def test_comments_go_and_strings_stay(value):
    commented = "/* a\nb */" + json.dumps(value, indent=1).replace("\n", ' // "note\n')
    assert parse_json(commented, "a", comments=True) == value


def test_deep_json_is_refused():
    with pytest.raises(MelbookError, match="100 levels"):
        parse_json("[" * 100_000, "a")


def test_listing_is_in_natural_order_without_hidden_files():
    for name in ("10.WAV", "2.wav", "._2.wav", "notes.txt"):
        Path(name).touch()
    Path("loop").symlink_to(".")
    assert [path.name for path in list_files(".", {".wav"})] == ["2.wav", "10.WAV"]
