"""Spectral features, and the way back from them to sound."""

from melbook.features.inversion import griffin_lim
from melbook.features.mel import Mel, MelSettings, mel_spectrogram
from melbook.features.presets import mel_preset

__all__ = ["Mel", "MelSettings", "griffin_lim", "mel_preset", "mel_spectrogram"]
