"""Read and write audio, images and video. A source can be a path, a URL, bytes or an open binary file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
