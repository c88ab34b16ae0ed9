"""How two checkpoints differ."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from melbook.checkpoint.contents import Checkpoint, other_models
from melbook.checkpoint.keys import bare_name, match_keys
from melbook.checkpoint.reader import read_together
from melbook.checkpoint.text_report import TextReport, columns, printable
from melbook.errors import counted, first_few, warn
from melbook.files.writing import PathLike

_SHOWN = 15
_CHUNK = 1 << 22


@dataclass(frozen=True, repr=False)
class Difference(TextReport):
    only_in_first: tuple[str, ...]
    only_in_second: tuple[str, ...]
    misshaped: dict[str, tuple[tuple[int, ...], tuple[int, ...]]]
    drift: dict[str, float]
    """Per shared tensor: the norm of the change over the first file's norm (the second's where that is zero)."""

    @property
    def identical(self) -> bool:
        return not (self.only_in_first or self.only_in_second or self.misshaped or any(self.drift.values()))

    def lines(self) -> list[str]:
        if self.identical:
            return [
                f"All {len(self.drift)} tensors are identical." if len(self.drift) > 1 else "The tensor is identical."
            ]
        changed = sorted((key for key in self.drift if self.drift[key]), key=lambda key: -self.drift[key])
        verb = "differs" if len(changed) == 1 else "differ"
        lines = [f"{len(changed)} of {counted(len(self.drift), 'shared tensor')} {verb}."]
        lines = lines if self.drift else ["The two share no tensor of the same name and shape."]
        shapes = [f"{key} {first} -> {second}" for key, (first, second) in self.misshaped.items()]
        for title, keys in (
            ("Only in the first", self.only_in_first),
            ("Only in the second", self.only_in_second),
            ("Of another shape", shapes),
        ):
            lines += [f"{title} ({len(keys)}): {printable(first_few(keys, 8), 800)}"] * bool(keys)
        rows = [(key, f"{self.drift[key]:.3g}") for key in changed[:_SHOWN]]
        return lines + columns([("tensor", "relative drift"), *rows]) * bool(rows)


def pair_keys(first: Checkpoint, second: Checkpoint) -> dict[str, str]:
    """The first file's keys to the second's, whatever wrappers either was saved under."""
    if first.tensors.keys() == second.tensors.keys():
        return {key: key for key in first.tensors}
    bare = {key: bare_name(key) for key in first.tensors}
    return match_keys(second.tensors, bare if len(set(bare.values())) == len(bare) else {key: key for key in bare})


def _drift(first: Tensor, second: Tensor) -> float:
    wide = torch.complex128 if first.is_complex() or second.is_complex() else torch.float64
    squares = torch.zeros(3, dtype=torch.float64)
    for a, b in zip(first.flatten().split(_CHUNK), second.flatten().split(_CHUNK), strict=True):
        a, b = a.to(wide), b.to(wide)
        change = torch.where((a == b) | (a.isnan() & b.isnan()), 0, a - b)
        if not change.isfinite().all():
            return math.inf
        squares += torch.stack([each.abs().nan_to_num(0, 0).square().sum() for each in (change, a, b)])
    change_norm, first_norm, second_norm = squares.sqrt().tolist()
    return change_norm / (first_norm or second_norm or 1)


def diff_checkpoints(
    first: PathLike | Checkpoint, second: PathLike | Checkpoint, *, key: str | None = None, prefix: str | None = None
) -> Difference:
    """Compare the weights of two checkpoints, key by key. Only one pair of tensors is in memory at a time.

    Print the result, or use its `identical`, `only_in_first`, `only_in_second`, `misshaped` and `drift`. The drift is
    each tensor's change relative to its norm, which `melbook.plot.plot_drift` draws. `key` picks the model in files
    that hold several, and `prefix` is taken off the keys of whichever file has it.
    """
    ours, theirs = (each.scaled() for each in read_together([first, second], key, prefix))
    if key is None and (others := other_models(ours)):
        warn(
            f"{ours.path} also holds {printable(first_few(others))}. To compare that, name it: "
            "`melbook checkpoint diff` takes --key, and diff_checkpoints takes key=."
        )
    paired = pair_keys(ours, theirs)
    pairs = {name: (tensor, theirs.tensors[paired[name]]) for name, tensor in ours.tensors.items() if name in paired}
    used = set(paired.values())
    return Difference(
        only_in_first=tuple(key for key in ours.tensors if key not in paired),
        only_in_second=tuple(key for key in theirs.tensors if key not in used),
        misshaped={key: (a.shape, b.shape) for key, (a, b) in pairs.items() if a.shape != b.shape},
        drift={key: _drift(a.load(), b.load()) for key, (a, b) in pairs.items() if a.shape == b.shape},
    )
