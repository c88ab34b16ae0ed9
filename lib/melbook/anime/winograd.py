"""A convolution with fewer multiplications, by Winograd's minimal filtering down the rows.

A group of output rows is a few mixtures of the input rows, each convolved along the width alone, and mixed again.
With the channels last a row is one run of memory, so both mixings are plain matrix products.
"""

import torch
from torch import Tensor
from torch.nn import functional

_GROUP = 4  # output rows at a time; more would save more, and round worse
_POINTS = ((0, 1), (1, 0), (1, 1), (-1, 1), (1, 2), (-2, 1), (2, 1), (-1, 2), (1, 4), (-4, 1))


def _evaluation(points: int, coefficients: int) -> Tensor:
    """The matrix that evaluates a polynomial at each point. A point is a ratio, so that infinity can be one."""
    ratios, powers = torch.tensor(_POINTS[:points], dtype=torch.float64), torch.arange(coefficients)
    return ratios[:, :1] ** powers * ratios[:, 1:] ** powers.flip(0)


class RowWinograd:
    """`conv2d(patch, weight, bias)` for one channels-last image, at stride 1, unpadded, with a kernel up to 7."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._kernel, self._bias = weight.shape[2], bias
        points = _GROUP + self._kernel - 1
        self._into = _evaluation(points, points).inverse().T.float().contiguous()
        self._back = _evaluation(points, _GROUP).T.float().contiguous()
        mixed = torch.einsum("pk,oikw->poiw", _evaluation(points, self._kernel), weight.double()).float()
        self._weights = [each[:, :, None].contiguous(memory_format=torch.channels_last) for each in mixed]

    def __call__(self, patch: Tensor) -> Tensor:
        (_, channels, height, width), points = patch.shape, len(self._into)
        rows, wanted = patch[0].permute(1, 2, 0).reshape(height, -1), height - self._kernel + 1
        if wanted % _GROUP:
            rows = functional.pad(rows, (0, 0, 0, -wanted % _GROUP))
        windows = rows.unfold(0, points, _GROUP).transpose(1, 2)  # (groups, points, width * channels)
        mixed = rows.new_empty(points, len(windows), width * channels)
        for group, window in enumerate(windows):
            torch.mm(self._into, window, out=mixed[:, group])
        images = mixed.view(points, 1, -1, width, channels).permute(0, 1, 4, 2, 3)
        pairs = zip(images, self._weights, strict=True)
        products = torch.cat([functional.conv2d(image, weight).permute(0, 2, 3, 1) for image, weight in pairs])
        result = products.new_empty(len(windows), _GROUP, *products.shape[2:])
        for group, out in enumerate(result):
            torch.mm(self._back, products[:, group].flatten(1), out=out.flatten(1))
        result = result.flatten(0, 1)[None, :wanted]  # (1, rows, columns, channels)
        return (result if self._bias is None else result.add_(self._bias)).permute(0, 3, 1, 2)
