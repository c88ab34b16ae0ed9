"""Train any model with `fit`, on a CPU or a GPU, in one process or several.

A step is one update of the weights from one batch. An epoch is one pass through the data. When several processes work
together, each is called a rank.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
