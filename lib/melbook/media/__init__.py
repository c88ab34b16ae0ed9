"""Audio, images and video from any source."""

from melbook.media.audio import Audio, write_audio
from melbook.media.audio_reader import read_audio
from melbook.media.images import list_images, read_image, read_image_tensor, write_image
from melbook.media.video import read_frames

__all__ = [
    "Audio",
    "list_images",
    "read_audio",
    "read_frames",
    "read_image",
    "read_image_tensor",
    "write_audio",
    "write_image",
]
