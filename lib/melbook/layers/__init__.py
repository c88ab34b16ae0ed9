"""The layers from which the speech models are built, and functions for padding and masks.

Sequences have the shape `(batch, time, channels)`. A mask is `(batch, time)`, and is True at real data and False at
padding. A layer that is given a mask keeps the padding from affecting the real data.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
