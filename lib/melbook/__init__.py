"""A small, exact library under the melbook notebooks. Import its packages by name."""

from melbook.errors import MelbookError, MelbookWarning

__version__ = "0.1.0"
__all__ = ["MelbookError", "MelbookWarning", "__version__"]
