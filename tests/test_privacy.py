"""Speaking and training tell nobody. These tests only watch: nothing here runs with telemetry on."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT
from melbook.files.commands import command_line

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION")
REPORTERS = "onnxruntime|piper|silero_vad|huggingface_hub|transformers|timm"

# Every Python process loads this as it starts. It notes what would leave the machine, and stops it first.
WATCHER = f"""
import os, sys

def watch(event, details):
    problem = None
    if event == "import" and (package := details[0].partition(".")[0]) in ("onnxruntime", "huggingface_hub"):
        note("import " + package)
        problem = next((name + " is not set" for name in {SWITCHES} if os.environ.get(name) != "1"), None)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "socket.sendto"):
        address = details[1] if event in ("socket.connect", "socket.sendto") else details
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost", None):
            problem = f"{{event}} {{address}}"
    if problem:
        note(problem)
        os._exit(3)

def note(line):
    with open(os.environ["WATCH_LOG"], "a") as log:
        print(line, file=log)

sys.addaudithook(watch)
"""


def watched(*arguments):
    """Run melbook in an empty home folder, and return what was noted."""
    from huggingface_hub.constants import HF_HUB_CACHE

    Path("watcher").mkdir(), Path("home").mkdir(), Path("watcher/sitecustomize.py").write_text(WATCHER)
    dropped = (*SWITCHES, "HF_HUB_OFFLINE", "CI")
    environment = {key: value for key, value in os.environ.items() if key not in dropped and "XDG_" not in key}
    environment |= {key: str(Path(name).absolute()) for key, name in (("HOME", "home"), ("WATCH_LOG", "log"))}
    environment |= {"PYTHONPATH": os.pathsep.join([str(Path("watcher").absolute()), str(ROOT / "lib")])}
    command = [sys.executable, "-m", "melbook", *map(str, arguments)]
    done = subprocess.run(command, env=environment | {"HF_HUB_CACHE": HF_HUB_CACHE}, capture_output=True, timeout=900)
    assert done.returncode == 0, (Path("log").read_text(), done.stderr)
    return set(Path("log").read_text().splitlines())


def left_at_home():
    return [str(path.relative_to("home")) for path in Path("home").rglob("*") if path.is_file()]


def test_speaking_opens_no_connection_and_leaves_no_file():
    assert watched("speak", "bundled", "Hello.", "--out", "a.wav") == {"import onnxruntime"}
    assert left_at_home() == []


@pytest.mark.slow
def test_making_a_voice_with_its_models_at_hand_opens_no_connection(small_folder):
    from melbook.speech import load_recogniser

    assert load_recogniser()
    Path("lines.txt").write_text("Good morning.\nThe sun came out.\n")
    parameters = ["-p", "recording", small_folder, "-p", "steps", "2", "-p", "sentences", "lines.txt"]
    assert watched("run", "make_voice", *parameters, "--out", "run") == {"import onnxruntime", "import huggingface_hub"}
    assert [name for name in left_at_home() if not re.search("matplotlib|ipython|jupyter|fontconfig", name)] == []


def test_notebooks_import_melbook_before_whatever_reports():
    def first_import(notebook):
        cells = json.loads(notebook.read_text("utf-8"))["cells"]
        code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        return re.search(rf"(?m)^\s*(?:from|import) (melbook|{REPORTERS})\b", code)[1]

    notebooks = [path for path in (ROOT / "notebooks").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts]
    assert [path.name for path in notebooks if first_import(path) != "melbook"] == []


def test_a_printed_piper_command_turns_telemetry_off():
    assert "ORT_DISABLE_TELEMETRY=1" in command_line("piper", "-m", "a.onnx")
