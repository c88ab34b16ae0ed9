"""Build .venv/ with venv and pip, on Linux, macOS or Windows. In a conda environment there, add what conda left out.

With --dev it also installs the tools for the tests and the lint. Any Python from 3.8 on can run it.
"""

from __future__ import annotations

import os
import platform
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PREFIX = ROOT / ".venv"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")  # those for which torch and onnxruntime have wheels


def stop(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)


def release(text: str) -> list[int]:
    return [int(part) for part in text.split(".")[:2] if part.isdigit()]


def why_it_cannot_run(with_conda: bool) -> str | None:
    """The systems for which torch, onnxruntime, PyAV, Praat or eSpeak has no wheel."""
    machine = platform.machine().lower()
    if sys.platform == "win32":
        if sysconfig.get_platform() != "win-amd64":
            return "On Windows, melbook needs the 64-bit Python for x86 (AMD64), even on an Arm PC. Install that one."
    elif sys.platform == "darwin":
        untried = "" if with_conda else " conda-forge may have the packages: to try, install micromamba and run make."
        if machine != "arm64" and untried:
            return (
                "melbook cannot be installed with pip on an Intel Mac, since PyTorch no longer supports one."
                f"{untried} If this Mac has Apple silicon, use a Python and a terminal that do not run under Rosetta."
            )
        if release(platform.mac_ver()[0]) < [14] and untried:
            return f"melbook needs macOS 14 or later, since PyTorch and PyAV do.{untried}"
    elif sys.platform != "linux" or machine not in ("x86_64", "aarch64"):
        return f"melbook cannot run on {sys.platform} for {machine}, since PyTorch does not."
    elif platform.libc_ver()[0] != "glibc" or release(platform.libc_ver()[1]) < [2, 28]:
        return "melbook needs a Linux with glibc 2.28 or later, such as Debian 10 or Ubuntu 20.04. Alpine will not do."
    elif machine == "aarch64" and not shutil.which("c++"):
        return "On Linux for Arm, pip has to compile Praat. Install a C++ compiler and Python's headers first."
    return None


def own_python() -> str:
    return str(PREFIX / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))


def succeeds(*command: str) -> bool:
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def is_usable() -> bool:
    """Whether .venv/ has a Python that the packages support, and has or can be given pip."""
    suits = succeeds(own_python(), "-c", f"import sys; assert '%d.%d' % sys.version_info[:2] in {PYTHONS}")
    return suits and (succeeds(own_python(), "-c", "import pip") or succeeds(own_python(), "-m", "ensurepip"))


def make_venv() -> None:
    """With this Python if it suits. Otherwise uv finds one on the machine that does, or downloads one."""
    version = "{}.{}".format(*sys.version_info[:2])
    if version in PYTHONS and succeeds(sys.executable, "-m", "venv", "--clear", str(PREFIX)):
        return
    wanted = f"Python {PYTHONS[0]} to {PYTHONS[-1]}, with its venv module"
    print(f"melbook needs {wanted}. This Python {version} will not do, so uv looks for another.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        if not shutil.which("uv"):
            succeeds(sys.executable, "-m", "pip", "install", "--target", folder, "uv")
        uv = shutil.which("uv") or shutil.which("uv", path=os.pathsep.join([f"{folder}/bin", f"{folder}/Scripts"]))
        shutil.rmtree(PREFIX, ignore_errors=True)
        request = f">={PYTHONS[0]},<={PYTHONS[-1]}.99"
        if not uv or subprocess.run([uv, "venv", "--no-project", "--seed", "--python", request, PREFIX]).returncode:
            stop(f"None was found. Install {wanted}, or uv, and run this again.")


def pip_install(*arguments: str, may_fail: bool = False) -> bool:
    command = [own_python(), "-m", "pip", "install", "--quiet", "--no-input", "--prefer-binary", *arguments]
    code = subprocess.run(command, cwd=ROOT, stderr=subprocess.DEVNULL if may_fail else None).returncode
    if code and not may_fail:
        stop(f"pip could not install {' '.join(arguments)}. Check the network and the free disk, and run this again.")
    return code == 0


def install_torch() -> None:
    drivers = runpy.run_path(str(ROOT / "lib/melbook/training/drivers.py"))
    cards = drivers["find_cards"]()
    build = drivers["best_build"](cards)
    from_pypi = [f"torch=={build.torch}", f"torchvision=={build.torchvision}"]
    if build.cuda:
        print(f"Installing torch {build.torch} for CUDA {build.cuda}, which is several gigabytes.", flush=True)
        pip_install(*build.pip_arguments())
        return
    for card in cards:
        print(f"{drivers['why_no_build'](card)}, so torch is installed for the CPU.", file=sys.stderr)
    torch, torchvision = build.packages()
    if sys.platform != "linux":  # only Linux has CUDA in PyPI's file
        pip_install(*from_pypi)
    # The CPU build saves several gigabytes. Where pip is set up to find it, no other index is asked.
    elif pip_install(torch, may_fail=True):
        if not pip_install(torch, torchvision, may_fail=True):
            print(
                "pip finds no torchvision for this torch, so train_style needs the option perceptual: random.",
                file=sys.stderr,
            )
    elif not pip_install("--retries", "1", *build.pip_arguments(), may_fail=True):
        pip_install(*from_pypi)


def main() -> None:
    with_conda = (PREFIX / "conda-meta").is_dir()
    if reason := why_it_cannot_run(with_conda):
        stop(reason)
    if not with_conda:
        if not is_usable():
            make_venv()
        install_torch()
    pip_install("--editable", ".[dev]" if "--dev" in sys.argv else ".")
    # These alone, since pip would replace torch to bring in a torchvision or a torchaudio of its own choosing.
    pip_install("--no-deps", "timm>=1.0", "distillmos>=0.9", "xls-r-sqa==0.1.0")


if __name__ == "__main__":
    main()
