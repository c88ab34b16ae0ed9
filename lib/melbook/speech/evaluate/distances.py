"""How far a sentence is from a recording of the same words: in its spectra, its pitch, its voicing and its length."""

import math
from dataclasses import dataclass

import numba
import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from melbook.corpus.clips import is_silent, loudness
from melbook.features.mel import Mel, MelSettings, mel_spectrogram, stft_magnitudes
from melbook.features.pitch import track_pitch
from melbook.media.audio import Audio

LONGEST_SECONDS = 60  # the warping holds a number for every pair of frames
FRAMES = MelSettings(n_fft=512, win_length=512, hop_length=160, n_mels=64)  # 32 ms, every 10 ms, at 16 kHz
ORDER, ALPHA = 24, 0.42  # of the mel-cepstrum; this alpha follows the mel scale at 16 kHz
_TOP_BINS = 24  # above 7.25 kHz, where a resampler leaves its mark; they get the mirror image of those below
_FLOOR = 1e-6  # of the mean power, so that digital silence is not infinitely far from a quiet room
_EDGE_BELOW_PEAK = 10 ** (-30 / 10)  # above the noise of a home recording
_LEVEL = 0.05
_NEWTON_STEPS, _SETTLED = 30, 1e-3
_DECIBELS = 10 / math.log(10) * math.sqrt(2)
_FEWEST_VOICED = 5  # pairs of frames, for a pitch to be compared


@dataclass(frozen=True, eq=False)
class Analysis:
    """A sound's frames, from the start of its speech to the end."""

    seconds: float
    mel: Mel
    cepstra: np.ndarray
    """`(frames, ORDER)`: the mel-cepstrum without its coefficient 0, which is the loudness."""
    hertz: np.ndarray
    """`(frames,)`: the pitch, with NaN where the sound is unvoiced."""


def mel_cepstra(power: np.ndarray) -> np.ndarray:
    """Mel-cepstral analysis (Fukada et al., 1992), as SPTK's `mcep`: `(frames, bins)` to `(frames, ORDER + 1)`.

    The log spectrum is modelled as a sum of cosines of a warped frequency. With R the log of the power over that model,
    Newton's method finds the coefficients for which the mean of exp(R) - R is least.
    """
    angles = np.linspace(0, np.pi, power.shape[1])
    warped = angles + 2 * np.arctan(ALPHA * np.sin(angles) / (1 - ALPHA * np.cos(angles)))
    cosines = np.cos(warped[:, None] * np.arange(2 * ORDER + 1))  # (bins, 2 * ORDER + 1)
    weights = np.r_[0.5, np.ones(len(angles) - 2), 0.5] / (len(angles) - 1)  # of a mean around the whole circle
    basis, orders = cosines[:, : ORDER + 1], np.arange(ORDER + 1)
    cepstra = np.log(power) @ np.linalg.pinv(2 * basis).T
    moving = np.arange(len(power))
    for _ in range(_NEWTON_STEPS):
        moments = (power[moving] * np.exp(-2 * cepstra[moving] @ basis.T) * weights) @ cosines
        # A product of two cosines is half the sum of those of their difference and their sum.
        hessian = moments[:, abs(orders[:, None] - orders)] + moments[:, orders[:, None] + orders]
        step = np.linalg.solve(hessian, (moments[:, orders] - weights @ basis)[..., None])[..., 0]
        cepstra[moving] += step
        if not len(moving := moving[abs(step).max(axis=1) > _SETTLED]):
            break
    return cepstra


def _without_edges(samples: np.ndarray, window: int) -> np.ndarray:
    """Cut to the sample, so that the frames fall in the same places however much silence came first."""
    samples = np.pad(samples.astype(float), window)
    power = uniform_filter1d(samples**2, window) - uniform_filter1d(samples, window) ** 2
    first, last = np.flatnonzero(power > power.max() * _EDGE_BELOW_PEAK)[[0, -1]]
    return samples[first : last + 1].astype(np.float32)


def has_sound(audio: Audio) -> bool:
    return audio.seconds > 0 and not is_silent(loudness(audio.mono(), audio.sample_rate))


def analyse(audio: Audio) -> Analysis | None:
    """Trim the silence at a sound's edges, and analyse the rest. None if it is silent, or too long to warp."""
    rate = FRAMES.sample_rate
    if audio.seconds > LONGEST_SECONDS or not has_sound(audio := audio.resample(rate)):
        return None
    speech = _without_edges(audio.mono(), rate // 100)
    levelled = np.pad((speech - speech.mean()) * (_LEVEL / speech.std()), (0, max(0, FRAMES.n_fft - len(speech))))
    power, mel = stft_magnitudes(levelled, FRAMES).double().numpy() ** 2, mel_spectrogram(levelled, FRAMES)
    power = np.pad(power[:, :-_TOP_BINS], ((0, 0), (0, _TOP_BINS)), mode="reflect")
    cepstra = mel_cepstra(power + _FLOOR * power.mean())[:, 1:]
    return Analysis(len(speech) / rate, mel, cepstra, track_pitch(levelled, mel).hertz)


@numba.njit(cache=True)
def warping_costs(costs: np.ndarray, diagonal: float = 1.0) -> np.ndarray:
    """Dynamic time warping: the least sum of `costs` on a path to each pair of frames, after a row and column of edge.

    A step moves on in one sequence or in both, and in both its cost counts `diagonal` times.
    """
    total = np.full((costs.shape[0] + 1, costs.shape[1] + 1), np.inf)
    total[0, 0] = 0
    for i in range(costs.shape[0]):
        for j in range(costs.shape[1]):
            cost = costs[i, j]
            total[i + 1, j + 1] = min(total[i, j] + diagonal * cost, total[i, j + 1] + cost, total[i + 1, j] + cost)
    return total


def warping_path(made: Analysis, recorded: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """The frames of each, in pairs, on the path along which their mel-cepstra are closest."""
    total = warping_costs(cdist(made.cepstra, recorded.cepstra))
    path = [(len(made.cepstra), len(recorded.cepstra))]
    while path[-1] != (1, 1):
        i, j = path[-1]
        path.append(min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=total.__getitem__))
    own, theirs = np.array(path[::-1]).T - 1
    return own, theirs


def distances(made: Analysis, recorded: Analysis) -> dict[str, float]:
    """Each measure that the two sounds allow, by its name. Those of pitch need a few frames that both have voiced."""
    own, theirs = warping_path(made, recorded)
    pitches = np.log2([made.hertz[own], recorded.hertz[theirs]], dtype=float)  # (2, pairs), in octaves
    voiced = ~np.isnan(pitches)
    found = {
        "mcd": _DECIBELS * np.linalg.norm(made.cepstra[own] - recorded.cepstra[theirs], axis=1).mean(),
        "voicing_error": 100 * np.mean(voiced[0] != voiced[1]),
        "length_ratio": made.seconds / recorded.seconds,
    }
    pitches = pitches[:, voiced.all(axis=0)]
    if pitches.shape[1] >= _FEWEST_VOICED:
        found["f0_rmse_cents"] = 1200 * np.sqrt(np.mean((pitches[0] - pitches[1]) ** 2))
        if np.ptp(pitches, axis=1).all():
            found["f0_correlation"] = np.corrcoef(pitches)[0, 1]
    return {name: float(value) for name, value in found.items()}
