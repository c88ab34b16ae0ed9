"""A training step never waits for the device, survives an overflow, and repeats itself."""

import copy
from dataclasses import replace
from importlib import import_module
from unittest import mock

import pytest
import torch

from helpers import random_batch, random_examples, same_weights, tiny_model
from melbook.corpus import collate
from melbook.speech import SourceFilter, VocoderTraining, VoiceSpec
from melbook.speech.train.vocoder_batches import Excerpts
from melbook.training.devices import training_settings
from melbook.training.ranks import Ranks
from melbook.training.stepper import Stepper

CPU, META = torch.device("cpu"), torch.device("meta")


@pytest.fixture
def meta_device(monkeypatch):
    """Its tensors have shapes and no values, so anything that reads one back fails."""
    autocast = torch.autocast
    monkeypatch.setattr("torch.autocast", lambda _, *rest, **named: autocast("cpu", *rest, **named))
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", lambda *_, **__: None)
    monkeypatch.setattr("torch.utils._foreach_utils._get_foreach_kernels_supported_devices", lambda: ["meta"])
    return META


@pytest.mark.parametrize("options", [{}, {"speaker_traits": True, "speaker_styles": True, "pitch_depth": 1}])
@pytest.mark.parametrize("aligner_updates", [0, 5000])
def test_a_step_of_the_default_model_reads_nothing_back(options, aligner_updates, meta_device):
    model = tiny_model("duration", VoiceSpec(speakers=("a", "b")), **options).train()
    model.aligner.updates += aligner_updates
    prepare = model.preparer()  # this reads the speakers' colours, once for the whole training
    model.preparer = lambda: prepare
    stepper = Stepper(model, meta_device, Ranks(), False)
    first, second = (stepper.step(random_batch(), 1.0, step) for step in (300, 301))
    assert "realism" not in first and {"mel", "realism", "critic", "grad_norm"} <= set(second)
    assert all(value.is_meta for value in second.values())
    with pytest.raises(RuntimeError):
        second["loss"].item()


def test_a_step_of_the_vocoder_reads_nothing_back(meta_device):
    stepper = Stepper(VocoderTraining(SourceFilter(16, 1)).train(), meta_device, Ranks(), False)
    batch = Excerpts(
        mels=torch.zeros(4, 9, 80), pitch=torch.ones(4, 9, 2), sound=torch.zeros(4, 1600), sample_rate=16_000
    )
    assert stepper.step(batch, 1.0)["loss"].is_meta


def test_a_clip_is_aligned_once_when_the_aligner_has_stopped_learning():
    model = tiny_model(speaker_traits=True).train()
    model.traits.colours += torch.linspace(-2, 2, 80)
    examples = random_examples([(7, 31), (4, 17), (5, 24)])
    prepare, batch = model.preparer(), collate(examples, r=12)
    for _ in range(3):
        prepare(batch)
    assert model.aligner.updates == 3
    model.aligner.updates += 5000
    expected = model.align(batch)
    assert torch.equal(model.align(prepare(batch)), expected)
    with mock.patch.object(model.aligner, "_search", side_effect=LookupError):
        assert torch.equal(prepare(collate(examples[1:2])).paths[0], prepare(batch).paths[2, :17])
        with pytest.raises(LookupError):  # another take under the same name
            prepare(collate([replace(examples[1], mel=examples[1].mel + 1)]))


def test_a_critic_begins_again_when_its_lifetime_is_over():
    model = tiny_model(critic_lifetime=2).train()
    model.critic.layers[0].weight.data += 100
    stepper, seen = Stepper(model, CPU, Ranks(), False), []
    for step in range(300, 304):
        stepper.step(random_batch(), 1.0, step)
        seen.append((model.critic.updates.item(), model.critic.layers[0].weight.mean().item() > 50))
    assert seen == [(1, True), (2, True), (1, False), (2, False)]


@pytest.mark.parametrize("overflowing", ["decoder.blocks.0.conv.weight", "mel_head.bias"])
def test_an_overflow_in_one_optimisers_gradients_skips_both(overflowing):
    model = tiny_model(width=48).train()
    stepper = Stepper(model, CPU, Ranks(), False)
    stepper.scaler = torch.amp.GradScaler("cpu", init_scale=8.0)
    stepper.step(random_batch(), 1.0)

    def state():
        moments = [value for each in stepper.optimizers for state in each.state.values() for value in state.values()]
        return copy.deepcopy(dict(model.named_parameters()) | dict(enumerate(moments)))

    before = state()
    with model.get_parameter(overflowing).register_hook(lambda gradient: gradient + torch.inf):
        assert stepper.step(random_batch(), 1.0)["loss"].isfinite()
    assert same_weights(state(), before) and stepper.scaler.get_scale() == 4
    stepper.step(random_batch(), 1.0)
    for name in ("decoder.blocks.0.conv.weight", "mel_head.bias"):
        assert model.get_parameter(name).isfinite().all() and not torch.equal(model.get_parameter(name), before[name])


@pytest.mark.parametrize(("device", "asked", "given"), [(META, True, True), (META, False, False), (CPU, True, False)])
def test_repeatable_kernels_are_switched_on_only_for_a_gpus_training(device, asked, given):
    def switches():
        return torch.are_deterministic_algorithms_enabled(), not torch.backends.cuda.mem_efficient_sdp_enabled()

    with mock.patch.dict("os.environ"), training_settings(device, 1, asked):
        assert switches() == (given, given)
    assert switches() == (False, False)
