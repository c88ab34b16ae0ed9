"""What several test files need."""

import base64
import importlib
import pkgutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch

from melbook.cli import main
from melbook.corpus import Example, collate
from melbook.speech import VoiceSpec, build_model

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
MELBOOK = str(Path(sys.executable).with_name("melbook"))

_TINY_ATTENTION = {"width": 16, "prenet_widths": (8, 8), "postnet_width": 8}
TINY = {
    "duration": {"width": 16, "encoder_depth": 1, "decoder_depth": 1},
    "transformer": _TINY_ATTENTION | {"hidden": 16},
    "tacotron2": _TINY_ATTENTION
    | {"query_width": 12, "decoder_width": 20, "attention_width": 8, "location_filters": 4},
}


def tiny_model(name="duration", corpus=None, **options):
    return build_model(name, corpus or VoiceSpec(), **TINY[name] | options)


def random_examples(sizes, seed=0, bins=80):
    """One example for each (tokens, frames), with a pitch that rises and is voiced in two frames of three."""
    random = np.random.default_rng(seed)
    return [
        Example(
            f"clip{index}",
            random.integers(8, 70, tokens),
            random.normal(size=(frames, bins)),
            pitch=np.stack([np.linspace(110, 190, frames), np.arange(frames) % 3 > 0], axis=1),
        )
        for index, (tokens, frames) in enumerate(sizes)
    ]


def random_batch(sizes=((7, 31), (4, 17)), **options):
    return collate(random_examples(sizes), **options)


def without_dropout(model):
    for module in model.modules():
        if hasattr(module, "rate"):
            module.rate = 0.0
    return model


def same_weights(first, second):
    first, second = (each.state_dict() if hasattr(each, "state_dict") else each for each in (first, second))
    return first.keys() == second.keys() and all(torch.equal(first[key].cpu(), second[key].cpu()) for key in first)


def tone(seconds=1.0, rate=16_000, hertz=440.0):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def vowel(hertz, rate=16_000):
    """Harmonics that fall away with height, at a pitch given for each sample."""
    phase, numbers = 2 * np.pi * np.cumsum(hertz) / rate, np.arange(1, int(0.45 * rate / hertz.max()))
    return (0.1 * (np.sin(phase[:, None] * numbers) / numbers).sum(axis=1)).astype(np.float32)


def cli(*arguments):
    """The exit code of a command, run in this process."""
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def melbook(*arguments, **options):
    return subprocess.run([MELBOOK, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)


def read_events(folder):
    """Everything that TensorBoard's own reader finds in a folder."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(folder), size_guidance={"images": 0, "audio": 0, "scalars": 0}).Reload()


def write_notebook(path, parameters, *cells):
    made = [nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})]
    made += [nbformat.v4.new_code_cell(cell) for cell in cells]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(cells=made, metadata={"kernelspec": kernel}), str(path))
    return Path(path)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


@contextmanager
def serving(handler):
    """The address of a loopback HTTP server."""
    quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), quiet) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Private(SimpleHTTPRequestHandler):
    """Serves the working folder to whoever has both the password and the token."""

    def do_GET(self):
        has_password = self.headers["Authorization"] == "Basic " + base64.b64encode(b"ann:SECRET1").decode()
        if has_password and self.path.endswith("?token=SECRET2"):
            super().do_GET()
        else:
            self.send_error(403)


def torchaudio_or_skip():
    try:
        import torchaudio
    except (ImportError, OSError):
        pytest.skip("torchaudio does not load beside this torch")
    return torchaudio


def public_names():
    packages = [f"melbook.{each.name}" for each in pkgutil.iter_modules([ROOT / "lib/melbook"]) if each.ispkg]
    for module in map(importlib.import_module, ["melbook", *packages]):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)
