"""Record a corpus in a notebook. A prompt is a sentence to read aloud, and a take is one recording of it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
