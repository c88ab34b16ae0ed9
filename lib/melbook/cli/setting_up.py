"""`melbook init` and `melbook doctor`."""

import importlib
import os
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import click

from melbook.errors import MelbookError, counted
from melbook.files.commands import command_line, pip_install
from melbook.files.places import bundled, cache_folder
from melbook.files.writing import write_bytes


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
def init(folder: Path) -> None:
    """Copy the course's notebooks into DIR, to read and change. No file there is overwritten."""
    from melbook.runs.notebooks import course_notebooks

    root = bundled("notebooks")
    sources = [*course_notebooks().values(), root / "README.md", *sorted(bundled("sweeps").glob("*.yaml"))]
    copies = {
        folder / path.relative_to(root if path.is_relative_to(root) else root.parent): path.read_bytes()
        for path in sources
    }
    kept = [
        target
        for target, content in copies.items()
        if target.exists() and (target.is_dir() or target.read_bytes() != content)
    ]
    for target in copies.keys() - kept:
        write_bytes(target, copies[target])
    for target in kept:
        click.echo(f"Kept your own {target}")
    click.echo(f"Copied {counted(len(copies) - len(kept), 'file')}. Open them with: jupyter lab {folder}")


def _version(module: str) -> Callable[[], str]:
    return lambda: str(getattr(importlib.import_module(module), "__version__", "present"))


def _device() -> str:
    import torch

    from melbook.training.devices import choose_device

    with warnings.catch_warnings(action="ignore"):  # the line on the GPU says more
        device = choose_device()
    if device.type == "cuda":
        return f"{device}, {torch.cuda.get_device_name(device)}"
    return f"{device}, {torch.get_num_threads()} threads"


def _gpu_advice() -> str | None:
    """Why the machine's GPU is not used, and what to do. None if it is used, or there is none."""
    import torch

    from melbook.training import drivers
    from melbook.training.devices import count_devices, device_fault

    listed = [torch.device(kind, index) for kind in ("cuda", "mps") for index in range(count_devices(kind))]
    faults, cards = [device_fault(device) for device in listed], drivers.find_cards()
    if None in faults:
        return None
    if not cards:
        if shutil.which("nvidia-smi"):
            return "nvidia-smi is here, but reports no card. Remedy: if you have one, install its driver and restart."
        return (
            f"torch cannot use {listed[0]} ({faults[0]}). Remedy: update its driver or the system." if listed else None
        )
    build = drivers.best_build(cards)
    if not build.cuda:
        return f"{drivers.why_no_build(cards[0])}."
    card = next(drivers.describe(card) for card in cards if drivers.runs_on(build, card))
    if torch.version.cuda and not listed and "CUDA_VISIBLE_DEVICES" in os.environ:
        return f"CUDA_VISIBLE_DEVICES hides {card}. Remedy: unset it."
    built_for = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU"
    problem = f"torch {torch.__version__} is built for {built_for}, and cannot use {card}"
    problem += f": {faults[0]}." if faults else "."
    if torch.version.cuda == build.cuda:
        return f"{problem} This build suits the card. Remedy: stop what else is using it, or restart."
    if Path(sys.prefix, "conda-meta").is_dir():
        return f"{problem} Remedy: build the conda environment again on this machine (delete .venv, and run make)."
    return f"{problem} Remedy: {command_line(sys.executable, '-m', 'pip', 'install', *build.pip_arguments())}"


def _sound_codecs() -> str:
    import soundfile

    if missing := {"WAV", "FLAC", "OGG", "MP3", "NIST"} - set(soundfile.available_formats()):
        raise MelbookError(f"libsndfile lacks {', '.join(missing)}")
    return f"WAV, FLAC, Vorbis, Opus, MP3, SPHERE (libsndfile {soundfile.__libsndfile_version__})"


def _video_codecs() -> str:
    import av

    wanted = ("aac", "h264", "libx264", "libopenh264", "libvpx-vp9", "libopus")
    found = [name for name in wanted if name in av.codecs_available]
    if not {"aac", "h264"} <= set(found) or not {"libx264", "libopenh264"} & set(found):
        raise MelbookError(f"FFmpeg has only {', '.join(found)}")
    return f"{', '.join(found)} (PyAV {av.__version__})"


def _espeak() -> str:
    from melbook.text.espeak import languages, phonemise

    phonemise("hello", "en-us")
    return f"{len(languages())} languages"


def _rater() -> str:
    from melbook.speech.evaluate.rater import Rater

    Rater()
    return "Distill-MOS"


def _cache() -> str:
    probe = cache_folder("probe")
    write_bytes(probe, b"")
    probe.unlink(missing_ok=True)
    return str(probe.parent)


# What is checked, how, whether melbook needs it, and the remedy.
_CHECKS: list[tuple[str, Callable[[], str], bool, str]] = [
    ("python", lambda: sys.version.split()[0], True, ""),
    ("melbook", _version("melbook"), True, ""),
    ("torch", _version("torch"), True, "pip install 'torch>=2.10'"),
    ("device", _device, True, "reinstall torch"),
    *(
        (name, _version(name), True, f"pip install {name}")
        for name in ("numba", "papermill", "jupyterlab", "transformers")
    ),
    ("espeak", _espeak, True, "pip install piper-tts"),
    ("praat", _version("parselmouth"), True, "pip install praat-parselmouth"),
    ("opencv", _version("cv2"), True, "pip install opencv-python-headless"),
    ("audio codecs", _sound_codecs, True, "pip install --upgrade soundfile"),
    ("video codecs", _video_codecs, True, "pip install --force-reinstall av"),
    ("cache", _cache, True, "set MELBOOK_CACHE to a folder that you can write to"),
    (
        "timm",
        _version("timm"),
        False,
        "only train_style needs it: install timm, and a torchvision that matches your torch",
    ),
    ("s3fs", _version("s3fs"), False, "only s3:// sources need it: pip install s3fs"),
    (
        "torchaudio",
        _version("torchaudio"),
        False,
        "only the rater and some tests need it: install one that matches your torch",
    ),
    ("rater", _rater, False, "only opinion scores need it: pip install distillmos, beside a working torchaudio"),
]


@click.command()
def doctor() -> None:
    """Report the device, versions and codecs, with the remedy for what is missing. Exits 1 if melbook cannot work."""
    healthy = True
    for name, check, needed, remedy in _CHECKS:
        try:
            click.echo(f"ok       {name}: {check()}")
            if check is _device and (advice := _gpu_advice()):
                click.echo(f"UNUSED   gpu: {advice}")
        except Exception as error:  # a broken installation can fail in any way
            cause, remedy = str(error).partition("\n")[0][:100], remedy.replace("pip install", pip_install())
            click.echo(f"{'MISSING' if needed else 'absent '}  {name}: {cause}. Remedy: {remedy}.")
            healthy = healthy and not needed
    sys.exit(0 if healthy else 1)
