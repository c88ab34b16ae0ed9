import cProfile
import pstats
from pathlib import Path

import pytest
import yaml
from hypothesis import given, strategies as st

from helpers import ROOT, cli, write_notebook
from melbook import MelbookError
from melbook.runs import list_runs, read_record, settings_of
from melbook.runs.notebooks import read_notebook
from melbook.runs.parameter_files import read_parameter_files
from melbook.runs.parameters import check_parameters, flattened, parse_parameters
from melbook.runs.record import create_run
from melbook.runs.sweeping import plan_sweep

CELL = (
    "size: int = 1\noptions: dict = {'r': 2}\nmel: Union[str, dict] = ''\nnames: dict[str, str] = {}\nmade: dict = f()"
)
DECLARED = parse_parameters(CELL)
SIMPLE = "size: int = 1\nseed: int = 0\noptions: dict = {'r': 2}"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({"options.width": "64", "options.on": "true"}, {"options": {"r": 2, "width": 64, "on": True}}),
        ({"options.kind": "bn", "options": '{"a": 1}'}, {"options": {"a": 1, "kind": "bn"}}),
        ({"options.a.b": "1e-3", "options.a": "{'c': 1}"}, {"options": {"r": 2, "a": {"b": 0.001, "c": 1}}}),
        ({"mel": "hifigan", "mel.fmax": "11025"}, {"mel": {"preset": "hifigan", "fmax": 11025}}),
        ({"mel.n_mels": 100}, {"mel": {"n_mels": 100}}),
        ({"names.a": "1e-3"}, {"names": {"a": "1e-3"}}),
    ],
)
def test_a_dotted_key_changes_one_entry(typed, expected):
    assert check_parameters(DECLARED, typed) == expected


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("size.a", "size is int"),
        ("optoins.a", "Did you mean 'options'"),
        ("options.", "lacks a name"),
        ("options.r.a", "r is 2"),
        ("made.a", "computed"),
    ],
)
def test_a_dotted_key_that_leads_nowhere(key, message):
    with pytest.raises(MelbookError, match=message):
        check_parameters(DECLARED, {key: "1"})


def dicts_of(values):
    return st.dictionaries(st.text("abc", min_size=1, max_size=2), values, min_size=1, max_size=3)


@given(dicts_of(st.recursive(st.integers() | st.booleans() | st.lists(st.integers()), dicts_of, max_leaves=5)))
def test_flattening_and_dotted_keys_undo_each_other(options):
    assert check_parameters(parse_parameters("options: dict = {}"), flattened({"options": options})) == {
        "options": options
    }


def test_a_sweep_names_its_runs_by_dotted_keys_and_refuses_one_that_undoes_its_grid():
    notebook = read_notebook(write_notebook("mine.ipynb", SIMPLE))
    plan = plan_sweep(notebook, {"options.dropout": [0, 0.1]}, {}, Path("s"))
    assert [each.folder.name for each in plan] == ["options.dropout=0", "options.dropout=0.1"]
    with pytest.raises(MelbookError, match="would be the same"):
        plan_sweep(notebook, {"options": [{}, {"width": 8}]}, {"options.width": 4}, Path("s"))


def test_the_work_on_a_files_keys_grows_only_with_their_number():
    def steps(count):
        Path("p.yaml").write_text("".join(f"options.k{number}: 1\n" for number in range(count)))
        with cProfile.Profile() as profile:
            checked = check_parameters(
                parse_parameters("options: dict[str, int] = {}"), read_parameter_files(["p.yaml"] * 2, {})
            )
        assert len(checked["options"]) == count
        return pstats.Stats(profile).total_calls

    assert steps(300) < 3.3 * steps(100)


def test_a_parameter_file_means_what_it_means_to_papermill():
    text = "size: 3\noptions:\n  widths: [32, 8]\n  hard: false\n  rate: 0.5\n  name: '64'\n  none: null\n"
    text += "  critic: no\n  others: [On, .5, 1_000, +2, 'no', -.inf]\n"
    Path("p.yaml").write_text(text)
    assert check_parameters(DECLARED, read_parameter_files(["p.yaml"], {})) == yaml.safe_load(text)
    Path("q.yaml").write_text("options.names: [007, 1:30, !!int many]\n")
    assert read_parameter_files(["q.yaml"], {}) == {"options.names": ["007", "1:30", "many"]}
    Path("q.yaml").write_text("options.widths: [1, 2]\n")
    assert read_parameter_files(["q.yaml"], {}) == {"options.widths": [1, 2]}
    assert read_parameter_files(["q.yaml"], {"options": "{}"}) == {"options": "{}"}
    with pytest.raises(MelbookError, match="describes a sweep"):
        read_parameter_files([ROOT / "sweeps/attention_help.yaml"], {})


@pytest.mark.slow
def test_files_flags_and_like_reach_the_kernel():
    start = "from melbook.runs import start_run\nstart_run('mine', globals()).record(seen=str([size, options]))"
    write_notebook("mine.ipynb", SIMPLE, start)
    Path("p.yaml").write_text("size: 3\nseed: 4\noptions: {a: 1, b: 1}\n")
    assert cli("sweep", "mine.ipynb", "-f", "p.yaml", "-g", "options.b", "2", "-p", "size", 5, "--out", "s") == 0
    assert read_record("s/options.b=2")["metrics"]["seen"] == "[5, {'a': 1, 'b': 2}]"
    Path("q.yaml").write_text("size: 6\noptions.a: 7\n")
    assert cli("run", "--like", "s/options.b=2", "-f", "q.yaml", "-p", "size", 8, "--out", "again") == 0
    assert read_record("again")["metrics"]["seen"] == "[8, {'a': 7, 'b': 2}]"


def test_runs_are_listed_by_the_entries_that_differ(capsys):
    for name, options in {"a": {"r": 2, "width": 96}, "b": {"r": 2, "width": 24}, "c": {"r": 2}}.items():
        create_run("mine", f"runs/{name}", {"options": options}, Path.cwd())
    assert settings_of(list_runs("runs")) == ["options.width=96", "options.width=24", "defaults"]
    assert cli("runs", "--sort", "options.width") == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [[line[0], *line[3:]] for line in lines] == [["run", "options.width"], ["b", "24"], ["a", "96"], ["c"]]
