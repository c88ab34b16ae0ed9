from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch

from helpers import TINY, cli, same_weights, tiny_model, torchaudio_or_skip, vowel
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import native, read_checkpoint
from melbook.corpus import prepare_corpus, read_manifest
from melbook.features import MelSettings, Pitch, griffin_lim, mel_preset, mel_spectrogram, track_pitch
from melbook.files.places import bundled
from melbook.media import Audio, read_audio
from melbook.speech import (
    SourceFilter,
    Synthesis,
    VocoderBatches,
    VocoderTraining,
    Voice,
    VoiceSpec,
    load_rater,
    load_recordings,
    load_vocoder,
    load_voice,
    save_vocoder,
    vocoder_file,
)
from melbook.speech.train.vocoder_losses import _Power
from melbook.speech.vocoders.synthesiser import _minimum_phase, pulse_train
from melbook.training import fit


@pytest.fixture(scope="module")
def recordings(small_folder):
    return load_recordings(read_manifest(small_folder)[:4])


def test_the_pulse_train_is_the_sum_of_its_harmonics():
    phase = 2 * np.pi * 210 * np.arange(1, 1601) / 16_000
    summed = np.cos(phase[:, None] * np.arange(1, 38)).sum(axis=1) * np.sqrt(4 * 210 / 16_000)
    np.testing.assert_allclose(pulse_train(torch.full((1, 1600), 210.0), 16_000)[0], summed, atol=2e-3)


def test_minimum_phase_is_that_of_a_resonator():
    response = scipy.signal.freqz([1], [1, -1.2, 0.72], np.linspace(0, np.pi, 257))[1]
    np.testing.assert_allclose(_minimum_phase(torch.tensor(np.log(abs(response)))), np.angle(response), atol=1e-6)


def test_the_quick_gradient_of_the_power_is_the_true_one():
    sound = torch.randn(2, 27, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda each: _Power.apply(each, torch.hann_window(8).double()), sound)


@pytest.mark.parametrize("preset", ["melbook", "melbook24k"])
@pytest.mark.parametrize("start", [75, 350])
def test_the_bundled_vocoder_keeps_pitch_and_spectrum(preset, start):
    settings = mel_preset(preset)
    rate = settings.sample_rate
    hiss = np.random.default_rng(0).normal(0, 0.03, rate // 2)
    samples = np.concatenate([vowel(np.linspace(start, 1.3 * start, rate), rate), hiss])[:-1]
    mel = mel_spectrogram(samples, settings)
    pitch = track_pitch(samples, mel)
    made = load_vocoder().render(mel, pitch)
    assert made.dtype == np.float32 and len(made) == len(mel.values) * settings.hop_length
    again = mel_spectrogram(made[:-1], settings)
    heard = track_pitch(made, again).hertz
    np.testing.assert_allclose(heard[6:74], pitch.hertz[6:74], rtol=0.01)
    assert np.isnan(heard[86:]).all()
    assert (again.values.exp() - mel.values.exp()).norm() < 0.15 * mel.values.exp().norm()


def test_the_bundled_base_speaks_without_matching_and_still_follows_the_mel(recordings):
    def distance(vocoder):
        clip = recordings[0]
        made = mel_spectrogram(vocoder.render(clip.mel, clip.pitch)[:-1], clip.mel.settings)
        return (made.values - clip.mel.values).abs().mean()

    unmatched = load_vocoder(save_vocoder("own.safetensors", load_voice("bundled").vocoder))
    assert distance(load_vocoder()) < distance(unmatched) < 0.4
    with pytest.raises(MelbookError, match="matching_rounds"):
        SourceFilter(matching_rounds=10**9)


def test_the_bundled_vocoder_is_small_and_beats_an_untrained_one(recordings):
    assert bundled("data/vocoder.safetensors").stat().st_size < 5_000_000
    (batch,) = VocoderBatches(recordings, held_out=recordings).validation()
    trained, untrained = (
        sum(VocoderTraining(each).eval()(batch).values()) for each in (load_vocoder(), SourceFilter())
    )
    assert trained < 0.9 * untrained


@pytest.mark.slow
def test_the_bundled_vocoder_is_rated_well_above_griffin_lim(recordings):
    torchaudio_or_skip()
    rater, vocoder = load_rater(), load_vocoder()
    trained = rater.score([Audio(vocoder.render(each.mel, each.pitch), 16_000) for each in recordings])
    assert trained > rater.score([Audio(griffin_lim(each.mel), 16_000) for each in recordings]) + 0.5


def test_training_lowers_the_loss_and_repeats_exactly(recordings):
    results = []
    for _ in range(2):
        torch.manual_seed(0)
        model, batches = (
            VocoderTraining(SourceFilter(48, 1)),
            VocoderBatches(recordings[:3], held_out=recordings[3:], size=4),
        )
        before = sum(model.eval()(next(batches.validation())).values())
        assert fit(model, batches, steps=30).history[-1]["validation_loss"] < 0.97 * before
        results.append(model)
    assert same_weights(*results)


def test_each_batch_has_one_rate_and_its_sound_lies_under_its_mel(small_folder, recordings):
    wide = load_recordings(read_manifest(small_folder)[:2], sample_rate=24_000)
    batches = VocoderBatches([*recordings[:2], *wide], vary_speed=True, size=3)
    drawn = [batches.load(batches.next_indices(step)) for step in range(12)]
    assert {batch.sample_rate for batch in drawn} == {16_000, 24_000}
    for batch in drawn:
        settings = mel_preset("melbook" if batch.sample_rate == 16_000 else "melbook24k")
        again = mel_spectrogram(batch.sound[0], settings).values
        torch.testing.assert_close(again[3:-3], batch.mels[0, 3:-3], atol=1e-3, rtol=0)


def test_unusable_recordings_are_named():
    soundfile.write("good.wav", vowel(np.full(8000, 120.0)), 16_000)
    soundfile.write("silent.wav", np.zeros(8000), 16_000)
    with pytest.warns(MelbookWarning, match="1 left out: silent.wav: silent"):
        assert [each.name for each in load_recordings(read_manifest("."))] == ["good.wav"]


@pytest.mark.parametrize(
    ("rate", "highest", "chosen"),
    [(16_000, 8000, 16_000), (48_000, 7500, 16_000), (22_050, 11_000, 24_000), (44_100, 20_000, 24_000)],
)
def test_the_rate_follows_the_bandwidth_and_not_the_header(rate, highest, chosen):
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(0, 0.1, rate))
    spectrum[highest:] = 0
    soundfile.write("a.wav", np.fft.irfft(spectrum), rate)
    Path("a.txt").write_text("Hiss.")
    corpus = prepare_corpus(".", sample_rate="auto", pitch=True)
    assert corpus.settings.sample_rate == chosen and f"{chosen} Hz" in corpus.summary()
    assert corpus[0].pitch.shape == (len(corpus[0].mel), 2)


@pytest.mark.parametrize("name", TINY)
def test_a_voice_keeps_its_vocoder_when_the_bundled_one_is_replaced(name, monkeypatch):
    voice = Voice(tiny_model(name, VoiceSpec(mel=mel_preset("melbook24k"), pitch=True)))
    voice.save("v.safetensors")
    monkeypatch.setattr(vocoder_file, "bundled", lambda _: save_vocoder("new.safetensors", SourceFilter(8, 1)))
    before, own, replaced = (
        each.speak("Hi.", quiet=True).audio
        for each in (voice, load_voice("v.safetensors"), load_voice("v.safetensors", vocoder="bundled"))
    )
    assert own.sample_rate == 24_000 and np.array_equal(own.samples, before.samples)
    assert not np.array_equal(replaced.samples, before.samples)


def test_speak_changes_pitch_and_vocoder(recordings, monkeypatch, capsys):
    clip, model = recordings[0], tiny_model(corpus=VoiceSpec(pitch=True))
    Voice(model).save("v.safetensors")
    spoken = Synthesis(clip.mel, torch.eye(2), "durations", pitch=clip.pitch)
    monkeypatch.setattr(type(model), "synthesise", lambda *_, **__: [spoken])

    def heard(*options):
        assert cli("speak", "v.safetensors", "Hi.", "--out", "a.wav", *options) == 0
        samples = read_audio("a.wav").mono()[:-1]
        return samples, np.nanmedian(track_pitch(samples, mel_spectrogram(samples)).hertz / clip.pitch.hertz)

    for vocoder in ("bundled", "griffin-lim"):
        for semitones in (-4, 0, 3):
            ratio = heard("--vocoder", vocoder, "--pitch", semitones)[1]
            assert 12 * np.log2(ratio) == pytest.approx(semitones, abs=0.3)
    assert not np.array_equal(heard()[0], heard("--vocoder", "griffin-lim")[0])
    for options, message in (
        (["--pitch", 13], "pitch must be"),
        (["--vocoder", "griffinlim"], "Did you mean 'griffin-lim'"),
        (["--vocoder", "v.safetensors"], "not a melbook vocoder"),
    ):
        assert cli("speak", "v.safetensors", "Hi.", "--out", "b.wav", *options) == 2
        assert message in capsys.readouterr().err


def test_a_voice_without_pitch_can_borrow_the_vocoder_if_its_mel_suits():
    plain = tiny_model(corpus=VoiceSpec(pitch=False))
    assert Voice(plain).vocoder.name == "griffin-lim"
    assert np.isfinite(Voice(plain, vocoder="bundled").speak("Hi.").audio.samples).all()
    other = tiny_model(corpus=VoiceSpec(mel=MelSettings(n_mels=40), pitch=True))
    assert Voice(other).vocoder.name == "griffin-lim"
    with pytest.raises(MelbookError, match="Use griffin-lim"):
        Voice(other, vocoder="bundled")


def test_a_wrong_pitch_or_an_oversized_file_is_refused(recordings):
    with pytest.raises(MelbookError, match="for each of the mel's"):
        load_vocoder().render(recordings[0].mel, Pitch(torch.ones(3, 2)))
    stored = read_checkpoint(save_vocoder("small.safetensors", SourceFilter(8, 1)))
    native.write_native("large.safetensors", "vocoder", stored.weights, stored.metadata | {"options": {"depth": 10**8}})
    with pytest.raises(MelbookError, match="larger network"):
        load_vocoder("large.safetensors")
