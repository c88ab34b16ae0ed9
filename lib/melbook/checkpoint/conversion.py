"""Write a checkpoint in another dialect, or the average of several."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.checkpoint.comparison import pair_keys
from melbook.checkpoint.contents import Checkpoint, files_of, other_models, training_state
from melbook.checkpoint.dialects import OwnNames
from melbook.checkpoint.keys import old_weight_norm_name
from melbook.checkpoint.native import write_native
from melbook.checkpoint.reader import read_checkpoint, read_together
from melbook.checkpoint.safetensors_file import storable, write_safetensors
from melbook.checkpoint.stored import loaded
from melbook.checkpoint.text_report import TextReport, printable, size_text
from melbook.errors import MelbookError, WriteError, check_choice, first_few
from melbook.files.writing import PathLike, atomic_path, protect_inputs

TARGETS = ("safetensors", "torch", "melbook", "animegan", "rvc-training")


@dataclass(frozen=True, repr=False)
class Written(TextReport):
    path: Path
    format: str
    left_out: tuple[str, ...] = ()
    """The source's entries that the new file does not have."""

    def __fspath__(self) -> str:
        return str(self.path)

    def lines(self) -> list[str]:
        left_out = [f"Left out: {printable(', '.join(self.left_out), 500)}."] * bool(self.left_out)
        return [f"Wrote {self.path} ({self.format}, {size_text(self.path.stat().st_size)}).", *left_out]


def to_half(weights: Mapping[str, Tensor], remedy: str = "Leave fp16 out.") -> dict[str, Tensor]:
    """Floats as fp16, and the rest as they are. A value that would become infinite is refused."""
    halves = {name: tensor.half() if tensor.is_floating_point() else tensor for name, tensor in weights.items()}
    infinite = (name for name, half in halves.items() if half.is_floating_point() and half.isinf().any())
    if overflowing := [name for name in infinite if (halves[name].isinf() & weights[name].double().isfinite()).any()]:
        raise MelbookError(f"fp16 cannot hold values above 65504, as in {first_few(overflowing)}. {remedy}")
    return halves


def _portable(value: Any) -> Any:
    """In the types that `torch.load(weights_only=True)` accepts."""
    if isinstance(value, Counter):  # MultiStepLR's milestones
        return Counter(_portable(dict(value)))
    if isinstance(value, dict | Namespace):
        return {
            _portable(key): _portable(item) for key, item in (value if isinstance(value, dict) else vars(value)).items()
        }
    if isinstance(value, list | tuple | set | frozenset):
        return (tuple if isinstance(value, tuple) else list)(map(_portable, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value if value is None or isinstance(value, Tensor | str | bytes | int | float) else str(value)


def write_torch(path: PathLike, contents: Any) -> None:
    with atomic_path(path) as partial:
        try:
            with partial.open("wb") as file:
                torch.save(_portable(contents), file)
        except RuntimeError as error:  # how torch reports a full disk
            raise WriteError(f"Cannot write {path}: {error.__context__ or error}") from error


def _default_target(source: Checkpoint, out: PathLike) -> str:
    dialect = "state-dict" if source.prefix else source.format
    if Path(out).suffix == ".safetensors":
        return "melbook" if dialect.startswith("melbook") else "safetensors"
    return dialect if dialect in ("animegan", "rvc-training") else "torch"


def _write(source: Checkpoint, weights: dict[str, Tensor], fields: dict[Any, Any], out: PathLike, to: str) -> Written:
    """`fields` are those of the source's that are still wanted."""
    if source.prefix:  # the fields describe the whole, and not this part of it
        source, fields = replace(source, format="state-dict", _own_names=OwnNames(), version=0), {}
    if (source.format, to) != ("melbook-voice", "melbook"):  # a voice needs all its fields
        fields = {key: value for key, value in fields.items() if value is not None}
    epoch_key, kept = "iteration" if "iteration" in fields else "epoch", set(fields)
    if to == "melbook":
        kind = source.format.partition("melbook-")[2] or "checkpoint"
        write_native(out, kind, weights, loaded(fields), version=source.version)
    elif to == "safetensors":
        simple = {
            str(key): value
            for key, value in fields.items()
            if isinstance(value, str | int | float) and not str(key).startswith("melbook")
        }
        metadata = {key: value if isinstance(value, str) else json.dumps(value) for key, value in simple.items()}
        write_safetensors(out, storable(weights), metadata)
        kept = set(simple)
    elif to == "animegan":
        optimizer = {"optimizer_state_dict": loaded(fields["optimizer"])} if "optimizer" in fields else {}
        write_torch(out, {"model_state_dict": weights, "epoch": loaded(fields.get(epoch_key)), **optimizer})
        kept = {epoch_key, "optimizer"}
    elif to == "rvc-training":
        model = {old_weight_norm_name(key): tensor for key, tensor in weights.items()}
        rest = {
            "iteration": fields.get(epoch_key, 0),
            "optimizer": fields.get("optimizer"),
            "learning_rate": fields.get("learning_rate", 1e-4),
        }
        write_torch(out, {"model": model, **loaded(rest)})
        kept = {epoch_key, "optimizer", "learning_rate"}
    else:
        kept -= {"format"} if source.container == "safetensors" else set()
        rest = loaded({key: value for key, value in fields.items() if key in kept})
        write_torch(out, source._own_names.restore(weights, rest))
    had = (key for key, value in source.fields.items() if value is not None and key != "format")
    left_out = tuple(str(key) for key in had if key not in kept or key not in fields)
    return Written(Path(out), to, left_out + source.outside_prefix)


def _without(source: Checkpoint, unwanted: Sequence[Any]) -> dict[Any, Any]:
    return {key: value for key, value in source.fields.items() if key not in unwanted}


def convert_checkpoint(
    source: PathLike | Checkpoint,
    out: PathLike,
    *,
    to: str | None = None,
    strip_optimizer: bool = False,
    fp16: bool = False,
    key: str | None = None,
    prefix: str | None = None,
) -> Written:
    """Write the checkpoint `source` to `out` in another format.

    - `to` is `safetensors`, `torch`, `melbook`, `animegan` or `rvc-training`. By default the ending of `out` chooses
      the kind of file, and the contents keep their arrangement where they can.
    - `strip_optimizer` leaves out the training state.
    - `fp16` stores the model's weights, and nothing else, as 16-bit floats.
    - `key` writes only that model of the file. `prefix` writes only the tensors under it, and takes it off their keys.
    """
    checkpoint = read_checkpoint(source, key=key, prefix=prefix)
    to = to or _default_target(checkpoint, out)
    check_choice("to", to, TARGETS)
    protect_inputs(out, *files_of(checkpoint))
    fields = _without(checkpoint, training_state(checkpoint) * strip_optimizer + other_models(checkpoint) * bool(key))
    weights = to_half(checkpoint.weights) if fp16 else loaded(checkpoint.tensors)  # a plain copy keeps its 8 bits
    return _write(checkpoint, weights, fields, out, to)


def _keys_like(last: Checkpoint, other: Checkpoint) -> dict[str, str]:
    paired = pair_keys(last, other)
    wrong = [
        key
        for key, tensor in last.tensors.items()
        if key not in paired or other.tensors[paired[key]].shape != tensor.shape
    ]
    wrong += set(other.tensors) - set(paired.values())
    if last.format == other.format and last.version != other.version:
        raise MelbookError(
            f"{other.path} and {last.path} differ in format version. Open the older in Python and save it again, as "
            "load_voice(old).save(new) does for a voice."
        )
    if last.format == "melbook-voice":
        wrong += [name for name in ("text", "mel", "speakers") if other.fields.get(name) != last.fields.get(name)]
    if last.format == "rvc-voice" and other.fields.get("sr") != last.fields.get("sr"):
        wrong.append("sr")
    if wrong:
        raise MelbookError(f"{other.path} and {last.path} are not the same model: they differ in {first_few(wrong)}.")
    return paired


def average_checkpoints(
    sources: Iterable[PathLike | Checkpoint],
    out: PathLike,
    *,
    weights: Sequence[float] | None = None,
    key: str | None = None,
    prefix: str | None = None,
) -> Written:
    """Write the mean of several checkpoints' weights to `out`. `weights` gives each file a share, by default equal.

    Integer tensors and the metadata come from the last file. The training state is left out, and so is any model but
    the one under `key`. `prefix` is taken off the keys of whichever files have it.
    """
    sources = [sources] if isinstance(sources, str | Path) else list(sources)
    if len(sources) < 2:
        raise MelbookError("Averaging needs at least two checkpoints.")
    shares = np.ones(len(sources)) if weights is None else np.array(weights, dtype=float)
    if len(shares) != len(sources) or not (np.isfinite(shares).all() and shares.min() >= 0 and shares.sum() > 0):
        raise MelbookError(
            f"weights needs {len(sources)} numbers, none negative and not all zero. "
            "`melbook checkpoint average` takes --weight once for each file."
        )
    checkpoints = [each.scaled() for each in read_together(sources, key, prefix)]
    protect_inputs(out, *files_of(*checkpoints))
    last = checkpoints[-1]
    names = [_keys_like(last, checkpoint) for checkpoint in checkpoints]
    averaged = {}
    # One tensor at a time, so that memory does not grow with the number of files.
    for name, stored in last.tensors.items():
        if not (stored.dtype.is_floating_point or stored.dtype.is_complex):
            averaged[name] = stored.load()
            continue
        total = torch.zeros(stored.shape, dtype=stored.dtype if stored.dtype.itemsize >= 4 else torch.float32)
        for checkpoint, paired, share in zip(checkpoints, names, shares / shares.sum(), strict=True):
            total.add_(checkpoint.tensors[paired[name]].load().to(total.dtype), alpha=share)
        averaged[name] = total.to(stored.dtype)
    fields = _without(last, training_state(last) + other_models(last))
    return _write(last, averaged, fields, out, _default_target(last, out))
