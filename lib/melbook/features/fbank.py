"""Kaldi's log mel filter banks, and the forms of them that public audio models expect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.errors import MelbookError, check_choice, suggestion
from melbook.features.fbank_cpu import quick_features
from melbook.features.fbank_options import FbankOptions, kaldi_filters, kaldi_window
from melbook.features.mel import as_waveform
from melbook.files.sources import Source
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio

_SCALE = 32768.0  # Kaldi works on the 16-bit values themselves
_FLOOR = float(np.finfo(np.float32).eps)
_LOUDEST = 64.0
_CPU_BLOCK_FRAMES, _GPU_BLOCK_FRAMES = 2048, 65_536
_BINS = {"internvideo2": 64, "beats": 128}
_RATE, _MEAN, _DEVIATION = 16_000, 15.41663, 6.55582


def _prepared(samples: Any, index: int, options: FbankOptions) -> Tensor:
    """A waveform whose first sample starts its first frame."""
    waveform = as_waveform(samples)
    waveform = (waveform if waveform.dtype == torch.float64 else waveform.float()).contiguous()
    if waveform.device.type == "cpu" and len(waveform):  # on a GPU, looking would make the host wait
        values = waveform.detach().numpy()
        if not -_LOUDEST <= values.min() <= values.max() <= _LOUDEST:
            raise MelbookError(f"Waveform {index} is NaN or far outside -1..1. kaldi_fbank scales by 2**15 itself.")
    length, count = len(waveform), options.frames(len(waveform))
    if options.snip_edges or not count:
        return waveform
    first = options.hop // 2 - options.window_size // 2
    last = first + (count - 1) * options.hop + options.window_size

    def reflected(start: int, stop: int) -> Tensor:
        places = torch.arange(start, max(start, stop), device=waveform.device) % (2 * length)
        return waveform[torch.minimum(places, 2 * length - 1 - places)]

    return torch.cat([reflected(first, 0), waveform[max(0, first) :], reflected(length, last)])


def _block_features(frames: Tensor, window: Tensor, filters: Tensor, options: FbankOptions, generator: Any) -> Tensor:
    """Kaldi's steps one by one, for any device and for autograd."""
    frames = frames * _SCALE
    if options.dither:
        frames = frames + options.dither * torch.randn(frames.shape, generator=generator, device=frames.device)
    if options.remove_dc_offset:
        frames = frames - frames.mean(dim=1, keepdim=True)
    windowed = (frames - options.preemphasis_coefficient * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)) * window
    spectrum = torch.fft.rfft(windowed, options.fft_size)
    features = (spectrum.real.square() + spectrum.imag.square() if options.use_power else spectrum.abs()) @ filters
    features = features.clamp(min=_FLOOR).log() if options.use_log_fbank else features
    if not options.use_energy:
        return features
    energy = (frames if options.raw_energy else windowed).square().sum(dim=1, keepdim=True)
    energy = energy.clamp(min=max(_FLOOR, options.energy_floor)).log()
    return torch.cat([features, energy] if options.htk_compat else [energy, features], dim=1)


def _with_torch(signals: list[Tensor], counts: list[int], options: FbankOptions, generator: Any) -> list[Tensor]:
    window, filters = (
        torch.from_numpy(table(options)).to(signals[0].dtype).to(signals[0].device)
        for table in (kaldi_window, kaldi_filters)
    )
    size = _CPU_BLOCK_FRAMES if window.device.type == "cpu" else _GPU_BLOCK_FRAMES
    result = window.new_empty(sum(counts), options.num_mel_bins + options.use_energy)
    framed = (
        each.unfold(0, options.window_size, options.hop)[:count]
        for each, count in zip(signals, counts, strict=True)
        if count
    )
    pieces = [piece for frames in framed for piece in frames.split(size)]
    done = 0
    while pieces:  # short clips share a block, so that a GPU gets few, large kernels
        taken = int(np.searchsorted(np.cumsum([len(piece) for piece in pieces[:4096]]), size, side="right"))
        frames, pieces = torch.cat(pieces[:taken]), pieces[taken:]
        with torch.autocast("cuda" if frames.is_cuda else "cpu", enabled=False):  # powers of 2**30 overflow fp16
            result[done : done + len(frames)] = _block_features(frames, window, filters, options, generator)
        done += len(frames)
    return list(result.split(counts))


def _compute(waveforms: Sequence[Any], options: FbankOptions, generator: torch.Generator | None) -> list[Tensor]:
    signals = [_prepared(waveform, index, options) for index, waveform in enumerate(waveforms)]
    counts = [options.frames(len(waveform)) for waveform in waveforms]
    if len({(signal.device, signal.dtype) for signal in signals}) > 1:
        raise MelbookError("The waveforms must all be on one device, and all or none be float64.")
    is_plain = options.use_power and options.round_to_power_of_two and not (options.dither or options.use_energy)
    if is_plain and all(each.is_cpu and each.dtype == torch.float32 and not each.requires_grad for each in signals):
        features = quick_features(signals, counts, options, _SCALE, _FLOOR)
    else:
        features = _with_torch(signals, counts, options, generator) if signals else []
    return [each - each.mean(dim=0) for each in features] if options.subtract_mean else features


def kaldi_fbank(
    waveforms: Any,
    sample_rate: int = 16_000,
    num_mel_bins: int = 64,
    *,
    generator: torch.Generator | None = None,
    **options: Any,
) -> Any:
    """Compute log filter-bank features that equal those of Kaldi's `compute-fbank-feats` on the 16-bit samples.

    `waveforms` have values from -1 to 1, at `sample_rate` Hz. A list of 1-D tensors gives a list of `(frames, bins)`,
    one such tensor gives one, and `(batch, samples)` gives `(batch, frames, bins)`. A waveform that is shorter than a
    frame has no frames. The result is on the waveforms' device, and is differentiable if they require gradients.
    `options` are the fields of `FbankOptions`, and `generator` seeds the dither.

    >>> kaldi_fbank(torch.zeros(16_000), num_mel_bins=80).shape  # frames of 25 ms, every 10 ms
    torch.Size([98, 80])
    """
    known = [field.name for field in fields(FbankOptions)]
    for name in options.keys() - known:
        hint = " Use sample_rate." if name == "sample_frequency" else suggestion(name, known)
        raise MelbookError(f"kaldi_fbank has no option {name!r}.{hint}")
    chosen = FbankOptions(sample_rate=sample_rate, num_mel_bins=num_mel_bins, **options)
    if not isinstance(waveforms, Tensor | np.ndarray):
        return _compute(list(waveforms) if isinstance(waveforms, Iterable) else [waveforms], chosen, generator)
    if waveforms.ndim == 2 and waveforms.shape[1] < chosen.window_size <= len(waveforms):
        raise MelbookError(f"{tuple(waveforms.shape)} looks like (samples, channels), but must be (batch, samples).")
    if waveforms.ndim == 2 and len(waveforms):
        return torch.stack(_compute(list(waveforms), chosen, generator))
    return _compute([waveforms], chosen, generator)[0]


@dataclass(frozen=True, eq=False)
class Fbank:
    """The normalised filter-bank features that `fbank_features` returns."""

    values: Tensor
    """`(frames, bins)`."""
    length: int
    """How many of the frames are real sound. The rest are padding."""
    preset: str


def fbank_features(source: Source | Audio, preset: str = "internvideo2", *, seconds: float | None = 10.0) -> Fbank:
    """Compute the filter-bank features that a pretrained audio encoder expects, from a file or an `Audio`.

    The sound is mixed to one channel, resampled to 16 kHz, and cropped or padded to `seconds` (None keeps its length).
    The crop is from the start. `preset` is `internvideo2` (64 bins) or `beats` (128).

    >>> fbank = fbank_features("speech.wav")  # one second of sound, padded to ten
    >>> fbank.values.shape, fbank.length
    (torch.Size([998, 64]), 98)
    """
    check_choice("The fbank preset", preset.lower(), _BINS)
    audio = source if isinstance(source, Audio) else read_audio(source)
    audio = Audio(audio.mono(), audio.sample_rate).resample(_RATE)
    audio, real = (audio, audio.samples.shape[1]) if seconds is None else audio.crop_or_pad(seconds)
    values = kaldi_fbank(audio.mono(), _RATE, _BINS[preset.lower()])
    return Fbank((values - _MEAN) / (2 * _DEVIATION), FbankOptions().frames(real), preset.lower())
