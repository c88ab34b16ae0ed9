"""How likely speech is at each moment, by the Silero voice-activity detector."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch

RATE, HOP = 16_000, 512


@cache
def _detector() -> Callable[[np.ndarray], np.ndarray]:
    threads = torch.get_num_threads()
    from silero_vad import load_silero_vad

    torch.set_num_threads(threads)  # importing it leaves the whole process with one thread
    return load_silero_vad(sequence=True).audio_forward


def speech_chances(samples: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each `HOP` of the `samples`, which are at `RATE`."""
    gain = 0.5 / max(float(np.quantile(np.abs(samples), 0.999)), 0.005)  # the detector misses faint speech
    return _detector()(samples * gain)
