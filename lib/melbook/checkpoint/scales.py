"""8-bit weights, whose values mean something only once they are multiplied by a scale that is stored beside them."""

from collections.abc import Collection, Mapping
from functools import partial

import torch
from torch import Tensor

from melbook.checkpoint.keys import bare_name
from melbook.checkpoint.stored import StoredTensor
from melbook.errors import MelbookError

# A scale's key either goes on from its weight's, or stands beside it in the same module.
_AFTER, _BESIDE = ("_scale", "_scale_inv", ".scale"), ("scale", "scale_weight", "_scale", "SCB")
_OTHER_SCHEMES = ("_zero_point", "_scale_2", "_global_scale", "_scales", ".absmax", "_shift")
_OTHER_SCHEMES_BESIDE = ("zero_point", "scales", "qzeros", "_shift", "weight_scale")
_BLOCK = 128  # the usual side of the blocks that share a scale


def is_eight_bit(weight: Tensor | StoredTensor) -> bool:
    return weight.dtype.itemsize == 1 and weight.dtype != torch.bool and len(weight.shape) > 0


def _shares(weight: StoredTensor, scale: StoredTensor) -> list[int] | None:
    """How many weights along each axis have the same scale, or None if the shapes do not say."""
    counts = (*scale.shape, *[1] * len(weight.shape))
    if not scale.numel() or len(scale.shape) > len(weight.shape):
        return None
    if len(scale.shape) < len(weight.shape) and scale.numel() not in (1, weight.shape[0]):
        return None  # one for each column would pass for blocks of rows
    shares = [
        _BLOCK if count > 1 and -(-size // _BLOCK) == count else size // count if size % count == 0 else 0
        for size, count in zip(weight.shape, counts, strict=False)
    ]
    return shares if all(shares) else None


def _scaled(weight: StoredTensor, scale: StoredTensor, factor: float, shares: list[int]) -> Tensor:
    values = scale.load().float().reshape(*scale.shape, *[1] * (len(weight.shape) - len(scale.shape))) * factor
    for axis, (size, share) in enumerate(zip(weight.shape, shares, strict=True)):
        values = values.index_select(axis, torch.arange(size) // share) if share < size else values
    return weight.load().float() * values


def _refuse(message: str) -> Tensor:
    raise MelbookError(message)


def with_scales(tensors: Mapping[str, StoredTensor], path: object, but: Collection[str]) -> dict[str, StoredTensor]:
    """`tensors` with each scale folded into its weight, as float32. One of an unknown scheme refuses to be read."""
    result = dict(tensors)
    for key, weight in tensors.items():
        if not is_eight_bit(weight) or bare_name(key) in but:
            continue
        module = key[: key.rfind(".") + 1]
        names = [*(key + end for end in _AFTER), *(module + end for end in _BESIDE)]
        others = [*(key + end for end in _OTHER_SCHEMES), *(module + end for end in _OTHER_SCHEMES_BESIDE)]
        found = [name for name in dict.fromkeys([*names, *others]) if name in tensors and name != key]
        if not found:
            continue
        scale = tensors[found[0]]
        is_known = len(found) == 1 and found[0] in names and weight.dtype != torch.uint8  # which packs, or has a zero
        if is_known and scale.dtype.is_floating_point and (shares := _shares(weight, scale)):
            factor = 1 / 127 if found[0].endswith("SCB") else 1.0  # bitsandbytes stores each row's largest value
            load = partial(_scaled, weight, scale, factor, shares)
            result.pop(found[0], None)
        else:
            load = partial(
                _refuse,
                f"{path} holds {key} in 8 bits, with {' and '.join(found)}, by a scheme that melbook cannot undo. "
                "Use a copy of the model in 16 or 32 bits.",
            )
        result[key] = StoredTensor(torch.float32, weight.shape, load)
    return result
