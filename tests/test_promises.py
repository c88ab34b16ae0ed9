"""What a release stored must go on working."""

import ast
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import ROOT
from melbook.anime import load_generator
from melbook.checkpoint import load_checkpoint
from melbook.runs import list_runs, read_history, read_record, repeat_run, resume_run
from melbook.runs.notebooks import cell_source, code_digests, read_notebook
from melbook.runs.old_notebooks import upgraded
from melbook.runs.record import update_record
from melbook.speech import load_voice

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("model", ["duration", "transformer", "tacotron2"])
def test_voices_of_version_1_speak_as_they_did(model):
    speech = load_voice(STORED / f"voice-1-{model}.safetensors").speak("Ab, ba.", quiet=True)
    np.testing.assert_allclose(speech.sentences[0].mel.values[:8], np.load(STORED / "outputs.npz")[model], atol=1e-4)
    sound, before = speech.audio.mono()[:1600], np.load(STORED / "sounds-1.npz")[model]
    assert np.linalg.norm(sound - before) < 0.05 * np.linalg.norm(before)  # Griffin-Lim magnifies a CPU's rounding


@pytest.mark.parametrize("mode", ["cmudict", "espeak"])
def test_voices_of_version_2_speak_as_they_did(mode):
    sound = load_voice(STORED / f"voice-2-{mode}.safetensors").speak("A cab, Bab.", speaker="bo").audio.mono()
    np.testing.assert_allclose(sound[:1600], np.load(STORED / "sounds-2.npz")[mode], atol=2e-3)


def test_stored_voices_gain_todays_reading():
    assert len(load_voice(STORED / "voice-1-duration.safetensors").read("A cab on Elm St. Then a bad bag.")[0]) == 2


def test_a_generator_of_version_1_paints_as_it_did():
    output = load_generator(STORED / "generator-1.safetensors")(torch.linspace(-1, 1, 192).view(1, 3, 8, 8))
    np.testing.assert_allclose(output.detach(), np.load(STORED / "outputs.npz")["generator"], atol=1e-4)


def test_a_checkpoint_of_version_1_opens_whole():
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.Adam(model.parameters())
    stored = load_checkpoint(
        STORED / "checkpoint-1.safetensors", model, optimizer=optimizer, random_state=True
    ).checkpoint
    assert (stored.metadata["step"], stored.extras) == (1, {"data": Path("a"), "score": np.float32(0.5)})
    assert optimizer.state[model.bias]["exp_avg"].item() == pytest.approx(0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The results may differ")
def test_a_run_of_version_1_is_listed_and_resumed():
    shutil.copytree(STORED / "run-1", "runs/old")
    assert list_runs("runs")[["status", "steps"]].values.tolist() == [["interrupted", 8]]
    assert read_record(resume_run("runs/old"))["status"] == "completed"
    assert [row["step"] for row in read_history("runs/old")] == [4, 8]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The results may differ")
def test_a_voice_training_of_version_1_resumes_and_repeats_on_its_own_split(small_folder):
    shutil.copytree(small_folder, "corpus")
    shutil.copytree(STORED / "run-1-voice", "old")
    fingerprint = read_record("old")["training"]["training"]["data"]
    resumed = resume_run("old")
    # A run that began in JupyterLab has the digests of its cells, in place of a copy.
    update_record(resumed, cells_run=code_digests(read_notebook("old/source.ipynb").content)[:5])
    Path("old/source.ipynb").unlink()
    for folder in (resumed, repeat_run("old", out="again")):
        record = read_record(folder)
        assert (record["error"], record["training"]["training"]["data"]) == (None, fingerprint)
        assert load_voice(folder).vocoder.name == "griffin-lim"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The results may differ")
@pytest.mark.parametrize(("name", "was_bundled"), [("make-voice", False), ("make-voice", True), ("train-voice", True)])
def test_a_fine_tuning_of_version_2_resumes_on_the_same_data(name, was_bundled, small_folder):
    shutil.copytree(small_folder, "corpus")
    shutil.copytree(STORED / f"run-2-{name}", "old")
    if was_bundled:  # by a release whose base is gone, so the run has only its own checkpoint
        record = Path("old/run.json")
        record.write_text(record.read_text().replace('"base.safetensors"', '"bundled"'))
    else:
        shutil.copy(STORED / "run-2-base.safetensors", "base.safetensors")
    before = read_record("old")["training"]["training"]["data"], read_history("old")
    record = read_record(resume_run("old"))
    assert (record["error"], record["status"], record["metrics"]["steps"]) == (None, "completed", 60)
    assert (record["training"]["training"]["data"], read_history("old")[: len(before[1])]) == before
    assert load_voice("old").speak("Yes.").audio.seconds > 0


@pytest.mark.parametrize("version", [1, 2])
def test_the_released_notebooks_import_only_what_exists_once_upgraded(version):
    paths = sorted(ROOT.glob(f"data/earlier_notebooks/{version}/*.ipynb"))
    cells = [cell for path in paths for cell in read_notebook(path).content["cells"] if cell["cell_type"] == "code"]
    lines = [line for cell in cells for line in ast.parse(upgraded(cell_source(cell), version)).body]
    imports = [line for line in lines if isinstance(line, ast.ImportFrom) and line.module.startswith("melbook")]
    assert len(imports) > 50
    exec(compile(ast.Module(imports, []), "imports", "exec"), {})
