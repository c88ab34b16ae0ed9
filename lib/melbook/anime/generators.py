"""AnimeGAN's three generators."""

from typing import Literal

from torch import Tensor, nn

from melbook.anime.blocks import Conv, NormKind, Resize, Sum, block
from melbook.errors import check_choice, check_positive

Architecture = Literal["v1", "v2_layernorm", "v2_groupnorm"]
FULL_WIDTH = 32
Stages = tuple[list[nn.Module], list[nn.Module], list[nn.Module]]


def _v1(width: int) -> Stages:
    small, medium, large = 2 * width, 4 * width, 8 * width

    def plain(inputs: int, outputs: int, kernel: int = 3, activate: bool = True) -> nn.Module:
        return block(Conv(inputs, outputs, kernel), "instance", activate=activate)

    def depthwise(channels: int, stride: int = 1) -> nn.Module:
        return block(Conv(channels, channels, stride=stride, depthwise=True), "instance")

    def separable(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        return nn.Sequential(depthwise(inputs, stride), plain(inputs, outputs, 1))

    def down(channels: int) -> nn.Module:
        return Sum(separable(channels, channels, 2), nn.Sequential(Resize(0.5), separable(channels, channels)))

    def inverted() -> nn.Module:
        return Sum(nn.Sequential(plain(large, 2 * large, 1), depthwise(2 * large), plain(2 * large, large, 1, False)))

    encoder = [plain(3, small), plain(small, medium), down(medium), plain(medium, medium), separable(medium, large)]
    encoder += [down(large), plain(large, large)]
    decoder = [
        plain(large, medium),
        Resize(2),
        separable(medium, medium),
        separable(medium, medium),
        plain(medium, medium),
    ]
    decoder += [Resize(2), separable(medium, medium), plain(medium, small), plain(small, small), Conv(small, 3, 1)]
    return encoder, [inverted() for _ in range(8)], decoder


def _v2(width: int, by_pixel: bool, reflect: bool) -> Stages:
    small, medium, large = 2 * width, 4 * width, 8 * width
    usual: NormKind = "pixel" if by_pixel else "image"
    special: NormKind = "instance" if by_pixel else "image"

    def plain(inputs: int, outputs: int, kernel: int = 3, kind: NormKind = usual) -> nn.Module:
        return block(Conv(inputs, outputs, kernel, reflect=reflect), kind)

    def down(inputs: int, outputs: int) -> nn.Module:
        sides = ((0, 1, 1, 0) if by_pixel else (0, 1, 0, 1)) if reflect else None
        return block(Conv(inputs, outputs, stride=2, sides=sides, reflect=reflect), usual)

    def inverted(inputs: int) -> nn.Module:
        depthwise = Conv(2 * inputs, 2 * inputs, depthwise=True, reflect=reflect and not by_pixel, bias=not by_pixel)
        closing = block(Conv(2 * inputs, large, 1), usual, activate=False)
        body = nn.Sequential(plain(inputs, 2 * inputs, 1, special), block(depthwise, usual), closing)
        return Sum(body) if inputs == large else body

    encoder = [plain(3, width, 7), down(width, small), plain(small, small), down(small, medium), plain(medium, medium)]
    middle = [plain(medium, medium), inverted(medium), *(inverted(large) for _ in range(3)), plain(large, medium)]
    decoder = [Resize(2), plain(medium, medium, kind=special), plain(medium, medium)]
    decoder += [Resize(2), plain(medium, small, kind=special), plain(small, small), plain(small, width, 7)]
    return encoder, middle, [*decoder, Conv(width, 3, 1, bias=not by_pixel)]


class Generator(nn.Module):
    """RGB in -1..1 to the same, for `(batch, 3, height, width)` with sides that are multiples of 4.

    Every layer's channels scale with `width`; the released networks have 32. `zero_padding` is for v2 files that
    upstream trained before May 2024, whose keys do not show it.
    """

    def __init__(
        self, architecture: Architecture = "v2_groupnorm", *, width: int = FULL_WIDTH, zero_padding: bool = False
    ) -> None:
        super().__init__()
        check_choice("architecture", architecture, ("v1", "v2_layernorm", "v2_groupnorm"))
        check_positive(width=width)
        self.architecture, self.width, self.zero_padding = architecture, width, zero_padding
        stages = _v1(width) if architecture == "v1" else _v2(width, architecture == "v2_layernorm", not zero_padding)
        self.encoder, self.middle = nn.Sequential(*stages[0]), nn.Sequential(*stages[1])
        self.decoder = nn.Sequential(*stages[2], nn.Tanh())

    def forward(self, image: Tensor) -> Tensor:
        return self.decoder(self.middle(self.encoder(image)))
