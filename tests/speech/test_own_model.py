"""A model of one's own, named as FILE.py:Class: building it, keeping its file, and opening its voice."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import torch

from helpers import ROOT, cli, same_weights, tiny_model, write_notebook
from melbook import MelbookError, MelbookWarning, train_voice
from melbook.files.code import Code
from melbook.runs import Run, read_record, repeat_run, resume_run, run_notebook, sweep
from melbook.runs.notebooks import read_notebook
from melbook.runs.parameters import check_parameters
from melbook.runs.record import create_run, update_record
from melbook.runs.sweeping import is_outdated, plan_sweep
from melbook.speech import Voice, VoiceSpec, build_model, find_model, load_voice
from melbook.text import Tokenizer

MINE = """
from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import torch

from melbook.speech import DurationModel, DurationOptions, SpeechModel

Path("ran").touch()


@dataclass(frozen=True, kw_only=True)
class Settings(DurationOptions):
    encoder_depth: int = 1
    learning_rate: float = 0.01
    hiss: float = 0.1


class Same(DurationModel):
    name = "same"


class Mine(DurationModel):
    name = "mine"

    def __init__(self, spec, options: Settings):
        super().__init__(spec, options)
        self.gain = torch.nn.Linear(1, 1)

    def render(self, text, prosody):
        frames = super().render(text, prosody)
        return frames._replace(mels=frames.mels + self.options.hiss * torch.randn_like(frames.mels))


class Bare(SpeechModel):
    def __init__(self, spec):
        super().__init__(spec)


class Loose(SpeechModel):
    def __init__(self, spec, options):
        super().__init__(spec, options)


class Deaf(DurationModel):
    def __init__(self, spec):
        super().__init__(spec)
"""
SIZED = "from sizes import WIDTH\nclass Mine:\n    width = WIDTH\n"


@pytest.fixture(autouse=True)
def mine(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)


def new_run(out="run", **fields):
    return Run(create_run("mine", out, {}, Path.cwd(), **fields))


def test_a_subclass_that_changes_nothing_trains_to_the_built_in_models_weights(small_corpus):
    theirs, ours = (
        train_voice(small_corpus, base=None, model=model, options={"width": 16}, steps=2).model
        for model in ("duration", "mine.py:Same")
    )
    assert type(ours).__name__ == "Same" and ours.options == theirs.options and same_weights(ours, theirs)


def test_options_come_from_the_caller_then_the_file_then_the_preset():
    options = build_model("mine.py:Mine", VoiceSpec(), hiss=0.5, encoder_depth=2).options
    assert (options.hiss, options.encoder_depth, options.learning_rate) == (0.5, 2, 0.01)
    assert options.width == build_model("duration", VoiceSpec()).options.width != type(options).width
    assert build_model("mine.py:Loose", VoiceSpec(), depth=3).options.depth == 3
    assert build_model("mine.py:Bare", VoiceSpec()).options is None


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("mine.py:Mine", {"his": 1}, "Mine has no option 'his'. Did you mean 'hiss'"),
        ("mine.py:Mine", {"hiss": "loud"}, "hiss must be float"),
        ("mine.py:Mine", {"width": 0}, "width must be above zero"),
        ("mine.py:Bare", {"width": 8}, "Bare must take options"),
        ("mine.py:Deaf", {}, "Deaf must take options"),
        ("mine.py:Bare", {"preset": "paper"}, "Bare has no presets"),
        ("mine.py:Settings", {}, "not a subclass of melbook.speech.SpeechModel"),
        ("mine.py:Min", {}, "Did you mean 'Mine'"),
        ("mine.py", {}, "must be one of: .*FILE.py:Class"),
        ("gone.py:Mine", {}, "gone.py is missing"),
    ],
)
def test_mistakes_are_named(model, given, message):
    with pytest.raises(MelbookError, match=message):
        build_model(model, VoiceSpec(), **given)


def test_a_subclass_starts_from_a_base(small_corpus):
    base = Voice(tiny_model(corpus=small_corpus, encoder_depth=1)).save("base.safetensors")
    with pytest.warns(MelbookWarning, match="start afresh: gain.$"):
        ours = build_model("mine.py:Mine", small_corpus, base=base, hiss=0.0)
    theirs = build_model("duration", small_corpus, base=base).state_dict()
    assert ours.options.hiss == 0 and all(torch.equal(ours.state_dict()[name], theirs[name]) for name in theirs)
    assert all(value.requires_grad for value in ours.parameters()), "what starts afresh changes what the rest must do"
    with pytest.raises(MelbookError, match="Bare must subclass DurationModel"):
        build_model("mine.py:Bare", small_corpus, base=base)


def test_the_run_keeps_the_file_and_opening_its_voice_runs_nothing_unless_that_is_named(small_corpus, capsys):
    run = new_run()
    voice = train_voice(small_corpus, model="mine.py:Mine", options={"width": 16}, steps=1, run=run)
    assert Path("run/code/mine.py").read_text() == MINE
    kept = {"path": "mine.py:Mine", "sha256": hashlib.sha256(Path("mine.py").read_bytes()).hexdigest()}
    assert read_record("run")["inputs"] == {"model": kept}
    Path("mine.py").unlink()
    Path("ran").unlink()
    for command in (["speak", "run", "Hi.", "--out", "a.wav"], ["serve", "run"], ["export", "run", "--out", "p"]):
        assert cli(*command) == 2 and "--model FILE.py:Class" in capsys.readouterr().err
    assert not Path("ran").exists()
    again = load_voice("run", model_class="run/code/mine.py:Mine")
    assert np.array_equal(*(each.speak("Hi.").audio.samples for each in (voice, again)))
    assert cli("speak", "run", "Hi.", "--out", "a.wav", "--model", "run/code/mine.py:Mine") == 0


@pytest.mark.parametrize("text", ["Not now.", "Not *now*."])
def test_the_seed_decides_a_models_noise_and_the_callers_stream_is_left_alone(text):
    voice = Voice(build_model("mine.py:Mine", VoiceSpec(), width=16))
    before = torch.get_rng_state()
    first, again, other = (voice.speak(text, seed=seed).sentences[0].mel.values for seed in (3, 3, 4))
    assert torch.equal(first, again) and not torch.equal(first, other) and torch.equal(before, torch.get_rng_state())


def test_the_copy_has_the_neighbours_that_are_imported_and_no_others():
    for name, text in {
        "mine.py": SIZED,
        "sizes/__init__.py": "from .inner import WIDTH",
        "sizes/inner.py": "import other\nWIDTH = other.WIDTH",
        "other.py": "import plain.part, json\nWIDTH = 3\ndef later():\n    import mine",
        "plain/part.py": "",
        "json/unused.py": "",
        "other/unused.py": "",
        "private.py": "",
    }.items():
        Path("work", name).parent.mkdir(parents=True, exist_ok=True)
        Path("work", name).write_text(text)
    first = new_run("a").keep_code("model", "work/mine.py:Mine")
    copied = sorted(path.relative_to("a/code").as_posix() for path in Path("a/code").rglob("*.py"))
    assert copied == ["mine.py", "other.py", "plain/part.py", "sizes/__init__.py", "sizes/inner.py"]
    Path("work/other.py").write_text("WIDTH = 40")
    second = new_run("b").keep_code("model", "work/mine.py:Mine")
    shutil.rmtree("work")
    assert [Code.at(place).load().width for place in (first, second, first)] == [3, 40, 3]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffclass Mine:\r\n    word = 'é'\r\n".encode(),
        "# coding: cp1252\nclass Mine:\n    word = 'é'".encode("cp1252"),
    ],
)
def test_a_file_is_read_as_python_reads_it(content):
    Path("my idea.py").write_bytes(content)
    assert Code.at(new_run().keep_code("model", "my idea.py:Mine")).load().word == "é"


def test_a_resume_and_a_repeat_take_the_copy_and_refuse_one_that_was_edited():
    run = new_run()
    place = run.keep_code("model", "mine.py:Mine")
    Path("mine.py").write_text("class (")
    update_record(run.folder, resumed=["now"])
    assert run.keep_code("model", "mine.py:Mine") == place
    repeat = new_run("repeat", like=run.folder, inputs=read_record("run")["inputs"])
    assert find_model("mine.py:Mine", run=repeat).__name__ == "Mine"
    assert Path("repeat/code/mine.py").read_text() == MINE
    Path("run/code/mine.py").write_text(MINE + "# edited")
    with pytest.raises(MelbookError, match="not the file that the run began with"):
        run.keep_code("model", "mine.py:Mine")


def test_a_file_with_a_password_is_not_copied():
    Path("mine.py").write_text('WEIGHTS = "https://me:hunter2@example.org/w.pt"')
    with pytest.raises(MelbookError, match="environment variable"):
        new_run().keep_code("model", "mine.py:Mine")
    assert not Path("run/code").exists()


def test_a_sweep_checks_each_model_before_any_starts_and_runs_none():
    notebook = read_notebook("train_voice")
    assert check_parameters(notebook.parameters, {"model": r"C:\my work\a.py:A"}) == {"model": r"C:\my work\a.py:A"}
    plan = plan_sweep(notebook, {"model": ["duration", "mine.py:Mine", "mine.py:Same"]}, {}, Path("s"))
    assert len({each.folder for each in plan}) == 3 and not Path("ran").exists()
    Path("broken.py").write_text("class (")
    for wrong, message in {"tacotron": "'tacotron2'", "gone.py:A": "missing", "broken.py:A": "SyntaxError"}.items():
        with pytest.raises(MelbookError, match=message):
            plan_sweep(notebook, {"model": ["duration", wrong]}, {}, Path("s"))


def test_a_sweeps_run_is_outdated_once_its_models_file_is_edited():
    write_notebook("n.ipynb", "seed: int = 0")
    new_run().keep_code("model", "mine.py:Mine")
    shutil.copy("n.ipynb", "run/source.ipynb")
    assert not is_outdated(Path("run"), "n.ipynb")
    Path("mine.py").write_text(MINE + "# edited")
    assert is_outdated(Path("run"), "n.ipynb")


@pytest.mark.slow
def test_another_process_gets_the_model_without_its_file():
    sent = cloudpickle.dumps(build_model("mine.py:Mine", VoiceSpec(), width=16, hiss=0.25))
    Path("mine.py").unlink()
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).options.hiss)"
    assert subprocess.run([sys.executable, "-c", program], input=sent, capture_output=True).stdout.strip() == b"0.25"


@pytest.mark.slow
def test_the_runner_resumes_repeats_and_sweeps_with_the_right_code():
    cells = (
        "from pathlib import Path\nfrom melbook.files.code import Code\nfrom melbook.runs import start_run",
        "run = start_run('n', globals())\nrun.record(width=Code.at(run.keep_code('model', model)).load().width)",
        "assert Path('go').exists()",
    )
    write_notebook("n.ipynb", "model: str = ''", *cells)
    Path("mine.py").write_text("class Mine:\n    width = 1")
    assert read_record(run_notebook("n.ipynb", {"model": "mine.py:Mine"}, out="first"))["status"] == "failed"
    ((swept, status),) = sweep("n.ipynb", {"model": ["mine.py:Mine"]}, out="s").items()
    Path("go").touch()
    Path("mine.py").write_text("class Mine:\n    width = 2")
    sweep("n.ipynb", {"model": ["mine.py:Mine"]}, out="s")
    folders = [resume_run("first"), repeat_run("first"), repeat_run("first", {"model": "mine.py:Mine"}), swept]
    assert status == "failed" and [read_record(each)["metrics"]["width"] for each in folders] == [1, 1, 2, 2]


@pytest.mark.slow
def test_the_manuals_model_is_exported():
    Path("mine.py").write_text((ROOT / "docs/your_own_model.md").read_text().split("```python")[1].split("```")[0])
    spec = VoiceSpec(Tokenizer.for_texts(["Good morning, my friend."], "espeak", language="en-us"))
    Voice(build_model("mine.py:Mine", spec, width=16)).save("v.safetensors")
    assert cli("export", "v.safetensors", "--model", "mine.py:Mine", "--out", "a.onnx") == 0
    assert Path("a.onnx").stat().st_size
