"""Find the recording or picture that goes with a caption, and the reverse, and measure how well that works.

An embedding is a vector that stands for an item or a caption. A model is trained to give similar embeddings to an item
and its own captions.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
