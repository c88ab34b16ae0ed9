"""Cells run twice and in any order: no result is replaced, and each record tells what was used."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from helpers import TINY, cli, same_weights, write_notebook
from live_kernels import contents, live_kernel, runs
from melbook.checkpoint import read_checkpoint
from melbook.runs import read_record
from melbook.runs.cell_names import cell_names
from melbook.runs.notebooks import course_notebooks

# A notebook in the shape of train_voice, whose result is plain arithmetic.
CELLS = (
    "from pathlib import Path\nsize: int = 2\nkind: str = 'a'  # one of a, b: which\nsteps: int = 3",
    "from melbook.files import atomic_path\nfrom melbook.runs import start_run\nrun = start_run('toy', globals())",
    "data = list(range(size))\nrun.file('data.txt').write_text(str(data))\nprint('read', size)",
    "class Model:\n    pass\nmodel = Model()\nmodel.name, model.total = kind, 0",
    "run.next_stage('training', changes=[model])\nmodel.total += steps * len(data)\n"
    "run.file('voice.txt').write_text(f'{model.name}{model.total}')",
    "score = model.total\nrun.record(score=score)",
    "run.record(twice=2 * score)\nrun.finish()",
)
PARAMETERS, START, DATA, MODEL, TRAIN, JUDGE, FINISH = range(7)


@pytest.fixture(params=[True, False], ids=["JupyterLab", "bare"])
def kernel(request):
    with live_kernel(write_notebook("my_copy.ipynb", *CELLS), as_lab=request.param) as started:
        yield started


def told(folder):
    """What a run says that it used and made."""
    record = read_record(folder)
    return record["status"], record["parameters"], (folder / "voice.txt").read_text(), record["metrics"]


def repeats_itself(folder):
    assert cli("run", "--like", folder, "--out", f"again-{folder.name}", "--quiet") == 0
    return told(Path(f"again-{folder.name}")) == told(folder)


def test_a_changed_parameter_makes_a_second_whole_run(kernel):
    kernel.run_from()
    (first,) = runs()
    before = contents(first)
    kernel.run(kernel.edit("kind: str = 'a'", "kind: str = 'b'"))
    assert "stays as it is" in kernel.run_from(MODEL)

    second = runs()[1]
    assert len(runs()) == 2 and contents(first) == before
    assert told(first) == ("completed", {"size": 2, "kind": "a", "steps": 3}, "a6", {"score": 6, "twice": 12})
    assert told(second) == ("completed", {"size": 2, "kind": "b", "steps": 3}, "b6", {"score": 6, "twice": 12})
    assert (second / "data.txt").read_text() == "[0, 1]" and "read 2" in (second / "report.html").read_text()
    assert read_record(second)["notebook"] == ("my_copy" if kernel.as_lab else "toy")
    assert repeats_itself(second)


def test_a_cell_that_would_be_mislabelled_is_refused_with_the_cell_to_go_back_to(kernel):
    kernel.run_from()
    kernel.execute("size = '5'")
    kernel.run(MODEL)
    refusal = kernel.cell(TRAIN)
    assert "size is now 5" in refusal and "from the cell that begins `data = " in refusal and len(runs()) == 1
    kernel.run_from(DATA)
    assert told(runs()[1])[1:3] == ({"size": 5, "kind": "a", "steps": 3}, "a15")

    kernel.execute("steps = 4")
    assert "from the cell that begins `class Model" in kernel.cell(TRAIN)  # the model is no longer untrained
    assert "must be Literal" in kernel.execute("kind = 'c'") and "must be Literal" in kernel.cell(DATA)
    assert len(runs()) == 2


def test_exploring_leaves_a_finished_run_alone_and_a_typed_variable_is_no_parameter(kernel):
    kernel.run_from()
    (first,) = runs()
    before = contents(first)
    kernel.execute('sentence: str = "Hello."')
    assert "ERROR" in kernel.execute("1 / 0") and "a6" in kernel.execute("run.file('voice.txt').read_text()")
    assert "stays as it is" in kernel.execute("with atomic_path(run.folder / 'voice.txt') as path: path.touch()")
    assert runs() == [first] and contents(first) == before

    kernel.run(START)
    kernel.run_from(MODEL)  # with the data of the first run
    assert told(runs()[1]) == told(first) and (runs()[1] / "data.txt").exists() and contents(first) == before
    assert repeats_itself(runs()[1])


@pytest.mark.parametrize("kernel", [True], indirect=True)  # only an id tells that an edited cell is the same one
def test_an_edited_cell_does_not_replace_a_training_even_before_the_run_is_finished(kernel):
    kernel.run(*range(JUDGE + 1))
    kernel.run(kernel.edit("model.name, model.total = kind, 0", "kind = 'b'\nmodel.name, model.total = kind, 100"))
    kernel.run_from(TRAIN)
    first, second = runs()
    assert told(first) == ("interrupted", {"size": 2, "kind": "a", "steps": 3}, "a6", {"score": 6})
    assert told(second)[:3] == ("completed", {"size": 2, "kind": "b", "steps": 3}, "b106")
    assert repeats_itself(second)


def test_a_run_that_was_left_unfinished_in_jupyterlab_resumes_from_the_shell():
    with live_kernel(write_notebook("mine.ipynb", *CELLS)) as kernel:
        kernel.run(*range(TRAIN))
        assert "ERROR" in kernel.execute("typo") and read_record(*runs())["status"] == "failed"
        kernel.run(TRAIN)
    assert read_record(*runs())["status"] == "interrupted" and cli("run", "--resume", *runs()) == 0
    assert told(*runs())[2:] == ("a6", {"score": 6, "twice": 12})


@pytest.fixture
def finished():
    """A kernel that has run all its cells. Whatever is done next must leave that run as it is."""
    with live_kernel(write_notebook("mine.ipynb", *CELLS)) as kernel:
        kernel.run_from()
        first, before = runs()[0], contents(runs()[0])
        yield kernel
    assert not first.exists() or contents(first) == before


def test_an_edited_training_makes_one_new_run_that_has_both_trainings(finished):
    finished.run_from(finished.edit("+= steps *", "+= 100 + steps *"))
    assert len(runs()) == 2 and told(runs()[1])[2] == "a112" and repeats_itself(runs()[1])


def test_scratch_cells_count_only_by_what_they_change(finished):
    finished.execute("!echo once >> log.txt")
    finished.execute("many = 10\nsteps = 2 * many")
    finished.execute("data.append(9)")
    finished.execute("%%time\ndata.append(9)")
    finished.run_from(MODEL)
    assert told(runs()[1])[1:3] == ({"size": 2, "kind": "a", "steps": 20}, "a80")
    assert repeats_itself(runs()[1]) and Path("log.txt").read_text() == "once\n"


def test_any_way_of_writing_over_a_result_goes_to_a_new_run(finished):
    assert "goes on in" in finished.execute("run.file('voice.txt').write_text('new')")
    assert [(folder / "voice.txt").read_text() for folder in runs()] == ["a6", "new"]


def test_a_loop_of_runs_records_each_ones_parameters(finished):
    finished.execute(
        "for size in (5, 9):\n    run = start_run('toy', globals())\n    run.record(n=size)\n    run.finish()"
    )
    records = [read_record(folder) for folder in runs()[1:]]
    assert [(each["parameters"]["size"], each["metrics"]["n"]) for each in records] == [(5, 5), (9, 9)]
    assert all((folder / "report.html").exists() for folder in runs())


def test_a_deleted_run_is_not_finished_without_its_results(finished):
    shutil.rmtree(*runs())
    assert "folder is gone" in finished.cell(JUDGE) and runs() == []
    finished.run_from(DATA)
    assert told(*runs())[::2] == ("completed", "a6")


@given(st.permutations("abcd"))
def test_a_cell_reads_only_what_it_has_not_set(names):
    a, b, c, d = names
    found = cell_names(f"{a} = {b}\n{c} = [{a} + each for each in {c}]\ndef f({b}): return {b} + {d} + {a}", {})
    assert (found.reads, found.sets) == ({b, c, d}, {a, c, "f"})


def weights(folder):
    return read_checkpoint(Path(folder, "voice.safetensors")).weights


@pytest.mark.slow
def test_a_voice_can_be_stopped_heard_carried_on_and_changed(small_folder):
    shutil.copy(course_notebooks()["train_voice"], "voice.ipynb")
    with live_kernel("voice.ipynb") as kernel:
        kernel.edit("corpus: Optional[Path] = None", f"corpus: Optional[Path] = {str(small_folder)!r}")
        kernel.edit("steps: Optional[int] = None", "steps: Optional[int] = 100")
        kernel.edit("options: dict = {}", f"options: dict = {TINY['duration'] | {'batch_frames': 600}}")
        kernel.edit('= "facebook/wav2vec2-base-960h"', "= None")
        training = kernel.place("training = fit(")
        kernel.run(*range(training))
        assert "stopped and saved" in kernel.cell(training, stop_when="loss")
        assert "results are not final" in kernel.run_from(training + 1)
        (first,) = runs()
        assert read_record(first)["status"] == "interrupted" and "<audio" in (first / "report.html").read_text()

        assert "cannot go on" in kernel.execute(kernel.cells[training] + "\npass", kernel.ids[training])
        assert "Resuming training from step" in kernel.run(training)
        assert "before the training was finished" in kernel.cell(len(kernel.cells) - 1)
        kernel.run_from(training + 1)
        assert runs() == [first] and read_record(first)["status"] == "completed"
        before = contents(first)

        kernel.edit('model: str = "duration"', 'model: str = "transformer"')
        kernel.edit("steps: Optional[int] = 100", "steps: Optional[int] = 2")
        kernel.run(kernel.edit(str(TINY["duration"] | {"batch_frames": 600}), str(TINY["transformer"])))
        kernel.run_from(kernel.place("build_model(model, train, preset=preset, seed"))
    second = runs()[1]
    assert contents(first) == before and read_record(second)["parameters"]["model"] == "transformer"
    assert read_checkpoint(second / "voice.safetensors").fields["model"] == "transformer"
    assert len(json.loads((second / "source.ipynb").read_text())["cells"]) == len(
        json.loads(Path("voice.ipynb").read_text())["cells"]
    )
    assert cli("run", "--like", first, "--out", "again") == 0 and same_weights(weights("again"), weights(first))
