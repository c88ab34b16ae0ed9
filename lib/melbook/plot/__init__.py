"""Draw figures, and show tables and audio players, in a notebook.

Each `plot_` function but `plot_images` draws on the matplotlib axes `ax`, or on new ones, and returns the axes. Pass
them to `show` to display the figure.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
