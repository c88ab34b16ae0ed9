"""Python values as JSON plus tensors, and back with the same types."""

import base64
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.checkpoint.stored import MAX_DEPTH, StoredTensor, loaded
from melbook.errors import MelbookError

PREFIX = "__melbook__."
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "path": Path,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "bytes": base64.b64decode,
    "complex": complex,
    "device": torch.device,
}
TORCH_DTYPES = {name: value for name, value in vars(torch).items() if isinstance(value, torch.dtype)}


def encode(value: Any, tensors: dict[str, Tensor], where: str = "", depth: int = 0) -> Any:
    """JSON for `value`. Its tensors and arrays are added to `tensors`. A dict in the result is `{type: content}`."""
    if depth > MAX_DEPTH:
        raise MelbookError(f"Cannot save {where[:80]}: it nests deeper than {MAX_DEPTH} levels.")

    def inner(item: Any, key: object = None) -> Any:
        return encode(item, tensors, where if key is None else f"{where}[{key!r}]" if where else str(key), depth + 1)

    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject and value.dtype.names is None:
        raw = torch.from_numpy(np.frombuffer(value.tobytes(), np.uint8).copy())
        return {"array" if isinstance(value, np.ndarray) else "scalar": [value.dtype.str, value.shape, inner(raw)]}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Tensor):
        name = f"{PREFIX}{len(tensors)}"
        tensors[name] = value
        return {"tensor": name}
    if isinstance(value, Mapping | Namespace):
        kind = "namespace" if isinstance(value, Namespace) else "counter" if isinstance(value, Counter) else "dict"
        items = vars(value).items() if isinstance(value, Namespace) else value.items()
        return {kind: [[inner(key), inner(item, key)] for key, item in items]}
    if isinstance(value, list):
        return [inner(item, index) for index, item in enumerate(value)]
    for kind, container in _SEQUENCES.items():
        if isinstance(value, container):
            return {kind: [inner(item, index) for index, item in enumerate(value)]}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, torch.dtype):
        return {"dtype": str(value).removeprefix("torch.")}
    plain = {"path": PurePath, "datetime": datetime, "date": date, "complex": complex, "device": torch.device}
    for kind, text_like in plain.items():
        if isinstance(value, text_like):
            return {kind: str(value)}
    raise MelbookError(f"Cannot save {where}: a {type(value).__name__} is not plain data. Store its fields instead.")


def decode(encoded: Any, tensors: Mapping[str, StoredTensor]) -> Any:
    """The inverse of `encode`, with tensors left unread."""
    if isinstance(encoded, list):
        return [decode(item, tensors) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    ((kind, content),) = encoded.items()
    if kind == "tensor":
        return tensors[content]
    if kind in ("array", "scalar"):
        dtype, raw = np.dtype(content[0]), decode(content[2], tensors).load().numpy()
        array = (np.frombuffer(raw, dtype) if raw.size else np.zeros(content[1], dtype)).reshape(content[1])
        return array if kind == "array" else array[()]
    if kind in ("dict", "counter", "namespace"):
        items = dict(decode(content, tensors))
        return Namespace(**loaded(items)) if kind == "namespace" else Counter(items) if kind == "counter" else items
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](decode(content, tensors))
    return TORCH_DTYPES[content] if kind == "dtype" else _FROM_TEXT[kind](content)
