import copy
import itertools
from collections import OrderedDict

import pytest
import torch
from torch import nn

from helpers import same_weights
from melbook import MelbookError
from melbook.checkpoint import load_checkpoint, save_checkpoint


class Compiled(nn.Module):
    """Holds a module as torch.compile does, which takes seconds to import. A slow test uses the real one."""

    def __init__(self, module):
        super().__init__()
        self._orig_mod = module


WRAPPERS = {
    "plain": lambda module: module,
    "parallel": nn.DataParallel,
    "compiled": Compiled,
}


def named(**children):
    return nn.Sequential(OrderedDict(children))


def with_real_child():
    layer = nn.Linear(2, 2)
    layer.module = nn.Linear(2, 2)
    return layer


@pytest.mark.parametrize(("saved", "loading"), list(itertools.product(WRAPPERS, repeat=2)))
@pytest.mark.parametrize("inside", [False, True])
def test_wrappers_are_matched_anywhere_and_a_real_child_is_left_alone(saved, loading, inside):
    source, target = with_real_child(), with_real_child()
    models = [
        named(part=WRAPPERS[kind](layer), end=nn.ReLU()) if inside else WRAPPERS[kind](layer)
        for kind, layer in ((saved, source), (loading, target))
    ]
    torch.save(models[0].state_dict(), "c")
    assert len(load_checkpoint("c", models[1]).loaded) == 4 and same_weights(source, target)


@pytest.mark.slow
def test_a_model_that_torch_compiled_loads():
    source, target = nn.Linear(2, 2), nn.Linear(2, 2)
    load_checkpoint(save_checkpoint("c", source), torch.compile(target, backend="eager"))
    assert same_weights(source, target)


def test_a_real_child_is_not_filled_from_its_parents_keys():
    torch.save(nn.Linear(2, 2).state_dict(), "c")
    with pytest.raises(MelbookError, match=r"Missing from the file \(2\): module\.weight"):
        load_checkpoint("c", named(module=nn.Linear(2, 2)))
    assert load_checkpoint("c", with_real_child(), partial=True).loaded == ("weight", "bias")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "norms", list(itertools.permutations([nn.utils.weight_norm, nn.utils.parametrizations.weight_norm]))
)
def test_old_and_new_weight_norm(norms):
    source, target = (named(layer=norm(nn.Linear(3, 3))) for norm in norms)
    load_checkpoint(save_checkpoint("c", source), target)
    assert torch.equal(source(torch.eye(3)), target(torch.eye(3)))


def test_all_or_nothing_unless_partial_is_asked_for():
    source = named(same=nn.Linear(2, 2), encoder=nn.Linear(2, 3, bias=False), head=nn.Linear(3, 5, bias=False))
    target = named(same=nn.Linear(2, 2), enc=nn.Linear(2, 3, bias=False), head=nn.Linear(3, 4, bias=False))
    before = copy.deepcopy(target)
    with pytest.raises(MelbookError, match=r"nothing was loaded.*encoder\.weight -> enc\.weight.*partial=True"):
        load_checkpoint(save_checkpoint("c", source), target)
    assert same_weights(before, target)
    report = load_checkpoint("c", target, partial=True)
    assert (report.loaded, report.missing, report.unexpected) == (
        ("same.weight", "same.bias"),
        ("enc.weight",),
        ("encoder.weight",),
    )
    assert report.misshaped == {"head.weight": ((5, 3), (4, 3))} and same_weights(source.same, target.same)
    with pytest.raises(MelbookError, match="Not one tensor fits"):
        load_checkpoint("c", nn.Linear(7, 7), partial=True)


def test_an_optimiser_that_does_not_fit_changes_nothing():
    source, target = nn.Linear(2, 2), nn.Linear(2, 2)
    other = torch.optim.Adam(nn.Linear(5, 5).parameters(), lr=0.5)
    for parameter in other.param_groups[0]["params"]:
        parameter.grad = torch.ones_like(parameter)
    other.step()
    optimizer, before = torch.optim.Adam(target.parameters(), lr=0.1), copy.deepcopy(target)
    with pytest.raises(MelbookError, match="optimizer state"):
        load_checkpoint(save_checkpoint("c", source, optimizer=other), target, optimizer=optimizer)
    with pytest.raises(MelbookError, match="holds 0 optimizer states"):
        load_checkpoint(save_checkpoint("c", source), target, optimizer=optimizer)
    assert same_weights(before, target) and optimizer.param_groups[0]["lr"] == 0.1 and not optimizer.state
