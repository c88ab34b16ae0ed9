"""Sound in memory."""

import base64
import io
from dataclasses import dataclass

import numpy as np
import soxr

from melbook.errors import MelbookError, check_choice, check_positive, counted
from melbook.files.writing import PathLike
from melbook.media.audio_writer import encode, write_pieces

_LONGEST_PLAYER = 600  # seconds; a notebook holds the sound of each of its players


@dataclass(frozen=True, eq=False, repr=False)
class Audio:
    """A sound, with its sample rate. Here a frame is one sample of each channel.

    A notebook shows it as a player, if it lasts ten minutes at most.

    >>> audio = Audio(np.zeros(8000), 16_000)
    >>> audio.seconds, audio.resample(24_000).samples.shape
    (0.5, (1, 12000))
    """

    samples: np.ndarray
    """Float32 `(channels, frames)`, from -1 to 1. One channel may be given as `(frames,)`."""
    sample_rate: int
    """Frames per second."""

    def __post_init__(self) -> None:
        check_positive(sample_rate=self.sample_rate)
        samples = np.atleast_2d(np.asarray(self.samples))
        if samples.ndim != 2 or samples.dtype.kind != "f":
            raise MelbookError(f"samples must be floats of (channels, frames), not {samples.dtype} {samples.shape}.")
        object.__setattr__(self, "samples", np.ascontiguousarray(samples, dtype=np.float32))

    def __repr__(self) -> str:
        return f"Audio({self.seconds:.2f} s, {self.sample_rate} Hz, {counted(len(self.samples), 'channel')})"

    def _repr_html_(self) -> str | None:
        if not 0 < self.seconds <= _LONGEST_PLAYER:
            return None
        content = base64.b64encode(Audio(self.mono(), self.sample_rate).to_bytes("mp3")).decode()
        return f'<audio controls style="max-width:100%" src="data:audio/mpeg;base64,{content}"></audio>'

    @property
    def seconds(self) -> float:
        """The length of the sound, in seconds."""
        return self.samples.shape[1] / self.sample_rate

    def mono(self, sample_rate: int | None = None) -> np.ndarray:
        """Return the mean of the channels, `(frames,)`, resampled if a `sample_rate` is given."""
        mixed = self.samples[0] if len(self.samples) == 1 else self.samples.mean(axis=0)
        return mixed if sample_rate is None else Audio(mixed, self.sample_rate).resample(sample_rate).samples[0]

    def resample(self, sample_rate: int) -> "Audio":
        """Return the same sound at another sample rate, in Hz."""
        check_positive(sample_rate=sample_rate)
        if sample_rate == self.sample_rate:
            return self
        resampled = soxr.resample(self.samples.T, self.sample_rate, sample_rate).T
        return Audio(resampled.clip(-1, 1, out=resampled), sample_rate)

    def to_bytes(self, format: str = "wav") -> bytes:
        """Return the content of a `wav`, `flac`, `ogg`, `opus`, `mp3` or `m4a` file of this sound.

        `pcm` gives the bare samples, as little-endian 16-bit integers with the channels interleaved.
        """
        check_choice("format", format, ("wav", "flac", "ogg", "opus", "mp3", "m4a", "pcm"))
        encode(content := io.BytesIO(), [self.samples.T], self.sample_rate, format, len(self.samples))
        return content.getvalue()

    def crop_or_pad(self, seconds: float, *, seed: int | None = None) -> tuple["Audio", int]:
        """Return exactly `seconds` of sound, and the number of its frames that are not padding.

        A longer sound keeps its beginning, or a random part if `seed` is given. A shorter one gets zeros at its end.
        """
        check_positive(seconds=seconds)
        wanted, frames = round(seconds * self.sample_rate), self.samples.shape[1]
        if frames < wanted:
            return Audio(np.pad(self.samples, ((0, 0), (0, wanted - frames))), self.sample_rate), frames
        start = 0 if seed is None else int(np.random.default_rng(seed).integers(frames - wanted + 1))
        return Audio(self.samples[:, start : start + wanted], self.sample_rate), wanted


def write_audio(path: PathLike, audio: Audio) -> None:
    """Write `audio` to a file, whose ending chooses `.wav` (16-bit), `.flac`, `.ogg`, `.opus`, `.mp3` or `.m4a`."""
    write_pieces(path, [audio.samples.T], audio.sample_rate, len(audio.samples))
