"""The safetensors container. Its tensors are listed without being read."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from melbook.checkpoint.stored import MAX_HEADER_BYTES, StoredTensor, checked_shape, read_span
from melbook.errors import MelbookError, WriteError
from melbook.files.reading import open_file, parse_json
from melbook.files.writing import PathLike, atomic_path

DTYPES = {
    "F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16,
    "I64": torch.int64, "I32": torch.int32, "I16": torch.int16, "I8": torch.int8, "BOOL": torch.bool,
    "U64": torch.uint64, "U32": torch.uint32, "U16": torch.uint16, "U8": torch.uint8, "C64": torch.complex64,
    "F8_E4M3": torch.float8_e4m3fn, "F8_E5M2": torch.float8_e5m2, "F8_E8M0": torch.float8_e8m0fnu,
    "F8_E4M3FNUZ": torch.float8_e4m3fnuz, "F8_E5M2FNUZ": torch.float8_e5m2fnuz,
}  # fmt: skip


def is_safetensors(head: bytes) -> bool:
    return head[8:9] == b"{" and head[4:8] == bytes(4)


def _load(path: Path, offset: int, size: int, dtype: torch.dtype, shape: tuple[int, ...]) -> Tensor:
    return read_span(path, offset, size).view(dtype).view(shape) if size else torch.empty(shape, dtype=dtype)


def _check_header(path: Path) -> None:
    """Refuse a huge one, and note repeated keys: the library takes the last of two entries, and says nothing."""
    with open_file(path) as stream:
        if (size := int.from_bytes(stream.read(8), "little")) > MAX_HEADER_BYTES:
            raise MelbookError(f"{path} declares a header over the limit of {MAX_HEADER_BYTES:,} bytes.")
        header = stream.read(size)
    with suppress(MelbookError):  # the library says better what is wrong with a damaged header
        parse_json(header.decode(errors="replace"), f"The header of {path}")


def read_safetensors(path: Path) -> tuple[dict[str, StoredTensor], dict[str, str]]:
    """A file's tensors, unread, and its metadata.

    The library checks the header. Its tensors would be mapped, and crash if the file shrank, so ours are copies.
    """
    _check_header(path)
    try:
        with safe_open(path, "numpy") as file:
            metadata, entries = file.metadata() or {}, {name: file.get_slice(name) for name in file.offset_keys()}
    except (SafetensorError, OSError) as error:
        raise MelbookError(f"{path} is truncated or damaged ({error}). Copy or download it again.") from error
    tensors, start = {}, path.stat().st_size
    for name, entry in reversed(entries.items()):  # they lie end to end, and the last ends with the file
        if (dtype := DTYPES.get(entry.get_dtype())) is None:
            raise MelbookError(
                f"{path} holds {name} as {entry.get_dtype()}, which is not read. Use a copy in 8 bits or more."
            )
        shape = checked_shape(entry.get_shape(), dtype, path)
        size = torch.Size(shape).numel() * dtype.itemsize
        start -= size
        tensors[name] = StoredTensor(dtype, shape, partial(_load, path, start, size, dtype, shape))
    return dict(reversed(tensors.items())), dict(sorted(metadata.items()))


def storable(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Dense CPU tensors that share no memory. Tied weights are stored once under each name."""
    result, seen = {}, set()
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor) or tensor.dtype not in DTYPES.values() or tensor.layout != torch.strided:
            raise MelbookError(f"{name} cannot be stored: safetensors holds dense tensors of the usual types only.")
        tensor = tensor.detach().cpu().resolve_conj().contiguous()
        storage = tensor.untyped_storage()
        is_view = storage.data_ptr() in seen or storage.nbytes() != tensor.nbytes
        seen.add(storage.data_ptr())
        result[name] = tensor.clone() if is_view else tensor
    return result


def write_safetensors(path: PathLike, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    with atomic_path(path) as partial_file:
        partial_file.touch()
        usual_mode = partial_file.stat().st_mode  # safetensors may leave the file readable by its owner alone
        try:
            save_file(tensors, partial_file, {"format": "pt", **metadata})
        except SafetensorError as error:
            raise WriteError(f"Cannot write {path}: {error}.") from error
        partial_file.chmod(usual_mode)
