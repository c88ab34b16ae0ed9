"""melbook's own files: safetensors with a version, plain values beside the weights, and checksums over everything."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
import xxhash
from torch import Tensor, nn

from melbook.checkpoint import values
from melbook.checkpoint.safetensors_file import is_safetensors, read_safetensors, storable, write_safetensors
from melbook.checkpoint.stored import StoredTensor, damaged, loaded
from melbook.errors import MelbookError, check_version
from melbook.files.reading import open_file, parse_json
from melbook.files.writing import PathLike

Fields = dict[str, Any]
Weights = TypeVar("Weights")
Migration = Callable[[Fields, Weights], tuple[Fields, Weights]]
"""Takes a file's fields and weights from one version to the next."""

VERSIONS = {"checkpoint": 1, "voice": 3, "vocoder": 1, "generator": 1, "speaker-encoder": 1}
"""The version in which each kind is written. The module that defines a kind's fields keeps its migrations."""
_CONTENTS, _CHECKSUM = "melbook", "melbook_checksum"


class Native(NamedTuple):
    """What one of melbook's own files holds, with its tensors still unread."""

    kind: str
    version: int
    fields: Fields
    tensors: dict[str, StoredTensor]


def migrate(
    fields: Fields, weights: Weights, version: int, steps: Sequence[Migration[Weights]]
) -> tuple[Fields, Weights]:
    """Bring what a file of `version` holds up to date. `steps[0]` leads from version 1 to 2, `steps[1]` on to 3."""
    for step in steps[version - 1 :]:
        fields, weights = step(fields, weights)
    return fields, weights


def _data_checksum(tensor: Tensor) -> str:
    return xxhash.xxh3_64_hexdigest(tensor.reshape(-1).view(torch.uint8).numpy() if tensor.numel() else b"")


def _header_checksum(metadata: Mapping[str, str], tensors: Mapping[str, Tensor | StoredTensor]) -> str:
    table = sorted((name, str(tensor.dtype), tuple(tensor.shape)) for name, tensor in tensors.items())
    covered = sorted(item for item in metadata.items() if item[0] != _CHECKSUM)
    return xxhash.xxh3_64_hexdigest(json.dumps([covered, table]).encode())


def write_native(
    path: PathLike, kind: str, weights: Mapping[str, Tensor], fields: Mapping[str, Any], *, version: int | None = None
) -> None:
    """The weights keep their own names, so that any safetensors reader can use them.

    `version` is for a copy of an older file, whose fields were not migrated.
    """
    tensors = dict(weights)
    encoded = values.encode(fields, tensors)
    tensors = storable(tensors)
    checksums = {name: _data_checksum(tensor) for name, tensor in tensors.items()}
    contents = {"kind": kind, "version": version or VERSIONS[kind], "fields": encoded, "checksums": checksums}
    metadata = {"format": "pt", _CONTENTS: json.dumps(contents)}
    write_safetensors(path, tensors, metadata | {_CHECKSUM: _header_checksum(metadata, tensors)})


def is_native(metadata: Mapping[str, str]) -> bool:
    # Either mark will do, so that damage to one cannot pass the file off as a stranger's, unchecked.
    return _CONTENTS in metadata or _CHECKSUM in metadata


def _load_checked(path: Path, name: str, tensor: StoredTensor, checksum: str) -> Tensor:
    data: Tensor = tensor.load()
    if _data_checksum(data) != checksum:
        raise damaged(path, f"the data of {name} does not match its checksum")
    return data


def read_native(path: Path, tensors: Mapping[str, StoredTensor], metadata: Mapping[str, str]) -> Native:
    """The header is checked now, and each tensor when it is read. Nothing is migrated."""
    if metadata.get(_CHECKSUM) != _header_checksum(metadata, tensors):
        raise damaged(path, "its header does not match its checksum")
    try:
        contents = parse_json(metadata[_CONTENTS], path)
        kind, version = contents["kind"], contents["version"]
        if kind not in VERSIONS:
            raise MelbookError(f"{path} is of the unknown kind {kind!r}. Upgrade melbook to open it.")
        check_version(path, version, VERSIONS[kind])
        checked = {
            name: replace(tensors[name], load=partial(_load_checked, path, name, tensors[name], checksum))
            for name, checksum in contents["checksums"].items()
        }
        fields = dict(values.decode(contents["fields"], checked))
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise damaged(path, "its contents cannot be read") from error
    weights = {name: tensor for name, tensor in checked.items() if not name.startswith(values.PREFIX)}
    return Native(kind, version, fields, weights)


def load_native(
    path: Path, kind: str, steps: Sequence[Migration[dict[str, Tensor]]], remedies: Mapping[str, str]
) -> tuple[Fields, dict[str, Tensor]]:
    """The fields and weights of a file of this `kind`, brought up to date.

    Any other file is refused, with the remedy for its format, or else the one under `other`.
    """
    with open_file(path) as stream:
        tensors, metadata = read_safetensors(path) if is_safetensors(stream.read(9)) else ({}, {})
    if is_native(metadata) and (stored := read_native(path, tensors, metadata)).kind == kind:
        try:
            return migrate(loaded(stored.fields), loaded(stored.tensors), stored.version, steps)
        except (KeyError, TypeError, AttributeError) as error:
            raise damaged(path, f"its fields are not those of a {kind}") from error
    from melbook.checkpoint.reader import read_checkpoint  # only a refusal needs the readers of other formats

    found = read_checkpoint(path).format
    remedy = remedies.get(found, remedies["other"])
    raise MelbookError(f"{path} is a {found} checkpoint, not a melbook {kind}. {remedy}")


@contextmanager
def at_most_parameters(limit: int) -> Iterator[None]:
    """Stop building a network as soon as it outgrows the weights stored for it, so that a small file costs little.

    A layer registers each parameter before it fills it, and memory that was never written to takes no room.
    """
    builder, left = threading.get_ident(), limit

    def count(layer: nn.Module, name: str, parameter: nn.Parameter | None) -> None:
        nonlocal left
        if parameter is not None and threading.get_ident() == builder:
            left -= max(1, parameter.numel())
            if left < 0:
                raise MelbookError(
                    f"Its options describe a larger network than its {limit:,} stored values. Use another copy."
                )

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield
