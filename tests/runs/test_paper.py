"""What `compare_runs` writes for a paper."""

import json
import shutil
import statistics
import subprocess
from functools import partial
from pathlib import Path

import pytest
from scipy import stats

from helpers import write_notebook
from melbook import MelbookError
from melbook.runs import (
    Run,
    compare_groups,
    comparison_warnings,
    list_runs,
    metrics_to_compare,
    read_record,
    run_notebook,
    settings_of,
    write_latex_table,
)
from melbook.runs.notebooks import is_answer
from melbook.runs.record import create_run, update_record

AWKWARD = r"""[a]_b&c%d#e$f{g}~h^i\input{x}<j>|k"l"--m---n,,o*"""


def add_run(name, parameters, notebook="mine", **metrics):
    run = Run(create_run(notebook, f"runs/{name}", parameters, Path.cwd()))
    run.log(stage="training", step=5, loss=0.5)
    run.record(**metrics)
    run.finish()


def test_the_table_has_the_mean_and_the_sample_deviation():
    scores = [1.0, 1.3, 1.15]
    for seed, score in enumerate(scores):
        add_run(f"a{seed}", {"name": "a_1", "seed": seed}, val_loss=score, wer=10 * seed if seed else None)
    add_run("b", {"name": "50%", "seed": 0}, val_loss=-2.0)
    add_run("c", {"name": "c", "seed": 0}, val_loss=float("nan"))
    text = write_latex_table("table.tex", list_runs("runs"), ["val_loss", "wer"], higher_is_better=True)
    mean, spread = statistics.mean(scores), statistics.stdev(scores)
    assert [line for line in Path("table.tex").read_text().splitlines() if "&" in line] == [
        r"Setting & Runs & val\_loss & wer \\",
        rf"name=a\_1 & 3 & $\mathbf{{{mean:.2f}}} \pm {spread:.2f}$ & $15.0 \pm 7.1$ ($n = 2$) \\",
        r"name=50\% & 1 & $-2.00$ & -- \\",
        r"name=c & 0 & -- & -- \\",
    ]
    assert text == Path("table.tex").read_text()


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler")
def test_latex_prints_a_users_text_as_it_was_typed():
    add_run("a", {"[x": AWKWARD}, **{"*loss@1": 1.0})
    add_run("b", {"[x": "two\n\nlines"}, **{"*loss@1": 2.0})
    write_latex_table("table.tex", list_runs("runs"), "*loss@1")
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\tiny\input{table.tex}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, stdin=subprocess.DEVNULL)
    printed = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], check=True, capture_output=True, text=True)
    # The default font draws an underscore as a rule, and has the tilde and the caret only as accents.
    letters = "".join(printed.stdout.replace("˜", "~").replace("ˆ", "^").replace("_", "").split())
    assert f"[x={AWKWARD.replace('_', '')}11.000[x=twolines12.000" in letters and "*loss@1" in letters


def test_an_unfair_comparison_is_told():
    def warnings():
        table = list_runs("runs")
        return " ".join(comparison_warnings(table, compare_groups(table, "score")))

    for name, steps in {"a": None, "b": 200}.items():
        add_run(name, {"steps": steps, "seed": 0}, score=1)
        write_notebook(f"runs/{name}/source.ipynb", f"steps = {steps}", "train()")
    assert settings_of(list_runs("runs")) == ["steps=None", "steps=200"] and not warnings()
    add_run("again", {"steps": 200, "seed": 0}, score=1)
    create_run("mine", "runs/unfinished", {"steps": 200, "seed": 1}, Path.cwd())
    write_notebook("runs/again/source.ipynb", "steps = 200", "train(fast=True)")
    assert all(each in warnings() for each in ("1 of the 4 runs", "steps=200 with seed 0", "2 versions of the code"))


def test_different_models_are_ranked_by_their_speech_and_never_by_their_losses():
    for seed in range(2):
        for model, loss, wer, mos in [("a", 0.1, 30, 3.0), ("b", 2.0, 5, 4.0), ("c", 1.0, 6, 4.5)]:
            figures = {"wer_voice": wer + seed / 2, "mos_voice": mos, "length_ratio_voice": 0.5 + loss / 2}
            add_run(f"{model}{seed}", {"model": model, "seed": seed}, validation_loss=loss, **figures)
    table = list_runs("runs")
    assert metrics_to_compare(table) == ["wer_voice", "mos_voice"]
    best = {name: compare_groups(table, name)[0]["setting"] for name in figures}
    assert best == {"wer_voice": "model=b", "mos_voice": "model=c", "length_ratio_voice": "model=c"}
    assert compare_groups(table.rename(columns={"mos_voice": "mos_mine"}), "mos_mine")[0]["setting"] == "model=c"
    assert compare_groups(table.rename(columns={"wer_voice": "mos_error"}), "mos_error")[0]["setting"] == "model=b"
    with pytest.raises(MelbookError, match="differ in base"):
        compare_groups(table.rename(columns={"model": "base"}), "validation_loss")
    for rank in (partial(compare_groups, table), partial(write_latex_table, "table.tex", table)):
        with pytest.raises(MelbookError, match=r"differ in model \(a, b, c\).*Set metric"):
            rank("validation_loss")
    text = write_latex_table("table.tex", table, ["wer_voice", "validation_loss"])  # beside a ranking, it may be shown
    p = stats.ttest_ind([5, 5.5], [6, 6.5], equal_var=False).pvalue
    assert r"Setting & Runs & WER (\%) $\downarrow$ & $p$ & validation\_loss" in text
    assert rf"model=c & 2 & $6.25 \pm 0.35$ & ${p:.2g}$" in text
    assert "The settings differ in model." in text and "0.0167 (0.05 divided by 3 pairs" in text


def test_a_loss_ranks_one_model_only_when_nothing_else_can():
    for width in (1, 2):
        add_run(f"w{width}", {"options": {"width": width}}, validation_loss=1 / width)
        update_record(Path(f"runs/w{width}"), inputs={"model": {"path": "mine.py:Mine", "sha256": str(width)}})
    table = list_runs("runs")
    groups = compare_groups(table, *metrics_to_compare(table))
    assert groups[0]["setting"] == "options.width=2"
    options, edited = comparison_warnings(table, groups, "validation_loss")
    assert "differ in options" in options and "mine.py:Mine was edited" in edited
    add_run("judged", {"options": {"width": 3}}, validation_loss=0.1, mcd_voice=6.0)
    assert metrics_to_compare(list_runs("runs")) == ["mcd_voice"]


@pytest.mark.slow
def test_the_notebook_opens_with_ones_own_runs_and_writes_pdfs():
    for seed in range(3):
        add_run(f"low{seed}", {"setting": r"$\frac{", "seed": seed}, score=1 + seed / 100)
        add_run(f"high{seed}", {"setting": "<b>", "seed": seed}, score=2 + seed / 100)
    add_run("unrelated", {"photo": "a.png"}, notebook="stylize", change=3)
    folder = run_notebook("compare_runs", {"runs": "runs", "metric": "score"})  # whose own run lies there too
    record = read_record(folder)
    assert (record["error"], record["metrics"]["compared"]) == (None, 6)
    assert record["metrics"]["verdict"].endswith(
        r"1.01, with setting=$\frac{. Its lead is larger than the seeds explain. "
        "The settings differ in setting. A gap counts when Welch's t-test gives p < 0.05."
    )
    cells = json.loads((folder / "output.ipynb").read_text())["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert "low0" in "".join(outputs[0]["data"]["text/html"]) and sum(map(is_answer, outputs)) == 1
    assert r"setting=\textless{}b\textgreater{} & 3 & $2.010 \pm 0.010$" in (folder / "table.tex").read_text()
    for name in ("results", "curves"):
        content = (folder / f"figures/{name}.pdf").read_bytes()
        assert content.startswith(b"%PDF") and b"/FontFile2" in content and b"/Type3" not in content
