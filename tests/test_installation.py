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


def test_an_installed_copy_trains_a_voice_where_torchaudio_does_not_load(small_folder):
    python("-m", "build", "--outdir", "dist", ROOT)  # the wheel is built from the sdist
    python("-m", "pip", "install", "--no-deps", "--no-compile", "--target", "site", *Path("dist").glob("*.whl"))
    assert "LibriSpeech" in next(Path("site").glob("*.dist-info/licenses/NOTICE")).read_text()
    if (ROOT / ".git").exists():  # pip's copy from a git URL has only what is committed
        tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
        data = Path("site/melbook/bundled")
        assert {path.relative_to(data).as_posix() for path in data.glob("data/**/*.*")} <= set(tracked)
    Path("site/torchaudio.py").write_text("raise OSError('it does not load')")
    Path("empty").mkdir()
    far_away = {"cwd": "empty", "env": os.environ | {"PYTHONPATH": str(Path("site").absolute())}}
    assert "site/melbook/bundled" in python(
        "-c", "from melbook.corpus import demo_corpus; print(demo_corpus())", **far_away
    )
    tiny = ["-p", "corpus", small_folder, "-p", "steps", 3, "-p", "test_sentences", 2, "-p", "recogniser", "None"]
    python("-m", "melbook", "run", "train_voice", *tiny, "-p", "base", "bundled", "--out", "o", **far_away)
    python("-m", "melbook", "init", "course", **far_away)
    assert read_record("empty/o")["metrics"]["steps"] == 3 and Path("empty/course/01_train_voice.ipynb").exists()
