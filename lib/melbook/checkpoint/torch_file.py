"""The containers that hold pickles: torch's zip, torch's legacy stream, and a plain pickle."""

import io
import mmap
import weakref
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from melbook.checkpoint.pickle_graph import parse_pickle
from melbook.checkpoint.pickle_values import Rebuilder
from melbook.checkpoint.stored import MAX_HEADER_BYTES, damaged, read_span, truncated
from melbook.errors import MelbookError
from melbook.files.reading import open_file

MAX_COMPRESSION = 100
"""How many times its file's size a zip may unpack to, beyond the first 64 MiB."""

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)


def _shared(read: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Read once for as long as some tensor views the result, so that tied weights stay tied."""
    last: Callable[[], Any] = lambda: None  # noqa: E731

    def reader() -> Tensor:
        nonlocal last
        if (storage := last()) is not None:
            return torch.empty(0, dtype=torch.uint8).set_(storage)
        data = read()
        last = weakref.ref(data.untyped_storage())
        return data

    return reader


def _read_entry(path: Path, entry: zipfile.ZipInfo) -> Tensor:
    if entry.compress_type != zipfile.ZIP_STORED:
        try:
            with zipfile.ZipFile(path) as archive:
                return torch.frombuffer(bytearray(archive.read(entry.filename) + b"\0"), dtype=torch.uint8)[:-1]
        except _ZIP_ERRORS as error:
            raise damaged(path, f"{entry.filename} cannot be unpacked") from error
    with open_file(path) as stream:
        stream.seek(entry.header_offset)
        header = stream.read(30)
    start = entry.header_offset + 30 + int.from_bytes(header[26:28], "little") + int.from_bytes(header[28:], "little")
    return read_span(path, start, entry.file_size, entry.CRC)  # torch can be told to write 0 and skip the work


def _zip_entries(path: Path) -> dict[str, zipfile.ZipInfo]:
    """By name, without the archive's top folder."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except _ZIP_ERRORS as error:
        raise MelbookError(f"{path} is truncated or damaged. Copy or download it again.") from error
    size = path.stat().st_size
    if sum(entry.file_size for entry in entries) > MAX_COMPRESSION * size + (64 << 20):
        raise MelbookError(f"{path} declares contents over the limit of {MAX_COMPRESSION} times its own size.")
    for entry in entries:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or not 0 <= entry.header_offset < size:
            raise damaged(path, "its zip directory is broken")
    return {entry.filename.partition("/")[2]: entry for entry in entries}


def read_zip(path: Path) -> tuple[Any, list[str], bool]:
    """The pickled value with its tensors unread, the placeholders' names, and whether there are checksums."""
    entries = _zip_entries(path)
    if "data.pkl" not in entries:
        raise MelbookError(f"{path} is a zip archive, but not a torch file. If it holds one, unpack it first.")
    if entries["data.pkl"].file_size > MAX_HEADER_BYTES:
        raise MelbookError(f"{path} declares a pickle over the limit of {MAX_HEADER_BYTES:,} bytes.")
    if "byteorder" in entries and _read_entry(path, entries["byteorder"]).numpy().tobytes() != b"little":
        raise MelbookError(f"{path} was saved on a big-endian machine. Save it again with torch on this one.")
    readers: dict[str, Callable[[], Tensor]] = {}

    def open_storage(key: str, dtype: torch.dtype, count: int) -> Callable[[], Tensor]:
        entry = entries.get(f"data/{key}")
        if entry is None or entry.file_size < count * dtype.itemsize:
            raise damaged(path, f"the data of storage {key[:40]} is missing or short")
        return readers.setdefault(key, _shared(lambda: _read_entry(path, entry)))

    rebuilder = Rebuilder(path, open_storage)
    graph = parse_pickle(io.BytesIO(_read_entry(path, entries["data.pkl"]).numpy().tobytes()), path)
    return rebuilder.rebuild(graph), list(rebuilder.placeholders), entries["data.pkl"].CRC != 0


def read_stream(path: Path) -> tuple[Any, list[str], bool]:
    """The pickled value, the placeholders' names, and whether the file is torch's rather than a plain pickle."""
    sizes: dict[str, int] = {}
    offsets: dict[str, int] = {}
    readers: dict[str, Callable[[], Tensor]] = {}

    def open_storage(key: str, dtype: torch.dtype, count: int) -> Callable[[], Tensor]:
        if sizes.setdefault(key, count * dtype.itemsize) != count * dtype.itemsize:
            raise ValueError
        return readers.setdefault(key, _shared(lambda: read_span(path, offsets[key], sizes[key])))

    rebuilder = Rebuilder(path, open_storage)
    with open_file(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as stream:
        graph = parse_pickle(stream, path)
        is_torch = graph == _LEGACY_MAGIC
        keys = []
        if is_torch:  # the version and system, the value, the order of its storages, then their bytes
            _, _, graph, order = (parse_pickle(stream, path) for _ in range(4))
            keys = rebuilder.rebuild(order)
        value, position, size = rebuilder.rebuild(graph), stream.tell(), len(stream)
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys) or set(keys) != set(sizes):
        raise damaged(path, "its list of storages does not match its tensors")
    for key in keys:
        offsets[key] = position + 8  # after the count of elements
        position += 8 + sizes[key]
    if position > size:
        raise truncated(path)
    return value, list(rebuilder.placeholders), is_torch
