"""Tensors that are still in their file, so that a checkpoint can be listed without being read."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from zlib_ng.zlib_ng import crc32, crc32_combine  # zlib's own would cost more than the read

from melbook.errors import MelbookError
from melbook.files.reading import open_file

MAX_HEADER_BYTES = 100_000_000
MAX_DEPTH = 30
MAX_DIMENSIONS = 32
MAX_DECLARED_BYTES = 64 << 30
"""For one tensor. A view or a compressed entry can declare far more than its file holds."""
_CHUNK_BYTES = 1 << 20  # checked while still in the cache
_WORTH_A_THREAD = 1 << 20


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


def read_span(path: Path, offset: int, size: int, crc: int | None = None) -> Tensor:
    """`size` bytes of a file as a uint8 tensor, checked against a zip's `crc` if there is one."""
    data = torch.empty(size, dtype=torch.uint8)
    content = data.numpy()

    def read(start: int, stop: int) -> int:
        running = 0
        with open_file(path) as stream:
            stream.seek(offset + start)
            for first in range(start, stop, _CHUNK_BYTES):
                chunk = content[first : min(stop, first + _CHUNK_BYTES)]
                if stream.readinto(chunk) != len(chunk):  # type: ignore[attr-defined]
                    raise truncated(path)
                running = crc32(chunk, running) if crc else 0
        return running

    if size < _WORTH_A_THREAD or torch.get_num_threads() < 2:
        found = read(0, size)
    else:  # the time that a second reader saves pays for the checking
        half = size // 2
        second = _helper(os.getpid()).submit(read, half, size)
        found = crc32_combine(read(0, half), second.result(), size - half)
    if crc and found != crc:
        raise damaged(path, f"the data at byte {offset:,} does not match its checksum")
    return data


@cache
def _helper(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(1)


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
