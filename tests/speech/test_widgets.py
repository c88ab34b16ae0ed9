"""The controls at the start and the end of `make_voice`."""

import shutil
import zipfile
from pathlib import Path

import pytest
import soundfile

from exported import exportable_voice
from helpers import tone, write_notebook
from melbook.media import read_audio
from melbook.plot.interactive import has_a_reader
from melbook.speech import SourceFilter, choose_recording, use_voice, widgets
from test_browser import choose, lab, page, run_all, wait_for_output  # noqa: F401


@pytest.fixture
def shown(monkeypatch):
    shown = []
    monkeypatch.setattr(widgets, "has_a_reader", lambda: True)
    monkeypatch.setattr(widgets, "display", shown.append)
    return shown


def chosen(recording=None):
    namespace = {"recording": recording, "text": None}
    choose_recording(namespace)
    return namespace


def test_a_choice_outlasts_the_parameters_cell_but_never_overrules_it(shown, small_folder):
    shutil.copytree(small_folder, "clips"), Path("no sound").mkdir()
    choose_recording(namespace := {})  # before the parameters cell has run
    _, recordings, scripts, look_again = shown[0].children
    for name in ("Talk.M4A", "talk.txt", "._Talk.M4A", "runs/cut/clips.jsonl"):
        Path(name).parent.mkdir(parents=True, exist_ok=True), Path(name).touch()
    look_again.click()
    assert {label for label, path in recordings.options if path} == {"Talk.M4A", "clips", "runs/cut/clips.jsonl"}
    recordings.label, scripts.label = "Talk.M4A", "talk.txt"
    Path("later.wav").touch(), look_again.click()
    assert namespace == chosen() == {"recording": Path("Talk.M4A").absolute(), "text": Path("talk.txt").absolute()}
    assert chosen(Path("clips")) == {"recording": Path("clips"), "text": None}
    assert "Talk" not in repr(shown[-1])
    Path("talk.txt").unlink()
    assert chosen()["text"] is None


def test_the_notebooks_own_folder_is_no_recording(shown, monkeypatch):
    Path("notebooks/clips").mkdir(parents=True), Path("notebooks/clips/a.wav").touch()
    monkeypatch.setattr(widgets.kernel, "notebook_path", lambda _: Path("notebooks/mine.ipynb").absolute())
    chosen()
    assert [label for label, path in shown[0].children[1].options if path] == ["notebooks/clips"]


def test_with_nobody_there_they_do_nothing(shown, monkeypatch):
    Path("a.wav").touch(), chosen()
    shown.pop().children[1].label = "a.wav"
    monkeypatch.setattr(widgets, "has_a_reader", has_a_reader)
    assert chosen()["recording"] is None
    use_voice(None, "run", {})
    assert not shown


@pytest.mark.slow
def test_in_jupyterlab_a_file_is_chosen_and_a_voice_is_heard_and_downloaded(lab, page):  # noqa: F811
    voice = exportable_voice(vocoder=SourceFilter(8, 1))
    voice.save("course/small.safetensors")
    write_notebook(
        "course/deeper/mine.ipynb",
        "from pathlib import Path\nfrom typing import Optional\nrecording: Optional[Path] = None\n"
        "text: Optional[Path] = None",
        "from melbook.speech import choose_recording, export_piper, load_voice, use_voice\nchoose_recording(globals())",
        "from melbook.runs import start_run\nrun = start_run('mine', globals())\nprint('Using', recording)",
        "voice = load_voice('small.safetensors')\nvoice.save(run.file('voice.safetensors'))\n"
        "if recording:\n    export_piper(voice, run.folder / 'piper', name='ann')\nrun.finish()",
        "use_voice(voice, run.folder, globals())",
    )
    run_all(page, lab, "deeper/mine.ipynb")
    wait_for_output(page, "Download the voice")
    soundfile.write("course/deeper/my talk.wav", tone(), 16_000)
    Path("course/deeper/tale #1.md").write_text("# Morning\n\nGood morning, my friend.")
    page.get_by_role("button", name="Look again").first.click()
    page.get_by_label("Recording", exact=True).select_option(label="deeper/my talk.wav")
    choose(page, "Run", "Run All Cells$")
    wait_for_output(page, "Download it for Piper")

    page.get_by_placeholder("Type a sentence").press_sequentially("Good morning.\n")
    page.wait_for_function("document.querySelector('.widget-output audio')?.currentTime > 0")
    seconds = page.evaluate("document.querySelector('.widget-output audio').duration")
    assert seconds == pytest.approx(voice.speak("Good morning.").audio.seconds, abs=0.2)
    page.get_by_role("button", name="Read aloud").click()
    wait_for_output(page, "Choose a document first")
    page.get_by_label("Document", exact=True).select_option(label="deeper/tale #1.md")
    page.get_by_role("button", name="Read aloud").click()

    def download(label):
        with page.expect_download() as download:
            page.get_by_role("link", name=label).click()
        return Path(download.value.path())

    assert read_audio(download("Download the reading")).seconds > seconds
    assert not list(Path("course/deeper").glob("*.mp3"))  # the next voice would replace it, or be offered it to learn
    assert download("Download the voice").read_bytes() in [p.read_bytes() for p in Path().glob("course/runs/*/voice.*")]
    names = zipfile.ZipFile(download("Download it for Piper")).namelist()
    assert names == ["en_US-ann-medium.onnx", "en_US-ann-medium.onnx.json", "tokens.txt"]
