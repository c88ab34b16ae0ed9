"""The mel settings that public models expect. Equal shapes do not mean equal features."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from melbook.errors import MelbookError, check_choice, check_fields
from melbook.features.mel import NARROW, WIDE, MelSettings

_MOZILLA_AUDIO = {
    "sample_rate": 22_050, "num_freq": 513, "fft_size": None, "win_length": 1024, "hop_length": 256,
    "frame_length_ms": None, "frame_shift_ms": None, "num_mels": 80, "mel_fmin": 0.0, "mel_fmax": 8000.0,
    "preemphasis": 0.0, "ref_level_db": 20, "min_level_db": -100, "signal_norm": True, "symmetric_norm": True,
    "max_norm": 1.0, "clip_norm": True, "stats_path": None,
}  # fmt: skip
MOZILLA_AUDIO_KEYS = frozenset(_MOZILLA_AUDIO)


def mozilla_settings(given: Mapping[str, Any]) -> MelSettings:
    """From the `audio` section of a Mozilla TTS config. What it leaves out is as in Mozilla's LJSpeech config."""
    audio: dict[str, Any] = _MOZILLA_AUDIO | dict(given)
    if audio["stats_path"]:
        raise MelbookError("audio.stats_path is set, but mels scaled by a corpus's own statistics are not supported.")
    rate, hop, window = audio["sample_rate"], audio["hop_length"], audio["win_length"]
    if audio["frame_shift_ms"] and not (given.get("hop_length") and given.get("win_length")):
        hop = int(audio["frame_shift_ms"] / 1000 * rate)
        window = int(hop * audio["frame_length_ms"] / audio["frame_shift_ms"])
    scale, offset, clip = 20.0, 0.0, None
    if audio["signal_norm"]:  # decibels from min_level_db to 0 are mapped onto low..high
        high, span = audio["max_norm"], -audio["min_level_db"]
        low = -high if audio["symmetric_norm"] else 0.0
        scale, offset = 20 * (high - low) / span, low + (high - low) * (span - audio["ref_level_db"]) / span
        clip = (low, high) if audio["clip_norm"] else None
    return MelSettings(
        sample_rate=rate,
        n_fft=audio["fft_size"] or 2 * (audio["num_freq"] - 1),
        win_length=window,
        hop_length=hop,
        n_mels=audio["num_mels"],
        fmin=float(audio["mel_fmin"] or 0),
        fmax=float(audio["mel_fmax"] or rate / 2),
        preemphasis=audio["preemphasis"],
        log="log10",
        scale=scale,
        offset=offset,
        clip=clip,
    )


_VOCODER = MelSettings(sample_rate=24_000, win_length=1024, hop_length=256, n_mels=100, fmax=12_000.0)
MEL_PRESETS = {
    "melbook": NARROW,
    "melbook24k": WIDE,
    "hifigan": replace(_VOCODER, sample_rate=22_050, n_mels=80, fmax=8000.0, padding="hop"),
    "speecht5": replace(_VOCODER, sample_rate=16_000, n_mels=80, fmin=80.0, fmax=7600.0, log="log10", floor=1e-10),
    "vocos": replace(_VOCODER, filters="htk", floor=1e-7),
    "bigvgan": replace(_VOCODER, padding="hop"),
    "mozilla": mozilla_settings({}),
    "whisper": MelSettings(
        n_fft=400, win_length=400, hop_length=160, fmax=8000.0, power=2.0, log="log10", floor=1e-10,
        dynamic_range=8.0, drop_last_frame=True, scale=0.25, offset=1.0,
    ),
}  # fmt: skip


def mel_settings(choice: str | Mapping[str, Any]) -> MelSettings:
    """Make `MelSettings` from the name of a preset, or from a dict of fields.

    The fields change the defaults, or else the preset that the key `preset` names.

    >>> mel_settings({"preset": "hifigan", "fmax": 11025}).fmax
    11025
    """
    if isinstance(choice, str):
        return mel_preset(choice)
    changes = dict(choice)
    start = mel_preset(str(changes.pop("preset", "melbook")))
    check_fields("mel", MelSettings, changes)
    return replace(start, **changes)


def mel_preset(name: str) -> MelSettings:
    """Return the mel settings that a well-known model uses.

    `name` is `melbook`, `melbook24k`, `hifigan`, `speecht5`, `vocos`, `bigvgan`, `mozilla` or `whisper`, in any case.

    >>> mel_preset("hifigan").sample_rate
    22050
    """
    key = name.lower().replace("-", "")
    check_choice("The mel preset", key, MEL_PRESETS)
    return MEL_PRESETS[key]
