"""Tensors that are still in their file, so that a checkpoint can be listed without being read."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from melbook.errors import MelbookError
from melbook.files.reading import open_file

MAX_HEADER_BYTES = 100_000_000
MAX_DEPTH = 30
MAX_DIMENSIONS = 32
MAX_DECLARED_BYTES = 64 << 30
"""For one tensor. A view or a compressed entry can declare far more than its file holds."""


def damaged(path: object, why: str) -> MelbookError:
    return MelbookError(f"{path} is damaged: {why}.")


def truncated(path: object) -> MelbookError:
    return MelbookError(f"{path} is truncated: it ends before its contents do. Copy or download it again.")


@dataclass(frozen=True, eq=False)
class StoredTensor:
    """`load()` reads the data, and checks it where the format has a checksum."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    load: Callable[[], Any]

    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.numel() * self.dtype.itemsize


def checked_shape(shape: Any, dtype: torch.dtype, path: object) -> tuple[int, ...]:
    sizes = tuple(shape)
    if len(sizes) > MAX_DIMENSIONS or not all(type(size) is int and 0 <= size < 2**62 for size in sizes):
        raise damaged(path, "a tensor has an impossible shape")
    if math.prod(size or 1 for size in sizes) * dtype.itemsize > MAX_DECLARED_BYTES:
        raise MelbookError(f"{path} declares a tensor over the limit of {MAX_DECLARED_BYTES >> 30} GiB.")
    return sizes


def read_span(path: Path, offset: int, size: int) -> Tensor:
    """`size` bytes of a file as a uint8 tensor."""
    data = torch.empty(size, dtype=torch.uint8)
    with open_file(path) as stream:
        stream.seek(offset)
        if stream.readinto(data.numpy()) != size:  # type: ignore[attr-defined]
            raise truncated(path)
    return data


def map_leaves(tree: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested dicts, lists and tuples with `change` applied to everything else."""
    if isinstance(tree, dict):
        changed = tree.copy()
        for key, value in tree.items():
            changed[key] = map_leaves(value, change)
        return changed
    if type(tree) in (list, tuple):
        return type(tree)(map_leaves(value, change) for value in tree)
    return change(tree)


def loaded(tree: Any) -> Any:
    """`tree` with its tensors read."""
    return map_leaves(tree, lambda leaf: leaf.load() if isinstance(leaf, StoredTensor) else leaf)


def stored_tensors(tree: Any, prefix: str = "") -> Iterator[tuple[str, StoredTensor]]:
    """Every tensor in `tree`, under its dotted path."""
    if isinstance(tree, StoredTensor):
        yield prefix, tree
    elif isinstance(tree, dict | list | tuple):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from stored_tensors(value, f"{prefix}.{key}" if prefix else str(key))
