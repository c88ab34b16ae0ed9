from .cut import cut_recording as cut_recording, find_clips as find_clips
from .results import Cutting as Cutting
