"""The manual's examples run, its links lead somewhere, and the gallery has the whole course."""

import re
import shlex
import shutil
import warnings
from pathlib import Path

import pytest
from skimage import data

from helpers import ROOT, cli, tiny_model
from melbook import MelbookWarning
from melbook.cli import commands
from melbook.corpus import read_manifest
from melbook.media import write_image
from melbook.runs.notebooks import course_notebooks, read_notebook
from melbook.runs.parameters import check_parameters, top_name
from melbook.speech import Voice

PAGES = [ROOT / "README.md", ROOT / "notebooks/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def shell_examples(page):
    lines = (
        shlex.split(line.removeprefix(".venv/bin/"), comments=True)
        for block in blocks(page, "sh")
        for line in block.splitlines()
    )
    return [words[1:] for words in lines if words[:1] == ["melbook"]]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, monkeypatch):
    """An example passes if it raises nothing, and gives melbook no cause to leave anything out."""
    monkeypatch.setattr("melbook.speech.evaluate.judgement.load_rater", lambda: None)
    Voice(tiny_model()).save("runs/mine/voice.safetensors")
    namespace = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(left out|cannot speak)", MelbookWarning)
        for block in blocks(page, "python"):
            exec(block, namespace)


@pytest.mark.parametrize("words", [words for page in PAGES for words in shell_examples(page)], ids=" ".join)
def test_shell_examples_have_real_flags_and_parameters(words):
    given = commands.commands[words[0]].make_context(words[0], words[1:]).params
    if words[0] in ("run", "sweep") and not given["name"].endswith(".yaml"):
        values = dict(given["pairs"]) | {key: text.split(",")[0] for key, text in given.get("axes", ())}
        assert check_parameters(read_notebook(given["name"]).parameters, values).keys() == set(map(top_name, values))


@pytest.mark.slow
def test_the_guide_to_a_voice_works_from_top_to_bottom(small_folder):
    shutil.copytree(small_folder / "wavs", "my_voice")
    for record in read_manifest(small_folder):
        Path("my_voice", f"{record.id}.txt").write_text(record.texts[0])
    write_image("photo.jpg", data.chelsea())
    for words in (*shell_examples(ROOT / "docs/your_own_voice.md"), shell_examples(ROOT / "docs/animegan.md")[0]):
        assert cli(*words, *(["-p", "steps", "5"] if "make_voice" in words else [])) == 0
    assert Path("morning.wav").exists() and Path("drawn.png").exists()


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not (anchor and target.is_file()):
        return target.exists()
    headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
    return anchor in [
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
    ]  # as GitHub does


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize(
    "path", [path for name, path in course_notebooks().items() if "/" not in name], ids=lambda path: path.stem
)
def test_the_gallery_shows_each_notebook_with_figures_and_no_machines_paths(path):
    copy = ROOT / "docs/gallery" / path.name
    assert not re.search(r'[ "(>]/(tmp|home|root|work|Users)/', copy.read_text()), "it tells where it was made"
    assert "image/" in copy.read_text() and copy.stat().st_size < 1_100_000


def test_init_copies_the_course_and_keeps_changes(capsys):
    assert cli("init", "mine") == 0
    Path("mine/13_template.ipynb").write_text("changed")
    assert cli("init", "mine") == 0 and Path("mine/13_template.ipynb").read_text() == "changed"
    assert len(list(Path("mine").rglob("*.ipynb"))) == len(course_notebooks())
    assert cli("list") == 0 and "minutes: float = 5.0  # how long to train" in capsys.readouterr().out


def test_doctor_names_the_remedy(capsys, monkeypatch):
    assert cli("doctor") == 0
    Path("file").touch()
    monkeypatch.setenv("MELBOOK_CACHE", "file")
    assert cli("doctor") == 1 and re.search("MISSING +cache.*set MELBOOK_CACHE", capsys.readouterr().out)
