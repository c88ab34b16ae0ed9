import csv
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from scipy import stats

from helpers import MELBOOK, ROOT, cli, melbook, read_events, wait_until, write_notebook
from melbook import MelbookError, MelbookWarning
from melbook.runs import Run, compare_groups, differing_parameters, list_runs, read_record, sweep
from melbook.runs.notebooks import read_notebook
from melbook.runs.parameter_files import read_sweep_file, split_values
from melbook.runs.record import create_run
from melbook.runs.sweeping import plan_sweep, slot_environments

PARAMETERS = "size: int = 1\nname: str = 'a'\nseed: int = 0\noptions: dict = {}"
START = (
    "import os, time\nfrom pathlib import Path\nfrom melbook.runs import start_run\nrun = start_run('mine', globals())"
)
WAIT = "run.file('began').touch()\nwhile not Path('go').exists(): time.sleep(0.05)"


@pytest.mark.slow
def test_a_failure_stops_nothing_and_a_second_sweep_does_only_the_rest(capsys):
    write_notebook(
        "mine.ipynb", PARAMETERS, START, "run.record(score=6 // size, threads=os.environ['OMP_NUM_THREADS'])"
    )
    command = ["sweep", "mine.ipynb", "-g", "size", "0,2", "-p", "name", "007", "--out", "s", "-j", 2]
    assert cli(*command) == 1
    assert list_runs("s")[["run", "status", "name"]].values.tolist() == [
        ["size=0", "failed", "007"],
        ["size=2", "completed", "007"],
    ]
    finished = read_record("s/size=2")
    write_notebook("mine.ipynb", PARAMETERS, START, "run.record(score=0)")
    assert "older" not in capsys.readouterr().err
    assert cli(*command) == 0 and read_record("s/size=2") == finished
    assert "1 of the runs came from an older version of mine.ipynb, and stay with it: size=2" in capsys.readouterr().err
    assert len(list_runs("s")) == 2 and read_record("s/size=0")["resumed"] == []
    assert [read_record(each)["status"] for each in Path("s/.failed").iterdir()] == ["failed"]
    assert cli(*command, "-p", "seed", 1) == 2


@pytest.mark.parametrize(
    "flags",
    [
        ["-g", "size", "1,x"],
        ["-g", "sise", "1"],
        ["-g", "size", "1,01"],
        ["-g", "size", "1", "-p", "size", "2"],
        [],
        ["-g", "size", "1", "--gpus", "1"],
    ],
)
def test_a_mistake_anywhere_starts_nothing(flags):
    write_notebook("mine.ipynb", PARAMETERS)
    assert cli("sweep", "mine.ipynb", *flags, "--out", "s") == 2 and not Path("s").exists()


def test_a_sweep_file_keeps_text_as_text_and_folders_apart():
    Path("s.yaml").write_text(
        "grid:\n  name: [no, 007, a/b, a b]\n  seed: 0, 1\nparameters:\n  options: "
        "{r: 2, rate: 1e-3, hard: False, kind: bn}\n"
    )
    stored = read_sweep_file("s.yaml")
    plan = plan_sweep(
        read_notebook(write_notebook("mine.ipynb", PARAMETERS)), stored["grid"], stored["parameters"], Path("s")
    )
    assert [each.parameters["name"] for each in plan[::2]] == ["no", "007", "a/b", "a b"]
    assert plan[1].parameters == {
        "name": "no",
        "seed": 1,
        "options": {"r": 2, "rate": 0.001, "hard": False, "kind": "bn"},
    }
    assert len({each.folder for each in plan}) == 8 and {each.folder.parent.name for each in plan} == {"s"}
    assert split_values('[1, 2],{"a": 1, "b": 2}, "x,y"') == ["[1, 2]", '{"a": 1, "b": 2}', "x,y"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid:\n  a: 1\n  a: 2", "line 3: a is given twice"),
        ("gird: {}", "Did you mean 'grid'"),
        ("grid:\n\ta: 1", "line 2"),
        ("a: &x 1\nb: *x", "aliases"),
        ("[" * 500, "nesting"),
    ],
)
def test_a_bad_sweep_file(text, message):
    Path("s.yaml").write_text(text)
    with pytest.raises(MelbookError, match=message):
        read_sweep_file("s.yaml")


def test_the_shipped_sweeps_are_valid():
    stored = read_sweep_file(ROOT / "sweeps/attention_help.yaml")
    assert len(plan_sweep(read_notebook(stored["notebook"]), stored["grid"], stored["parameters"], Path("s"))) == 9


def test_each_slot_has_its_own_gpus_and_cores():
    assert [(each["CUDA_VISIBLE_DEVICES"], each["OMP_NUM_THREADS"]) for each in slot_environments(2, "abcd", 9)] == [
        ("a,c", "4"),
        ("b,d", "4"),
    ]
    assert [each["CUDA_VISIBLE_DEVICES"] for each in slot_environments(3, "ab", 2)] == ["a", "b", "a"]


@pytest.mark.slow
def test_an_interrupted_sweep_is_resumed():
    write_notebook("mine.ipynb", PARAMETERS, START, WAIT)
    command = ["sweep", "mine.ipynb", "-g", "seed", "0,1", "--out", "s", "-j", "1"]
    with subprocess.Popen([MELBOOK, *command]) as process:
        wait_until(Path("s/seed=0/began").exists)
        assert melbook(*command).returncode == 2
        process.send_signal(signal.SIGINT)
    assert (process.returncode, list_runs("s")["status"].tolist()) == (130, ["interrupted"])
    Path("go").touch()
    assert melbook(*command).returncode == 0 and len(read_record("s/seed=0")["resumed"]) == 1


@pytest.mark.slow
def test_forty_runs_four_at_a_time_share_a_cold_cache(small_folder, monkeypatch):
    monkeypatch.setenv("MELBOOK_CACHE", str(Path("cache").absolute()))
    corpus = f"prepare_corpus({str(small_folder)!r}, text_mode='characters', sample_rate=16_000, pitch=False)"
    features = f"from melbook.corpus import prepare_corpus; run.record(total={corpus}.mel(11).values.sum())"
    write_notebook("mine.ipynb", PARAMETERS, START, f"if seed < 8: {features}")
    assert list(sweep("mine.ipynb", {"seed": range(40)}, out="s", jobs=4).values()) == ["completed"] * 40
    totals = list_runs("s")["total"].dropna()
    assert (len(totals), totals.nunique(), len(list(Path("cache").rglob("*.*")))) == (8, 1, 12)


@pytest.mark.slow
def test_a_job_that_submitit_requeues_resumes():
    write_notebook("mine.ipynb", PARAMETERS, START, WAIT)
    code = "from melbook.runs import sweep; sweep('mine.ipynb', {'seed': [0]}, out='s', slurm={'cluster': 'local'})"
    with subprocess.Popen([str(Path(MELBOOK).with_name("python")), "-c", code]) as process:
        wait_until(Path("s/seed=0/began").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        next(
            child
            for child in children
            if "submitit.core._submit" in " ".join(child.cmdline()) and not child.name().endswith("sh")
        ).send_signal(signal.SIGUSR2)
        wait_until(lambda: read_record("s/seed=0")["resumed"])
        Path("go").touch()
    assert read_record("s/seed=0")["status"] == "completed"


def add_run(folder, score, **parameters):
    run = Run(create_run("mine", f"runs/{folder}", {"same": 1} | parameters, Path.cwd()))
    run.log(stage="training", step=5, loss=0.5)
    run.record(score=score)
    run.finish()


def test_listing_sorting_csv_and_tensorboard(capsys):
    (
        add_run("a", 10, name="=SUM(A1)", status="mine"),
        add_run("deep/b", -9.5, name="@x"),
        add_run("c", float("nan"), name=" -1+1"),
    )
    Path("runs/d").mkdir(), Path("runs/d/run.json").write_text("{")
    assert cli("runs", "runs", "--sort", "score", "--csv", "all.csv", "--tensorboard", "board") == 0
    printed = capsys.readouterr()
    assert [line.split()[0] for line in printed.out.splitlines()] == [
        "run",
        "deep/b",
        "a",
        "c",
    ] and "same" not in printed.out
    assert "d/run.json" in printed.err
    with Path("all.csv").open(newline="") as file:
        assert [(row["name"], row["score"]) for row in csv.DictReader(file)] == [
            ("'@x", "-9.5"),
            ("'=SUM(A1)", "10"),
            ("' -1+1", "nan"),
        ]
    with pytest.warns(MelbookWarning):
        assert list_runs("runs").loc[0, ["status", "parameter.status"]].tolist() == ["completed", "mine"]
    assert cli("runs", "runs", "--tensorboard", "board") == 0  # again, which must double nothing
    events = read_events("board/a")
    assert [(each.step, each.value) for each in events.Scalars("training/loss")] == [(5, 0.5)]
    assert [each.value for each in events.Scalars("final/score")] == [10]


def test_a_difference_is_judged_against_the_seeds():
    scores = {"best": [1.0, 1.1, 0.9], "close": [1.0, 1.3, 0.85], "far": [2.0, 2.1, 1.9], "once": [5.0]}
    for kind, values in scores.items():
        for seed, score in enumerate(values):
            add_run(f"{kind}{seed}", score, options={"kind": kind}, seed=seed)
    table = list_runs("runs")
    groups = compare_groups(table, "score")
    assert differing_parameters(table) == ["options", "seed"]
    assert [group["setting"] for group in groups] == [f"options.kind={kind}" for kind in scores]
    assert all(
        word in group["verdict"] for word, group in zip(["best", "within", "exceeds", "one seed"], groups, strict=True)
    )
    assert groups[1]["p"] == pytest.approx(stats.ttest_ind(scores["best"], scores["close"], equal_var=False).pvalue)
