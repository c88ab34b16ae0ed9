"""Save, open, compare and convert checkpoints, without running any code that a file may hold.

A checkpoint is a file of a model's weights, often with the state that is needed to go on training. The weights form a
state dict, in which each tensor has a name, called its key. RVC is a program for changing one voice into another, whose
files some of these functions edit.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
