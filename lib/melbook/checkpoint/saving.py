"""Save training state, and keep a folder of saves in which a good one always survives."""

import random
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from melbook.checkpoint.contents import Checkpoint
from melbook.checkpoint.native import write_native
from melbook.checkpoint.reader import read_checkpoint
from melbook.errors import MelbookError, check_positive, warn
from melbook.files.writing import PARTIAL_SUFFIX, PathLike


def on_device_of(state: Mapping[str, Any]) -> torch.cuda.device:
    """Make the GPU that holds these weights the current one, whose random state is captured and restored."""
    on_gpu = (value.device for value in state.values() if isinstance(value, Tensor) and value.is_cuda)
    return torch.cuda.device(next(on_gpu, -1))


def capture_random_state() -> dict[str, Any]:
    state = {"python": random.getstate(), "numpy": np.random.get_state(), "torch": torch.get_rng_state()}
    if torch.cuda.is_initialized():
        state["cuda"] = torch.cuda.get_rng_state()
    if torch.backends.mps.is_available():
        state["mps"] = torch.mps.get_rng_state()
    return state


def restore_random_state(state: Mapping[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if "cuda" in state and torch.cuda.is_available():
        torch.cuda.set_rng_state(state["cuda"])
    if "mps" in state and torch.backends.mps.is_available():
        torch.mps.set_rng_state(state["mps"])


def _state_of(holder: Any) -> Any:
    if isinstance(holder, Sequence):
        return [_state_of(each) for each in holder]
    return holder.state_dict() if hasattr(holder, "state_dict") else holder


def plain_extra_state(entries: Mapping[str, Any]) -> dict[str, Any]:
    """What modules gave through `get_extra_state`, and is stored among the fields because it is not a tensor."""
    return {
        name: value
        for name, value in entries.items()
        if str(name).endswith("_extra_state") and not isinstance(value, Tensor)
    }


def save_checkpoint(
    path: PathLike,
    model: nn.Module | Mapping[str, Tensor],
    *,
    optimizer: Any = None,
    scheduler: Any = None,
    step: int | None = None,
    epoch: int | None = None,
    extras: Mapping[str, Any] | None = None,
) -> Path:
    """Save a model, or its state dict, to a safetensors file with checksums, and return the path.

    The file also gets the date, the state of the random generators, the model's `r` (frames per decoder step), the
    learning rate, and whichever other arguments you give. `optimizer` and `scheduler` may be lists. `extras` is a dict
    of your own values. A save that fails leaves any old file as it was.
    """
    state = _state_of(model)
    with on_device_of(state):
        random_state = capture_random_state()
    fields = {
        "step": step,
        "epoch": epoch,
        "r": getattr(model, "r", None),
        "learning_rate": float(optimizer.param_groups[0]["lr"]) if hasattr(optimizer, "param_groups") else None,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "extras": dict(extras or {}),
        "optimizer": _state_of(optimizer),
        "scheduler": _state_of(scheduler),
        "random_state": random_state,
    }
    extra_state = plain_extra_state(state)
    weights = {name: value for name, value in state.items() if name not in extra_state}
    write_native(path, "checkpoint", weights, fields | extra_state)
    return Path(path)


class CheckpointFolder:
    """A folder of one training's checkpoints, each named by its step.

    It keeps the last `keep` of them, and also the one with the lowest score.
    """

    def __init__(self, folder: PathLike, *, keep: int = 3) -> None:
        check_positive(keep=keep)
        self.folder, self.keep = Path(folder), keep

    def _steps(self) -> dict[Path, int]:
        found = {path: re.fullmatch(r"step-(\d+)\.safetensors", path.name) for path in self.folder.glob("step-*")}
        return {path: int(match[1]) for path, match in found.items() if match}

    def paths(self) -> list[Path]:
        """Return the checkpoints' paths, oldest first."""
        steps = self._steps()
        return sorted(steps, key=steps.__getitem__)

    def _by_score(self) -> list[Path]:
        scores = {}
        for path in self.paths():
            with suppress(MelbookError, KeyError):
                scores[path] = read_checkpoint(path).fields["extras"]["score"]
        return sorted((path for path in scores if np.isfinite(scores[path])), key=scores.__getitem__)

    def save(
        self, model: nn.Module | Mapping[str, Tensor], *, step: int, score: float | None = None, **state: Any
    ) -> Path:
        """Save a checkpoint for `step`, and return its path. `score` is a measure for which lower is better.

        `state` is passed to `save_checkpoint`. Older files are removed only once the new one is safely on disk.
        """
        if score is not None:
            state["extras"] = {**(state.get("extras") or {}), "score": float(score)}
        for leftover in (*self.folder.glob(f".step-*{PARTIAL_SUFFIX}"), *self.folder.glob(".tmp??????")):
            leftover.unlink(missing_ok=True)  # from a save that was killed
        path = save_checkpoint(self.folder / f"step-{step:08d}.safetensors", model, step=step, **state)
        steps = self._steps()
        earlier = [each for each in self.paths() if steps[each] <= step]
        for old in set(earlier[: -self.keep]) - set(self._by_score()[:1]):
            with suppress(PermissionError):  # Windows, while a reader has it open; the next save removes it
                old.unlink(missing_ok=True)
        return path

    def _first_good(self, paths: list[Path]) -> Checkpoint | None:
        for path in paths:
            try:
                checkpoint = read_checkpoint(path)
                if checkpoint.format != "melbook":
                    raise MelbookError(f"{path} is not a melbook checkpoint.")
                checkpoint.check_data()
                return checkpoint
            except MelbookError as error:
                if path == paths[-1]:
                    raise MelbookError(f"No checkpoint in {self.folder} is whole. {error}") from error
                warn(f"{error} Falling back to {paths[paths.index(path) + 1].name}.")
        return None

    def latest(self) -> Checkpoint | None:
        """Open the newest undamaged checkpoint, with a warning for each damaged one. Return None if there are none."""
        return self._first_good(self.paths()[::-1])

    def best(self) -> Checkpoint | None:
        """Open the undamaged checkpoint with the lowest score. Return None if none has a score."""
        return self._first_good(self._by_score())
