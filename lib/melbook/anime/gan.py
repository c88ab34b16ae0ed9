"""AnimeGAN's training: a discriminator, and the five losses of its generator."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.anime.blocks import SLOPE, TO_YUV
from melbook.anime.generators import Architecture, Generator
from melbook.anime.perceptual import Perceptual, gram, grey
from melbook.anime.style_data import StyleBatch
from melbook.errors import MelbookError, check_choice, check_fields
from melbook.layers.weights import initialise_weights
from melbook.training.devices import seed_everything
from melbook.training.trainable import Objective, Trainable


@dataclass(frozen=True, kw_only=True)
class StyleOptions:
    """The defaults are the `paper` preset. The last five are the weights of the generator's losses."""

    paired: bool = False
    """Learn from each photo's own drawing, which `PairedBatches` gives. It takes the photo's place in the losses."""
    architecture: Architecture = "v2_groupnorm"
    width: int = 32
    shortcut: bool = False
    discriminator_width: int = 32
    spectral_norm: bool = False
    judge_detail: bool = False
    """Show the discriminator only fine detail. With few frames, it would otherwise judge by their palette."""
    perceptual: str = "vgg19.tv_in1k"
    crop: int = 256
    batch_size: int = 8
    warm_up_rate: float = 1e-4
    generator_rate: float = 2e-5
    discriminator_rate: float = 4e-5
    hue_tolerance: float = 1.0
    """The change of U or V under which the colour loss is quadratic, and so lenient."""
    adversarial: float = 300.0
    content: float = 1.5
    style: float = 5.0
    colour: float = 30.0
    variation: float = 1.0


PRESETS = {
    "paper": StyleOptions(),
    "small": StyleOptions(
        width=8, shortcut=True, discriminator_width=8, perceptual="timm/resnet18.a1_in1k", crop=48, batch_size=4,
        warm_up_rate=2e-3, generator_rate=1e-3, discriminator_rate=1e-3, hue_tolerance=0.02,
        spectral_norm=True, judge_detail=True,
        adversarial=3.0, content=0.4, style=10.0, colour=5.0, variation=1.0,
    ),
    "paired": StyleOptions(
        paired=True, architecture="unet", width=16, discriminator_width=8, perceptual="timm/resnet18.a1_in1k",
        crop=64, batch_size=4, warm_up_rate=4e-3, generator_rate=1e-4, discriminator_rate=1e-3,
        hue_tolerance=0.002, spectral_norm=True, judge_detail=True,
        adversarial=0.1, content=0.1, style=0.5, colour=10.0, variation=0.0,
    ),
}  # fmt: skip


def discriminator(width: int = 32, spectral_norm: bool = False) -> nn.Sequential:
    """Images to a logit for each patch, at a quarter of their size."""

    def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        layer = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        initialise_weights(layer)
        return nn.utils.spectral_norm(layer) if spectral_norm else layer  # the newer one cannot be sent to other ranks

    def normed(inputs: int, outputs: int) -> list[nn.Module]:
        return [conv(inputs, outputs), nn.GroupNorm(1, outputs), nn.LeakyReLU(SLOPE)]

    layers = [conv(3, width), nn.LeakyReLU(SLOPE)]
    layers += [conv(width, 2 * width, 2), nn.LeakyReLU(SLOPE), *normed(2 * width, 4 * width)]
    layers += [conv(4 * width, 4 * width, 2), nn.LeakyReLU(SLOPE), *normed(4 * width, 8 * width)]
    return nn.Sequential(*layers, *normed(8 * width, 8 * width), conv(8 * width, 1))


def colour_loss(result: Tensor, photo: Tensor, tolerance: float = 1.0) -> Tensor:
    """L1 on Y, and smooth L1 on U and V, of images scaled to 0..1."""
    change = torch.einsum("yc,bchw->ybhw", result.new_tensor(TO_YUV), (result - photo) / 2).float()
    return change[0].abs().mean() + 2 * functional.smooth_l1_loss(
        change[1:], torch.zeros_like(change[1:]), beta=tolerance
    )


def variation_loss(images: Tensor) -> Tensor:
    return (images.diff(dim=2).square().mean() + images.diff(dim=3).square().mean()) / 2


def edge_loss(result: Tensor, wanted: Tensor) -> Tensor:
    """L1 on the steps between neighbours, which keeps flat areas flat and lines sharp."""
    error = (result - wanted).float()
    return (error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()) / 2


class AnimeGAN(Trainable):
    """For `fit`.

    While `warming_up` is true the generator learns alone, to give back the photo or, with pairs, its drawing. Then the
    two players alternate.

    `options` override the preset's: see `StyleOptions`.
    """

    def __init__(self, preset: str = "small", *, seed: int = 0, **options: Any) -> None:
        super().__init__()
        check_choice("preset", preset, PRESETS)
        check_fields("AnimeGAN", StyleOptions, options)
        self.options, self.warming_up = replace(PRESETS[preset], **options), True
        self.perceptual = Perceptual(self.options.perceptual)
        seed_everything(seed)
        self.generator = Generator(self.options.architecture, width=self.options.width, shortcut=self.options.shortcut)
        self.generator.initialise()
        self.discriminator = discriminator(self.options.discriminator_width, self.options.spectral_norm)

    def objectives(self) -> list[Objective]:
        def player(network: nn.Module, rate: float, name: str) -> Objective:
            return Objective(
                [list(network.parameters())], rate, name, betas=(0.5, 0.999), weight_decay=0.0, clip_norm=1e3
            )

        if self.warming_up and self.options.paired:
            weights = [each for each in self.generator.parameters() if each.requires_grad]
            inner = tuple(each for each in weights[:-2] if each.ndim > 1)  # Muon suits all but the last layer
            return [Objective([weights], self.options.warm_up_rate, "warm-up", weight_decay=0.01, matrices=inner)]
        if self.warming_up:
            return [player(self.generator, self.options.warm_up_rate, "warm-up")]
        return [
            player(self.discriminator, self.options.discriminator_rate, "discriminator"),
            player(self.generator, self.options.generator_rate, "generator"),
        ]

    def _judge(self, images: Tensor) -> Tensor:
        if self.options.judge_detail:
            images = 3 * (images - functional.avg_pool2d(images, 7, 1, 3, count_include_pad=False))
        return self.discriminator(images)

    def _discriminator_loss(self, batch: StyleBatch) -> Tensor:
        with torch.no_grad():
            generated = self.generator(batch.photos)
        logits = self._judge(torch.cat([batch.style, generated, grey(batch.style), grey(batch.smoothed)])).float()
        real, fake, drab, blurred = logits.chunk(4)
        return (
            (real - 1).square().mean()
            + fake.square().mean()
            + 0.1 * drab.square().mean()
            + 0.01 * blurred.square().mean()
        )

    def forward(self, batch: StyleBatch, objective: str = "generator") -> dict[str, Tensor]:
        options = self.options
        if objective == "discriminator":
            return {"discriminator": self._discriminator_loss(batch)}
        wanted = batch.drawn if options.paired else batch.photos
        if wanted is None:
            raise MelbookError("The option paired needs each photo's drawing. Give fit a PairedBatches.")
        generated = self.generator(batch.photos)
        colour = options.colour * colour_loss(generated, wanted, options.hue_tolerance)
        edges = {"edges": options.colour * edge_loss(generated, wanted)} if options.paired else {}
        if objective == "warm-up" and options.paired:
            return {"colour": colour} | edges
        seen = self.perceptual(generated)
        content = options.content * functional.l1_loss(seen, self.perceptual(wanted))
        if objective == "warm-up":
            return {"content": content}
        return {
            "adversarial": options.adversarial * (self._judge(generated).float() - 1).square().mean(),
            "content": content,
            "style": options.style * functional.l1_loss(gram(seen), gram(self.perceptual(grey(batch.style)))),
            "colour": colour,
            "variation": options.variation * variation_loss(generated.float()),
        } | edges
