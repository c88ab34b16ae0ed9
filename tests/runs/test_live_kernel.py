"""One `start_run`, one folder: in whatever order cells are run, no result is replaced or mislabelled."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import cli, write_notebook
from live_kernels import contents, live_kernel, runs
from melbook.runs import read_record
from melbook.runs.notebooks import cell_source, read_notebook

pytestmark = pytest.mark.slow

# A notebook in the shape of train_voice, whose result is plain arithmetic. A file named stop presses the stop button.
CELLS = (
    "from pathlib import Path\nsize: int = 2\nkind: str = 'a'  # one of a, b: which\nsteps: int = 3",
    "from melbook.runs import start_run\nrun = start_run('toy', globals())",
    "data = list(range(size))\nrun.file('data.txt').write_text(str(data))\nprint('read', size)",
    "class Model:\n    pass\nmodel = Model()\nmodel.name, model.total = kind, 0",
    "stage = run.next_stage('training', parts=[model], setup=len(data))\nstage.log(step=1)\n"
    "if Path('stop').exists():\n    Path('stop').unlink()\n    raise KeyboardInterrupt\n"
    "model.total += steps * len(data)\nrun.file('voice.txt').write_text(f'{model.name}{model.total}')",
    "score = model.total\nrun.record(score=score)",
    "run.record(twice=2 * score)\nrun.finish()",
)
PARAMETERS, START, DATA, MODEL, TRAIN, JUDGE, FINISH = range(7)
AGAIN = "Run again from the cell that calls start_run"
FIRST = ("completed", {"size": 2, "kind": "a", "steps": 3}, "a6", {"score": 6, "twice": 12})


@pytest.fixture
def kernel(request):
    with live_kernel(write_notebook("my_copy.ipynb", *CELLS), as_lab=getattr(request, "param", True)) as started:
        yield started


def told(folder):
    """What a run says that it used and made."""
    record = read_record(folder)
    return record["status"], record["parameters"], (folder / "voice.txt").read_text(), record["metrics"]


def repeats_itself(folder):
    assert cli("run", "--like", folder, "--out", f"again-{folder.name}", "--quiet") == 0
    return told(Path(f"again-{folder.name}")) == told(folder)


def code(path):
    return [cell_source(cell) for cell in read_notebook(path).content["cells"] if cell["cell_type"] == "code"]


@pytest.mark.parametrize("kernel", [True, False], ids=["JupyterLab", "bare"], indirect=True)
def test_a_finished_run_stays_as_it_is_and_start_run_opens_the_next(kernel):
    kernel.run_from()
    (first,) = runs()
    before = contents(first)
    assert told(first) == FIRST and read_record(first)["notebook"] == ("my_copy" if kernel.as_lab else "toy")
    assert "ERROR" in kernel.execute("1 / 0") and "a6" in kernel.execute("run.file('voice.txt').read_text()")
    assert AGAIN in kernel.cell(DATA) and AGAIN in kernel.cell(TRAIN)
    for replacing in (
        "(run.folder / 'voice.txt').write_text('new')",
        "from melbook.files.writing import write_text\nwrite_text(run.file('voice.txt'), 'new')",
        "run.record(score=7)",
    ):
        assert AGAIN in kernel.execute(replacing)
    kernel.run(FINISH)  # which changes nothing

    kernel.execute("size = '5'")
    assert f"size is now 5, but {first.absolute()} was begun with 2. {AGAIN}" in kernel.cell(JUDGE)
    assert runs() == [first] and contents(first) == before
    kernel.run_from(START)
    _, second = runs()
    assert told(second) == ("completed", {"size": 5, "kind": "a", "steps": 3}, "a15", {"score": 15, "twice": 30})
    assert code(second / "source.ipynb")[0] == CELLS[0].replace("= 2", "= 5")
    assert repeats_itself(second) and contents(first) == before


def test_mistakes_and_refusals_change_neither_the_status_nor_the_notebook(kernel):
    kernel.run(*range(TRAIN + 1))
    (folder,) = runs()
    assert "NameError" in kernel.execute("run.file('a.txt'), typo")
    assert "finished training" in kernel.cell(TRAIN)
    assert "finished training" in kernel.execute("model = Model()\nrun.next_stage('training')")
    assert "finished result" in kernel.execute("run.file('voice.txt').write_text('new')")
    kernel.execute("kind = 'c'")
    assert "must be Literal" in kernel.cell(JUDGE) and "must be Literal" in kernel.cell(START)
    assert read_record(folder)["status"] == "running" and runs() == [folder]

    kernel.run(PARAMETERS, JUDGE, DATA, JUDGE, FINISH)  # a figure or a metric may be made again until the end
    assert told(folder) == FIRST and code(folder / "source.ipynb") == code(folder / "output.ipynb") == list(CELLS)
    assert (folder / "report.html").read_text().count("read 2") == 1


def test_what_a_trainings_cell_wrote_is_kept_however_it_found_the_path(kernel):
    kernel.edit("stage = run", "(run.folder / 'split.txt').write_text(str(data))\nstage = run")
    kernel.run(*range(TRAIN + 1))
    kernel.execute("data.append(9)")
    assert AGAIN in kernel.cell(TRAIN) and (runs()[0] / "split.txt").read_text() == "[0, 1]"


def test_nothing_is_recorded_of_a_model_or_data_from_another_time(kernel):
    kernel.run(*range(TRAIN + 1), MODEL)
    assert "model no longer holds the model that was trained" in kernel.cell(JUDGE)

    kernel.run(kernel.edit("size: int = 2", "size: int = 4"), START)
    assert "`data = list(range(size))` made is out of date" in kernel.cell(TRAIN)
    kernel.run(DATA)
    kernel.run(kernel.edit("'a'  #", "'b'  #"), MODEL)
    kernel.run(kernel.edit("'b'  #", "'a'  #"))
    assert "other parameters" in kernel.cell(TRAIN)
    assert [read_record(each)["status"] for each in runs()] == ["interrupted", "running"]
    assert told(runs()[0])[2:] == ("a6", {}) and code(runs()[0] / "source.ipynb") == list(CELLS)

    shutil.rmtree("runs")
    kernel.run(START, DATA, MODEL)
    shutil.rmtree("runs")
    assert "is gone" in kernel.cell(TRAIN) and not Path("runs").exists()


def test_a_stopped_training_carries_on_only_as_it_began(kernel):
    Path("stop").touch()
    kernel.run(*range(TRAIN))
    assert kernel.cell(TRAIN) == "The training is stopped and saved. Run this cell again to carry on.\n"
    assert "not final" in kernel.run(JUDGE, FINISH)
    (folder,) = runs()
    assert read_record(folder)["status"] == "interrupted" and (folder / "report.html").exists()

    kernel.run(kernel.edit("kind, 0", "kind, 100"))
    assert "`class Model:` has been edited" in kernel.cell(TRAIN)
    kernel.run(kernel.edit("kind, 100", "kind, 0"))
    kernel.execute("data.append(9)")
    assert "another model, data" in kernel.cell(TRAIN)
    kernel.execute("data.pop()")
    kernel.run(TRAIN)
    assert (read_record(folder)["status"], read_record(folder)["metrics"]) == ("running", {})
    assert "`score = model.total` made is out of date" in kernel.cell(FINISH)
    kernel.run_from(JUDGE)
    assert runs() == [folder] and told(folder) == FIRST


@pytest.mark.parametrize("ending", ["closed", "killed"])
def test_a_run_whose_kernel_ends_resumes_from_the_shell(ending):
    with live_kernel(write_notebook("mine.ipynb", *CELLS)) as kernel:
        kernel.run(*range(TRAIN))
        assert "ERROR" in kernel.execute("typo")
        if ending == "killed":
            kernel.manager.provisioner.process.kill()
    assert read_record(*runs())["status"] == ("interrupted" if ending == "closed" else "running")
    assert cli("run", "--resume", *runs()) == 0 and told(*runs()) == FIRST


def test_cells_after_the_end_may_add_and_a_loop_may_start_runs(kernel):
    kernel.run_from()
    for _ in range(2):
        assert "ERROR" not in kernel.execute("run.file('book.txt').write_text('read')", "book")
    kernel.execute("run.record(later=1)")
    assert read_record(*runs())["metrics"]["later"] == 1
    assert code(runs()[0] / "source.ipynb") == [*CELLS, "run.record(later=1)"]
    kernel.execute("for size in (5, 9):\n    run = start_run('', globals())\n    run.record(n=size)\n    run.finish()")
    records = [read_record(folder) for folder in runs()[1:]]
    assert [(each["parameters"]["size"], each["metrics"]["n"]) for each in records] == [(5, 5), (9, 9)]
    assert all((folder / "report.html").exists() for folder in runs())


def test_a_real_training_in_one_call_carries_on_with_a_new_model():
    teach = """
import signal, torch
from melbook.training import RandomBatches, Trainable, fit
class Guess(Trainable):
    def forward(self, batch):
        if stops and stops[0] == self.step:
            signal.raise_signal(stops.pop(0) and signal.SIGINT)
        return {"error": (self.number - batch).square().mean()}
    def begin_step(self, step):
        self.step = step
class Numbers(RandomBatches):
    def load(self, indices):
        return torch.tensor(indices).float()
def teach(run):
    model = Guess()
    model.number = torch.nn.Parameter(torch.zeros(()))
    fit(model, Numbers(8, 2), run=run, steps=6, device="cpu")
    return model
stops = [2, 5]
"""
    last = "run.record(gap=(model.number - teach(None).number).item(), moved=model.number.item() > 0)\nrun.finish()"
    with live_kernel(write_notebook("mine.ipynb", *CELLS[:2], teach, "model = teach(run)", last)) as kernel:
        assert "stopped and saved" in kernel.run(0, 1, 2, 3)
        carried_on = kernel.run(3)  # and is stopped again, at its last step
        assert "Resuming training from step 3" in carried_on and "stopped" not in carried_on
        kernel.run(4)
    assert (read_record(*runs())["status"], read_record(*runs())["metrics"]) == ("completed", {"gap": 0, "moved": True})


def test_a_file_beside_the_notebook_is_found_without_a_warning():
    Path("course").mkdir()
    Path("course/upload.txt").write_text("Hello")
    cells = ("from pathlib import Path\ntext: Path = 'upload.txt'", CELLS[START], "print(text.read_text())")
    with live_kernel(write_notebook("course/mine.ipynb", *cells)) as kernel:
        assert kernel.run(0, 1, 0, 2) == "Hello\n"


def test_a_bundled_notebook_that_failed_in_plain_papermill_has_its_copy():
    notebook = read_notebook("fbank")
    command = [sys.executable, "-m", "papermill", notebook.path, "o.ipynb", "-p", "audio", "absent.wav"]
    assert subprocess.run(command, capture_output=True).returncode
    (folder,) = runs()
    assert read_record(folder)["status"] == "failed" and "absent.wav" in read_record(folder)["error"]
    assert code(folder / "source.ipynb")[1:] == code(notebook.path)[1:]
    assert read_notebook(folder / "source.ipynb").parameters["audio"].default == "'absent.wav'"
