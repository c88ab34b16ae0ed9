import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from helpers import SHARED, same_weights
from melbook import MelbookError
from melbook.anime import (
    Generator,
    demo_pictures,
    load_generator,
    run_generator,
    save_generator,
    stylize_image,
    tiling,
    to_tensor,
)
from melbook.anime.stylizing import LUMA

ARCHITECTURES = ["v1", "v2_layernorm", "v2_groupnorm"]


def reference_weights(architecture):
    listed = json.loads((SHARED / f"anime/{architecture}_keys.json").read_text())
    weights = {}
    for index, entry in enumerate(sorted(listed, key=lambda entry: entry["key"])):
        z = np.random.RandomState(index).standard_normal(entry["shape"])
        value = 0.5 * z / np.sqrt(z[0].size) if z.ndim == 4 else 0.1 * z + entry["key"].endswith(".weight")
        weights[entry["key"]] = torch.from_numpy(value.astype(np.float32))
    return weights


@pytest.mark.shared
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_upstreams_outputs_and_keys(architecture):
    weights, golden = reference_weights(architecture), np.load(SHARED / f"anime/{architecture}_golden.npz")
    torch.save({"model_state_dict": {f"module.{key}": value for key, value in weights.items()}, "epoch": 1}, "g.pth")
    generator, image = load_generator("g.pth"), torch.from_numpy(golden["input"])
    assert generator.architecture == architecture
    for output in (generator(image).detach(), run_generator(generator, image, tile=16)):
        np.testing.assert_allclose(output, golden["output"], atol=1e-4)
    assert same_weights(torch.load(save_generator(generator, "out.pth", upstream=True))["model_state_dict"], weights)


@pytest.mark.shared
def test_bryandlees_names():
    weights, names = (
        reference_weights("v2_groupnorm"),
        json.loads((SHARED / "anime/bryandlee_to_v2_groupnorm.json").read_text()),
    )
    torch.save({theirs: weights[key] for theirs, key in names.items()}, "b.pt")
    torch.save(weights | {"decode_blocks.0.bias": torch.zeros(3)}, "u.pt")
    assert same_weights(load_generator("b.pt"), load_generator("u.pt"))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_both_file_dialects_round_trip(architecture):
    full, small = Generator(architecture), Generator(architecture, width=3, zero_padding=True, shortcut=True)
    assert same_weights(load_generator(save_generator(full, "g.pth", upstream=True)), full)
    again = load_generator(save_generator(small, "g.safetensors"))
    assert same_weights(again, small) and again.zero_padding
    with pytest.raises(MelbookError, match="width of 32"):
        save_generator(small, "g.pth", upstream=True)


def test_a_unet_is_stored_but_not_for_upstream():
    generator = Generator("unet")
    assert same_weights(load_generator(save_generator(generator, "g.safetensors")), generator)
    with pytest.raises(MelbookError, match="paper preset"):
        save_generator(generator, "g.pth", upstream=True)


def test_another_model_is_refused():
    torch.save({"w": torch.ones(1)}, "w.pt")
    with pytest.raises(MelbookError, match="not an AnimeGAN generator"):
        load_generator("w.pt")


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "unet"])
@settings(max_examples=6)
@given(st.integers(4, 14), st.integers(4, 14), st.integers(16, 30), st.booleans())
def test_tiles_give_the_whole_result(architecture, height, width, tile, zero_padding):
    torch.manual_seed(0)
    shortcut = zero_padding and architecture != "unet"
    # A layer norm over fewer channels can divide by nearly zero, which magnifies rounding past any tolerance.
    generator = Generator(architecture, width=8, zero_padding=zero_padding, shortcut=shortcut)
    image = torch.rand(1, 3, 4 * height, 4 * width)
    torch.testing.assert_close(run_generator(generator, image, tile=tile), generator(image), atol=1e-3, rtol=0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_short_of_memory_tiles_still_agree_to_40_db(architecture, monkeypatch):
    # As for a very large photo: maps are kept in half precision, and the largest not at all.
    monkeypatch.setattr(tiling, "_ROOMY_PIXELS", 0)
    generator, image = Generator(architecture, width=4), to_tensor(demo_pictures("unseen")[1][200:344, 230:374])[None]
    tiler = tiling.Tiler(48, 144 * 144 * 2 * 12)
    error = (tiler.run(generator.whole(), image) - generator(image)).square().mean()
    assert 10 * torch.log10(4 / error) > 40 and tiler.free == 144 * 144 * 2 * 12


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "unet"])
@settings(max_examples=8)
@given(st.integers(1, 21), st.integers(1, 21), st.sampled_from([3, 4]))
def test_any_size_comes_back_with_its_alpha(architecture, height, width, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    before, result = pixels.copy(), stylize_image(pixels, Generator(architecture, width=2))
    assert (
        result.shape == pixels.shape
        and np.array_equal(result[..., 3:], pixels[..., 3:])
        and np.array_equal(pixels, before)
    )


def test_options():
    pixels, generator = np.random.default_rng(0).integers(110, 146, (20, 40, 3), np.uint8), Generator(width=2)
    full = stylize_image(pixels, generator).astype(float)
    assert np.array_equal(stylize_image(pixels, generator, strength=0), pixels)
    np.testing.assert_allclose(stylize_image(pixels, generator, strength=0.25), 0.25 * full + 0.75 * pixels, atol=1)
    kept = stylize_image(pixels, generator, keep_colours=True).astype(float)
    inside = (kept.min(axis=2) > 0) & (kept.max(axis=2) < 255)
    np.testing.assert_allclose(np.diff(kept)[inside], np.diff(pixels.astype(float))[inside], atol=1)
    np.testing.assert_allclose((kept @ LUMA)[inside], (full @ LUMA)[inside], atol=1)
    assert stylize_image(pixels, generator, longest_side=10).shape == (5, 10, 3)
