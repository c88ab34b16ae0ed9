"""Each of the duration model's four parts can be swapped alone, and the rest stays as it was."""

from itertools import combinations

import numpy as np
import pytest
import torch
from torch import nn

from helpers import TINY, random_batch, tiny_model
from melbook import MelbookError
from melbook.features.pitch import to_units
from melbook.layers import masked_mean
from melbook.speech import DurationModel, Voice, VoiceSpec, build_model, load_voice
from melbook.speech.models.parts import PARTS
from melbook.speech.models.phrasing import pace

CHANNELS = {"encoder": 16, "duration_predictor": 2, "pitch_predictor": 2, "decoder": 80}
STYLED = {"speaker_traits": True, "speaker_styles": True, "pitch_depth": 1}


class Plain(nn.Linear):
    def forward(self, values, mask, ripple=None):
        return super().forward(values)


class WithLosses(Plain):
    def losses(self, values, mask, *rest):
        self.target = rest[-1]
        return {"error": masked_mean((self(values, mask) - self.target).square(), mask)}


def swapping(*names, part=Plain):
    class Mine(DurationModel):
        def __init__(self, spec, options):
            super().__init__(spec, options)
            self.swap(**{name: part(16, CHANNELS[name]) for name in names})

    return Mine


def built(*names, part=Plain, **options):
    return build_model(swapping(*names, part=part), VoiceSpec(), **TINY["duration"] | options)


@pytest.mark.parametrize("options", [{}, STYLED], ids=["small", "styled"])
@pytest.mark.parametrize("part", [Plain, WithLosses])
@pytest.mark.parametrize("names", [*combinations(PARTS, 1), PARTS[1:3], PARTS], ids="+".join)
def test_every_weight_that_is_left_is_trained_and_starts_as_the_baselines(names, part, options):
    model, baseline = built(*names, part=part, **options), dict(tiny_model(**options).named_parameters())
    sum(model.train()(random_batch()).values()).backward()
    own = {name: value for name, value in model.named_parameters() if not name.startswith("critic")}
    assert [name for name, value in own.items() if value.grad is None] == []
    assert all(model.swapped[name].weight.grad.abs().sum() > 0 for name in names)
    assert all(torch.equal(value, baseline[name]) for name, value in own.items() if name in baseline)


@pytest.mark.parametrize("name", PARTS)
def test_a_swapped_part_speaks_and_its_voice_opens_only_with_its_class(name):
    voice = Voice(built(name))
    before = voice.speak("Hi.").audio.samples
    voice.model.swapped[name].bias.data += 1
    after = voice.speak("Hi.").audio.samples
    assert not np.array_equal(before, after)
    voice.save("v.safetensors")
    assert np.array_equal(load_voice("v.safetensors", model_class=swapping(name)).speak("Hi.").audio.samples, after)
    with pytest.raises(MelbookError, match="other layers"):
        load_voice("v.safetensors", model_class=DurationModel)


def test_outputs_are_in_the_documented_units():
    model = built(*PARTS[1:]).eval()
    for name, value in {"duration_predictor": np.log(5), "pitch_predictor": to_units(torch.tensor(220.0))}.items():
        nn.init.zeros_(model.swapped[name].weight), nn.init.constant_(model.swapped[name].bias, value)
    nn.init.zeros_(model.swapped["decoder"].weight), nn.init.constant_(model.swapped["decoder"].bias, 2)
    nn.init.zeros_(model.pitch_head.weight), nn.init.zeros_(model.pitch_head.bias)
    model.mel_mean.fill_(-5)
    tokens = [[20, 21, 22]]
    (made,) = model.synthesise(tokens, speed=1 / pace(torch.tensor(tokens), model.spec.tokenizer).item())
    assert made.mel.values.shape == (30, 80) and (made.mel.values == -3).all()
    assert made.pitch.values[:, 0].tolist() == pytest.approx([220] * 30, rel=0.15)  # the ending falls by rule


def test_a_parts_own_loss_gets_the_recording_and_replaces_the_usual_one():
    model, batch = built(*PARTS[1:], part=WithLosses), random_batch()
    model.mel_mean.fill_(-5)
    losses = model.eval()(batch)
    assert set(losses) == {"pitch", "voicing", *(f"{name}_error" for name in PARTS[1:])}
    assert len(model.objectives()) == 1 < len(built("decoder").objectives())
    frames, pitch, mels = (model.swapped[name].target for name in PARTS[1:])
    assert frames.sum(dim=(1, 2)).tolist() == batch.mel_lengths.tolist()
    real = to_units(batch.pitch[..., 0]).where(batch.mel_mask, 0).sum(dim=1)
    torch.testing.assert_close((pitch * frames).sum(dim=(1, 2)), real)
    assert torch.equal(mels, (batch.mels + 5) * batch.mel_mask[..., None])


def test_mistakes_are_named():
    model = tiny_model()
    with pytest.raises(MelbookError, match="Did you mean 'pitch_predictor'"):
        model.swap(pitchpredictor=Plain(16, 2))
    with pytest.raises(MelbookError, match="an instance of"):
        model.swap(decoder=Plain)
    with pytest.raises(MelbookError, match="pitch=True"):
        tiny_model(corpus=VoiceSpec(pitch=False)).swap(decoder=Plain(16, 80))
    model.swap(duration_predictor=Plain(16, 1))
    with pytest.raises(MelbookError, match=r"duration_predictor must .* \(2, 7, 2\), but returned \(2, 7, 1\)"):
        model(random_batch())
