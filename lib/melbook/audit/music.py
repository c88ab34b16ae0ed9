"""Tell music behind speech: a voice never holds a pitch through its own pauses, and a hum never changes."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

_WINDOW, _HOP, _BINS = np.hanning(2048).astype(np.float32), 512, slice(13, 320)  # 100 to 2500 Hz, at 16 kHz
_HELD_FRAMES, _NEARBY_BINS = 7, 17  # a fifth of a second, and 130 Hz
_QUIETEST = 0.3  # the share of the frames that are looked at
_FROM_SHARE, _CLIPS_TOGETHER = 0.12, 5


def held_notes(samples: np.ndarray) -> float:
    """The share of a sound's quietest moments in which a note is held. `samples` are at 16 kHz."""
    if len(samples) < len(_WINDOW) + _HELD_FRAMES * _HOP:
        return 0.0
    frames = sliding_window_view(samples, len(_WINDOW))[::_HOP] * _WINDOW
    decibels = 20 * np.log10(np.abs(fft.rfft(frames)[:, _BINS]) + 1e-6)  # (frames, bins)
    is_peak = decibels > ndimage.uniform_filter1d(decibels, _NEARBY_BINS, axis=1) + 8
    is_peak &= (decibels > decibels.max() - 50) & (decibels > np.quantile(decibels, 0.1, axis=0) + 10)
    is_level = ndimage.morphological_gradient(decibels, (_HELD_FRAMES, 1)) < 6
    has_note = (ndimage.minimum_filter1d(is_peak, _HELD_FRAMES, axis=0) & is_level).any(axis=1)
    loudness = decibels.max(axis=1)
    return float(has_note[loudness <= np.quantile(loudness, _QUIETEST)].mean())


def have_music(shares: Sequence[float]) -> np.ndarray:
    """For each clip, from its `held_notes` and its neighbours'. Music goes on, where a ringing word is over at once."""
    return np.asarray(ndimage.median_filter(np.array(shares), _CLIPS_TOGETHER, mode="mirror") > _FROM_SHARE)
