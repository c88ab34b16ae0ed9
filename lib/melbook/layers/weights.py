"""Count and initialise a model's weights."""

from typing import Literal

import torch
from torch import nn
from torch.nn.utils import parametrize

from melbook.errors import check_choice

_WITH_KERNELS = (nn.Linear, nn.modules.conv._ConvNd)


def count_parameters(model: nn.Module, *, depth: int = 1, trainable_only: bool = False) -> dict[str, int]:
    """Count the parameters of each submodule, down to `depth` levels, and their `total`.

    A shared parameter counts once. With `trainable_only`, frozen parameters do not count.

    >>> count_parameters(torch.nn.Sequential(torch.nn.Linear(3, 2)))
    {'0': 8, 'total': 8}
    """
    counts: dict[str, int] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad or not trainable_only:
            parts = name.split(".")
            owner = ".".join(parts[: min(depth, max(1, len(parts) - 1))])
            counts[owner] = counts.get(owner, 0) + parameter.numel()
    return counts | {"total": sum(counts.values())}


def _set_weight(module: nn.Module, weight: torch.Tensor) -> None:
    """Under a norm, `weight` is recomputed at each call, so filling it in place would be lost."""
    if parametrize.is_parametrized(module, "weight"):
        module.weight = weight  # goes through the parametrisation's inverse
    elif hasattr(module, "weight_v") and hasattr(module, "weight_g"):
        hook = next(each for each in module._forward_pre_hooks.values() if hasattr(each, "compute_weight"))
        module.get_parameter("weight_v").copy_(weight)
        module.get_parameter("weight_g").copy_(torch.norm_except_dim(weight, 2, hook.dim))  # type: ignore[attr-defined]
        module.weight = weight
    else:
        module.get_parameter("weight_orig" if hasattr(module, "weight_orig") else "weight").copy_(weight)


@torch.no_grad()
def initialise_weights(
    model: nn.Module, method: Literal["xavier", "kaiming", "normal"] = "xavier", *, std: float = 0.02
) -> None:
    """Give every linear and convolution layer new random weights, in place, and set their biases to zero.

    Weight-normed layers are included. `std` is the standard deviation for the `method` `normal`.
    """
    methods = {
        "xavier": nn.init.xavier_uniform_,
        "kaiming": nn.init.kaiming_normal_,
        "normal": lambda weight: weight.normal_(0, std),
    }
    check_choice("method", method, methods)
    for module in list(model.modules()):
        if isinstance(module, _WITH_KERNELS):
            _set_weight(module, methods[method](torch.empty_like(module.weight)))  # type: ignore[operator]
            if module.bias is not None:
                module.bias.zero_()
