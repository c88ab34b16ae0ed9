"""Speak with a voice, and build, train, judge and export speech models.

A voice has three parts. A tokenizer turns text into tokens, which are numbered sounds or letters. A model turns the
tokens into a mel spectrogram, or mel, which gives the strength of each band of frequencies in each short frame of time.
A vocoder turns the mel into sound. To speak, start with `load_voice`. To train step by step, start with
`build_model`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
