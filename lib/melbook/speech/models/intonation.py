"""The tune of a sentence: what a model is told to predict it, and how it is kept from going flat."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.layers.distributed import sum_over_batch

PLACE_FEATURES = 6
_MEMORY = 0.98  # the share of the statistics that survives a step
_WIDEST = 1.6


def places(mask: Tensor) -> Tensor:
    """Where each token stands in its sentence, `(batch, tokens, 6)`. Convolutions cannot see that far."""
    count = mask.sum(dim=1, keepdim=True)
    behind = (mask.long().cumsum(dim=1) - 1).float()
    ahead = count - 1 - behind
    nearness = [(-distance / reach).exp() for distance in (behind, ahead) for reach in (6, 20)]
    return 3 * torch.stack([behind / count, (count / 40).log().expand_as(behind), *nearness], dim=-1)


def glide(pitch: Tensor, mask: Tensor) -> Tensor:
    """Smooth a stepwise `(batch, frames)` pitch over its real frames."""
    stacked = torch.stack([pitch * mask, mask.float()], dim=1)
    total, weight = functional.avg_pool1d(stacked, 7, stride=1, padding=3).unbind(1)
    return total / weight.clamp(min=1e-6)


def _departures(tune: Tensor, weights: Tensor) -> Tensor:
    return tune - (tune * weights).sum(dim=1, keepdim=True) / weights.sum(dim=1, keepdim=True).clamp(min=1e-6)


class TuneRange(nn.Module):
    """Widens predicted tunes to the range of the real ones. A prediction is the median of many, and flatter."""

    ranges: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("ranges", torch.ones(2))

    @torch.no_grad()
    def observe(self, real: Tensor, predicted: Tensor, voicing: Tensor) -> None:
        """Note how far each `(batch, frames)` tune strays from its sentence's mean, in the voiced frames."""
        if self.training:
            strays = [(_departures(tune, voicing).abs() * voicing).sum() for tune in (real, predicted)]
            self.ranges.mul_(_MEMORY).add_(sum_over_batch(torch.stack(strays)))

    def forward(self, tune: Tensor, mask: Tensor) -> Tensor:
        widening = (self.ranges[0] / self.ranges[1].clamp(min=1e-6)).clamp(1, _WIDEST)
        return tune + (widening - 1) * _departures(tune, mask.float())
