"""The vocoder that needs no training."""

import numpy as np

from melbook.features.mel import Mel
from melbook.features.pitch import Pitch
from melbook.features.short_time import griffin_lim
from melbook.speech.vocoders.base import Vocoder


class GriffinLim(Vocoder):
    name = "griffin-lim"

    def render(self, mel: Mel, pitch: Pitch | None = None, *, seed: int = 0) -> np.ndarray:
        return griffin_lim(mel, seed=seed)
