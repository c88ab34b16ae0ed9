import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from melbook import MelbookError
from melbook.runs.parameters import Parameter, as_source, check_parameters, parse_parameters


@pytest.mark.parametrize(
    ("declared", "text", "value"),
    [
        ("bool", "false", False),
        ("float", "1e-3", 0.001),
        ("float", "5", 5.0),
        ("int", "007", 7),
        ("int", "1e3", 1000),
        ("str", "007", "007"),
        ("str", "None", "None"),
        ("str | None", "None", None),
        ("Optional[int]", "null", None),
        ("int | str", "12", 12),
        ("Path | None", "a b/c", Path("a b/c")),
        ("list[int]", "1,2", [1, 2]),
        ("list[float]", "[1, 2e-1]", [1.0, 0.2]),
        ("list[str]", '["a,b", "007"]', ["a,b", "007"]),
        ("list[str]", "[a, 007]", ["a", "007"]),
        ("list[bool]", "[true, False]", [True, False]),
        ("list[int]", "", []),
        ("tuple[int, str]", "1,2", (1, "2")),
        ("tuple[int, ...]", "1,2,3", (1, 2, 3)),
        ("Literal['a', 'b']", "b", "b"),
        ("Literal[1, 2]", "2", 2),
        ("dict", '{"r": 2, "windowing": false}', {"r": 2, "windowing": False}),
    ],
)
def test_values_arrive_as_their_declared_type(declared, text, value):
    assert repr(Parameter("x", declared, "").convert(text)) == repr(value)


@pytest.mark.parametrize(
    ("declared", "text"),
    [
        ("bool", "maybe"),
        ("int", "1.5"),
        ("int", "inf"),
        ("float", "nan"),
        ("Path", ""),
        ("list[int]", "[1,"),
        ("tuple[int, int]", "1"),
        ("Literal['a']", "A"),
        ("dict", "3"),
    ],
)
def test_a_wrong_value_names_the_parameter(declared, text):
    with pytest.raises(MelbookError, match="Parameter size must be"):
        Parameter("size", declared, "").convert(text)


def test_the_cell_is_read_without_being_run():
    found = parse_parameters('%load_ext x\nminutes: float = 5  # how long\nout = Path("#a")\nx: int = exit()')
    assert found["minutes"] == Parameter("minutes", "float", "5", "how long")
    assert [each.default_value() for each in found.values()] == [5.0, Path("#a"), "exit()"]
    with pytest.raises(MelbookError, match="Did you mean 'minutes'"):
        check_parameters(found, {"minuts": "1"})


@given(st.recursive(st.text() | st.floats(allow_nan=False) | st.text("a'\"\\\n").map(Path), st.lists))
def test_injected_source_rebuilds_the_value(value):
    assert eval(as_source(value)) == value


def test_a_bad_parameter_is_refused_before_anything_heavy_is_imported():
    code = (
        "import sys\nfrom melbook.cli import main\n"
        "try: main(['run', 'train_voice', '-p', 'model', 'tacotron'])\n"
        "except SystemExit as stop: print(stop.code, {'torch', 'papermill', 'numpy'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "2 set()\n"
    assert "Did you mean 'tacotron2'" in result.stderr
    assert not Path("runs").exists()
