"""The signal processing of the source-filter vocoder, at one sample rate. Nothing here is learned."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.features.mel import MelSettings, analysis_window, mel_filters
from melbook.layers.basic import convolve
from melbook.speech.vocoders.transform import Transform

FILTERS_PER_FRAME = 2
_ENVELOPE_BLUR_HZ = 80.0  # enough to merge neighbouring harmonics, and to leave formants apart
_FADE = (0.925, 0.99)  # of the Nyquist rate: where a resampled recording's spectrum fades out
_LARGEST_CORRECTION = 4.0  # in nepers
_STEPS_PER_HERTZ = 2**18  # as fine as float32 is, for any pitch above 32 Hz


def stretch(values: Tensor, factor: int) -> Tensor:
    """Draw straight lines between `(batch, frames, n)` values, to give `(frames - 1) * factor + 1` of them."""
    size = (values.shape[1] - 1) * factor + 1
    return functional.interpolate(values.transpose(1, 2), size, mode="linear", align_corners=True).transpose(1, 2)


def pulse_train(hertz: Tensor, sample_rate: int) -> Tensor:
    """All harmonics of `(batch, samples)` pitches up to the Nyquist rate, in phase, with a power of 1 in all."""
    # A phase that grows for seconds is too much for float32, and not every device has float64. Integers are exact.
    turn = sample_rate * _STEPS_PER_HERTZ
    phase = ((hertz * _STEPS_PER_HERTZ).long().cumsum(dim=1) + turn // 2) % turn - turn // 2
    half_angle = phase.float() * (math.pi / turn)
    harmonics = (_FADE[1] * sample_rate / 2 / hertz).floor()
    # The sum of the cosines has a closed form (Dirichlet's kernel), which is 0 / 0 at the pulse itself.
    below = 2 * half_angle.sin()
    summed = torch.where(below.abs() < 1e-5, harmonics, ((2 * harmonics + 1) * half_angle).sin() / below - 0.5)
    return summed * (4 * hertz / sample_rate).sqrt()


def _across_bands(values: Tensor, table: Tensor) -> Tensor:
    """`values @ table.T` for `(batch, time, n)`, as a convolution, which a CPU does several times faster."""
    return convolve(values, table[..., None], None, 0)


def _bands_to_bins(settings: MelSettings, n_fft: int) -> Tensor:
    """`(bins, n_mels)`: straight lines between the centres of the bands."""
    hertz, centres = np.fft.rfftfreq(n_fft, 1 / settings.sample_rate), settings.band_centres()
    return torch.tensor(np.stack([np.interp(hertz, centres, band) for band in np.eye(settings.n_mels)], 1)).float()


def _minimum_phase(log_gains: Tensor) -> Tensor:
    """The phase of the causal filter with these `(bins, ...)` log gains that dies away soonest, as a mouth does."""
    bins = len(log_gains)
    cepstrum = torch.fft.irfft(log_gains, dim=0)[:bins]
    cepstrum[1:-1] *= 2  # the negative half is folded onto the positive one
    return torch.fft.rfft(cepstrum, 2 * (bins - 1), dim=0).imag.contiguous()


class Synthesiser(nn.Module):
    """Passes pulses and noise through filters that change twice a frame. Gains are in nepers, one for each mel band."""

    to_gain: Tensor
    to_phase: Tensor
    fade: Tensor
    blur: Tensor
    noise_level: Tensor
    mel_filters: Tensor
    to_mel_bins: Tensor

    def __init__(self, settings: MelSettings) -> None:
        super().__init__()
        self.settings = settings
        n_fft, length = settings.n_fft // 2, settings.win_length // 2
        window = functional.pad(torch.hann_window(length), [(n_fft - length) // 2] * 2)
        self.transform = Transform(window, settings.hop_length // FILTERS_PER_FRAME)
        self.mel_transform = Transform(analysis_window(settings), settings.hop_length)
        to_gain, centres = _bands_to_bins(settings, n_fft), torch.tensor(settings.band_centres()).float()
        nearness = torch.exp(-0.5 * ((centres[:, None] - centres) / _ENVELOPE_BLUR_HZ) ** 2)
        faded = ((torch.linspace(0, 1, len(to_gain)) - _FADE[0]) / (_FADE[1] - _FADE[0])).clamp(0, 1)
        tables = {
            "to_gain": to_gain,
            "to_phase": _minimum_phase(to_gain),  # it is linear in the log gains, so one matrix does both steps
            "fade": torch.cos(faded * math.pi / 2) ** 2,
            "blur": nearness / nearness.sum(dim=1, keepdim=True),
            "noise_level": (mel_filters(settings).sum(dim=0) * analysis_window(settings).norm()).log(),
            "mel_filters": mel_filters(settings).T.contiguous(),
            "to_mel_bins": _bands_to_bins(settings, settings.n_fft),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def envelope(self, mels: Tensor) -> tuple[Tensor, Tensor]:
        """The smooth gains that give a source of unit power about these mels, and the detail that they leave out."""
        gains = mels - self.noise_level
        smooth = _across_bands(gains.exp(), self.blur).log()
        return smooth, gains - smooth

    def forward(self, hertz: Tensor, pulse_gains: Tensor, noise_gains: Tensor, noise: Tensor) -> Tensor:
        """Sound of `(draws, batch, samples)`, for `(batch, frames)` pitches and white `noise` of that same shape."""
        per_sample = stretch(hertz[..., None], self.settings.hop_length)[:, :-1, 0]
        pulses = self.transform.analyse(pulse_train(per_sample, self.settings.sample_rate))
        # The gradient must flow through the phase too, or the network learns filters that ring.
        gain, phase = (
            _across_bands(pulse_gains, self.to_gain).exp() * self.fade,
            _across_bands(pulse_gains, self.to_phase),
        )
        voiced = self.transform.filter(pulses, gain, phase)
        unvoiced = self.transform.analyse(noise) * (_across_bands(noise_gains, self.to_gain).exp() * self.fade)
        return self.transform.resynthesise(voiced + unvoiced)

    def match(self, sound: Tensor, mels: Tensor) -> Tensor:
        """Turn each band of each frame up or down, so that the sound's own mel comes nearer to `mels`."""
        spectrum = self.mel_transform.analyse(sound)
        magnitudes = self.mel_transform.magnitudes(spectrum)
        made = _across_bands(magnitudes, self.mel_filters).clamp(min=self.settings.floor).log()
        correction = (mels - made).clamp(max=_LARGEST_CORRECTION)
        return self.mel_transform.resynthesise(spectrum * _across_bands(correction, self.to_mel_bins).exp())
