"""Read lists of recordings and their texts, prepare them for training, and make batches of them.

A corpus is a collection of recordings with their texts, and a manifest is a file that lists them. A clip is one short
recording, usually of one sentence.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
