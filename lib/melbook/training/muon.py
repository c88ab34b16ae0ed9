"""Muon (Jordan et al., 2024), which learns a network's inner matrices in far fewer steps than Adam.

A gradient is dominated by a few directions. Muon evens them out, by stepping along the nearest orthogonal matrix.
torch has its own, but that takes no convolutions.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from melbook.training.devices import has_bfloat16

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.7750, 2.0315)  # the paper's polynomial, which pushes every singular value towards 1
_ROUNDS = 4


def orthogonalise(matrices: Tensor) -> Tensor:
    """`(count, rows, columns)` matrices, with their singular values brought near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    result = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    result = result.bfloat16() if has_bfloat16(result.device) else result
    for _ in range(_ROUNDS):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.baddbmm(result, polynomial, result, beta=linear)
    return result


class Muon(torch.optim.Optimizer):
    """A convolution counts as a matrix with one row for each output channel."""

    found_inf: Tensor | None = None
    """As in torch's fused optimisers: 1 if the gradients have overflowed, and the step must change nothing."""

    def __init__(self, matrices: Iterable[nn.Parameter], learning_rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        taken = 1.0 if self.found_inf is None else 1 - self.found_inf
        alike = defaultdict(list)  # matrices of one shape are handled in one call
        for weight in group["params"]:
            if weight.grad is not None:
                alike[weight.shape].append(weight)
        for weights in alike.values():
            ahead = torch.stack([self._looking_ahead(weight, taken).flatten(1) for weight in weights])
            updates = orthogonalise(ahead) * taken
            scale = 0.2 * max(updates.shape[1:]) ** 0.5  # the size of Adam's steps, so that rates carry over
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"] * taken)
                weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * scale)

    def _looking_ahead(self, weight: Tensor, taken: Tensor | float) -> Tensor:
        """Nesterov's momentum."""
        assert weight.grad is not None
        if not self.state[weight]:
            self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradient = weight.grad if self.found_inf is None else weight.grad.nan_to_num(0.0, 0.0, 0.0)
        momentum = self.state[weight]["momentum"].lerp_(gradient, (1 - _MOMENTUM) * taken)
        return gradient.lerp(momentum, _MOMENTUM)
