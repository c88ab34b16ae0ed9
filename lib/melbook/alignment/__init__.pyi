from .aligning import align_corpus as align_corpus
from .timings import Alignment as Alignment, Interval as Interval, TimedClip as TimedClip
