"""One reader for every dialect. It runs and imports nothing that a file names."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from melbook.checkpoint.contents import Checkpoint
from melbook.checkpoint.dialects import split_contents
from melbook.checkpoint.keys import SEPARATOR
from melbook.checkpoint.native import is_native, read_native
from melbook.checkpoint.safetensors_file import is_safetensors, read_safetensors
from melbook.checkpoint.shards import file_in_folder, read_shards, shard_note
from melbook.checkpoint.stored import truncated
from melbook.checkpoint.text_report import printable
from melbook.checkpoint.torch_file import read_stream, read_zip
from melbook.errors import MelbookError, first_few, suggestion, warn
from melbook.files.reading import open_file
from melbook.files.sources import local_file
from melbook.files.writing import PathLike

_OTHER_FORMATS = {
    rb"\x89HDF": "an HDF5 (Keras) file",
    rb"GGUF": "a GGUF file",
    rb"\x1f\x8b|7z\xbc|Rar!|BZh|\xfd7zXZ": "a compressed archive, to be unpacked first",
    rb"\x93NUMPY": "a NumPy array",
    rb"[\x81-\x8f][\xa1-\xbf][a-z_]{2}": "probably MessagePack (Flax)",
}


def _explain(path: Path, head: bytes) -> MelbookError:
    if not head:
        return MelbookError(f"{path} is empty.")
    if head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        return MelbookError(
            f"{path} is a Git LFS pointer, not the weights. Run `git lfs pull` in its repository, "
            "or use the download link on its web page."
        )
    if re.search(rb"<(!doctype html|html|head|body|\?xml)", head, re.I):
        return MelbookError(f"{path} is an HTML page, not a checkpoint. Download it again from the file's direct link.")
    if len(head) < 9 and (head.startswith(b"P") or b"\0" in head):
        return truncated(path)
    kind = next((f": it is {name}" for start, name in _OTHER_FORMATS.items() if re.match(start, head)), "")
    return MelbookError(f"{path} is not a torch, safetensors or pickle checkpoint{kind}.")


def _head(path: Path) -> bytes:
    with open_file(path) as stream:
        return stream.read(512)


def _read_file(path: Path, key: str | None = None) -> Checkpoint:
    head = _head(path)
    if is_safetensors(head):
        tensors, metadata = read_safetensors(path)
        if is_native(metadata):
            own = read_native(path, tensors, metadata)
            dialect = "melbook" if own.kind == "checkpoint" else f"melbook-{own.kind}"
            return Checkpoint(path, dialect, "safetensors", own.tensors, own.fields, (), True, version=own.version)
        return Checkpoint(path, "safetensors", "safetensors", tensors, metadata)
    if head.startswith(b"PK\3\4"):
        container, (value, placeholders, checksummed) = "torch-zip", read_zip(path)
    elif re.match(rb"\x80[\2-\5]|\(dp\d|\}q|ccollections\n", head):
        value, placeholders, is_torch = read_stream(path)
        container, checksummed = "torch-legacy" if is_torch else "pickle", False
    else:
        raise _explain(path, head)
    dialect, tensors, fields, own_names = split_contents(value, path, key)
    if not tensors:
        named = f" It names {', '.join(placeholders[:5])}, which was not run." if placeholders else ""
        raise MelbookError(f"{path} is not a model's checkpoint: it holds no tensors.{named}")
    return Checkpoint(path, dialect, container, tensors, fields, tuple(placeholders), checksummed, own_names)


def _start(prefix: str) -> str:
    """`ema` means `ema.`, and so does not take in `ema_model.`."""
    return prefix if prefix.endswith((".", "/", "_")) else f"{prefix}."


def _has_prefix(checkpoint: Checkpoint, prefix: str) -> bool:
    return any(key.startswith(_start(prefix)) for key in checkpoint.tensors)


def _under_prefix(checkpoint: Checkpoint, prefix: str) -> Checkpoint:
    """Only the tensors whose keys begin with `prefix`, without it."""
    start = _start(prefix)
    if not _has_prefix(checkpoint, prefix):
        known = dict.fromkeys(key[: mark.end()] for key in checkpoint.tensors if (mark := SEPARATOR.search(key)))
        raise MelbookError(
            f"prefix is {prefix!r}, but no key in {checkpoint.path} begins with {start!r}. "
            f"Its prefixes are: {printable(first_few(map(repr, known), 8), 400) or 'none'}.{suggestion(start, known)}"
        )
    return replace(
        checkpoint,
        tensors={key[len(start) :]: tensor for key, tensor in checkpoint.tensors.items() if key.startswith(start)},
        prefix=checkpoint.prefix + start,
        outside_prefix=checkpoint.outside_prefix
        + tuple(checkpoint.prefix + key for key in checkpoint.tensors if not key.startswith(start)),
    )


def _read_source(source: PathLike, key: str | None) -> Checkpoint:
    path = local_file(source)
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it takes any name)
        path = file_in_folder(path)
    head = _head(path)
    is_index = not is_safetensors(head) and re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head)
    checkpoint = read_shards(path, source, _read_file) if is_index else _read_file(path, key)
    if key is not None and (is_index or is_safetensors(head)):
        remedy = "Give it as the prefix instead" if _has_prefix(checkpoint, key) else "Leave key out"
        raise MelbookError(f"{path} holds one model, so key {key!r} has nothing to pick. {remedy}.")
    if note := shard_note(path):
        warn(note)
    return checkpoint


def read_checkpoint(source: PathLike | Checkpoint, *, key: str | None = None, prefix: str | None = None) -> Checkpoint:
    """Open a checkpoint in any format that melbook knows, without running code from it and without changing it.

    `source` is a path or URL. For a checkpoint that is split into shards, give its index file or its folder. `key`
    picks the model in a file that holds several, such as `ema`. `prefix` keeps the tensors whose keys begin with it,
    such as `ema_model.`, and takes it off. Tensors are read only when they are used.

    >>> read_checkpoint(save_checkpoint("model.safetensors", torch.nn.Linear(3, 2))).tensors["weight"].shape
    (2, 3)
    """
    checkpoint = source if isinstance(source, Checkpoint) else _read_source(source, key)
    return _under_prefix(checkpoint, prefix) if prefix else checkpoint


def read_together(sources: Iterable[PathLike | Checkpoint], key: str | None, prefix: str | None) -> list[Checkpoint]:
    """Files of one model. `prefix` applies to those that have it, so that a wrapped copy can meet a bare one."""
    checkpoints = [read_checkpoint(source, key=key) for source in sources]
    if not prefix:
        return checkpoints
    wrapped = [each for each in checkpoints if _has_prefix(each, prefix)] or checkpoints  # none is an error
    return [_under_prefix(each, prefix) if each in wrapped else each for each in checkpoints]
