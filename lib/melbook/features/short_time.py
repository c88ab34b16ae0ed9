"""The short-time Fourier transform and its inverse, and Griffin-Lim, which goes back and forth to find phases."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from melbook.errors import MelbookError
from melbook.features.mel import Mel, MelSettings, analysis_window, mel_filters

_MOMENTUM = 0.99  # Perraudin, Balazs and Sondergaard's fast variant


def overlap_add(frames: Tensor, hop: int) -> Tensor:
    """Sum `(..., count, width)` frames that start `hop` samples apart, into `(..., samples)`."""
    count, width = frames.shape[-2:]
    signal = frames.new_zeros(*frames.shape[:-2], count + width // hop, hop)
    for shift, piece in enumerate(frames.split(hop, dim=-1)):
        signal[..., shift : shift + count, : piece.shape[-1]] += piece
    return signal.flatten(-2)[..., : (count - 1) * hop + width]


def analyse(signal: Tensor, window: Tensor, hop: int) -> Tensor:
    """Complex `(batch, frames, len(window) // 2 + 1)`. Frame `n` is centred on sample `n * hop`."""
    half = len(window) // 2
    return torch.fft.rfft(functional.pad(signal, (half, half)).unfold(-1, len(window), hop) * window)


def resynthesise(spectrum: Tensor, window: Tensor, hop: int) -> Tensor:
    """The inverse of `analyse`: `(batch, (frames - 1) * hop)`."""
    frames, half = spectrum.shape[-2], len(window) // 2
    signal = overlap_add(torch.fft.irfft(spectrum) * window, hop)
    coverage = overlap_add(window.square().expand(frames, -1), hop)
    return signal[..., half:-half] / coverage[half:-half]


@lru_cache(maxsize=8)
def _pseudo_inverse(settings: MelSettings) -> Tensor:
    return torch.linalg.pinv(mel_filters(settings).double(), rtol=1e-4).float()


@torch.no_grad()
def griffin_lim(mel: Mel, *, iterations: int = 32, seed: int = 0) -> np.ndarray:
    """Turn a mel into sound with the Griffin-Lim algorithm, which needs no training.

    A mel has no phases, so they start at random, by `seed`, and are refined `iterations` times. The result is float32
    `(frames * hop_length,)`, at the mel's sample rate.

    >>> griffin_lim(mel_spectrogram(torch.zeros(16_000))).shape
    (16200,)
    """
    settings = mel.settings
    if not len(mel.values) or not torch.isfinite(mel.values).all():
        raise MelbookError("The mel is empty or holds values that are not finite, so it has no sound.")
    target = (mel.magnitudes().cpu() @ _pseudo_inverse(settings)).clamp(min=1e-10) ** (1 / settings.power)
    hop, window = settings.hop_length, analysis_window(settings)
    gain = 1 / overlap_add(window.square().expand(len(target), -1), hop).clamp(min=1e-2)

    def to_signal(spectrum: Tensor) -> Tensor:
        return overlap_add(torch.fft.irfft(spectrum, settings.n_fft).mul_(window), hop).mul_(gain)

    phases = torch.rand(target.shape, generator=torch.Generator().manual_seed(seed)) * 2 * math.pi
    spectrum = torch.polar(target, phases)
    previous = torch.zeros_like(spectrum)
    for _ in range(iterations):
        consistent = torch.fft.rfft(to_signal(spectrum).unfold(0, settings.n_fft, hop) * window)
        spectrum = torch.add(consistent, previous, alpha=-_MOMENTUM / (1 + _MOMENTUM))
        previous = consistent
        # Real arithmetic: complex abs() guards against overflow and is several times slower.
        squared = torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)
        spectrum *= squared.add_(1e-20).rsqrt_().mul_(target)

    wanted = len(target) * hop
    signal = to_signal(spectrum)[settings.edge_samples :][:wanted]
    samples = torch.nn.functional.pad(signal, (0, wanted - len(signal))).numpy()
    if settings.preemphasis:
        from scipy.signal import lfilter  # slow to import, and rarely needed

        samples = lfilter([1.0], [1.0, -settings.preemphasis], samples).astype(np.float32)
    return samples
