"""Audio, images and video from any source."""

from melbook.media.audio import Audio, write_audio
from melbook.media.audio_reader import read_audio

__all__ = ["Audio", "read_audio", "write_audio"]
