"""A run folder holds no password or token, and a resume or a repeat asks for the URL again."""

import csv
import json
import shutil
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from helpers import cli, serving, write_notebook
from live_kernels import live_kernel, runs
from melbook.corpus import read_manifest
from melbook.files.places import bundled
from melbook.runs import read_record, run_notebook, sweep

pytestmark = pytest.mark.slow
URL = "http://me:p%40s-hunter2@127.0.0.1/hunter2Zq81xLm4/my clips/a.wav?v=2&t=hunter2"
HIDDEN = "http://***@127.0.0.1/***/my clips/a.wav?v=2&t=***"
CELLS = (
    "from pathlib import Path\nfrom melbook.runs import start_run\nrun = start_run('mine', globals())",
    "print('reading', audio)\nrun.log(source=audio)\n"
    "run.record(source=audio, whole=audio.count('hunter' + '2'))\n[audio]",
    "if not Path('go').exists():\n    raise ValueError(f'cannot read {audio}')\nrun.finish()",
)


def leaks(folder):
    """The files whose name or content holds the secret."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert paths
    return [path for path in paths if b"hunter2" in bytes(path) + path.read_bytes()]


@pytest.mark.parametrize("is_default", [False, True])
def test_a_resume_and_a_repeat_ask_for_the_url_again(is_default, capsys):
    write_notebook("mine.ipynb", f"audio: str = {URL if is_default else ''!r}\nseed: int = 0", *CELLS)
    assert cli("run", "mine.ipynb", "--out", "o", *([] if is_default else ["-p", "audio", URL])) == 1
    assert not leaks("o") and read_record("o")["parameters"]["audio"] == HIDDEN
    assert HIDDEN in read_record("o")["error"] and "hunter2" not in "".join(capsys.readouterr())

    Path("go").touch()
    assert cli("run", "--resume", "o") == 2 and "-p audio URL" in capsys.readouterr().err
    assert cli("run", "--resume", "o", "-p", "audio", HIDDEN) == 2
    assert cli("run", "--resume", "o", "-p", "audio", URL.replace("a.wav", "b.wav")) == 2
    assert cli("run", "--resume", "o", "-p", "audio", URL, "-p", "seed", 1) == 2
    assert cli("run", "--resume", "o", "-p", "audio", f"{URL}-renewed-hunter2") == 0
    assert read_record("o")["metrics"] == {"source": HIDDEN, "whole": 4}
    assert cli("run", "--like", "o") == 2
    assert cli("run", "--like", "o", "-p", "audio", URL, "--out", "o/again") == 0
    assert not leaks("o") and "hunter2" not in "".join(capsys.readouterr())


def test_a_url_in_another_cell_is_taken_from_the_notebook_that_was_run(capsys):
    write_notebook("mine.ipynb", "seed: int = 0", "audio = 'http://me:hunter2@127.0.0.1/a.wav?token=hunter2'", *CELLS)
    assert cli("run", "mine.ipynb", "--out", "o") == 1 and not leaks("o")
    Path("go").touch()
    Path("mine.ipynb").rename("away.ipynb")
    assert cli("run", "--resume", "o") == 2 and "Cell 2 of" in capsys.readouterr().err
    Path("away.ipynb").rename("mine.ipynb")
    assert cli("run", "--resume", "o") == 0 and read_record("o")["metrics"]["whole"] == 2 and not leaks("o")


def test_a_run_that_was_stored_with_its_secret_still_resumes():
    write_notebook("mine.ipynb", "audio: str = ''", *CELLS)
    assert cli("run", "mine.ipynb", "--out", "o", "-p", "audio", URL) == 1
    Path("o/run.json").write_text(json.dumps(read_record("o") | {"parameters": {"audio": URL}, "format_version": 1}))
    Path("go").touch()
    assert cli("run", "--resume", "o") == 0 and read_record("o")["metrics"]["whole"] == 3 and not leaks("o")


def test_a_live_kernel_keeps_the_parameters_cell_clean():
    with live_kernel(write_notebook("mine.ipynb", f"audio: str = {URL!r}", *CELLS)) as kernel:
        kernel.run(0, 1, 2)
        assert "ERROR" in kernel.execute(f"run.folder, open({URL!r})") and not leaks("runs")
        Path("go").touch()
        kernel.run(3)
    (folder,) = runs()
    assert read_record(folder)["status"] == "completed" and not leaks(folder)
    assert cli("run", "--like", folder, "-p", "audio", URL, "--out", "again") == 0 and not leaks("again")


@pytest.mark.parametrize("slurm", [None, {"cluster": "local"}])
def test_a_sweep_names_and_resumes_its_runs_without_the_secret(slurm, capfd):
    write_notebook("mine.ipynb", "audio: str = ''", *CELLS)
    (folder,) = sweep("mine.ipynb", {"audio": [URL]}, out="s", slurm=slurm)
    Path("go").touch()
    assert sweep("mine.ipynb", {"audio": [URL.replace("p%40s", "hunter2")]}, out="s", slurm=slurm) == {
        folder: "completed"
    }
    assert read_record(folder)["metrics"]["whole"] == 4
    assert not leaks("s") and "hunter2" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("name", ["train_voice", "audit_corpus"])
def test_a_course_notebook_that_reads_urls_keeps_none_of_their_secrets(name, small_folder, capfd):
    shutil.copytree(small_folder / "wavs", "served")
    shutil.copy(bundled("data/base.safetensors"), "served")
    with serving(SimpleHTTPRequestHandler) as server:
        url = server.replace("://", "://me:hunter2@") + "/served/{}?t=hunter2"
        rows = [[url.format(Path(each.paths[0]).name), each.texts[0]] for each in read_manifest(small_folder)]
        rows.append([url.format("lost.opus"), "This one is missing."] * (name == "audit_corpus"))
        with Path("list.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["path", "text"], *rows])
        voice = {"base": url.format("base.safetensors"), "steps": 1, "test_sentences": 1, "recogniser": None}
        parameters = {"corpus": "list.csv"} | (voice if name == "train_voice" else {})
        record = read_record(run_notebook(name, parameters, out="o"))
    assert record["status"] == "completed", record["error"]
    assert not leaks("o") and "hunter2" not in "".join(capfd.readouterr())
