"""Files that hold more than one model, or keep their parts under names of their own."""

import pickle
from collections import Counter
from pathlib import Path

import pytest
import torch

from helpers import same_weights
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import (
    average_checkpoints,
    convert_checkpoint,
    diff_checkpoints,
    inspect_checkpoint,
    load_checkpoint,
    read_checkpoint,
    save_checkpoint,
    verify_checkpoint,
)

STATE = {"a.weight": torch.tensor([3.0, 4.0]), "a.count": torch.tensor(7)}
OPTIMIZER = {"state": {0: {"exp_avg": torch.ones(2)}}, "param_groups": []}
LIGHTNING = {"optimizer_states": [OPTIMIZER], "lr_schedulers": [{"milestones": Counter([3])}], "raw": b"\0a"}


def saved(contents, path="a.pt"):
    torch.save(contents, path)
    return path


@pytest.mark.parametrize(
    "contents",
    [
        {"state_dict": STATE} | LIGHTNING,
        {"model": STATE},
        {"model_state_dict": STATE, "optimizer_state_dict": OPTIMIZER, "loss": 0.5},
        {"G": STATE, "D": STATE, "g_opt": OPTIMIZER},
        STATE,
    ],
)
def test_converting_keeps_the_owners_names(contents):
    again = torch.load(convert_checkpoint(saved(contents), "b.pt").path, weights_only=True)
    assert {key: repr(value) for key, value in again.items()} == {key: repr(value) for key, value in contents.items()}


@pytest.mark.parametrize(
    "contents",
    [
        {"G": STATE, "g_opt": OPTIMIZER},
        {"net": STATE, "opts": {"g": OPTIMIZER, "d": OPTIMIZER}},
        {"state": {"model": STATE, "optimizer": OPTIMIZER}},
        (STATE, OPTIMIZER, 3),
    ],
)
def test_an_optimiser_is_known_wherever_it_is(contents):
    inspection = inspect_checkpoint(saved(contents))
    assert (inspection.tensors, inspection.elements, len(inspection.training_state)) == (2, 3, 1)
    assert "exp_avg" not in repr(torch.load(convert_checkpoint("a.pt", "b.pt", strip_optimizer=True).path))


def test_a_second_model_is_never_passed_over_in_silence():
    first, second = (saved({"model": STATE, "ema": {"w": torch.tensor([each])}}, f"{each}.pt") for each in (1.0, 3.0))
    with pytest.warns(MelbookWarning, match="also holds ema"):
        assert diff_checkpoints(first, second).identical
    assert diff_checkpoints(first, second, key="ema").drift == {"w": 2}
    assert average_checkpoints([first, second], "mean.pt").left_out == ("ema",)
    assert torch.load(average_checkpoints(iter([first, second]), "mean.pt", key="ema").path) == {"ema": {"w": 2}}
    broken = saved({"model": STATE, "ema": {"w": torch.tensor([torch.nan])}})
    assert verify_checkpoint(broken).non_finite == {"ema.w": 1}


def test_a_sparse_buffer_is_named_and_the_rest_recovered():
    checkpoint = read_checkpoint(saved(STATE | {"graph": torch.eye(3).to_sparse()}))
    assert same_weights(checkpoint.weights, STATE) and "sparse" in repr(checkpoint.fields["graph"])


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_state_dict_from_plain_pickle(protocol):
    Path("a.pkl").write_bytes(pickle.dumps(STATE, protocol))
    assert same_weights(read_checkpoint("a.pkl").weights, STATE)


class Counting(torch.nn.Linear):
    seen = 0

    def get_extra_state(self):
        return self.seen

    def set_extra_state(self, state):
        self.seen = state


@pytest.mark.parametrize("seen", [7, None, torch.tensor(7), {"count": torch.tensor(7), "name": "x"}])
def test_extra_state_round_trips_in_our_own_files(seen):
    trained, fresh = (torch.nn.Sequential(Counting(1, 1)) for _ in range(2))
    trained[0].seen = seen
    load_checkpoint(save_checkpoint("a.safetensors", trained), fresh)
    assert fresh[0].seen == seen


@pytest.mark.parametrize("wrap", [dict, lambda state: {"model": state}])
def test_extra_state_is_loaded_or_missed(wrap):
    trained, fresh = Counting(1, 1), Counting(1, 1)
    trained.seen = 7
    load_checkpoint(saved(wrap(trained.state_dict())), fresh)
    assert fresh.seen == 7
    with pytest.raises(MelbookError, match="_extra_state"):
        load_checkpoint(saved(wrap(torch.nn.Linear(1, 1).state_dict())), fresh)
    with pytest.raises(MelbookError, match="no shape yet"):
        load_checkpoint("a.pt", torch.nn.LazyLinear(1))
