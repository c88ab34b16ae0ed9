"""Let a loss count the whole batch while several processes each hold a part of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

_PROCESSES = ContextVar("processes", default=1)


@contextmanager
def batch_shared_by(processes: int) -> Iterator[None]:
    token = _PROCESSES.set(processes)
    try:
        yield
    finally:
        _PROCESSES.reset(token)


def sum_over_batch(value: Tensor) -> Tensor:
    """The sum of each process's `value`. Outside a shared training step, `value` itself."""
    if _PROCESSES.get() > 1:
        value = value.clone()
        torch.distributed.all_reduce(value)
    return value


def fair_share(count: Tensor) -> Tensor:
    """The divisor for this process's sum, such that the mean of all results is the whole batch's mean."""
    return sum_over_batch(count).clamp(min=1) / _PROCESSES.get()
