import copy
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage.color import rgb2yuv

from helpers import same_weights
from melbook import MelbookError
from melbook.anime import (
    AnimeGAN,
    PairedBatches,
    StyleBatches,
    edge_smooth,
    load_pictures,
)
from melbook.anime.gan import colour_loss, discriminator
from melbook.anime.perceptual import Perceptual, gram, grey
from melbook.runs import Run
from melbook.runs.record import create_run
from melbook.training import fit
from videos import write_video

PICTURES = list(np.random.default_rng(0).integers(0, 256, (2, 24, 40, 3), np.uint8))


def tiny():
    return AnimeGAN(perceptual="random", width=2, discriminator_width=2), StyleBatches(
        PICTURES, PICTURES, crop=16, size=2
    )


def test_each_image_has_its_own_gram_matrix():
    features = torch.rand(2, 3, 4, 5)
    np.testing.assert_allclose(gram(features), np.einsum("bchw,bdhw->bcd", features, features) / 60, rtol=1e-5)


def test_the_colour_loss_is_in_yuv():
    first, second = torch.rand(2, 1, 3, 5, 5)
    change = rgb2yuv(first[0].permute(1, 2, 0)) - rgb2yuv(second[0].permute(1, 2, 0))
    expected = np.abs(change[..., 0]).mean() + (change[..., 1:] ** 2 / 2).mean(axis=(0, 1)).sum()
    assert colour_loss(2 * first - 1, 2 * second - 1).item() == pytest.approx(expected, rel=1e-4)


def test_only_edges_are_smoothed():
    picture = np.random.default_rng(0).integers(0, 9, (20, 40, 3), np.uint8)
    picture[:, 20:] += 200
    changed = np.flatnonzero((edge_smooth(picture) != picture).any(axis=(0, 2)))
    assert changed.min() >= 17 and changed.max() <= 22 and 40 < edge_smooth(picture)[9, 19, 0] < 160


def test_the_discriminator_has_upstreams_layers():
    widths = [layer.out_channels for layer in discriminator() if isinstance(layer, torch.nn.Conv2d)]
    assert widths == [32, 64, 128, 128, 256, 256, 1] and discriminator()(torch.rand(1, 3, 16, 16)).shape == (1, 1, 4, 4)


def test_the_warm_up_trains_the_generator_alone_and_the_contest_logs_every_loss():
    gan, batches = tiny()
    before = copy.deepcopy(gan)
    fit(gan, batches, steps=2)
    assert same_weights(gan.discriminator, before.discriminator) and not same_weights(gan.generator, before.generator)
    gan.warming_up = False
    row = fit(gan, batches, steps=2).history[-1]
    assert all(row[name] > 0 for name in ("adversarial", "content", "style", "colour", "variation", "discriminator"))
    assert not same_weights(gan.discriminator, before.discriminator)
    assert {key.split(".")[0] for key in gan.state_dict()} == {"generator", "discriminator"}


def test_the_discriminator_aims_at_one_for_the_style_and_zero_for_each_fake():
    gan, batches = tiny()
    batch = batches.load([0, 1])
    generated = gan.generator(batch.photos)
    kinds = [batch.style, generated, grey(batch.style), grey(batch.smoothed)]

    def loss(objective, term, *scores):
        """With a discriminator that tells the four kinds of image apart, and gives each its score."""

        def judge(images):
            known = [(image, score) for kind, score in zip(kinds, scores, strict=True) for image in kind]
            return torch.tensor([min(known, key=lambda pair: (pair[0] - image).norm())[1] for image in images])

        gan._judge = judge
        return gan(batch, objective)[term].item()

    assert loss("discriminator", "discriminator", 1.0, 0.0, 0.0, 0.0) == 0
    assert loss("discriminator", "discriminator", 0.0, 1.0, 1.0, 1.0) == pytest.approx(1 + 1 + 0.1 + 0.01)
    assert loss("generator", "adversarial", 0.0, 1.0, 0.0, 0.0) == 0
    assert loss("generator", "adversarial", 1.0, 0.0, 1.0, 1.0) == gan.options.adversarial


def negative(pixels):
    return 255 - pixels


def test_each_crop_comes_with_its_own_drawing_whatever_was_loaded_before():
    batches, fresh = (PairedBatches(PICTURES, PICTURES, negative, crop=16) for _ in range(2))
    batch = batches.load([3, 4003, 999_999])
    torch.testing.assert_close(batch.drawn, -batch.photos)
    assert torch.equal(batch.photos[1], batch.photos[0].rot90(1, (1, 2)))
    assert torch.equal(fresh.load([999_999]).photos[0], batch.photos[2])
    assert batches.fingerprint != PairedBatches(PICTURES, PICTURES, np.copy, crop=16).fingerprint


def test_with_pairs_the_generator_learns_the_drawing_and_not_the_photo():
    gan = AnimeGAN("paired", perceptual="random", width=4, discriminator_width=2, warm_up_rate=0.02)
    batches = PairedBatches(PICTURES, PICTURES, lambda pixels: pixels // 3, crop=16, size=2)
    fit(gan, batches, steps=25)
    gan.warming_up = False
    fit(gan, batches, steps=1)
    batch = batches.load([1, 2, 3, 4])
    result = gan.generator.cpu()(batch.photos)
    assert (result - batch.drawn).abs().mean() < 0.5 * (result - batch.photos).abs().mean()
    with pytest.raises(MelbookError, match="PairedBatches"):
        gan(tiny()[1].load([0]))


def contest(folder=None, stop_at=None, **arguments):
    gan, batches = tiny()
    gan.warming_up = False
    if stop_at:
        gan.begin_step = lambda step: step == stop_at and os.kill(os.getpid(), signal.SIGINT)
    fit(gan, batches, steps=6, run=folder and Run(folder), device="cpu", **arguments)
    return gan


def test_a_contest_resumes_exactly():
    with pytest.raises(KeyboardInterrupt):
        contest(create_run("style", "run", {}, Path.cwd()), stop_at=2)
    assert same_weights(contest("run"), contest())


@pytest.mark.slow
def test_a_contest_on_two_ranks_matches_one():
    torch.testing.assert_close(contest(processes=2).state_dict(), contest().state_dict(), atol=1e-3, rtol=1e-2)


def test_style_frames_from_a_video():
    assert [frame.shape for frame in load_pictures(write_video("a.mp4", 5), side=16)] == [(16, 24, 3)] * 5


def timm_or_skip():
    try:
        import timm
    except (ImportError, RuntimeError):
        pytest.skip("timm does not load beside this torch")
    return timm


@pytest.mark.slow
def test_vgg19_is_read_at_conv4_4_before_its_relu():
    timm_or_skip()
    vgg = Perceptual("vgg19", pretrained=False)
    features = vgg(torch.rand(1, 3, 32, 32))
    assert features.shape == (1, 512, 4, 4) and features.min() < 0
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in vgg.network) == 12
    with pytest.raises(MelbookError, match="no_such_net"):
        Perceptual("no_such_net")
