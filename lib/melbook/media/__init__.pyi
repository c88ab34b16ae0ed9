from .audio import Audio as Audio, write_audio as write_audio
from .audio_reader import read_audio as read_audio
from .images import (
    list_images as list_images,
    read_image as read_image,
    read_image_tensor as read_image_tensor,
    write_image as write_image,
)
from .video import read_frames as read_frames
