"""8-bit weights are read with their scale, or refused."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from melbook import MelbookError
from melbook.checkpoint import (
    average_checkpoints,
    convert_checkpoint,
    diff_checkpoints,
    inspect_checkpoint,
    load_checkpoint,
    read_checkpoint,
)

FP8 = torch.float8_e4m3fn


@pytest.mark.parametrize(
    ("dtype", "name", "shape", "spread"),
    [
        (FP8, "scale_weight", (), lambda scale: scale),
        (FP8, "weight_scale", (200, 1), lambda scale: scale),
        (FP8, "weight_scale_inv", (2, 3), lambda scale: torch.kron(scale, torch.ones(128, 128))[:200, :300]),
        (torch.int8, "weight_scale", (200, 10), lambda scale: torch.kron(scale, torch.ones(1, 30))),
        (torch.int8, "SCB", (200,), lambda scale: scale[:, None] / 127),
    ],
)
def test_every_use_of_the_values_has_the_scale(dtype, name, shape, spread):
    stored, scale = torch.randint(-9, 9, (200, 300)).to(dtype), torch.rand(shape) + 0.1
    true = stored.float() * spread(scale)
    save_file({"0.weight": stored, f"0.{name}": scale}, "small.safetensors")
    save_file({"0.weight": 3 * true}, "thrice.safetensors")
    model = nn.Sequential(nn.Linear(300, 200, bias=False))
    load_checkpoint("small.safetensors", model)
    mean = average_checkpoints(["thrice.safetensors", "small.safetensors"], "mean.safetensors")
    half = convert_checkpoint("small.safetensors", "half.safetensors", fp16=True)
    for weights in (model.state_dict(), read_checkpoint("small.safetensors").weights):
        torch.testing.assert_close(dict(weights), {"0.weight": true})
    torch.testing.assert_close(load_file(mean), {"0.weight": 2 * true})
    torch.testing.assert_close(load_file(half), {"0.weight": true.half()})
    assert diff_checkpoints("small.safetensors", "thrice.safetensors").drift == {"0.weight": pytest.approx(2)}


def test_a_copy_and_a_model_in_8_bits_keep_what_is_stored():
    model = nn.Module()
    model.register_buffer("weight", torch.zeros(2, 2, dtype=torch.int8))
    model.register_buffer("weight_scale", torch.zeros(()))
    stored = {"weight": torch.full((2, 2), 3, dtype=torch.int8), "weight_scale": torch.tensor(0.5)}
    torch.save(stored, "a.pt")
    load_checkpoint("a.pt", model)
    for weights in (model.state_dict(), load_file(convert_checkpoint("a.pt", "b.safetensors"))):
        torch.testing.assert_close(dict(weights), stored)


@pytest.mark.parametrize(
    ("dtype", "beside"),
    [
        (torch.int8, {"weight_scale": (), "weight_zero_point": ()}),
        (torch.int8, {"weight_scale": (3,)}),
        (torch.int8, {"weight_scale": (2,)}),
        (torch.uint8, {"weight_scale": ()}),
        (torch.uint8, {"weight.absmax": (1,)}),
    ],
)
def test_another_scheme_is_listed_but_its_values_are_refused(dtype, beside):
    torch.save({"weight": torch.ones(4, 4, dtype=dtype)} | {key: torch.ones(beside[key]) for key in beside}, "a.pt")
    assert inspect_checkpoint("a.pt", scan=True).tensors == 1 + len(beside)
    with pytest.raises(MelbookError, match=r"a\.pt holds weight in 8 bits, with weight"):
        load_checkpoint("a.pt", nn.Linear(4, 4, bias=False), partial=True)
