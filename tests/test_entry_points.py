"""Importing one name does not import all."""

import subprocess
import sys


def modules_after(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_command_starts_without_the_heavy_libraries():
    assert not modules_after("from melbook.cli import commands; list(commands.commands.values())") & {
        "torch",
        "numpy",
        "melbook.runs",
    }


def test_one_name_does_not_import_its_siblings():
    names = {"training": "Trainable", "features": "griffin_lim", "checkpoint": "read_checkpoint", "media": "Audio"}
    found = modules_after("; ".join(f"from melbook.{package} import {name}" for package, name in names.items()))
    assert not found & {"matplotlib", "pandas", "papermill", "numba", "av", "melbook.runs", "requests"}
