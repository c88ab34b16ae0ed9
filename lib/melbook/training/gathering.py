"""Divide work among ranks, and merge what they find. With no process group, each function does the obvious."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from torch import Tensor, distributed

from melbook.checkpoint.conversion import write_torch
from melbook.checkpoint.stored import map_leaves
from melbook.errors import MelbookError
from melbook.files.writing import PathLike, write_json

Results = Sequence[Any] | Mapping[Any, Any]
_GAP = object()


def _place() -> tuple[int, int]:
    joined = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)


def _from_all(value: Any) -> list[Any]:
    everyone = [value] * _place()[1]
    if len(everyone) > 1:
        distributed.all_gather_object(everyone, value)
    return everyone


def shard(count: int) -> list[int]:
    """Return the indices, out of `range(count)`, that this rank should work on.

    All ranks get equally many, so short shares are padded with repeats, as by torch's DistributedSampler.
    """
    rank, size = _place()
    return [index % count for index in range(rank, -(-count // size) * size, size)]


def _part(results: Results, indices: Sequence[int] | None) -> dict[str, Any]:
    items = dict(results) if isinstance(results, Mapping) else list(results)
    on_cpu = map_leaves(items, lambda leaf: leaf.detach().cpu() if isinstance(leaf, Tensor) else leaf)
    return {"results": on_cpu, "indices": None if indices is None else [int(index) for index in indices]}


def _dealt_back(shares: list[Any]) -> list[Any]:
    """One from each rank in turn, which undoes the way that the items were dealt out."""
    return [item for turn in zip_longest(*shares, fillvalue=_GAP) for item in turn if item is not _GAP]


def _merge(parts: list[dict[str, Any]], total: int | None) -> Any:
    """Every rank runs this on the same parts, so a mistake on one raises on all, and none is left waiting."""
    shares = [part["results"] for part in parts]
    if len({(type(part["results"]), part["indices"] is None) for part in parts}) > 1:
        raise MelbookError(
            "Every rank must pass the same kind of results: all lists or all dicts, all with indices or none."
        )
    if isinstance(shares[0], dict):
        merged: dict[Any, Any] = {}
        for key, value in _dealt_back([share.items() for share in shares]):
            merged.setdefault(key, value)
        return merged
    if parts[0]["indices"] is not None:
        if any(len(part["indices"]) != len(part["results"]) for part in parts):
            raise MelbookError("indices must have one entry for each result.")
        by_index = dict(reversed(_dealt_back([zip(part["indices"], part["results"], strict=True) for part in parts])))
        items = [by_index[index] for index in sorted(by_index)]
    else:
        items = _dealt_back(shares)
    if total is not None and not 0 <= len(items) - total < len(parts):
        raise MelbookError(f"total is {total}, but the {len(parts)} rank(s) have {len(items)} results.")
    return items[:total]


def gather(results: Results, *, total: int | None = None, indices: Sequence[int] | None = None) -> Any:
    """Merge the results of all ranks into one list or dict, in the order that one process would have made them.

    Every rank must call it, and every rank gets the whole result. A dict keeps each key once. To drop the repeats that
    `shard` adds to a list, give `total`, the true number of items. For a shuffled sampler give `indices` instead, which
    is each result's place in the data.
    """
    return _merge(_from_all(_part(results, indices)), total)


def gather_to_file(
    results: Results, path: PathLike, *, total: int | None = None, indices: Sequence[int] | None = None
) -> Any:
    """Do what `gather` does, and have the first rank write the result to `path`, a `.json`, `.pt` or `.pth` file."""
    path = Path(path)
    if path.suffix not in (".json", ".pt", ".pth"):
        raise MelbookError(f"{path} must end in .json, .pt or .pth.")
    merged = gather(results, total=total, indices=indices)
    if _place()[0] == 0:
        (write_json if path.suffix == ".json" else write_torch)(path, merged)
    _from_all(None)  # so that every rank can read the file once this returns
    return merged
