"""Turn text into the tokens that a speech model reads, and tidy captions for retrieval."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
