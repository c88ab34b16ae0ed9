import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from helpers import cli, same_weights, tiny_model
from melbook import MelbookError
from melbook.checkpoint import (
    average_checkpoints,
    convert_checkpoint,
    diff_checkpoints,
    inspect_checkpoint,
    read_checkpoint,
)
from melbook.speech import Voice, load_voice

STATE = {"a.weight": torch.tensor([3.0, 4.0]), "a.count": torch.tensor(100_000), "b.weight": torch.ones(2, 2)}
OPTIMIZER = {"state": {0: {"exp_avg": torch.ones(2)}}, "param_groups": []}


@pytest.fixture(autouse=True)
def source(in_empty_folder):
    torch.save({"state_dict": STATE, "optimizer": OPTIMIZER, "epoch": np.int64(7), "data": Path("x")}, "c.pt")


@pytest.mark.parametrize(
    ("to", "keys"),
    [
        ("torch", {"state_dict", "optimizer", "epoch", "data"}),
        ("animegan", {"model_state_dict", "epoch", "optimizer_state_dict"}),
        ("rvc-training", {"model", "iteration", "optimizer", "learning_rate"}),
    ],
)
def test_converted_files_open_in_plain_torch(to, keys):
    assert cli("checkpoint", "convert", "c.pt", "--to", to, "--out", "o.pt") == 0
    contents = torch.load("o.pt", weights_only=True)
    assert set(contents) == keys and contents.get("epoch", contents.get("iteration")) == 7
    assert same_weights(read_checkpoint("o.pt").weights, STATE) and read_checkpoint("o.pt").optimizer["state"]
    assert "optimizer" in convert_checkpoint("c.pt", "s.pt", to=to, strip_optimizer=True).left_out
    assert read_checkpoint("s.pt").optimizer is None


def test_fp16_keeps_integers_and_refuses_overflow():
    assert "optimizer" in convert_checkpoint("c.pt", "o.safetensors", fp16=True).left_out
    halved = safetensors.torch.load_file("o.safetensors")
    assert halved.keys() == STATE.keys() and halved["a.weight"].dtype == torch.float16 and halved["a.count"] == 100_000
    torch.save({"big": torch.tensor([1e5])}, "big.pt")
    with pytest.raises(MelbookError, match="as in big"):
        convert_checkpoint("big.pt", "half.pt", fp16=True)
    with pytest.raises(MelbookError, match="overwrite"):
        convert_checkpoint("c.pt", "./c.pt")


def test_diff(capsys):
    torch.save(
        {
            "module.a.weight": torch.tensor([3.0, 5.0]),
            "module.b.weight": torch.ones(3),
            "module.new": torch.ones(1),
        },
        "d.pt",
    )
    assert cli("checkpoint", "diff", "c.pt", "d.pt", "--json", "--plot", "p.png") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["drift"], found["only_in_first"], found["only_in_second"]) == (
        {"a.weight": 0.2},
        ["a.count"],
        ["module.new"],
    )
    assert list(found["misshaped"]) == ["b.weight"] and Path("p.png").read_bytes()[1:4] == b"PNG"
    assert diff_checkpoints("c.pt", "c.pt").identical


def test_average():
    torch.save({key: 3 * value for key, value in STATE.items()}, "d.pt")
    assert cli("checkpoint", "average", "c.pt", "d.pt", "--weight", 3, "--weight", 1, "--out", "o.pt") == 0
    assert same_weights(torch.load("o.pt"), {key: value * (1.5 if value.ndim else 3) for key, value in STATE.items()})
    torch.save(STATE | {"b.weight": torch.ones(1)}, "d.pt")
    with pytest.raises(MelbookError, match=r"differ in b\.weight"):
        average_checkpoints(["c.pt", "d.pt"], "o.pt")


def test_voices_stay_voices():
    paths = [Voice(tiny_model(seed=seed)).save(f"{seed}.safetensors") for seed in (1, 2)]
    mean = load_voice(average_checkpoints(paths, "mean.safetensors")).model.embedding.weight
    torch.testing.assert_close(mean, sum(load_voice(path).model.embedding.weight for path in paths) / 2)


def test_non_finite_values_and_hostile_names_are_shown_as_text(capsys):
    torch.save({"<b>\x1b[2J.w": torch.tensor([torch.nan, torch.inf, 1])}, "n.pt")
    assert cli("checkpoint", "verify", "c.pt") == 0 and cli("checkpoint", "verify", "n.pt") == 1
    report = inspect_checkpoint("n.pt", scan=True)
    assert list(report.non_finite.values()) == [2] and "&lt;b&gt;" in report._repr_html_()
    assert "\x1b" not in repr(report) + capsys.readouterr().out


def test_another_checkpoint_is_replaced_only_by_force():
    torch.save({"w": torch.ones(1)}, "a.pt"), torch.save({"w": torch.zeros(1)}, "b.pt")
    assert cli("checkpoint", "convert", "a.pt", "--out", "b.pt") == 2 and torch.load("b.pt")["w"] == 0
    assert cli("checkpoint", "convert", "a.pt", "--out", "a.pt", "--force") == 2
    assert cli("checkpoint", "convert", "a.pt", "--out", "b.pt", "--force") == 0 and torch.load("b.pt")["w"] == 1
