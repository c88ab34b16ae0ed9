"""Measure one item of a corpus."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from melbook.audit.music import held_notes
from melbook.corpus.clips import clipped_share, is_silent, loudness
from melbook.corpus.records import Record
from melbook.errors import MelbookError
from melbook.features.mel import MelSettings, mel_spectrogram
from melbook.files.sources import open_source
from melbook.media.audio import Audio
from melbook.media.audio_reader import read_audio
from melbook.media.audio_stream import channels_cancel, mixed_down
from melbook.media.ffmpeg import open_container
from melbook.media.images import read_image
from melbook.media.kinds import kind_of
from melbook.media.video import read_frames

_BANDS = MelSettings(
    n_fft=512, win_length=400, hop_length=160, n_mels=24, fmin=60.0, filters="htk", power=2.0, floor=1e-12
)
_PRINT_FRAMES, _THUMBNAIL = 48, 24
_SEARCHED_FOR_MUSIC = 15  # seconds


@dataclass
class Measured:
    values: dict[str, float] = field(default_factory=dict)
    fault: tuple[str, str] | None = None
    """A kind and a reason, when the item cannot be used at all."""
    fingerprint: np.ndarray | None = None
    """A unit vector that survives a change of gain, size or codec."""
    is_only_sound: bool = False
    """Whether a file that was listed as a video has no pictures, as with what a browser records."""
    cancels: bool = False
    """Whether its channels cancel when mixed."""


def _unit(values: np.ndarray) -> np.ndarray:
    centred = (values - values.mean()).ravel().astype(np.float32)
    return centred / max(float(np.linalg.norm(centred)), 1e-6)


def _measure_sound(audio: Audio, measured: Measured) -> None:
    samples = mixed_down(audio).mono(_BANDS.sample_rate)
    measured.values |= {"seconds": audio.seconds, "sample_rate": audio.sample_rate, "channels": len(audio.samples)}
    measured.cancels = channels_cancel(audio)
    if len(samples) < _BANDS.n_fft or is_silent(loudness(samples, _BANDS.sample_rate)):
        measured.fault = "silent", "nothing is louder than -60 dB, or it lasts under 32 ms"
        return
    power = mel_spectrogram(samples - samples.mean(), _BANDS).magnitudes()
    total = power.sum(dim=1)
    heard = power[total > 1e-9 * total.max()]  # digital silence that pads a noisy clip would pass for a clean floor
    noise = np.quantile(heard.numpy(), 0.07, axis=0).sum()
    measured.values["level_db"] = float(20 * np.log10(samples.std()))
    measured.values["snr_db"] = float(10 * np.log10(heard.sum(dim=1).mean().item() / noise))
    measured.values["clipped_share"] = clipped_share(audio)
    measured.values["held_notes"] = held_notes(samples[: _SEARCHED_FOR_MUSIC * _BANDS.sample_rate])
    first, last = np.searchsorted((total.double().cumsum(0) / total.sum()).numpy(), [0.002, 0.995]).tolist()
    pooled = functional.adaptive_avg_pool1d(power[first : last + 1].T[None], _PRINT_FRAMES)[0]
    shape = torch.log(pooled + 1e-4 * pooled.max()).numpy()
    # Mostly the changes over time; a little of the average colour keeps steady sounds apart.
    measured.fingerprint = _unit(shape - 0.9 * shape.mean(axis=1, keepdims=True))


def _measure_pictures(frames: np.ndarray, measured: Measured) -> None:
    measured.values |= {"width": frames.shape[2], "height": frames.shape[1]}
    small = np.stack(
        [np.array(Image.fromarray(frame).resize((_THUMBNAIL,) * 2, Image.Resampling.BOX)) for frame in frames]
    ).astype(float)
    measured.values["brightness"] = float(small.mean())
    if np.ptp(frames.reshape(-1, 3)[:: max(1, frames.size // 3_000_000)], axis=0).max() <= 6:
        measured.fault = "blank", "it is one flat colour"
    else:  # edges rather than areas, or all products on white would look alike
        measured.fingerprint = _unit(np.concatenate([np.diff(small, axis=axis).ravel() for axis in (1, 2)]))


def _is_only_sound(content: str | bytes, name: str) -> bool:
    with open_source(content) as stream, open_container(stream, name, "a video") as container:
        moving = [track for track in container.streams.video if not track.disposition & track.disposition.attached_pic]
        return bool(container.streams.audio) and not moving


def _measure_file(path: str, record: Record, measured: Measured) -> None:
    try:
        with open_source(path) as stream:
            content = path if "://" not in path else stream.read()  # fetched once
    except MelbookError as error:
        measured.fault = "missing", str(error)
        return
    is_split = record.media_type == "audio_video" and len(record.paths) > 1
    kind = (kind_of(path) or "video") if is_split else record.media_type
    try:
        if kind == "video" and _is_only_sound(content, path):
            kind, measured.is_only_sound = "audio", record.media_type == "video"
        if kind in ("audio", "audio_video") and isinstance(content, str):
            _measure_sound(replace(record, paths=(path,)).sound(), measured)
        elif kind in ("audio", "audio_video"):
            _measure_sound(read_audio(content, start=record.start, end=record.end), measured)
        if kind == "image":
            _measure_pictures(read_image(content)[None], measured)
        elif kind != "audio":
            _measure_pictures(read_frames(content, 4, start=record.start, end=record.end), measured)
    except MelbookError as error:
        measured.fault = "broken", str(error)


def measure(record: Record) -> Measured:
    """Every file of the record is checked. The values and the fingerprint are its first file's."""
    if not record.paths:
        return Measured(fault=("missing", "it is a piped command, which is never run"))
    results = [Measured() for _ in record.paths]
    for path, result in zip(record.paths, results, strict=True):
        _measure_file(path, record, result)
    results[0].fault = next((result.fault for result in results if result.fault), None)
    return results[0]
