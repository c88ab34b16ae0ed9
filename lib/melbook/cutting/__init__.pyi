from .cut import cut_recording as cut_recording
from .finding import find_clips as find_clips
from .results import Cutting as Cutting
from .takes import splice_take as splice_take
