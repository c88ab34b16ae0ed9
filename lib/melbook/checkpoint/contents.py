"""A checkpoint, whoever wrote it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor

from melbook.checkpoint.dialects import OwnNames, is_model, is_optimizer
from melbook.checkpoint.scales import with_scales
from melbook.checkpoint.stored import StoredTensor, loaded, stored_tensors

TRAINING_STATE = ("optimizer", "scheduler", "random_state")


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoint:
    """An opened checkpoint file, as `read_checkpoint` returns it.

    Its tensors are read, and checked against any checksums, only when `weights` or the like is first used.
    """

    path: Path
    format: str
    """The dialect: `melbook`, `melbook-voice`, `melbook-vocoder`, `melbook-generator`,
    `state-dict`, `wrapped`, `lightning`, `safetensors`, `sharded`, `animegan`, `rvc-training`, `rvc-voice` or
    `mozilla-tf`."""
    container: str
    """`safetensors`, `torch-zip`, `torch-legacy` or `pickle`."""
    tensors: dict[str, StoredTensor]
    """The model's state dict, unread: each value has a `dtype`, a `shape` and `load()`."""
    fields: dict[Any, Any] = field(default_factory=dict)
    """Everything else, with any tensors unread."""
    placeholders: tuple[str, ...] = ()
    """The classes and functions that the file names, and that were not imported."""
    checksummed: bool = False
    _own_names: OwnNames = field(default_factory=OwnNames)
    version: int = 0
    """The format version that `fields` and `tensors` follow, or 0 if melbook did not write the file."""
    shards: tuple[Path, ...] = ()
    """The files that hold the tensors, if `path` is their index."""
    prefix: str = ""
    """What was taken off the front of the keys."""
    outside_prefix: tuple[str, ...] = ()
    """The file's keys that do not begin with `prefix`, and so are not in `tensors`."""

    def __repr__(self) -> str:
        return f"Checkpoint({str(self.path)!r}, format={self.format!r}, tensors={len(self.tensors)})"

    @cached_property
    def weights(self) -> dict[str, Tensor]:
        """The model's state dict, on the CPU. 8-bit weights that have a scale are multiplied by it."""
        return loaded(self.scaled().tensors)

    def scaled(self, but: Collection[str] = ()) -> "Checkpoint":
        """Return a copy in whose `tensors` each scale is folded into its 8-bit weight, unless `but` names that."""
        return replace(self, tensors=with_scales(self.tensors, self.path, but))

    @cached_property
    def metadata(self) -> dict[Any, Any]:
        """The entries that are neither weights nor training state, such as `step`, `epoch`, `date` and `extras`."""
        training = training_state(self)
        return {key: loaded(value) for key, value in self.fields.items() if key not in training}

    @property
    def extras(self) -> dict[str, Any]:
        """The `extras` that were given to `save_checkpoint`."""
        return self.metadata.get("extras") or {}

    @cached_property
    def optimizer(self) -> Any:
        """The optimiser's state dict, a list of them, or None."""
        return loaded(self.fields.get("optimizer"))

    @cached_property
    def scheduler(self) -> Any:
        return loaded(self.fields.get("scheduler"))

    @cached_property
    def random_state(self) -> Any:
        return loaded(self.fields.get("random_state"))

    def check_data(self) -> None:
        """Read every tensor, one at a time, and raise an error if any is damaged."""
        for _, tensor in stored_tensors([self.tensors, self.fields]):
            tensor.load()


def files_of(*checkpoints: Checkpoint) -> list[Path]:
    return [path for checkpoint in checkpoints for path in (checkpoint.path, *checkpoint.shards)]


def training_state(checkpoint: Checkpoint) -> list[Any]:
    """The fields that serve only to resume training, whatever an optimiser is called."""
    if checkpoint.container == "safetensors":
        return [key for key in TRAINING_STATE if key in checkpoint.fields]
    return [key for key, value in checkpoint.fields.items() if key in TRAINING_STATE or is_optimizer(value)]


def other_models(checkpoint: Checkpoint) -> list[Any]:
    """The fields that hold a model besides the chosen one, such as `ema`."""
    if checkpoint.format == "melbook-voice":  # its vocoder is a part of it
        return []
    skipped = (*training_state(checkpoint), "extras", "callbacks")
    return [key for key, value in checkpoint.fields.items() if key not in skipped and is_model(value)]
