"""Turn a pickle's inert nodes into data.

A fixed table gives the known names their meaning; the rest are placeholders.
"""

import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.checkpoint.pickle_graph import Name, Node, parse_pickle
from melbook.checkpoint.stored import MAX_DEPTH, StoredTensor, checked_shape, damaged
from melbook.checkpoint.values import TORCH_DTYPES
from melbook.errors import MelbookError

MAX_VALUES = 10_000_000
"""Counting a value each time it is referred to, since a tiny pickle can share its way to billions."""
_MAX_PICKLE_DEPTH = 4 * MAX_DEPTH  # a pickled module takes several levels for each of its own

_STORAGES = {
    "Float": torch.float32, "Double": torch.float64, "Half": torch.float16, "BFloat16": torch.bfloat16,
    "Long": torch.int64, "Int": torch.int32, "Short": torch.int16, "Char": torch.int8, "Byte": torch.uint8,
    "Bool": torch.bool, "ComplexFloat": torch.complex64, "ComplexDouble": torch.complex128, "Untyped": torch.uint8,
}  # fmt: skip


class Placeholder(dict[Any, Any]):
    """Stands for an object of a class that was not imported. Its items are the object's attributes."""

    name = ""

    def copy(self) -> "Placeholder":
        return placeholder(self.name, self)

    def __repr__(self) -> str:
        return f"<{self.name}>"


def placeholder(name: str, contents: Any = ()) -> Placeholder:
    made = Placeholder(contents)
    made.name = name
    return made


@dataclass(slots=True)
class Storage:
    """A run of bytes in the file, which one or more tensors view."""

    dtype: torch.dtype
    count: int
    read: Callable[[], Tensor]


def _tensor(storage: Storage, offset: int, shape: Any, strides: Any, dtype: torch.dtype, path: Path) -> StoredTensor:
    shape, strides = checked_shape(shape, dtype, path), tuple(strides)
    if not all(type(number) is int and 0 <= number < 2**62 for number in (offset, *strides)):
        raise ValueError
    if 0 in shape:
        return StoredTensor(dtype, shape, lambda: torch.empty(shape, dtype=dtype))
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    usable = storage.count * storage.dtype.itemsize // dtype.itemsize
    if last >= usable:
        raise damaged(path, "a tensor reaches outside its data")
    return StoredTensor(
        dtype,
        shape,
        lambda: storage.read()[: usable * dtype.itemsize].view(dtype).as_strided(shape, strides, offset),
    )


def _numpy_dtype(code: str, state: Any) -> np.dtype[Any]:
    if not re.fullmatch(r"[biufcSU]\d{1,6}", code):
        raise LookupError
    return np.dtype({"<": "<", ">": ">", "|": "=", "=": "="}[state[1]] + code)


def _numpy_array(raw: Any, dtype: Any, shape: Any, fortran: bool = False) -> np.ndarray:
    if not isinstance(dtype, np.dtype):
        raise LookupError
    data = raw.encode("latin-1") if isinstance(raw, str) else raw  # Python 2 had no bytes
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C").astype(dtype.newbyteorder("="))


def _module_state(attributes: dict[Any, Any]) -> dict[Any, Any]:
    """A pickled `nn.Module`, as its parameters, buffers and children, which is the tree of its state dict."""
    skipped = attributes.get("_non_persistent_buffers_set", ())
    parts = (attributes[part].items() for part in ("_parameters", "_buffers", "_modules"))
    return {key: value for items in parts for key, value in items if value is not None and key not in skipped}


class Rebuilder:
    """`open_storage(key, dtype, count)` gives the reader of a storage's bytes."""

    def __init__(self, path: Path, open_storage: Callable[[str, torch.dtype, int], Callable[[], Tensor]]) -> None:
        self.path, self._open_storage = path, open_storage
        self.placeholders: dict[str, None] = {}
        self._built: dict[Node, tuple[Any, int, int] | None] = {}  # None while it is being built
        self._values = self._deepest = 0

    def rebuild(self, root: Any) -> Any:
        try:
            return self._build(root, 0)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError) as error:
            raise damaged(self.path, "its pickle holds values that make no sense") from error

    def _build(self, node: Any, depth: int) -> Any:
        if type(node) is not Node:
            self._values += 1
            return self._named(node.dotted) if type(node) is Name else node
        if node in self._built:
            value, count, height = self._built[node] or (placeholder("a reference back to its own container"), 1, 0)
            self._values, self._deepest = self._values + count, max(self._deepest, depth + height)
        else:
            self._built[node] = None
            before, outer, self._deepest = self._values, self._deepest, depth
            value = self._make(node, depth + 1) if depth <= _MAX_PICKLE_DEPTH else None
            self._values += 1
            self._built[node] = (value, self._values - before, self._deepest - depth)
            self._deepest = max(outer, self._deepest)
        if self._deepest > _MAX_PICKLE_DEPTH:
            raise MelbookError(f"{self.path} nests deeper than the limit of {_MAX_PICKLE_DEPTH} levels.")
        if self._values > MAX_VALUES:
            raise MelbookError(f"{self.path} holds more than the limit of {MAX_VALUES:,} values.")
        return value

    def _unknown(self, name: str, contents: Any = ()) -> Placeholder:
        self.placeholders[name] = None
        return placeholder(name, contents)

    def _named(self, dotted: str) -> Any:
        module, _, name = dotted.rpartition(".")
        if module == "torch" and name in TORCH_DTYPES:
            return TORCH_DTYPES[name]
        if module.startswith("torch") and name.endswith("Storage") and name[:-7] in _STORAGES:
            return _STORAGES[name[:-7]]
        is_part_of_known_call = dotted in ("numpy.ndarray", "torch.Tensor", "torch._utils._rebuild_tensor_v2")
        return placeholder(dotted) if is_part_of_known_call else self._unknown(dotted)

    def _pairs(self, nodes: list[Any], depth: int) -> dict[Any, Any]:
        flat = [self._build(item, depth) for item in nodes]
        keys = (repr(key) if isinstance(key, Placeholder) else key for key in flat[::2])
        return dict(zip(keys, flat[1::2], strict=True))

    def _make(self, node: Node, depth: int) -> Any:
        if node.maker == "persistent":
            return self._persistent(self._build(node.arguments, depth))
        items = [self._build(item, depth) for item in node.items]
        if node.maker == "tuple":
            return tuple(items)
        pairs = self._pairs(node.pairs, depth) if node.pairs else {}
        if node.maker in ("list", "dict"):
            return pairs if node.maker == "dict" else items
        if node.maker in ("set", "frozenset"):
            return _set(items)
        arguments, state = self._build(node.arguments, depth), self._build(node.state, depth)
        maker = node.maker.dotted if isinstance(node.maker, Name) else self._build(node.maker, depth)
        name = maker if isinstance(maker, str) else getattr(maker, "name", "an object made by another")
        if name.rpartition(".")[2] in ("_reconstructor", "__newobj__") and isinstance(arguments[0], Placeholder):
            name, arguments = arguments[0].name, ()
        try:
            return self._known(name, arguments, state, pairs, maker)
        except LookupError:
            pass
        if isinstance(state, dict) and {"_parameters", "_buffers", "_modules"} <= set(state):
            return self._unknown(name, _module_state(state))
        if name == "functools.partial":  # keeps what it was given, for the call that follows
            return self._unknown(name, {"function": state[0], "arguments": state[1], "keywords": state[2] or {}})
        rest = {"arguments": arguments, "items": items, "state": () if isinstance(state, dict) else state}
        kept = {
            key: value
            for key, value in rest.items()
            if value is not None and (not isinstance(value, tuple | list) or value)
        }
        return self._unknown(name, (state if isinstance(state, dict) else {}) | pairs | kept)

    def _persistent(self, identity: Any) -> Any:
        if identity[0] == "module":  # old files carry each module class's source
            return identity[1]
        kind, dtype, key, _device, count = identity[:5]
        if isinstance(dtype, Placeholder):
            raise MelbookError(f"{self.path} holds tensors of a type that cannot be read: {dtype.name}.")
        if kind != "storage" or not isinstance(key, str):
            raise ValueError
        checked_shape([count], dtype, self.path)
        read = self._open_storage(key, dtype, count)
        if len(identity) > 5 and identity[5] is not None:  # before PyTorch 0.4, a storage could view another
            _, first, size = identity[5]
            if not 0 <= first <= first + size <= count:
                raise ValueError
            return Storage(dtype, size, lambda: read()[first * dtype.itemsize :][: size * dtype.itemsize])
        return Storage(dtype, count, read)

    def _embedded_storage(self, content: bytes) -> Storage:
        """Plain `pickle` wraps each storage as a little legacy file: five pickles, a count, and the bytes."""
        stream = io.BytesIO(content)
        identity = [parse_pickle(stream, self.path) for _ in range(5)][3].arguments.items
        dtype, count, start = self._named(identity[1].dotted), identity[4], stream.tell() + 8
        if type(count) is not int or count * dtype.itemsize != len(content) - start:
            raise ValueError
        return Storage(dtype, count, lambda: torch.from_numpy(np.frombuffer(content, np.uint8, offset=start).copy()))

    def _known(self, dotted: str, arguments: Any, state: Any, pairs: dict[Any, Any], maker: Any) -> Any:
        """Raises LookupError for a name that is not in the table."""
        package, name = dotted.partition(".")[0].replace("__builtin__", "builtins"), dotted.rpartition(".")[2]
        match package, name:
            case "collections", "OrderedDict":
                return dict(*arguments[:1]) | pairs
            case "collections", "defaultdict":
                return pairs
            case "collections", "Counter":
                return Counter(dict(*arguments))
            case "torch", "_rebuild_tensor" | "_rebuild_tensor_v2" | "_rebuild_tensor_v3":
                storage, offset, shape, strides = arguments[:4]
                dtype = arguments[6] if name[-1] == "3" else storage.dtype
                return _tensor(storage, offset, shape, strides, dtype, self.path)
            case "torch", "_rebuild_parameter" | "_rebuild_parameter_with_state":
                return arguments[0]
            case "torch", "_rebuild_from_type_v2":
                return self._known(arguments[0].name, arguments[2], None, {}, None)
            case "torch", "_load_from_bytes":
                return self._embedded_storage(arguments[0])
            case "torch", "Size":
                return tuple(arguments[0])
            case "torch", "device" | "TorchVersion":
                return ":".join(map(str, arguments))
            case "argparse", "Namespace":
                return dict(state or {})
            case "pathlib", _ if name.endswith("Path"):
                return (PureWindowsPath if "Windows" in name else PurePosixPath)(*arguments)
            case "datetime", "datetime" | "date" if len(arguments) == 1:
                return (datetime if name == "datetime" else date)(*arguments)
            case "builtins", "set" | "frozenset":
                return _set(list(*arguments))
            case "builtins", "bytes" if not arguments:
                return b""
            case "_codecs", "encode" if arguments[1] == "latin1":
                return arguments[0].encode("latin-1")
            case "numpy", "dtype":
                return _numpy_dtype(arguments[0], state)
            case "numpy", "scalar":
                return _numpy_array(arguments[1], arguments[0], ())[()]
            case "numpy", "_reconstruct":
                return _numpy_array(state[4], state[2], state[1], state[3])
            case "numpy", "_frombuffer":
                return _numpy_array(arguments[0], arguments[1], arguments[2], arguments[3] == "F")
            case "functools", "partial" if isinstance(maker, Placeholder):
                return _tensorflow_variable(maker)
        raise LookupError


def _set(items: list[Any]) -> Any:
    return set(items) if all(isinstance(item, str | int | float) for item in items) else items


def _tensorflow_variable(partial: Placeholder) -> Placeholder:
    if not getattr(partial["function"], "name", "").endswith("Variable"):
        raise LookupError
    keywords = partial["keywords"]
    return placeholder("TensorFlow variable", {"name": keywords["name"], "value": keywords["initial_value"]})


def from_array(array: np.ndarray) -> StoredTensor:
    tensor = torch.from_numpy(array)
    return StoredTensor(tensor.dtype, tuple(tensor.shape), tensor.clone)
