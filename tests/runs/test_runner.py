import json
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from helpers import MELBOOK, TINY, cli, melbook, same_weights, wait_until, write_notebook
from melbook.checkpoint import read_checkpoint
from melbook.runs import read_record, run_notebook

PARAMETERS = "from pathlib import Path\nflag: bool = True\nname: str = 'a'\nwhere: Path | None = None"
START = "from melbook.runs import start_run\nrun = start_run('mine', globals())"
RECORD = "run.record(types=[type(each).__name__ for each in (flag, name, where)], flag=flag)\nprint(name)\nrun.finish()"


def test_a_run_folder_is_complete_and_never_overwritten(capsys):
    write_notebook("mine.ipynb", PARAMETERS, START, RECORD)
    hostile = "<script>alert('{x}')</script>"
    assert (
        cli(
            "run",
            "mine.ipynb",
            "-p",
            "flag",
            "false",
            "-p",
            "name",
            hostile,
            "-p",
            "where",
            "a",
            "--out",
            "o {1}",
        )
        == 0
    )
    record = read_record("o {1}")
    assert record["status"] == "completed" and record["parameters"] == {
        "flag": False,
        "name": hostile,
        "where": "a",
    }
    assert record["metrics"] == {"types": ["bool", "str", "PosixPath"], "flag": False}
    assert record["versions"]["torch"] and record["finished"] > record["started"]
    report = Path("o {1}/report.html").read_text()
    assert "<script" not in report and "&lt;script&gt;" in report and not re.search(r'(src|href)="http', report)

    before = Path("o {1}/output.ipynb").read_bytes()
    assert cli("run", "mine.ipynb", "--out", "o {1}") == 2
    assert "already holds a run" in capsys.readouterr().err
    assert cli("run", "--resume", "o {1}") == 2
    assert Path("o {1}/output.ipynb").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "cause"), [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "the kernel died")]
)
def test_a_failure_names_the_cell_and_keeps_what_was_made(capsys, cell, cause):
    write_notebook("mine.ipynb", PARAMETERS, START, "run.record(made=1)", cell, "run.record(late=1)")
    assert cli("run", "mine.ipynb", "--out", "o") == 1
    assert f"Cell 4 (`{cell}`): {cause}" in capsys.readouterr().err
    assert (read_record("o")["status"], read_record("o")["metrics"]) == ("failed", {"made": 1})
    assert cause in Path("o/report.html").read_text()


@pytest.mark.slow
def test_plain_papermill_gets_a_run_folder_and_the_declared_types():
    write_notebook("mine.ipynb", PARAMETERS, START, RECORD)
    papermill = [sys.executable, "-m", "papermill", "mine.ipynb", "out.ipynb"]
    subprocess.run([*papermill, "-p", "flag", "false", "-p", "where", "a"], check=True, capture_output=True)
    record = read_record(*Path("runs").iterdir())
    assert (record["status"], record["metrics"]) == (
        "completed",
        {"types": ["bool", "str", "PosixPath"], "flag": False},
    )
    assert cli("run", "--like", *Path("runs").iterdir()) == 0
    assert b"Did you mean 'flag'" in subprocess.run([*papermill, "-p", "flg", "1"], capture_output=True).stderr


def test_a_later_format_is_refused_plainly(capsys):
    Path("run.json").write_text(json.dumps({"format_version": 99, "status": "", "parameters": {}}))
    assert cli("run", "--resume", ".") == 2
    assert "Upgrade melbook" in capsys.readouterr().err


def voice_command(corpus, *more):
    options = json.dumps(TINY["duration"] | {"batch_frames": 600})
    return [
        "run",
        "train_voice",
        "-p",
        "corpus",
        str(corpus),
        "-p",
        "recogniser",
        "None",
        "-p",
        "options",
        options,
        *more,
    ]


def weights(folder):
    return read_checkpoint(Path(folder, "voice.safetensors")).weights


@pytest.fixture(scope="module")
def unbroken(small_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert melbook(*voice_command(small_folder, "-p", "steps", "300", "--out", out)).returncode == 0
    return out


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_weights(small_folder, unbroken, stop):
    with subprocess.Popen([MELBOOK, *voice_command(small_folder, "-p", "steps", "300", "--out", "o")]) as process:
        wait_until(lambda: Path("o/metrics.jsonl").exists() and Path("o/metrics.jsonl").stat().st_size)
        process.send_signal(stop)
    if stop != signal.SIGKILL:
        assert (process.returncode, read_record("o")["status"]) == (130, "interrupted")
        assert len(list(Path("o/checkpoints/training").iterdir())) == 2
    resumed = melbook("run", "--resume", "o")
    assert resumed.returncode == 0 and "Resuming training from step" in resumed.stderr
    assert same_weights(weights("o"), weights(unbroken))
    steps = [json.loads(line)["step"] for line in Path("o/metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(set(steps)) and steps[-1] == 300


@pytest.mark.slow
def test_a_run_bounded_by_minutes_is_repeated_exactly(small_folder):
    assert melbook(*voice_command(small_folder, "-p", "minutes", "0.1", "--out", "a")).returncode == 0
    assert melbook("run", "--like", "a", "--out", "b").returncode == 0
    assert len(read_record("a")["training"]["training"]["plan"]) > 2
    assert same_weights(weights("a"), weights("b"))


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_before_the_kernel_has_started_is_an_interruption(stop):
    write_notebook("mine.ipynb", PARAMETERS, "import time; time.sleep(60)")
    usual = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # the tests may be running under nohup
    with subprocess.Popen([MELBOOK, "run", "mine.ipynb", "--out", "o"], preexec_fn=usual) as process:
        wait_until(Path("o/output.ipynb").exists)
        process.send_signal(stop)
    assert (process.returncode, read_record("o")["status"]) == (130, "interrupted")


@pytest.mark.slow
def test_a_copy_that_ran_in_papermill_is_not_taken_for_the_bundled_notebook(capsys):
    last = "import os\nassert os.path.exists('mended')\nrun.finish()"
    write_notebook("template.ipynb", "steps: int = 1", START.replace("mine", "template"), "run.record(a=1)", last)
    subprocess.run([sys.executable, "-m", "papermill", "template.ipynb", "o.ipynb"], capture_output=True)
    (folder,) = Path("runs").iterdir()
    assert read_record(folder)["status"] == "failed" and cli("run", "--resume", folder) == 2
    assert re.search("has no copy of its notebook", capsys.readouterr().err, re.S)
    Path("template.ipynb").rename(folder / "source.ipynb")
    Path("mended").touch()
    assert cli("run", "--resume", folder) == 0


@pytest.mark.slow
def test_a_notebooks_progress_bar_reaches_the_terminal(capsys):
    cell = "from melbook.plot import Live\nbar = Live()\nfor n in (1, 4): bar.progress(n / 4, f'step {n}')"
    run_notebook(write_notebook("bar.ipynb", "n: int = 1", cell))
    assert " 25% step 1\n100% step 4\n" in capsys.readouterr().err


@pytest.mark.slow
def test_a_run_does_not_fail_when_its_outputs_arrive_late(monkeypatch):
    monkeypatch.setattr("melbook.runs.execution.Terminal.write", lambda self, text: time.sleep(0.7 * ("line" in text)))
    folder = run_notebook(write_notebook("chatty.ipynb", "n: int = 10", "for _ in range(n): print('line', flush=True)"))
    assert read_record(folder)["error"] is None


@pytest.mark.slow
def test_a_run_goes_on_when_a_cell_ends_just_as_its_widget_is_answered():
    write_notebook("sliders.ipynb", "n: int = 1", "from ipywidgets import interact\ninteract(lambda x=1: print(x));")
    # The delay lets the cell's reply arrive before each answer is sent. A run that misses the reply never ends.
    program = """
import time
from nbclient.output_widget import OutputWidget
from melbook.runs import run_notebook
send = OutputWidget.send
OutputWidget.send = lambda *arguments, **named: (time.sleep(0.5), send(*arguments, **named))
run_notebook("sliders.ipynb", out="done")
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=90)
    assert read_record(Path("done"))["status"] == "completed"
