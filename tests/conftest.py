import os
import shutil

import pytest
import torch
from hypothesis import HealthCheck, settings

from helpers import SHARED
from melbook.corpus import demo_corpus, prepare_corpus

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("the reference files in ../shared are absent")
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MELBOOK_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["MELBOOK_CORRECTIONS"] = str(tmp_path_factory.mktemp("review") / "corrections.json")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(autouse=True)
def in_empty_folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture(scope="session")
def small_folder(tmp_path_factory):
    """The first twelve clips of the bundled corpus, in LJSpeech's layout."""
    folder = tmp_path_factory.mktemp("corpus")
    (folder / "wavs").mkdir()
    lines = (demo_corpus() / "metadata.csv").read_text().splitlines(keepends=True)[:12]
    (folder / "metadata.csv").write_text("".join(lines))
    for line in lines:
        shutil.copy(demo_corpus() / "wavs" / f"{line.split('|')[0]}.opus", folder / "wavs")
    return folder


@pytest.fixture(scope="session")
def small_corpus(small_folder):
    return prepare_corpus(small_folder)
