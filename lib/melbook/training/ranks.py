"""One process's place among those that train together. Alone, every method is trivial."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    writes: bool = True
    """The first process of each node keeps that node's run folder."""
    group: Any = None
    """A gloo group, so that agreeing on the time never waits for a GPU."""

    @classmethod
    def joined(cls) -> "Ranks":
        group = distributed.new_group(backend="gloo")
        return cls(distributed.get_rank(), distributed.get_world_size(), os.environ["LOCAL_RANK"] == "0", group)

    def share(self, indices: list[int]) -> list[int]:
        """This rank's part of a batch. One too small to go round is repeated, so that every rank takes every step."""
        return (indices * (self.size if len(indices) < self.size else 1))[self.rank :: self.size]

    def highest(self, *values: float) -> list[float]:
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX, self.group)
        return tensor.tolist()

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values, group=self.group)
        return values / self.size

    def from_first(self, value: Any) -> Any:
        holder = [value]
        if self.size > 1:
            distributed.broadcast_object_list(holder, 0, self.group)
        return holder[0]
