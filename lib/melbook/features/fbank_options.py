"""Kaldi's filter-bank options, and the window and filters that they imply."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from melbook.errors import MelbookError, check_choice, check_positive, check_range

Window = Literal["povey", "hamming", "hanning", "rectangular", "blackman", "sine"]


@dataclass(frozen=True, kw_only=True)
class FbankOptions:
    """The options of `kaldi_fbank`, with Kaldi's names. Times are in milliseconds, and frequencies in Hz.

    The defaults are Kaldi's too, except that there is no dither (added noise) and there are 64 bins.
    """

    sample_rate: int = 16_000
    num_mel_bins: int = 64
    frame_length: float = 25.0
    frame_shift: float = 10.0
    dither: float = 0.0
    remove_dc_offset: bool = True
    preemphasis_coefficient: float = 0.97
    window_type: Window = "povey"
    blackman_coeff: float = 0.42
    round_to_power_of_two: bool = True
    snip_edges: bool = True
    low_freq: float = 20.0
    high_freq: float = 0.0
    """Zero or less counts down from half the sample rate."""
    vtln_warp: float = 1.0
    vtln_low: float = 100.0
    vtln_high: float = -500.0
    use_power: bool = True
    use_log_fbank: bool = True
    use_energy: bool = False
    raw_energy: bool = True
    energy_floor: float = 0.0
    htk_compat: bool = False
    """Put the energy last, not first."""
    subtract_mean: bool = False

    def __post_init__(self) -> None:
        sizes = ("sample_rate", "num_mel_bins", "frame_length", "frame_shift", "vtln_warp")
        check_positive(**{name: getattr(self, name) for name in sizes})
        check_choice("window_type", self.window_type, get_args(Window))
        check_range("preemphasis_coefficient", self.preemphasis_coefficient, 0, 1)
        if self.window_size < 2 or self.hop < 1:
            raise MelbookError("frame_length and frame_shift are in milliseconds, and these are under a sample or two.")
        if not 0 <= self.low_freq < self.top <= self.sample_rate / 2:
            raise MelbookError(f"low_freq and high_freq must rise within 0 to {self.sample_rate / 2:g} Hz.")

    @property
    def window_size(self) -> int:
        return int(self.sample_rate * 0.001 * self.frame_length)

    @property
    def hop(self) -> int:
        return int(self.sample_rate * 0.001 * self.frame_shift)

    @property
    def fft_size(self) -> int:
        return 1 << (self.window_size - 1).bit_length() if self.round_to_power_of_two else self.window_size

    @property
    def top(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_rate / 2 + self.high_freq

    def frames(self, samples: int) -> int:
        """Return the number of frames that a waveform of so many `samples` gives."""
        if self.snip_edges:
            return max(0, 1 + (samples - self.window_size) // self.hop)
        return (samples + self.hop // 2) // self.hop


@lru_cache(maxsize=16)
def kaldi_window(options: FbankOptions) -> np.ndarray:
    angle = 2 * np.pi * np.arange(options.window_size) / (options.window_size - 1)
    hann, first = 0.5 - 0.5 * np.cos(angle), options.blackman_coeff
    windows = {
        "povey": hann**0.85,
        "hanning": hann,
        "hamming": 0.54 - 0.46 * np.cos(angle),
        "rectangular": np.ones_like(angle),
        "blackman": first - 0.5 * np.cos(angle) + (0.5 - first) * np.cos(2 * angle),
        "sine": np.sin(angle / 2),
    }
    return windows[options.window_type]


def _warped(hertz: np.ndarray, options: FbankOptions) -> np.ndarray:
    """Vocal tract length normalisation: a line through the origin, bent so that both ends stay where they are."""
    warp = options.vtln_warp
    upper = options.vtln_high + (options.sample_rate / 2 if options.vtln_high < 0 else 0)
    knees = np.array([options.vtln_low * max(1, warp), upper * min(1, warp)])
    if not options.low_freq < options.vtln_low < upper < options.top:
        raise MelbookError("vtln_low and vtln_high must lie between low_freq and high_freq.")
    return np.interp(hertz, [options.low_freq, *knees, options.top], [options.low_freq, *knees / warp, options.top])


@lru_cache(maxsize=16)
def kaldi_filters(options: FbankOptions) -> np.ndarray:
    """`(fft_size // 2 + 1, bins)`.

    Unlike librosa's, the triangles are straight on the mel axis, and of equal height.
    """
    edges = np.linspace(np.log1p(options.low_freq / 700), np.log1p(options.top / 700), options.num_mel_bins + 2)
    if options.vtln_warp != 1:
        edges = np.log1p(_warped(700 * np.expm1(edges), options) / 700)
    mels = np.log1p(np.fft.rfftfreq(options.fft_size, 1 / options.sample_rate) / 700)[:, None]
    rising, falling = (mels - edges[:-2]) / np.diff(edges[:-1]), (edges[2:] - mels) / np.diff(edges[1:])
    weights = np.minimum(rising, falling).clip(min=0)
    weights[-1] = 0  # Kaldi never reads the last bin
    return weights
