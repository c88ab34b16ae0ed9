"""Read text files in any encoding, and write files so that a failure never leaves half of one."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
