"""Padding and masks. In every mask, True is real data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.errors import MelbookError, check_positive
from melbook.layers.distributed import fair_share


def sequence_mask(lengths: Tensor | Sequence[int], max_length: int | None = None) -> Tensor:
    """Turn `(batch,)` lengths into a `(batch, max_length)` mask that is True at real data, on the same device.

    `max_length` defaults to the longest of the lengths.

    >>> sequence_mask([1, 3]).tolist()
    [[True, False, False], [True, True, True]]
    """
    lengths = torch.as_tensor(lengths)
    if lengths.ndim != 1:
        raise MelbookError(f"lengths must have one dimension, not the shape {tuple(lengths.shape)}.")
    if max_length is None:
        max_length = int(lengths.max()) if len(lengths) else 0
    return torch.arange(max_length, device=lengths.device) < lengths[:, None]


def _as_tensor(item: Any, index: int) -> Tensor:
    try:
        tensor = torch.from_numpy(item.copy()) if isinstance(item, np.ndarray) else torch.as_tensor(item)
    except (TypeError, ValueError, RuntimeError) as error:
        raise MelbookError(f"Sequence {index} is not a regular array of numbers: {error}") from error
    if tensor.ndim == 0:
        raise MelbookError(f"Sequence {index} is a single number; pass a list of sequences.")
    return tensor


def pad_sequences(
    sequences: Sequence[Any], *, length: int | None = None, multiple: int = 1, value: float = 0
) -> tuple[Tensor, Tensor]:
    """Stack lists, arrays or tensors of shape `(time, ...)` into `(batch, time, ...)`, and return that and its mask.

    Time is padded with `value` to `length` (by default the longest), rounded up to `multiple`. The result has the
    widest of the inputs' types. Nothing is ever cut.

    >>> padded, mask = pad_sequences([[5, 6, 7], [8]])
    >>> padded.tolist(), mask.tolist()
    ([[5, 6, 7], [8, 0, 0]], [[True, True, True], [True, False, False]])
    """
    check_positive(multiple=multiple)
    if len(sequences) == 0:
        raise MelbookError("There are no sequences to pad.")
    tensors = [_as_tensor(item, index) for index, item in enumerate(sequences)]
    # An empty list has no width or type of its own.
    typed = {index: tensor for index, tensor in enumerate(tensors) if tensor.shape != (0,)} or {0: tensors[0]}
    first_index, first = next(iter(typed.items()))
    dtype = first.dtype
    for index, tensor in typed.items():
        if tensor.shape[1:] != first.shape[1:]:
            raise MelbookError(
                f"Sequence {index} has frames of shape {tuple(tensor.shape[1:])}, "
                f"but sequence {first_index} has {tuple(first.shape[1:])}."
            )
        dtype = torch.promote_types(dtype, tensor.dtype)
    if not (dtype.is_floating_point or dtype.is_complex or float(value).is_integer()):
        raise MelbookError(f"value is {value}, which sequences of {dtype} cannot hold.")
    lengths = [len(tensor) for tensor in tensors]
    if length is not None and length < max(lengths):
        raise MelbookError(f"length is {length}, but a sequence has {max(lengths)} items. Cut it first.")
    length = -(-(max(lengths) if length is None else length) // multiple) * multiple
    padded = torch.full((len(tensors), length, *first.shape[1:]), value, dtype=dtype, device=first.device)
    for index, tensor in typed.items():
        padded[index, : len(tensor)] = tensor
    return padded, sequence_mask(torch.tensor(lengths, device=first.device), length)


def zero_padding(values: Tensor, mask: Tensor | None) -> Tensor:
    """`(batch, time, channels)` with zeros wherever `mask` is False, whatever was there."""
    return values if mask is None else torch.where(mask[..., None], values, 0)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return the mean of `(batch, time, ...)` values over the positions where the `(batch, time)` mask is True.

    >>> masked_mean(torch.tensor([[1.0, 3.0, 99.0]]), sequence_mask([2], 3))
    tensor(2.)
    """
    per_position = values.float().reshape(*mask.shape, -1).mean(dim=-1)
    return torch.where(mask, per_position, 0).sum() / fair_share(mask.sum())


def reverse_within_lengths(values: Tensor, mask: Tensor) -> Tensor:
    """Reverse each item of `(batch, time, channels)` in time, leaving its padding at the end."""
    positions = torch.arange(mask.shape[1], device=mask.device)
    order = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - positions, positions)
    return values.gather(1, order[..., None].expand_as(values))
