"""Log-mel spectrograms that travel with their settings."""

import math
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from melbook.errors import MelbookError, check_choice, check_positive, check_range


@dataclass(frozen=True, kw_only=True)
class MelSettings:
    """The settings of a mel spectrogram. The defaults are those of melbook's 16 kHz voices.

    Each value of the spectrogram is `log(max(mel, floor)) * scale + offset`, held within the range `clip`.
    """

    sample_rate: int = 16_000
    """Samples per second."""
    n_fft: int = 1024
    """The size of each Fourier transform, in samples."""
    win_length: int = 800
    """The length of the sound in one frame, in samples."""
    hop_length: int = 200
    """The distance from one frame to the next, in samples."""
    n_mels: int = 80
    """The number of bands."""
    fmin: float = 0.0
    """The lowest frequency, in Hz."""
    fmax: float = 7600.0
    """The highest frequency, in Hz."""
    filters: Literal["slaney", "htk"] = "slaney"
    """`slaney` has filters of equal area (librosa); `htk` has filters of equal height (torchaudio)."""
    power: float = 1.0
    """1 sums magnitudes into the bands, and 2 sums their squares."""
    padding: Literal["centre", "hop"] = "centre"
    """Reflect by half the FFT (`centre`), or by half of the FFT less the hop (`hop`, as HiFi-GAN)."""
    preemphasis: float = 0.0
    """How much of the previous sample is taken from each one, to boost high frequencies. 0 is none."""
    log: Literal["ln", "log10"] = "ln"
    floor: float = 1e-5
    dynamic_range: float | None = None
    """Raise each log value to at most this far below the clip's highest (Whisper)."""
    drop_last_frame: bool = False
    scale: float = 1.0
    offset: float = 0.0
    clip: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        sizes = ("sample_rate", "n_fft", "hop_length", "n_mels", "power", "floor", "scale")
        check_positive(**{name: getattr(self, name) for name in sizes})
        check_range("win_length", self.win_length, 2, self.n_fft)
        check_range("hop_length", self.hop_length, 1, self.win_length)
        check_range("fmax", self.fmax, 1, self.sample_rate / 2)
        check_range("fmin", self.fmin, 0, self.fmax - 1)
        check_choice("filters", self.filters, ("slaney", "htk"))
        check_choice("padding", self.padding, ("centre", "hop"))
        check_choice("log", self.log, ("ln", "log10"))
        if self.clip is not None:  # JSON hands back a list
            object.__setattr__(self, "clip", tuple(self.clip))

    @property
    def frame_rate(self) -> float:
        """Frames per second."""
        return self.sample_rate / self.hop_length

    @property
    def edge_samples(self) -> int:
        """Samples reflected at each end of the signal."""
        return self.n_fft // 2 if self.padding == "centre" else (self.n_fft - self.hop_length) // 2

    def band_centres(self) -> np.ndarray:
        """The centre of each mel band, in Hz."""
        return _band_edges(self)[1:-1]

    def check_matches(self, expected: "MelSettings") -> None:
        """Raise an error that names every field in which these settings differ from `expected`."""
        ours, theirs = asdict(self), asdict(expected)
        wrong = [f"{key} is {ours[key]!r}, not {theirs[key]!r}" for key in ours if ours[key] != theirs[key]]
        if wrong:
            raise MelbookError(f"The mel was made with other settings: {'; '.join(wrong)}. Compute it again.")


NARROW = MelSettings()
WIDE = MelSettings(sample_rate=24_000, n_fft=1536, win_length=1200, hop_length=300, n_mels=92, fmax=11_958.0)
"""The same frames and the same 80 bands as `NARROW`, with twelve more above them."""


@dataclass(frozen=True, eq=False)
class Mel:
    """A mel spectrogram, together with the settings that made it."""

    values: Tensor
    """The logarithm of each band's strength in each frame, `(frames, n_mels)`."""
    settings: MelSettings

    @property
    def seconds(self) -> float:
        """The length of the sound, in seconds."""
        return len(self.values) / self.settings.frame_rate

    def magnitudes(self) -> Tensor:
        """Return each band's strength, `(frames, n_mels)`, with the logarithm and the scaling undone."""
        logs = (self.values.float() - self.settings.offset) / self.settings.scale
        return torch.exp(logs * (math.log(10) if self.settings.log == "log10" else 1.0))


def _band_edges(settings: MelSettings) -> np.ndarray:
    limits = np.array([settings.fmin, settings.fmax], dtype=np.float64)
    count = settings.n_mels + 2
    if settings.filters == "htk":
        return 700 * np.expm1(np.linspace(np.log1p(limits[0] / 700), np.log1p(limits[1] / 700), count))
    # Slaney's scale is linear up to 1 kHz (15 mels), then takes 27 mels per factor of 6.4.
    step = math.log(6.4) / 27
    ends = np.where(limits < 1000, limits * 0.015, 15 + np.log(np.maximum(limits, 1) / 1000) / step)
    mels = np.linspace(ends[0], ends[1], count)
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * step))


@lru_cache(maxsize=32)
def _filter_array(settings: MelSettings) -> np.ndarray:
    edges = _band_edges(settings)
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(settings.n_fft, 1 / settings.sample_rate)[:, None]
    weights = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(min=0)
    return (weights * 2 / (high - low) if settings.filters == "slaney" else weights).astype(np.float32)


def mel_filters(settings: MelSettings) -> Tensor:
    """Triangular filters, `(n_fft // 2 + 1, n_mels)`."""
    return torch.tensor(_filter_array(settings))


def analysis_window(settings: MelSettings) -> Tensor:
    """A periodic Hann window in the middle of `n_fft` samples."""
    left = (settings.n_fft - settings.win_length) // 2
    right = settings.n_fft - settings.win_length - left
    return torch.nn.functional.pad(torch.hann_window(settings.win_length), (left, right))


def as_waveform(samples: Tensor | np.ndarray) -> Tensor:
    """Check that `samples` is one channel of floats, and return it as a tensor."""
    if not isinstance(samples, Tensor | np.ndarray | list | tuple):
        raise MelbookError(f"A waveform is an array, not {type(samples).__name__}. Use read_audio(source).mono().")
    waveform = (
        samples if isinstance(samples, Tensor) else torch.from_numpy(np.require(samples, requirements=["C", "W"]))
    )
    if waveform.ndim != 1 or not waveform.is_floating_point():
        raise MelbookError(
            f"A waveform is one channel of floats in -1..1, not {waveform.dtype} of shape "
            f"{tuple(waveform.shape)}. Use read_audio(source).mono()."
        )
    return waveform


def stft_magnitudes(samples: Tensor | np.ndarray, settings: MelSettings) -> Tensor:
    """The linear spectrogram under a mel, `(frames, n_fft // 2 + 1)`."""
    waveform = as_waveform(samples).float()
    edge = settings.edge_samples
    shortest = max(edge + 1, settings.n_fft - 2 * edge)
    if len(waveform) < shortest:
        raise MelbookError(f"The waveform has {len(waveform)} samples; a frame needs at least {shortest}.")
    if settings.preemphasis:
        waveform = torch.cat([waveform[:1], waveform[1:] - settings.preemphasis * waveform[:-1]])
    padded = torch.nn.functional.pad(waveform[None], (edge, edge), mode="reflect")[0]
    frames = padded.unfold(0, settings.n_fft, settings.hop_length)
    magnitudes = torch.fft.rfft(frames * analysis_window(settings).to(frames.device)).abs()
    return magnitudes[:-1] if settings.drop_last_frame else magnitudes


def mel_spectrogram(samples: Tensor | np.ndarray, settings: MelSettings | None = None) -> Mel:
    """Compute the log-mel spectrogram, `(frames, n_mels)`, of one channel of sound.

    `samples` is `(samples,)`, with float values from -1 to 1. It must already be at `settings.sample_rate`.

    >>> mel_spectrogram(torch.zeros(16_000)).values.shape  # by default 16 kHz, and a frame every 12.5 ms
    torch.Size([81, 80])
    """
    settings = settings or MelSettings()
    spectrum = stft_magnitudes(samples, settings) ** settings.power
    mel = (spectrum @ mel_filters(settings).to(spectrum.device)).clamp(min=settings.floor)
    values = mel.log() if settings.log == "ln" else mel.log10()
    if settings.dynamic_range is not None:
        values = torch.maximum(values, values.max() - settings.dynamic_range)
    values = values * settings.scale + settings.offset
    return Mel(values.clamp(*settings.clip) if settings.clip else values, settings)
