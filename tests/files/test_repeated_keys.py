import json
import warnings
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook import MelbookError, MelbookWarning
from melbook.corpus import read_manifest
from melbook.files.reading import parse_json
from melbook.runs.parameter_files import read_sweep_file

TEXT = st.text('ab{}[]":,\\\n', max_size=4)
VALUES = st.recursive(st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=12)


@given(VALUES, TEXT)
def test_only_a_key_that_repeats_in_one_object_is_noted(value, key):
    member = f"{json.dumps(key)}: {json.dumps(value)}"
    with warnings.catch_warnings(action="error"):
        assert parse_json(f"[{{{member}}}, {{{member}}}]", "a.json") == [{key: value}] * 2
    with pytest.warns(MelbookWarning) as notes:
        assert parse_json(f"{{{member},\n\n{json.dumps(key)} : 2}}", "a.json") == {key: 2}
    assert [str(note.message).partition(" is given")[0] for note in notes] == [f"a.json, line 3: {key!r}"]


def test_the_line_is_right_past_comments_and_escapes():
    with pytest.warns(MelbookWarning, match="line 4: 'r' is given twice"):
        assert parse_json('{"r": 7, // "r": 1\n/* {\n*/\n"\\u0072": 2,}', "config.json", comments=True) == {"r": 2}


def test_a_list_that_repeats_a_key_on_every_line_gets_one_note():
    Path("m.jsonl").write_text("".join(f'{{"audio": "{n}.wav", "text": "a", "text": "b"}}\n' for n in range(30)))
    with pytest.warns(MelbookWarning) as notes:
        assert read_manifest("m.jsonl")[29].texts == ("b",)
    assert sum("'text' is given twice" in str(note.message) for note in notes) == 1


def test_yaml_refuses_a_repeated_key_at_any_depth():
    Path("s.yaml").write_text("notebook: a\nparameters:\n  options:\n    r: 7\n    r: 2\n")
    with pytest.raises(MelbookError, match="line 5: r is given twice"):
        read_sweep_file("s.yaml")
