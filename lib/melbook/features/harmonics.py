"""Pitch read from a mel, by matching each frame to the ripple that a voice's harmonics leave in it."""

import math
from functools import lru_cache

import numba
import numpy as np
import torch
from torch import Tensor

from melbook.features.mel import Mel, MelSettings, mel_filters
from melbook.features.pitch import Pitch

PITCHES = np.geomspace(60.0, 520.0, 192)
"""The candidates, in Hz: about a fifth of a semitone apart."""

_HIGHEST_RESOLVED_HZ = 1800
_VOICED_ABOVE = 1.6
_JUMP_COST = 0.12  # per candidate moved between two frames, against scores of about 3 on a vowel


def _high_pass(bins: int) -> np.ndarray:
    """A matrix that removes the spectral envelope and leaves the ripple."""
    index = np.arange(bins)
    blur = np.exp(-0.5 * ((index[:, None] - index) / 3.0) ** 2)
    return np.eye(bins) - blur / blur.sum(axis=0)


@lru_cache(maxsize=8)
def _tables(settings: MelSettings) -> tuple[np.ndarray, np.ndarray]:
    hertz = np.fft.rfftfreq(settings.n_fft, 1 / settings.sample_rate)
    pitch = PITCHES[:, None]
    to_harmonic = np.abs(hertz - np.maximum(np.round(hertz / pitch), 1) * pitch)
    lobe_width = 0.8 * settings.sample_rate / settings.win_length  # of a Hann window, as a Gaussian
    spectrum = np.exp(-0.5 * (to_harmonic / lobe_width) ** 2) + 0.05
    filters = mel_filters(settings).numpy() + 1e-9
    high_pass = _high_pass(settings.n_mels)
    ripples = np.log(spectrum @ filters / filters.sum(axis=0)) @ high_pass
    resolved = ripples * (settings.band_centres() < _HIGHEST_RESOLVED_HZ)
    matchers = high_pass @ (resolved / (np.linalg.norm(resolved, axis=1, keepdims=True) + 0.5)).T
    return ripples.astype(np.float32), matchers.astype(np.float32)


def harmonic_ripples(settings: MelSettings) -> Tensor:
    """What each candidate pitch adds to a smooth log-mel, `(candidates, n_mels)`."""
    return torch.tensor(_tables(settings)[0])


def nearest_candidate(hertz: Tensor) -> Tensor:
    """The index into `PITCHES`, and so into `harmonic_ripples`, of each pitch."""
    steps = (hertz / float(PITCHES[0])).log() / math.log(PITCHES[1] / PITCHES[0])
    return steps.round().long().clamp(0, len(PITCHES) - 1)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _smoothest_paths(scores: np.ndarray, lengths: np.ndarray, jump_cost: float) -> np.ndarray:
    """Viterbi search under a cost linear in the jump, which two sweeps per frame solve. Spoils `scores`."""
    count = scores.shape[2]
    cost = np.float32(jump_cost)
    paths = np.zeros(scores.shape[:2], np.int64)
    reach = np.empty(count, np.float32)
    for item in range(len(scores)):
        total = scores[item]
        for frame in range(1, lengths[item]):
            best = total[frame - 1, 0]
            for k in range(count):
                best = max(best - cost, total[frame - 1, k])
                reach[k] = best
            for k in range(count - 1, -1, -1):
                best = max(best - cost, reach[k])
                total[frame, k] += best
        chosen = total[lengths[item] - 1].argmax()
        for frame in range(lengths[item] - 1, -1, -1):
            for k in range(count):
                reach[k] = total[frame, k] - cost * abs(k - chosen)
            chosen = reach.argmax()
            paths[item, frame] = chosen
    return paths


def _scores(mels: Tensor, settings: MelSettings) -> Tensor:
    to_nepers = (1.0 if settings.log == "ln" else np.log(10)) / settings.scale / settings.power
    return mels.detach().float().cpu() @ torch.tensor(_tables(settings)[1]) * float(to_nepers)


@torch.no_grad()
def harmonic_path(mels: Tensor, lengths: Tensor, settings: MelSettings) -> Tensor:
    """An index into `PITCHES` for each frame of `(batch, frames, n_mels)`, held through unvoiced sounds."""
    paths = _smoothest_paths(_scores(mels, settings).numpy(), lengths.cpu().numpy(), _JUMP_COST)
    return torch.from_numpy(paths).to(mels.device)


def pitch_from_mel(mel: Mel) -> Pitch:
    """A coarse pitch, from 60 to 520 Hz, for a mel whose waveform is not at hand."""
    path = harmonic_path(mel.values[None], torch.tensor([len(mel.values)]), mel.settings)[0].cpu().numpy()
    scores = _scores(mel.values, mel.settings).numpy()[np.arange(len(path)), path]
    return Pitch(torch.tensor(np.stack([PITCHES[path], scores > _VOICED_ABOVE], axis=1)))


def pitch_of(mel: Mel) -> np.ndarray:
    """Estimate the pitch from a mel alone: `(frames,)` in Hz, from 60 to 520, with NaN where none stands out.

    If you have the sound itself, `track_pitch` is more exact.
    """
    return pitch_from_mel(mel).hertz
