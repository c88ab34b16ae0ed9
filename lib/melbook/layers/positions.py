"""Tell a Transformer where in time it is."""

import torch
from torch import Tensor, nn

from melbook.errors import check_positive


class ScaledPositionalEncoding(nn.Module):
    """Adds sinusoids along time, times one learned scale, to `(batch, time, width)`.

    Even channels hold sines and odd ones cosines. The table is computed as needed, so any length works and
    the state dict holds the scale alone. `offset` is the position of the first step.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        check_positive(width=width)
        self.width = width
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, values: Tensor, offset: int = 0) -> Tensor:
        channels = torch.arange(self.width, device=values.device)
        positions = torch.arange(offset, offset + values.shape[1], device=values.device)
        angles = positions[:, None] * 10_000.0 ** (-(channels // 2 * 2) / self.width)
        table = torch.where(channels % 2 == 0, angles.sin(), angles.cos())
        return values + (self.scale * table).to(values.dtype)
