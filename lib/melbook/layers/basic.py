"""PyTorch's basic layers for `(batch, time, channels)`: blind to padding, and quick on a CPU."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.errors import check_positive, check_range
from melbook.layers.padding import zero_padding

_ROWS_WORTH_A_CONVOLUTION = 128


def convolve(values: Tensor, weight: Tensor, bias: Tensor | None, padding: int) -> Tensor:
    if torch.compiler.is_compiling():  # the compiler picks its own layouts, and gets those of the view below wrong
        return functional.conv1d(values.transpose(1, 2).contiguous(), weight, bias, padding=padding).transpose(1, 2)
    if values.is_cuda:  # cuDNN plans anew for each shape, and nearly every batch of speech has its own
        if torch.is_autocast_enabled("cuda"):  # before the copy, which is then half the size
            values = values.to(torch.get_autocast_dtype("cuda"))
        windows = functional.pad(values, (0, 0, padding, padding)).unfold(1, weight.shape[2], 1)
        return functional.linear(windows.flatten(2), weight.flatten(1), bias)
    # (batch, time, channels) is already a channels-last image of height 1, so nothing is copied.
    image = values.transpose(1, 2).unsqueeze(2)
    return functional.conv2d(image, weight.unsqueeze(2), bias, padding=(0, padding)).squeeze(2).transpose(1, 2)


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, run as a convolution on a CPU, where oneDNN can beat the BLAS severalfold."""
    large = values.numel() >= _ROWS_WORTH_A_CONVOLUTION * values.shape[-1]
    if torch.compiler.is_compiling() or values.device.type != "cpu" or not large or len(weight) < 16:
        return functional.linear(values, weight, bias)
    rows = values.reshape(1, -1, values.shape[-1])
    return convolve(rows, weight.unsqueeze(2), bias, 0).reshape(*values.shape[:-1], -1)


class HostBuffers(nn.Module):
    """A module whose own buffers stay on the CPU when it is moved, so that reading them never waits for a GPU."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for child in self.children():
            child._apply(fn)  # type: ignore[no-untyped-call]
        return self


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Conv(nn.Conv1d):
    """A convolution along time that keeps the length, for any kernel size, and reads padding as zeros."""

    def __init__(self, in_width: int, out_width: int, kernel_size: int, *, bias: bool = True) -> None:
        check_positive(in_width=in_width, out_width=out_width, kernel_size=kernel_size)
        super().__init__(in_width, out_width, kernel_size, bias=bias)

    def forward(self, input: Tensor, mask: Tensor | None = None) -> Tensor:
        size = self.kernel_size[0]
        output = convolve(zero_padding(input, mask), self.weight, self.bias, size // 2)
        return output if size % 2 else output[:, 1:]


def dropout(values: Tensor, rate: float, generator: torch.Generator | None = None) -> Tensor:
    """Dropout that is always on. A CPU draws random numbers one by one, so each draw serves four values."""
    if rate == 0:
        return values
    if values.device.type != "cpu" and generator is None:
        return functional.dropout(values, rate)
    draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None, generator=generator)
    noise = draws.view(torch.int16)[: values.numel()].view(values.shape).to(values.device, torch.float32)
    # Clamping gives the 0/1 mask in floats, which is much quicker than going through booleans.
    kept = noise.sub_(round(rate * 65536) - 32769).clamp_(0, 1).div_(1 - rate)
    return values * kept.to(values.dtype)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        check_range("dropout", rate, 0, 0.99)
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.rate) if self.training else values


class MaskedBatchNorm(nn.BatchNorm1d):
    """Batch normalisation whose mean and variance leave out the padding.

    Make it with the number of channels. Call it with `(batch, time, channels)` values and their mask, and it returns
    the same shape.
    """

    def forward(self, input: Tensor, mask: Tensor | None = None) -> Tensor:
        assert self.running_mean is not None and self.running_var is not None
        if not self.training:
            return super().forward(input.reshape(-1, input.shape[-1])).view(input.shape)
        real = zero_padding(input, mask).float().flatten(0, -2)
        weights = torch.ones_like(real[:, :1]) if mask is None else mask.reshape(-1, 1).float()
        count = weights.sum()
        mean = real.sum(dim=0) / count
        centred = (real - mean) * weights
        variance = centred.square().sum(dim=0) / count
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum or 0.1)
            self.running_var.lerp_(variance * count / (count - 1).clamp(min=1), self.momentum or 0.1)
        gain = self.weight * torch.rsqrt(variance + self.eps)
        return torch.addcmul(self.bias, centred, gain).view(input.shape).to(input.dtype)


class ConvBlock(nn.Module):
    """A pre-norm residual convolution. Values at padded positions are meaningless, and never spread."""

    def __init__(self, width: int, kernel_size: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.conv = Conv(width, width, kernel_size)
        self.mix = Linear(width, width)
        self.dropout = Dropout(dropout)

    def forward(self, values: Tensor, mask: Tensor | None = None, style: Tensor | None = None) -> Tensor:
        normed = self.norm(values)
        if style is not None:
            normed = torch.addcmul(style[:, 1:], normed, 1 + style[:, :1])
        return values + self.mix(self.dropout(functional.relu(self.conv(normed, mask))))


class ConvStack(nn.Module):
    """`depth` residual blocks of convolution along time, followed by a layer norm.

    Call it with `(batch, time, width)` values and their mask, and it returns the same shape. Each convolution sees
    `kernel_size` steps. Any `styles`, `(batch, depth, 2, width)`, add to the scale and the shift of each block's norm.
    """

    def __init__(self, width: int, depth: int, kernel_size: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(ConvBlock(width, kernel_size, dropout) for _ in range(depth))
        self.norm = nn.LayerNorm(width)

    def forward(self, values: Tensor, mask: Tensor | None = None, styles: Tensor | None = None) -> Tensor:
        for index, block in enumerate(self.blocks):
            values = block(values, mask) if styles is None else block(values, mask, styles[:, index])
        return self.norm(values)
