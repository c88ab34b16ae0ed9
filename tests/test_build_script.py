"""What the build script asks of conda and pip. Both are stand-ins here, as is nvidia-smi, so nothing is fetched."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml
from packaging.specifiers import SpecifierSet

from helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are Linux's")


def program(path, body):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)


def build(tool=None, card=None, flags=()):
    """The commands that it ran, each as its words."""
    here = Path.cwd()
    for name in ("environment.yml", "lib/melbook/training/drivers.py"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).exists() or shutil.copy(ROOT / name, name)
    shutil.copytree(ROOT / "scripts", "scripts", dirs_exist_ok=True)
    program("python", f'[ "$1" = -m ] && echo "$@" >> {here}/log || exec {sys.executable} "$@"')
    program("bin/nvidia-smi", f"case $1 in *=compute_cap) echo '{card}' | sed 's/.* //';; *) echo '{card}';; esac")
    if card is None:
        Path("bin/nvidia-smi").unlink()
    for name in ("bash", "cmp", "cp", "dirname", "grep", "mkdir", "rm", "sed", "tr"):
        Path("bin", name).exists() or Path("bin", name).symlink_to(shutil.which(name))
    Path("bin/python3").exists() or Path("bin/python3").symlink_to(sys.executable)
    make_python = "mkdir -p .venv/bin && cp python .venv/bin/"
    if tool:
        program(f"bin/{tool}", f'read answer && exit 9; echo "$@" >> log; mkdir -p .venv/conda-meta; {make_python}')
    else:
        subprocess.run(f"{make_python} && touch .venv/pyvenv.cfg", shell=True, check=True)
    Path("log").write_text("")
    script = ["bash", "scripts/build_environment.sh", *flags]
    subprocess.run(script, env={"PATH": str(here / "bin")}, input=b"what the user types\n", check=True)
    return [line.split() for line in Path("log").read_text().splitlines()]


@pytest.mark.parametrize("tool", ["micromamba", "mamba", "conda"])
def test_conda_never_asks_and_uses_only_conda_forge(tool):
    packages = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    options = f"--yes --quiet --prefix {Path.cwd()}/.venv --override-channels --channel conda-forge".split()
    created, editable, _ = build(tool)
    assert created == ["create", *options, *packages] and editable[-1] == "."
    assert build(tool, flags=["--dev"])[0] == [*editable[:-1], ".[dev]"]
    with Path("environment.yml").open("a") as file:
        file.write("  - sox>=14  # a comment\n")
    assert build(tool)[0] == ["install", *options, *packages, "sox>=14"]


@pytest.mark.parametrize(("capability", "is_held_back"), [("6.1", True), ("7.5", False), ("12.0", False)])
def test_conda_keeps_an_old_card_on_cuda_12(capability, is_held_back):
    assert ("cuda-version=12" in build("conda", f"GPU, 580.95.05, {capability}")[0]) == is_held_back


@pytest.mark.parametrize(
    ("card", "torch", "index"),
    [
        (None, "torch==2.13.0+cpu", None),
        ("NVIDIA H100, 580.95.05, 9.0", "torch===2.13.0", None),
        ("NVIDIA GeForce RTX 3090, 535.183.01, 8.6", "torch==2.13.0+cu126", "cu126"),
        ("NVIDIA GeForce RTX 5090, 570.86.16, 12.0", "torch==2.10.0+cu128", "cu128"),
        ("Tesla K80, 470.256.02, [N/A]", "torch==2.13.0+cpu", None),
    ],
)
def test_pip_gets_a_torch_that_the_driver_runs(card, torch, index):
    first = build(card=card)[0]
    assert torch in first and next((word.rpartition("/")[2] for word in first if "://" in word), None) == index


@pytest.fixture
def script():
    names = runpy.run_path(str(ROOT / "scripts/build_with_pip.py"))["main"].__globals__
    names["PREFIX"] = Path(".venv").absolute()
    return names


@pytest.mark.parametrize(
    ("system", "machine", "version", "words"),
    [
        ("darwin", "x86_64", "14.5", "Intel Mac"),
        ("darwin", "arm64", "13.6.1", "macOS 14"),
        ("darwin", "arm64", "26.0", None),
        ("win32", "win-arm64", "", "AMD64"),
        ("win32", "win-amd64", "", None),
        ("linux", "x86_64", "2.17", "glibc 2.28"),
        ("linux", "x86_64", "", "Alpine"),
        ("linux", "x86_64", "2.28", None),
        ("linux", "armv7l", "2.36", "armv7l"),
        ("linux", "aarch64", "2.36", "compiler"),
    ],
)
def test_a_system_without_wheels_is_refused_before_anything_is_made(system, machine, version, words, script, capsys):
    script["sys"] = SimpleNamespace(platform=system, stderr=sys.stderr, exit=sys.exit)
    script["shutil"], script["sysconfig"] = mock.Mock(which=lambda _: None), mock.Mock(get_platform=lambda: machine)
    script["platform"] = SimpleNamespace(
        machine=lambda: machine, mac_ver=lambda: [version], libc_ver=lambda: (version and "glibc", version)
    )
    if words is None:
        assert script["why_it_cannot_run"](False) is None
    else:
        with pytest.raises(SystemExit):
            script["main"]()
        assert words in capsys.readouterr().err and not Path(".venv").exists()


@pytest.mark.parametrize("version", [(3, 9), (3, 15)])
def test_uv_is_asked_for_a_python_that_works(version, script, monkeypatch, capsys):
    script["sys"] = SimpleNamespace(version_info=version, executable="/no/python", stderr=sys.stderr, exit=sys.exit)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    with pytest.raises(SystemExit):
        script["make_venv"]()
    assert "Install Python 3.11 to 3.14" in capsys.readouterr().err
    program("bin/uv", 'echo "$@" > log')
    script["make_venv"]()
    allowed = SpecifierSet(Path("log").read_text().split()[-2])
    assert list(allowed.filter(["3.10.9", "3.11.0", "3.14.3", "3.15.0"])) == ["3.11.0", "3.14.3"]


@pytest.mark.parametrize("target", ["environment", "demo", "lab", "test", "test-slow", "lint"])
def test_only_the_checks_install_their_tools(target):
    shutil.copytree(ROOT / "scripts", "scripts")
    Path("environment.yml").touch(), Path("pyproject.toml").touch()
    planned = subprocess.run(["make", "-n", "-f", ROOT / "Makefile", target], capture_output=True, text=True).stdout
    assert "build_environment.sh" in planned and ("--dev" in planned) == target.startswith(("test", "lint"))
