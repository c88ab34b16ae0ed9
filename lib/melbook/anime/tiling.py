"""Run a generator tile by tile, with the result of running it whole.

A feature map here is a recipe for any rectangle of itself. Each norm makes one pass over its input's tiles for the
statistics of the whole image, and keeps that input if memory allows; what is not kept is computed again when needed.
"""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.anime.blocks import Conv, PixelNorm, Resize, Sum
from melbook.anime.unet import PaintAndInk
from melbook.anime.winograd import RowWinograd

Span = tuple[int, int]
_ROOMY_PIXELS = 1_500_000  # up to here, every map can be kept in full precision
_WORTH_WINOGRAD = 14_000  # weights in a kernel's row; with fewer, mixing the rows costs more than it saves


@dataclass(frozen=True, eq=False)
class Map:
    """`read(rows, columns)` gives `(1, channels, rows, columns)`, which the caller may change only if `fresh`."""

    channels: int
    height: int
    width: int
    read: Callable[[Span, Span], Tensor]
    fresh: bool = True


def _stored(values: Tensor) -> Map:
    def read(rows: Span, columns: Span) -> Tensor:
        return values[:, :, slice(*rows), slice(*columns)].float()

    return Map(*values.shape[1:], read, fresh=values.dtype != torch.float32)  # type: ignore[call-arg, misc]


def _convolved(source: Map, conv: Conv) -> Map:
    kernel, stride, (left, right, top, bottom) = conv.kernel_size[0], conv.stride[0], conv.sides
    weight = conv.weight.contiguous(memory_format=torch.channels_last)
    if weight.is_cpu and stride == 1 and kernel > 1 and weight[:, :, 0].numel() >= _WORTH_WINOGRAD:
        convolve: Callable[[Tensor], Tensor] = RowWinograd(weight, conv.bias)
    else:
        convolve = partial(functional.conv2d, weight=weight, bias=conv.bias, stride=stride, groups=conv.groups)

    def needed(span: Span, before: int, size: int) -> tuple[Span, Span]:
        start, stop = span[0] * stride - before, (span[1] - 1) * stride - before + kernel
        return (max(start, 0), min(stop, size)), (max(-start, 0), max(stop - size, 0))

    def read(rows: Span, columns: Span) -> Tensor:
        (rows, vertical), (columns, horizontal) = needed(rows, top, source.height), needed(columns, left, source.width)
        return convolve(conv.pad(source.read(rows, columns), (*horizontal, *vertical)))

    height, width = (
        (size + padding - kernel) // stride + 1
        for size, padding in ((source.height, top + bottom), (source.width, left + right))
    )
    return Map(conv.out_channels, height, width, read)


def _resized(source: Map, resize: Resize) -> Map:
    def halved(rows: Span, columns: Span) -> Tensor:
        return functional.avg_pool2d(source.read((2 * rows[0], 2 * rows[1]), (2 * columns[0], 2 * columns[1])), 2)

    def doubled(rows: Span, columns: Span) -> Tensor:
        spans = [
            (max(0, (start - 1) // 2), min(size, stop // 2 + 1))
            for (start, stop), size in ((rows, source.height), (columns, source.width))
        ]
        larger, top, left = resize(source.read(*spans)), 2 * spans[0][0], 2 * spans[1][0]
        return larger[:, :, rows[0] - top : rows[1] - top, columns[0] - left : columns[1] - left]

    height, width = int(source.height * resize.factor), int(source.width * resize.factor)
    return Map(source.channels, height, width, doubled if resize.factor > 1 else halved)


class Tiler:
    """`tile` is a tile's side at full size. `memory` is the bytes that kept maps may take."""

    def __init__(self, tile: int, memory: int) -> None:
        self.tile, self.free = tile, memory
        self._kept_type, self._sweeps, self._full_width = torch.float32, 0, 0

    def _tiles(self, source: Map) -> Iterator[tuple[Span, Span]]:
        def spans(size: int) -> list[Span]:  # of even sizes, since a sliver could be too thin to reflect
            count = max(1, min(-(-size // side), size // 4))
            return [(size * index // count, size * (index + 1) // count) for index in range(count)]

        side = self.tile if source.channels <= 128 else self.tile // 2
        return ((rows, columns) for rows in spans(source.height) for columns in spans(source.width))

    def _release(self, size: int) -> None:
        self.free += size

    def _sweep(self, source: Map, visit: Callable[[Tensor], None] | None = None, *, always: bool = False) -> Map:
        """Show every tile to `visit`. Returns the same map, now stored if there is room, or if `always`."""
        size, kept = source.channels * source.height * source.width * self._kept_type.itemsize, None
        # The first map is as large as any, and nearly free to make again from the image.
        keeping = always or (size <= self.free and (self._sweeps > 0 or self._kept_type == torch.float32))
        self._sweeps += 1
        if not keeping and visit is None:
            return source
        for rows, columns in self._tiles(source):
            patch = source.read(rows, columns)
            if kept is None and keeping:
                kept = patch.new_empty(1, source.height, source.width, source.channels, dtype=self._kept_type).permute(
                    0, 3, 1, 2
                )
                self.free -= size
                weakref.finalize(kept, self._release, size)
            if kept is not None:
                kept[:, :, slice(*rows), slice(*columns)] = patch
            if visit is not None:
                visit(patch if source.fresh else patch.clone())
        return source if kept is None else _stored(kept)

    def _normed(self, source: Map, norm: nn.GroupNorm) -> Map:
        totals: list[Tensor] = []

        def add_up(patch: Tensor) -> None:
            # Squares are taken about the tile's own mean, so that a flat image does not cancel away its variance.
            pixels = patch.permute(0, 2, 3, 1).reshape(-1, source.channels)
            mean = pixels.sum(dim=0) / len(pixels)
            spread, mean = pixels.sub_(mean).square_().sum(dim=0).cpu().double(), mean.cpu().double()
            totals.append(torch.stack([len(pixels) * mean, spread + len(pixels) * mean.square()]))

        kept = self._sweep(source, add_up)
        mean, square = (
            (torch.stack(totals).sum(dim=0) / (source.height * source.width)).view(2, norm.num_groups, -1).mean(dim=2)
        )
        gain = torch.rsqrt((square - mean.square()).clamp(min=0) + norm.eps)
        gain, shift = (each.float().to(self._device).expand(source.channels) for each in (gain, -mean * gain))
        if norm.affine:
            gain, shift = gain * norm.weight, shift * norm.weight + norm.bias
        gain, shift = gain.contiguous().view(1, -1, 1, 1), shift.contiguous().view(1, -1, 1, 1)
        return Map(kept.channels, kept.height, kept.width, lambda *spans: (kept.read(*spans) * gain).add_(shift))

    def _apply(self, layer: nn.Module, held: list[Map]) -> None:
        """Replaces `held[0]`. Were the map an argument, its caller would keep every earlier one alive."""
        if isinstance(layer, nn.Sequential | nn.Identity):
            for child in layer.children():
                self._apply(child, held)
        elif isinstance(layer, Sum):
            other = [held[0]]
            self._apply(layer.first, held)
            self._apply(layer.second, other)
            held[0] = self._sweep(_added(held[0], other[0]), always=True)  # or each skip would double the work
        elif isinstance(layer, nn.GroupNorm):
            held[0] = self._normed(held[0], layer)
        elif isinstance(layer, Conv | Resize):
            held[0] = _convolved(held[0], layer) if isinstance(layer, Conv) else _resized(held[0], layer)
        elif isinstance(layer, PixelNorm) and held[0].width < self._full_width:
            # Keeping it stops the margins from piling up. At full size, the margins cost less than the keeping.
            held[0] = self._sweep(_pointwise(held[0], layer))
        elif isinstance(layer, PaintAndInk):
            held[0] = replace(_pointwise(held[0], layer), channels=3)
        else:
            held[0] = _pointwise(held[0], layer)

    @torch.inference_mode()
    def run(self, network: nn.Module, image: Tensor) -> Tensor:
        """`network`'s children in turn, on one `(1, 3, height, width)` image."""
        self._kept_type = torch.float32 if image[0, 0].numel() <= _ROOMY_PIXELS else torch.float16
        self._full_width, self._device = image.shape[3], image.device
        held = [_stored(image.contiguous(memory_format=torch.channels_last))]
        for stage in network.children():
            self._apply(stage, held)
        result = image.new_empty(1, held[0].channels, *image.shape[2:])
        for rows, columns in self._tiles(held[0]):
            result[:, :, slice(*rows), slice(*columns)] = held[0].read(rows, columns)
        return result


def _added(first: Map, second: Map) -> Map:
    return Map(first.channels, first.height, first.width, lambda *spans: first.read(*spans) + second.read(*spans))


def _pointwise(source: Map, layer: nn.Module) -> Map:
    def read(rows: Span, columns: Span) -> Tensor:
        patch = source.read(rows, columns)
        if isinstance(layer, nn.LeakyReLU):
            return functional.leaky_relu(patch, layer.negative_slope, source.fresh)
        return layer(patch)

    return Map(source.channels, source.height, source.width, read)
