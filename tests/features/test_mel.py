import librosa
import numpy as np
import pytest
import torch
import transformers

from helpers import torchaudio_or_skip
from melbook import MelbookError
from melbook.features import MelSettings, griffin_lim, mel_preset, mel_settings, mel_spectrogram, pitch_of
from melbook.features.presets import mozilla_settings

NOISE = np.random.default_rng(0).normal(size=12_000).astype(np.float32) * np.linspace(0, 0.2, 12_000, dtype=np.float32)


def by_librosa(samples, rate, bins, top, centre, window=1024, hop=256):
    samples = samples if centre else np.pad(samples, 384, "reflect")
    spectrum = np.abs(
        librosa.stft(samples, n_fft=1024, hop_length=hop, win_length=window, center=centre, pad_mode="reflect")
    )
    return (librosa.filters.mel(sr=rate, n_fft=1024, n_mels=bins, fmax=top) @ spectrum).T.clip(min=1e-5)


def by_torchaudio():
    transform = torchaudio_or_skip().transforms.MelSpectrogram(24_000, 1024, hop_length=256, n_mels=100, power=1)
    return transform(torch.from_numpy(NOISE)).clamp(min=1e-7).log().T


REFERENCES = {
    "melbook": lambda: np.log(by_librosa(NOISE, 16_000, 80, 7600, True, 800, 200)),
    "HiFi-GAN": lambda: np.log(by_librosa(NOISE, 22_050, 80, 8000, False)),
    "bigvgan": lambda: np.log(by_librosa(NOISE, 24_000, 100, 12_000, False)),
    "vocos": by_torchaudio,
    "mozilla": lambda: (2 * (20 * np.log10(by_librosa(NOISE, 22_050, 80, 8000, True)) - 20 + 100) / 100 - 1).clip(
        -1, 1
    ),
    "speecht5": lambda: transformers.SpeechT5FeatureExtractor()(audio_target=NOISE, sampling_rate=16_000).input_values[
        0
    ],
    "whisper": lambda: (
        transformers.WhisperFeatureExtractor()(NOISE, sampling_rate=16_000, padding="longest").input_features[0].T
    ),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_each_preset_matches_its_reference(name):
    np.testing.assert_allclose(mel_spectrogram(NOISE, mel_preset(name)).values, REFERENCES[name](), atol=1e-3)


def test_mozillas_other_scaling_and_preemphasis():
    settings = mozilla_settings({"preemphasis": 0.97, "symmetric_norm": False, "max_norm": 4})
    decibels = 20 * np.log10(by_librosa(NOISE - 0.97 * np.append(0, NOISE[:-1]), 22_050, 80, 8000, True)) - 20
    np.testing.assert_allclose(
        mel_spectrogram(NOISE, settings).values, (4 * (decibels + 100) / 100).clip(0, 4), atol=1e-3
    )


def test_a_mismatch_names_the_fields():
    with pytest.raises(MelbookError, match=r"filters is 'htk', not 'slaney'; padding is 'centre', not 'hop'; floor"):
        mel_preset("vocos").check_matches(mel_preset("bigvgan"))


@pytest.mark.parametrize("settings", [MelSettings(), mel_preset("hifigan"), mozilla_settings({"preemphasis": 0.97})])
def test_griffin_lim_gives_the_mel_back(small_corpus, settings):
    mel = mel_spectrogram(small_corpus.audio(0).resample(settings.sample_rate).mono(), settings)
    errors = []
    for iterations in (0, 32):
        again = mel_spectrogram(griffin_lim(mel, iterations=iterations), settings).magnitudes()[: len(mel.values)]
        errors.append((again - mel.magnitudes()).norm() / mel.magnitudes().norm())
    assert errors[1] < 0.15 < 0.4 < errors[0]


@pytest.mark.parametrize("hertz", [110, 180, 330])
def test_pitch_is_found_in_a_buzz_and_not_in_noise(hertz):
    buzz = sum(np.sin(2 * np.pi * hertz * k * np.arange(8000) / 16_000) / k for k in range(1, 20)) / 4
    pitch = pitch_of(mel_spectrogram(np.concatenate([buzz, NOISE[4000:]])))
    np.testing.assert_allclose(pitch[3:37], hertz, rtol=0.02)
    assert np.isnan(pitch[45:]).mean() > 0.8


def test_settings_from_a_dict_are_checked_by_name_and_type():
    chosen = mel_settings({"preset": "hifigan", "fmax": 11025, "clip": [-4, 4.0], "dynamic_range": None})
    assert (chosen.sample_rate, chosen.fmax, chosen.clip) == (22_050, 11025, (-4, 4))
    for wrong, message in (({"nmels": 80}, "Did you mean 'n_mels'"), ({"n_fft": "1024"}, "n_fft must be int")):
        with pytest.raises(MelbookError, match=message):
            mel_settings(wrong)
