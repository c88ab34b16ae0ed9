import json
import signal
from pathlib import Path

import pytest
import torch

from helpers import ROOT, write_notebook
from melbook import MelbookError
from melbook.runs import Run, read_history, read_record, repeat_run, resume_run
from melbook.runs.notebooks import cell_source, code_digests, read_notebook
from melbook.runs.record import create_run, update_record
from melbook.runs.run import new_run
from melbook.training import RandomBatches, Trainable, fit


def test_stages_share_a_folder_and_keep_to_their_own_rows_and_entries():
    run = Run(create_run("a", "run", {}, Path.cwd()))
    first, second = run.next_stage("training"), run.next_stage("training")
    assert second.checkpoint_folder == run.folder / "checkpoints/training-2"
    for step in (1, 2):
        first.log(step=step), second.log(step=step), run.log(note=step)
    first.rewind(1)
    assert first.history() == [{"stage": "training", "step": 1}]
    assert len(second.history()) == 2 and len(read_history("run")) == 5

    entry = {"finished": False, "device": "cpu", "threads": 1, "data": "x", "precision": "float32"}
    first.write_entry(entry)
    assert Run("run").next_stage("training").read_entry() == entry and second.read_entry() is None
    assert read_record("run")["training"] == {"training": entry}


class Guess(Trainable):
    def __init__(self, stop_at):
        super().__init__()
        self.number, self.stop_at = torch.nn.Parameter(torch.zeros(())), stop_at

    def begin_step(self, step):
        if step == self.stop_at and self.training:
            signal.raise_signal(signal.SIGINT)

    def forward(self, batch):
        return {"error": (self.number - batch).square().mean()}


class Numbers(RandomBatches):
    def load(self, indices):
        return torch.tensor(indices).float()


def guess(out, steps=6, stop_at=None):
    with new_run("guess", out, {"steps": steps}) as run:
        model = Guess(stop_at)
        fit(model, Numbers(8, 2), run=run, steps=steps, device="cpu")
        run.record(number=model.number.item())
    return read_record(run.folder)


def test_a_functions_run_carries_on_after_a_stop_and_is_then_left_alone():
    with pytest.raises(KeyboardInterrupt):
        guess("o", stop_at=2)
    with pytest.raises(MelbookError, match="steps is 6, and not 7"):
        guess("o", steps=7)
    assert read_record("o")["status"] == "interrupted"
    ended = guess("o")
    assert (ended["status"], ended["metrics"]) == ("completed", guess(None)["metrics"])
    assert [row["step"] for row in read_history("o")] == [3, 6]
    with pytest.raises(MelbookError, match="finished result"):
        guess("o")
    assert read_record("o") == ended


def test_a_stop_at_the_last_step_still_gives_the_result():
    assert guess("stopped", stop_at=5)["metrics"] == guess("whole")["metrics"]


def test_a_call_that_failed_before_making_anything_can_be_mended():
    with pytest.raises(MelbookError, match="steps must be"):
        guess("o", steps=0)
    assert read_record("o")["status"] == "failed" and "steps must be" in read_record("o")["error"]
    assert guess("o", steps=1)["parameters"] == {"steps": 1}


def test_a_function_keeps_out_of_other_runs():
    create_run("guess", "notebooks", {"steps": 6}, Path.cwd())
    with pytest.raises(MelbookError, match="--resume"):
        guess("notebooks")
    with new_run("guess", "busy", {"steps": 6}), pytest.raises(MelbookError, match="still working"):
        guess("busy")


@pytest.fixture
def executed(monkeypatch):
    """The last cell of each notebook that the runner executes. An upgrade marks a cell with its version."""
    cells = []
    monkeypatch.setattr("melbook.runs.runner.upgraded", lambda code, version: f"{code} # from {version}")
    monkeypatch.setattr(
        "melbook.runs.execution.execute",
        lambda notebook, *_, **__: cells.append(cell_source(notebook.content["cells"][-1])),
    )
    return cells


def old_run(name, **fields):
    record = read_record(create_run(name, "old", {}, Path.cwd()))
    del record["program_version"]
    Path("old/run.json").write_text(json.dumps(record | fields))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"format_version": 1}, "work() # from 1"),
        ({"format_version": 2, "corpus_rules": 1}, "work() # from 1"),
        ({"format_version": 2, "corpus_rules": 2}, "work() # from 2"),
        ({"program_version": 3}, "work()"),
    ],
)
def test_an_old_notebook_is_upgraded_once_each_time_and_its_copy_never(executed, fields, expected):
    old_run("mine", **fields)
    original = read_notebook(write_notebook("old/source.ipynb", "steps: int = 1", "work()")).content
    folders = [resume_run("old"), resume_run("old"), repeat_run("old", out="a"), repeat_run("a", out="b")]
    assert executed == [expected] * 4
    for folder in folders:
        assert code_digests(read_notebook(folder / "source.ipynb").content) == code_digests(original)
        assert json.loads((folder / "run.json").read_text())["format_version"] == 3


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_run_with_no_copy_gets_the_notebook_of_its_release(executed, version):
    released = read_notebook(ROOT / f"data/earlier_notebooks/{version}/train_voice.ipynb").content
    old_run("train_voice", format_version=2, corpus_rules=version, cells_run=code_digests(released)[:4])
    resume_run("old")
    assert executed[0].startswith(cell_source(released["cells"][-1]))
    update_record(Path("old"), cells_run=[0])
    with pytest.raises(MelbookError, match="Copy the notebook that you used"):
        resume_run("old")
