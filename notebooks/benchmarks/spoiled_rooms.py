"""Clean clips as they would have been recorded beside a fan, in a bare room, over music, or as voice messages.

The rooms are made in the waveform, and share no code with the model's own account of a room, which is in mels.
"""

import io
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
from scipy import signal

from melbook.corpus import Record, read_manifest
from melbook.media import Audio, read_audio, write_audio

Spoiler = Callable[[np.ndarray], np.ndarray]


def _mixed(speech: np.ndarray, other: np.ndarray, decibels_down: float) -> np.ndarray:
    return speech + other * speech.std() / other.std() * 10 ** (-decibels_down / 20)


def noise(rate: int, random: np.random.Generator) -> Spoiler:
    """A fan, from dull to bright, and the hum of the mains, 12 dB below the speech."""
    dullness, mains, humming = random.uniform(0.7, 0.97), random.choice([50, 60]), random.uniform(0.1, 0.5)

    def spoil(speech: np.ndarray) -> np.ndarray:
        fan = signal.lfilter([1], [1, -dullness], random.standard_normal(len(speech)))
        turns = 2 * np.pi * mains * np.arange(len(speech)) / rate
        hum = sum(np.sin(harmonic * turns) / harmonic for harmonic in (1, 2, 3, 5))
        return _mixed(speech, fan / fan.std() + humming * hum, 12)

    return spoil


def echo(rate: int, random: np.random.Generator) -> Spoiler:
    """A tail that falls by 60 dB in 0.6 s, sooner above 3 kHz, and is within 3 dB of the direct sound."""
    times, energy = np.arange(round(0.7 * rate)) / rate, 10 ** random.uniform(-0.3, 0.3)

    def spoil(speech: np.ndarray) -> np.ndarray:  # the speaker moves a little between clips
        white = random.standard_normal(len(times))
        low = signal.sosfiltfilt(signal.butter(2, 3000, fs=rate, output="sos"), white)
        tail = (low * 10 ** (-3 * times / 0.6) + (white - low) * 10 ** (-3 * times / 0.45)) * (times > 0.005)
        return signal.fftconvolve(speech, (times == 0) + tail * np.sqrt(energy / (tail**2).sum()))[
            : len(speech) + rate // 4
        ]

    return spoil


def music(rate: int, random: np.random.Generator) -> Spoiler:
    """Plucked chords and a drum, 15 dB below the speech."""
    beat = round(rate * random.uniform(0.35, 0.6))
    times = np.arange(beat) / rate

    def chord() -> np.ndarray:
        notes = 110 * 2 ** ((random.choice([0, 3, 5, 7, 10]) + np.array([0, 12, 15, 19, random.integers(22, 32)])) / 12)
        strings = sum(np.sin(2 * np.pi * note * part * times) / part**1.5 for note in notes for part in range(1, 7))
        return strings * np.exp(-2 * times) + random.standard_normal(beat) * np.exp(-40 * times)

    def spoil(speech: np.ndarray) -> np.ndarray:
        played = np.concatenate([chord() for _ in range(len(speech) // beat + 2)])
        return _mixed(speech, played[random.integers(beat) :][: len(speech)], 15)

    return spoil


def message(rate: int, random: np.random.Generator) -> Spoiler:
    """Opus at 16 kbit/s, as a phone sends it."""

    def spoil(speech: np.ndarray) -> np.ndarray:
        frame = av.AudioFrame.from_ndarray(Audio(speech, rate).mono(48_000)[None], format="flt", layout="mono")
        frame.sample_rate, file = 48_000, io.BytesIO()
        with av.open(file, "w", "ogg") as container:
            stream = container.add_stream("libopus", 48_000, {"application": "voip"}, layout="mono", bit_rate=16_000)
            container.mux([*stream.encode(frame), *stream.encode(None)])
        return read_audio(file.getvalue()).mono(rate)

    return spoil


ROOMS = {"noise": noise, "echo": echo, "music": music, "message": message}


def spoiled(corpus: Path | list[Record], room: str, folder: Path, seed: int = 0) -> Path:
    """Write `corpus` into `folder` as one of the `ROOMS` would have it. `seed` chooses the room of that kind."""
    records = corpus if isinstance(corpus, list) else read_manifest(corpus)
    rate = records[0].sound().sample_rate
    spoil = ROOMS[room](rate, np.random.default_rng(seed))
    for number, record in enumerate(records):
        heard = spoil(record.sound().mono(rate)).astype(np.float32)
        write_audio(folder / "wavs" / f"{number:04d}.flac", Audio(0.7 * heard / np.abs(heard).max(), rate))
    lines = (f"{number:04d}|{record.texts[0]}\n" for number, record in enumerate(records))
    (folder / "metadata.csv").write_text("".join(lines), "utf-8")
    return folder
