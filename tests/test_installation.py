"""melbook as it arrives: from a wheel or a git URL, far from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT
from melbook.runs import read_record

pytestmark = pytest.mark.slow


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True, **options
    ).stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_trains_a_voice_where_torchaudio_does_not_load(route):
    if route == "wheel":
        python("-m", "build", "--outdir", "dist", ROOT)  # the wheel is built from the sdist
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    python(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        "site",
        *(Path("dist").glob("*.whl") if route == "wheel" else [f"git+{ROOT.as_uri()}"]),
    )
    Path("site/torchaudio.py").write_text("raise OSError('it does not load')")
    Path("empty").mkdir()
    far_away = {"cwd": "empty", "env": os.environ | {"PYTHONPATH": str(Path("site").absolute())}}
    assert "site/melbook/bundled" in python(
        "-c", "from melbook.corpus import demo_corpus; print(demo_corpus())", **far_away
    )
    python("-m", "melbook", "run", "train_voice", "-p", "steps", 3, "-p", "test_sentences", 2, "--out", "o", **far_away)
    python("-m", "melbook", "init", "course", **far_away)
    assert {"wer_voice", "steps"} <= set(read_record("empty/o")["metrics"]) and Path(
        "empty/course/01_train_voice.ipynb"
    ).exists()
