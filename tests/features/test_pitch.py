import librosa
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from helpers import vowel
from melbook.corpus import demo_corpus
from melbook.features import mel_preset, mel_spectrogram, pitch_of, track_pitch
from melbook.features.pitch import shift_pitch
from melbook.features.short_time import analyse, resynthesise
from melbook.media import read_audio


@pytest.mark.parametrize("preset", ["melbook", "melbook24k", "hifigan"])
@pytest.mark.parametrize("start", [70, 140, 300])
def test_a_known_glide_is_tracked_frame_by_frame(preset, start):
    settings = mel_preset(preset)
    rate = settings.sample_rate
    truth = np.linspace(start, 1.5 * start, rate)
    samples = np.concatenate([vowel(truth, rate), np.random.default_rng(0).normal(0, 0.05, rate // 2)])
    hertz = track_pitch(samples, mel_spectrogram(samples, settings)).hertz
    frames = np.arange(6, int(0.9 * settings.frame_rate))
    centres = frames * settings.hop_length + settings.n_fft // 2 - settings.edge_samples
    np.testing.assert_allclose(hertz[frames], truth[centres], rtol=0.004)
    assert np.isnan(hertz[int(1.1 * settings.frame_rate) :]).all()


@pytest.mark.slow  # librosa compiles its tracker
def test_speech_is_tracked_as_pyin_tracks_it():
    samples = read_audio(demo_corpus() / "wavs/demo_0001.opus").mono(16_000)[:32_000]
    ours = track_pitch(samples, mel_spectrogram(samples)).hertz
    theirs = librosa.pyin(samples, fmin=100, fmax=450, sr=16_000, frame_length=640, hop_length=200, resolution=0.2)[0]
    both = ~np.isnan(ours + theirs)
    assert both.sum() > 0.8 * (~np.isnan(theirs)).sum() and np.median(np.abs(ours / theirs - 1)[both]) < 0.01


@pytest.mark.parametrize("samples", [np.zeros(600), np.zeros(8000)])
def test_silence_is_unvoiced_but_still_has_a_pitch_to_glide_on(samples):
    pitch = track_pitch(samples, mel_spectrogram(samples))
    assert np.isnan(pitch.hertz).all() and (pitch.values[:, 0] > 0).all() and pitch.spread == 0


@pytest.mark.parametrize("semitones", [-5, 4])
def test_shifting_moves_the_harmonics_to_where_that_pitch_has_them(semitones):
    samples = vowel(np.full(8000, 180.0))
    mel = mel_spectrogram(samples)
    shifted, pitch = shift_pitch(mel, track_pitch(samples, mel), semitones)
    wanted = 180 * 2 ** (semitones / 12)
    assert (pitch.hertz[20], pitch_of(shifted)[20]) == pytest.approx((wanted, wanted), rel=0.02)
    torch.testing.assert_close(shifted.values[20, 60:76], mel.values[20, 60:76], atol=0.3, rtol=0)


def test_the_wide_mel_is_the_narrow_one_with_bands_on_top():
    narrow, wide = mel_preset("melbook"), mel_preset("melbook24k")
    np.testing.assert_allclose(wide.band_centres()[:80], narrow.band_centres(), atol=0.1)
    assert wide.frame_rate == narrow.frame_rate


@given(st.integers(1, 9), st.sampled_from([(32, 8), (48, 10), (64, 25)]))
def test_the_short_time_transform_is_torchs_and_comes_back(frames, sizes):
    window, hop = torch.hann_window(sizes[0]), sizes[1]
    signal = torch.randn(2, frames * hop)
    spectrum = analyse(signal, window, hop)
    theirs = torch.stft(signal, len(window), hop, window=window, pad_mode="constant", return_complex=True)
    torch.testing.assert_close(spectrum, theirs.mT, atol=1e-4, rtol=0)
    torch.testing.assert_close(resynthesise(spectrum, window, hop), signal, atol=1e-4, rtol=0)
