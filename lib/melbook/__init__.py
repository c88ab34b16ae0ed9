"""From the recordings that you have to a voice that you would listen to.

`make_voice` does the whole job, and is five calls in a row: `find_clips`, `audit_corpus`, `prepare_corpus`,
`train_voice` and `judge`. `load_voice` opens a voice that was made before.
"""

import os

import lazy_loader

# onnxruntime stores a device id and reports to its maker, and the hub's client describes the machine, unless these are
# set before they are imported. Every process that melbook starts inherits them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # transformers would ask the hub, even for a cached model

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
