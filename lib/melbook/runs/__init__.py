"""Run notebooks, keep what they make, and compare the results. Nothing here imports torch.

A run is one execution of a notebook. Its folder holds `run.json`, with the parameters and the metrics (the named
results), and whatever files the notebook wrote. A sweep is a set of runs with different parameters.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
