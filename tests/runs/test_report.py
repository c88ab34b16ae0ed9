"""A report opens with the answer, and its commands can be pasted."""

import re
import subprocess
from html import unescape
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from helpers import TINY, write_notebook
from melbook.corpus import prepare_corpus, write_manifest
from melbook.files.commands import command_line
from melbook.plot import show_answer
from melbook.runs import read_record, run_notebook
from melbook.runs.report import write_report
from melbook.speech import load_voice


@pytest.mark.slow
def test_the_answer_and_the_notes_come_before_the_lesson(capsys):
    path = write_notebook(
        "mine.ipynb",
        "text: str = '<b>$5 & $6'",
        "from melbook.errors import warn\nfrom melbook.runs import start_run\nrun = start_run('mine', globals())",
        "warn('<i>Look out')",
        "from melbook.plot import show_answer\n"
        "show_answer(text, measures=[{'ours': 7.25}], next_steps={'Then': run.command('melbook', 'list', 'fbank')})",
    )
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell("# A question?\nA lesson: $x_i^2$, and `$HOME`."))
    nbformat.write(notebook, path)
    report = (run_notebook(path, out="with space") / "report.html").read_text()
    order = ["A question?", "&lt;b&gt;$5 &amp; $6", ">7.2<", "&lt;i&gt;Look out", "Then: ", "A lesson", "<summary>Code"]
    assert sorted(order, key=report.index) == order and report.count("Then: ") == 1
    assert "<msubsup>" in report and "<code>$HOME</code>" in report and "<b>$5 & $6\nThen: " in capsys.readouterr().err


def report_of(*outputs, **metrics):
    notebook = new_notebook(cells=[new_code_cell("work()", outputs=list(outputs))])
    record = {"notebook": "a", "status": "interrupted", "error": None, "parameters": {"rate": 0.00123456}}
    write_report(Path("report.html"), notebook, record | {"metrics": metrics})
    return Path("report.html").read_text().partition("<body>")[2]


def answer(monkeypatch, **parts):
    shown = []
    monkeypatch.setattr("melbook.plot.answer.publish", lambda data, metadata: shown.append((data, metadata)))
    show_answer("Done.", **parts)
    return new_output("display_data", shown[0][0], metadata=shown[0][1])


def test_a_report_keeps_no_progress_bar_and_no_traceback_of_a_stop():
    widget = {"text/plain": "Reading: 0%|", "application/vnd.jupyter.widget-view+json": {"model_id": "a"}}
    report = report_of(
        new_output("stream", name="stderr", text="\rListening:  5%|#  |\rListening: 50%|## |Note: Mind this.\n"),
        new_output("stream", name="stderr", text="\rListening: 100%|###|\n"),
        new_output("display_data", widget),
        new_output("display_data", {"text/html": '<progress value="0.4"></progress> step 4'}),
        new_output("error", ename="KeyboardInterrupt", evalue="", traceback=["Traceback"]),
    )
    assert not re.search("Listening|Reading|<progress|Traceback|output_error", report)
    assert report.count("Mind this.") == 2 and "step 4" in report and "Stopped here." in report


def test_figures_have_two_digits_and_empty_rows_are_left_out(monkeypatch):
    measures = [{"": "Misheard", "voice": 12.5312, "other": None}, {"": "Opinion", "voice": None, "other": None}]
    report = report_of(answer(monkeypatch, measures=measures), mos=4.0321, small=0.000123456, steps=1234.6, absent=None)
    assert re.findall("<td.*?>(.*?)</td>", report) == ["Misheard", "13", "0.00123456", "4.0", "0.00012", "1,235"]
    assert not re.search("Opinion|other|absent", report)


def test_a_report_shows_no_home_folder_and_its_commands_still_work(monkeypatch):
    home = Path("ann").absolute()
    monkeypatch.setenv("HOME", str(home))
    file = home / "my runs/voice"
    printed = new_output("stream", text=f"{file!r} is not in {home.with_name('anna')}")
    report = report_of(printed, answer(monkeypatch, next_steps={"Try": command_line("echo", file)}), path=str(file))
    assert not re.search(rf"{home.parent}/ann\b", report) and "~/my runs/voice" in report and "/anna" in report
    command = unescape(re.search("Try: <code.*?>(.*?)</code>", report)[1])
    assert subprocess.check_output(command, shell=True, text=True) == f"{file}\n"


@pytest.mark.slow
def test_a_voice_for_another_vocoder_and_its_pasted_command(small_folder, monkeypatch):
    monkeypatch.setenv("MAKELEVEL", "1")
    parameters = {"corpus": small_folder, "steps": 2, "recogniser": None, "options": TINY["duration"]}
    folder = run_notebook("train_voice", parameters | {"mel": '{"preset": "hifigan", "n_mels": 64}'}, out="my run")
    settings = load_voice(folder).model.spec.mel
    assert (settings.sample_rate, settings.hop_length) == (22_050, 256)
    assert np.load(folder / "mels/unseen_001.npy").shape[1] == 64
    command = unescape(re.search("Try it: <code.*?>(.*?)</code>", (folder / "report.html").read_text())[1])
    Path("elsewhere").mkdir()
    subprocess.run(command, shell=True, cwd="elsewhere", env={"PATH": "/usr/bin:/bin"}, check=True)
    assert Path("elsewhere/hello.wav").exists()


@pytest.mark.slow
def test_a_voice_trained_on_shuffled_transcripts_is_called_not_learned():
    write_manifest("wrong.jsonl", [clip.record for clip in prepare_corpus(limit=90).with_shuffled_transcripts().clips])
    parameters = {"corpus": "wrong.jsonl", "steps": 40, "recogniser": None, "options": TINY["duration"]}
    Path("test.txt").write_text("\n".join(f"demo_{number:04d}" for number in range(1, 13)))
    folder = run_notebook("train_voice", parameters | {"test": "test.txt"})
    assert read_record(folder)["metrics"]["learned"] is False
    assert "NOT learned" in (folder / "report.html").read_text().partition("</header>")[0]
