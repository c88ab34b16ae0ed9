"""Find when each word and each speech sound of a corpus is said, and write the times for Praat."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
