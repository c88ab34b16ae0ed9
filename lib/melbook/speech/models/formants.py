"""Deepen the formants of a predicted mel, which an average over many ways of speaking leaves too shallow."""

import math

import torch
from torch import Tensor, nn

from melbook.layers.padding import zero_padding

# In bands from one peak to the next. Slower ripples are the speaker's timbre, and quicker ones are the harmonics.
_SHORTEST, _LONGEST = 7.7, 31.0


class FormantEmphasis(nn.Module):
    """A cepstral postfilter. It adds `amount` of how each frame's formants depart from those of the average frame."""

    lifter: Tensor

    def __init__(self, n_mels: int, amount: float) -> None:
        super().__init__()
        orders = torch.arange(math.ceil(2 * n_mels / _LONGEST), math.ceil(2 * n_mels / _SHORTEST))
        cosines = torch.cos(math.pi / n_mels * torch.outer(torch.arange(n_mels) + 0.5, orders))
        self.register_buffer("lifter", amount * 2 / n_mels * cosines @ cosines.T, persistent=False)

    def forward(self, mels: Tensor, mask: Tensor) -> Tensor:
        """`(batch, frames, n_mels)` to the same."""
        average = zero_padding(mels, mask).sum(dim=1, keepdim=True) / mask.sum(dim=1)[:, None, None]
        return mels + (mels - average) @ self.lifter
