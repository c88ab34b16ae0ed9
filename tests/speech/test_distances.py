"""Each measure and each statistic, against an independent implementation or a sound whose answer is known."""

import librosa
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import optimize, signal, stats

from melbook.media import Audio
from melbook.speech import Rater
from melbook.speech.evaluate.distances import analyse, distances, mel_cepstra, warping_costs
from melbook.speech.evaluate.statistics import bootstrap_interval, paired_p

RATE = 16_000
POWER = abs(signal.freqz([1, 0.5], [1, -1.3, 0.8], 257, include_nyquist=True)[1]) ** 2 * (1.05 + np.cos(np.arange(257)))
# pysptk 1.0.1: mcep(POWER, order=24, alpha=0.42, itype=4, maxiter=100, threshold=1e-12)
FROM_SPTK = """0.7333 1.2109 -1.1015 0.1516 0.1681 0.0701 -0.16 0.0118 0.0523 0.019 -0.0467 0.0005 0.0191 0.008
-0.0173 -0.0006 0.0065 0.004 -0.0076 0.0006 0.0023 0.0026 -0.0044 0.0006 -0.0014"""


def test_mel_cepstra_are_those_of_sptk():
    np.testing.assert_allclose(mel_cepstra(POWER[None])[0], np.array(FROM_SPTK.split(), float), atol=1e-4)


def test_mel_cepstra_minimise_their_criterion(small_corpus):
    power = abs(librosa.stft(small_corpus.audio(0).mono(RATE), n_fft=512)[:, 60].astype(complex)) ** 2 + 1e-6
    delay = np.exp(-2j * np.pi * np.arange(512) / 512)
    all_pass, whole = (delay - 0.42) / (1 - 0.42 * delay), np.r_[power, power[-2:0:-1]]

    def criterion(cepstrum):
        residual = np.log(whole) - 2 * np.polyval(cepstrum[::-1], all_pass).real
        return np.mean(np.exp(residual) - residual)

    np.testing.assert_allclose(mel_cepstra(power[None])[0], optimize.minimize(criterion, np.zeros(25)).x, atol=2e-3)


def test_the_distances_are_their_definitions_along_librosas_path(small_corpus):
    made, recorded = analyse(small_corpus.audio(0)), analyse(small_corpus.audio(1))
    total, path = librosa.sequence.dtw(made.cepstra.T, recorded.cepstra.T)
    pairs = [(made.hertz[i], recorded.hertz[j]) for i, j in path]
    own, theirs = np.transpose([librosa.hz_to_midi(pair) for pair in pairs if not np.isnan(pair).any()])
    assert distances(made, recorded) == pytest.approx(
        {
            "mcd": 6.141851 * total[-1, -1] / len(path),
            "f0_rmse_cents": 100 * np.linalg.norm(own - theirs) / len(own) ** 0.5,
            "f0_correlation": stats.pearsonr(own, theirs).statistic,
            "voicing_error": 100 * sum(np.isnan(pair).sum() == 1 for pair in pairs) / len(pairs),
            "length_ratio": len(made.hertz) / len(recorded.hertz),
        },
        rel=0.004,
    )
    costs = np.random.default_rng(0).random((7, 9))
    doubled = librosa.sequence.dtw(C=costs, weights_mul=np.array([2, 1, 1]), backtrack=False)[-1, -1]
    assert warping_costs(costs, 2.0)[-1, -1] == pytest.approx(doubled + costs[0, 0])


def vowels(seconds=2.0, cents=0, slope=1, whispered=0):
    """A tune through eight vowels, of which the middle few can be whispered."""
    times = np.linspace(0, 1, round(seconds * RATE))
    hertz = 120 * 2 ** (cents / 1200 + slope * (times - 0.5) / 2)
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    source = sum(np.cos(number * phase) for number in range(1, 40))
    noise = np.random.default_rng(0).normal(size=len(times))
    source = np.where(abs(times - 0.5) <= whispered / 16, 4 * noise, source + noise / 10)
    parts = zip(np.array_split(source, 8), [500, 1900, 900, 2600, 700, 1500, 3200, 1100], strict=True)
    samples = np.concatenate([part / 8 + signal.lfilter(*signal.iirpeak(f, 3, RATE), part) for part, f in parts])
    return Audio(samples / 40, RATE)


def test_a_known_change_moves_its_own_measure():
    def after(**change):
        return distances(analyse(vowels(**change)), analyse(vowels()))

    higher, slower = after(cents=200), after(seconds=2.5)
    assert higher["f0_rmse_cents"] == pytest.approx(200, abs=25) and higher["f0_correlation"] > 0.98
    assert slower["length_ratio"] == pytest.approx(1.25, abs=0.01) and slower["f0_rmse_cents"] < 30
    assert after(slope=-1)["f0_correlation"] < -0.95
    assert after(whispered=2)["voicing_error"] == pytest.approx(25, abs=4)
    hiss = analyse(Audio(np.random.default_rng(0).normal(size=RATE) / 10, RATE))
    assert distances(hiss, analyse(vowels())).keys() == {"mcd", "voicing_error", "length_ratio"}


def test_level_rate_and_silence_at_the_edges_play_no_part(small_corpus):
    recording = small_corpus.audio(0)
    changed = Audio(np.pad(recording.mono(RATE), (8077, 16_000)) / 5, RATE).resample(48_000)
    found = distances(analyse(changed), analyse(recording))
    assert found["mcd"] < 0.1 and found["f0_rmse_cents"] < 5 and found["length_ratio"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(RATE), np.full(RATE, 0.5), np.resize([0.5, 0], 61 * RATE)])
def test_silence_and_very_long_sounds_have_no_analysis(samples):
    assert analyse(Audio(samples, RATE)) is None


@given(st.integers(2, 2000))
def test_the_shortest_sounds_have_finite_distances(length):
    found = analyse(Audio(np.resize([0.5, -0.5, 0.1], length), RATE))
    assert np.isfinite([*distances(found, found).values()]).all()


def test_the_rater_scores_as_distill_mos_does(small_corpus):
    plain = pytest.importorskip("distillmos").ConvTransformerSQAModel().eval()
    rater, samples = Rater(), small_corpus.audio(0).mono(RATE)
    for length in (9_919, 7 * RATE):
        with torch.inference_mode():
            expected = plain(torch.from_numpy(np.resize(samples, length))[None]).item()
        assert rater.score([Audio(np.resize(samples, length), RATE)]) == pytest.approx(expected, abs=1e-4)


def test_the_interval_is_scipys():
    random = np.random.default_rng(1)
    values, weights = random.exponential(size=40), random.integers(1, 20, 40)

    def mean(values, weights, axis):
        return (values * weights).sum(axis) / weights.sum(axis)

    expected = stats.bootstrap((values, weights), mean, paired=True, method="percentile", random_state=random)
    assert bootstrap_interval(values, weights) == pytest.approx(tuple(expected.confidence_interval), rel=0.02)


@pytest.mark.parametrize(("count", "tolerance"), [(2, 1e-9), (9, 1e-9), (40, 0.02)])
def test_the_paired_test_is_scipys(count, tolerance):
    random = np.random.default_rng(count)
    differences = random.integers(-2, 4, count) / 10  # with zeros and ties, as counts of errors have
    expected = stats.permutation_test((differences,), np.sum, permutation_type="samples", random_state=random)
    assert paired_p(differences) == pytest.approx(expected.pvalue, abs=tolerance)
    assert paired_p(np.zeros(count)) == 1
