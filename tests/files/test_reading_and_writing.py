import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook import MelbookError, MelbookWarning
from melbook.files import atomic_path, read_text
from melbook.files.places import list_files
from melbook.files.reading import parse_json
from melbook.files.writing import protect_inputs

TEXT = "Café “quoted” – naïve\nsecond line\n"


@pytest.mark.filterwarnings("ignore::melbook.MelbookWarning")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_text_reads_the_same_however_it_was_saved(encoding, ending):
    Path("a").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    assert read_text("a") == TEXT


@pytest.mark.filterwarnings("error")
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\x1a\ufeff")))
def test_utf_8_is_read_exactly_and_without_a_note_whatever_encoding_says(text):
    Path("a").write_bytes(f"{text}é".encode())
    assert read_text("a") == read_text("a", encoding="cp1251") == f"{text}é"


@pytest.mark.parametrize(
    "text", ["naïve", "Perché è così?", "It’s £5.", "½ cup", "Été à Ôô", "à é è", "a" * 300_000 + " Zoë"], ids=len
)
def test_one_accent_is_not_taken_for_another_code_page(text):
    Path("a").write_text(text, "cp1252")
    with pytest.warns(MelbookWarning, match=f'Line 1 reads ".*{text[-4:-1]}') as caught:
        assert read_text("a") == text
    assert len(str(caught[0].message)) < 300


@pytest.mark.parametrize(
    ("text", "encoding"), [("Mały kot śpi.", "cp1250"), ("Это мой дом.", "cp1251"), ("“Don’t,” she said.", "mac_roman")]
)
def test_another_code_page_is_shown_as_read_and_is_right_once_named(text, encoding, recwarn):
    Path("a").write_text(f"ok\n{text}", encoding)
    assert read_text("a", encoding=encoding) == f"ok\n{text}" and not recwarn
    read_text("a", encoding="auto")
    note = str(recwarn.pop(MelbookWarning).message)
    assert f'Line 2 reads "{text.encode(encoding).decode("cp1252")}"' in note and encoding in note


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        (["Сегодня хорошая погода.", "Это мой дом.", "Мы идём гулять в парк.", "Закрой, пожалуйста, дверь."], "cp1251"),
        (["今日はいい天気ですね。", "これは私の家です。", "公園へ散歩に行きます。", "ドアを閉めてください。"], "cp932"),
        (["今天天气很好。", "这是我的家。", "我们一起去公园散步吧。", "请把门关上。"], "gb18030"),
        (["Perché è così?", "déjà vu", "« Où ça ? »", "à é è", "Été à Ôô"], "cp1252"),
    ],
)
def test_a_whole_list_in_another_script_is_recognised_and_noted(texts, encoding):
    text = "".join(f"wavs/clip{index}.wav|{each}\n" for index, each in enumerate(texts))
    Path("a").write_text(text, encoding)
    with pytest.warns(MelbookWarning, match=f"was read as {encoding}. Line"):
        assert read_text("a") == text


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("ok\nこんにちは。".encode("shift_jis"), "auto", "a, line 2: .* set encoding"),
        (b"ok\ncaf\xe9 au lait", "utf-8", "a, line 2: this is not text in utf-8"),
        (b"ok", "polish", "encoding is 'polish'"),
        (bytes(range(32)) * 9, None, "a is not a text file"),
    ],
)
def test_what_cannot_be_decoded_is_refused(content, encoding, message):
    Path("a").write_bytes(content)
    with pytest.raises(MelbookError, match=message):
        read_text("a", encoding=encoding)


def test_a_workbook_is_named_as_one_under_any_name():
    with zipfile.ZipFile("list.csv", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(MelbookError, match=r"list\.csv is a workbook.* CSV"):
        read_text("list.csv")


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
