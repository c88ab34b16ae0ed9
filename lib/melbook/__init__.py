"""The library under the melbook notebooks."""

import os

from melbook.errors import MelbookError, MelbookWarning

# onnxruntime stores a device id and reports to its maker, and the hub's client describes the machine, unless these are
# set before they are imported. Every process that melbook starts inherits them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
__all__ = ["MelbookError", "MelbookWarning", "__version__"]
