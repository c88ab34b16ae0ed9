"""The room in the loss, against rooms that are made in the waveform."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import signal

from helpers import random_batch, tiny_model, without_dropout
from melbook.corpus import demo_corpus, prepare_corpus, read_manifest
from melbook.corpus.batching import collate
from melbook.features import mel_spectrogram
from melbook.media import Audio, write_audio
from melbook.speech import Room, SpeechBatches, Voice, build_model, in_room, load_base, measure_room
from melbook.training import fit
from spoiled_rooms import spoiled

RATE = 16_000


@pytest.fixture(scope="module")
def sounds():
    return [np.pad(record.sound().mono(RATE), 3000) for record in read_manifest(demo_corpus())[:8]]


def mel(sound):
    return mel_spectrogram(sound.astype(np.float32)).values


def hiss(sound, seed=0):
    return np.random.default_rng(seed).normal(size=len(sound)) * 0.01


def echoed(sound, seconds, energy):
    times = np.arange(RATE) / RATE
    tail = np.random.default_rng(1).normal(size=RATE) * 10 ** (-3 * times / seconds)
    return signal.fftconvolve(sound, (times == 0) + tail * np.sqrt(energy / (tail**2).sum()))[: len(sound)]


def test_noise_is_measured_and_is_not_taken_for_an_echo(sounds):
    room = measure_room([mel(sound + hiss(sound)) for sound in sounds])
    assert (room.noise - mel(hiss(sounds[0], 5)).mean(dim=0)).abs().mean() < 0.15
    assert room.echo[0] == 0 == measure_room([mel(sound) for sound in sounds]).echo[0]


@pytest.mark.parametrize(("seconds", "energy"), [(0.6, 0.25), (0.6, 1), (0.9, 1)])
def test_an_echo_is_measured(sounds, seconds, energy):
    share, fading = measure_room([mel(echoed(sound, seconds, energy)) for sound in sounds]).echo.tolist()
    assert share == pytest.approx(energy / (1 + energy), rel=0.5)
    assert np.log(1000) / (fading * 80) == pytest.approx(seconds, rel=0.3)


def test_a_clean_mel_in_the_measured_room_comes_near_the_spoiled_one(sounds):
    spoiled = [mel(echoed(sound, 0.6, 1) / 2**0.5 + hiss(sound) / 5) for sound in sounds]
    room, clean = Room(*(each[None] for each in measure_room(spoiled))), mel(sounds[0])
    assert (in_room(clean[None], room)[0] - spoiled[0]).abs().mean() < 0.4 * (clean - spoiled[0]).abs().mean()


def test_the_tail_of_a_click_is_geometric_and_keeps_its_power():
    click = torch.full((1, 60, 1), -30.0).index_fill(1, torch.tensor(3), 0.0)
    power = (2 * in_room(click, Room(torch.tensor([[-30.0]]), torch.tensor([[0.4, 0.2]])))).exp().flatten()
    tail = 0.4 * (1 - np.exp(-0.4)) * np.exp(-0.4 * np.arange(56))
    np.testing.assert_allclose(power, [0, 0, 0, 0.6, *tail], atol=1e-6)


@pytest.mark.parametrize("frames", [1, 3, 17])
def test_a_very_short_or_silent_clip_has_a_room(frames):
    for values in (torch.randn(frames, 80), torch.full((frames, 80), -11.5)):
        assert all(each.isfinite().all() for each in measure_room([values]))


@pytest.mark.parametrize("is_spoiled", [False, True])
def test_the_critic_does_not_learn_from_an_echo(sounds, is_spoiled):
    records = []
    for number, (sound, record) in enumerate(zip(sounds[:3], read_manifest(demo_corpus()), strict=False)):
        write_audio(f"{number}.wav", Audio(np.float32(echoed(sound, 0.6, 1) / 4 if is_spoiled else sound), RATE))
        records.append(replace(record, paths=(f"{number}.wav",)))
    corpus = prepare_corpus(records)
    base = tiny_model("duration", corpus, speaker_traits=True, speaker_styles=True)
    base.critic.updates += 50
    start = load_base(Voice(base, contrast=1.25).save("base.safetensors"))
    model = build_model("duration", corpus, base=start)
    assert start.voice_of(model).contrast == 1.25
    assert "realism" in fit(model, SpeechBatches(corpus, model), steps=2).history[-1]
    assert torch.equal(model.critic.layers[0].weight.cpu(), base.critic.layers[0].weight) == is_spoiled


def test_a_kept_speaker_rehearses_in_their_own_room_and_does_not_hide_the_newcomers(sounds):
    first, second = read_manifest(demo_corpus())[:2]
    write_audio("echo.wav", Audio(np.float32(echoed(sounds[1], 0.6, 1) / 4), RATE))
    ann, bob = (prepare_corpus([replace(first, speaker="ann")]), [replace(second, speaker="bob", paths=("echo.wav",))])
    base = tiny_model("duration", ann, speaker_traits=True, speaker_styles=True)
    base.traits.noises[:, 40:], base.traits.echoes[:, 0], base.traits.clarities[:] = 6, 0, 5
    start, corpus = load_base(Voice(base).save("base.safetensors")), prepare_corpus(bob)
    model = build_model("duration", corpus, base=start)
    assert model.spec.speakers == ("bob", "ann") and model.critic.is_held
    assert start.rehearse(corpus, model).mel(1).values[:, 40:].mean().item() == pytest.approx(6, abs=0.05)


def test_what_the_noise_hides_is_not_learned_and_the_noise_is_not_spoken():
    model = without_dropout(tiny_model(speaker_traits=True, speaker_styles=True))
    spoken = model.eval().synthesise([[1, 9, 10, 2]])[0].mel.values
    model.traits.noises[:, 40:] = 12
    model(random_batch())["mel"].backward()
    pulls = model.mel_head.bias.grad.view(-1, 80).abs().sum(dim=0)
    assert pulls[40:].max() < 1e-4 * pulls[:40].mean()
    assert torch.equal(model.synthesise([[1, 9, 10, 2]])[0].mel.values, spoken)


def test_noise_changes_what_is_painted_in_training_but_not_the_pace():
    model = without_dropout(tiny_model(speaker_traits=True, speaker_styles=True))
    model.traits.withholds, batch = False, random_batch()
    torch.nn.init.normal_(model.traits.style_head.weight)
    quiet = model.eval()(batch)
    model.traits.clarities[:] = 1
    noisy = model(batch)
    assert noisy["duration"] == quiet["duration"] and noisy["mel"] != quiet["mel"]


def test_few_weak_sounds_in_noise_are_taken_for_pauses():
    def frames_of_sounds(records):
        corpus = prepare_corpus(records)
        model = build_model("duration", corpus, base="bundled")
        corpus = corpus.suited_to(model.spec.tokenizer, model.spec.mel, pitch=True)
        batch = collate([corpus[index] for index in range(len(corpus))])
        return model.align(batch).sum(dim=1)[model.aligner.sound_of[batch.tokens] > 0].sum().item()

    clean = read_manifest(demo_corpus())[:24]
    noisy = read_manifest(spoiled(list(clean), "noise", Path("noisy")))
    assert 0.86 < frames_of_sounds(noisy) / frames_of_sounds(clean) < 1.05  # with a clean room's settings, 0.80
