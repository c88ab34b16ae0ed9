"""Compute mel spectrograms, pitch and Kaldi's filter banks from sound, and turn a mel back into sound.

A spectrogram cuts sound into short overlapping pieces, called frames, and gives the strength of each frequency in each
frame. A mel spectrogram, or mel, groups the frequencies into bands that are spaced as the ear hears them. A filter
bank, or fbank, is the variant of it that speech recognisers use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
