"""One model in several files, with an index that says which file holds each tensor, as Hugging Face writes it."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from melbook.checkpoint.contents import Checkpoint
from melbook.checkpoint.stored import MAX_HEADER_BYTES
from melbook.checkpoint.text_report import printable
from melbook.errors import MelbookError, first_few, warn
from melbook.files.reading import read_json
from melbook.files.sources import is_url, local_file, source_name
from melbook.files.writing import PathLike

_SHARD_NAME = re.compile(r"-(\d{3,6})-of-(\d{3,6})\.\w+$")
_USUAL_NAMES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
"""One model in several forms, in the order in which transformers prefers them."""
_ENDINGS = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".pkl")


def file_in_folder(folder: Path) -> Path:
    """The index, or the whole model, that a folder stands for."""
    indexes = sorted(path for path in folder.glob("*.index.json") if not path.name.startswith("."))
    usual = [folder / name for name in _USUAL_NAMES if (folder / name).is_file()]
    if usual and set(indexes) <= set(usual):
        return usual[0]
    if len(indexes) == 1 and not usual:
        return indexes[0]
    if indexes:
        names = printable(first_few(sorted({path.name for path in usual + indexes})), 400)
        raise MelbookError(f"{folder} holds several models ({names}). Give the path of one.")
    files = sorted(path.name for path in folder.glob("*") if path.suffix in _ENDINGS)
    if any(map(_SHARD_NAME.search, files)):
        raise MelbookError(f"{folder} holds shards, but not their index. Copy its *.index.json into the folder too.")
    remedy = f"one of its files: {printable(first_few(files), 400)}" if files else "a checkpoint file"
    raise MelbookError(f"{folder} is a folder, with no index of shards. Give the path of {remedy}.")


def shard_note(path: Path) -> str:
    """What to say of a file whose name shows it to be one of several. Of any other, nothing."""
    numbers = _SHARD_NAME.search(path.name)
    if not numbers or int(numbers[2]) < 2:
        return ""
    return (
        f"{path.name} is shard {int(numbers[1])} of {int(numbers[2])}, and holds only a part of its model. "
        "For the whole, give the *.index.json that came with it, or the folder of both."
    )


def _is_plain_name(name: str) -> bool:
    """Whether a name stays below its folder on any system."""
    path = PurePosixPath(name)
    has_odd_marks = not name.isprintable() or re.search(r"[\\:]", name)
    return bool(path.parts) and not (has_odd_marks or path.is_absolute() or ".." in path.parts or len(name) > 255)


def _read_index(index: Path, name: str) -> dict[str, str]:
    """Each tensor's shard."""
    content = read_json(index) if index.stat().st_size <= MAX_HEADER_BYTES else None
    places = content.get("weight_map") if isinstance(content, dict) else None
    if not places or not isinstance(places, dict) or not all(isinstance(shard, str) for shard in places.values()):
        raise MelbookError(
            f"{name} is JSON, not a torch, safetensors or pickle checkpoint, nor an index of shards with a weight_map."
        )
    for shard in places.values():
        if not _is_plain_name(shard):
            raise MelbookError(
                f"{name} names the shard {shard[:200]!r}, which is not inside its folder. "
                "Put the shards beside the index, and list them by their bare names."
            )
    return places


def _link_folder(link: Path) -> Path:
    return (link.parent / link.readlink()).parent.resolve()


def _beside(index: Path, name: str) -> Path:
    shard = index.parent / name
    if not shard.is_file():
        raise MelbookError(f"{index} names the shard {name}, but there is no {shard.absolute()}. Copy or download it.")
    # In Hugging Face's cache the index and the shards are all links, into one folder of blobs.
    is_cached = index.is_symlink() and shard.is_symlink() and _link_folder(index) == _link_folder(shard)
    if not (is_cached or shard.resolve().is_relative_to(index.parent.resolve())):
        raise MelbookError(f"{shard} is a link that leads out of its index's folder. Put a copy in its place.")
    return shard


def _sibling_url(url: str, name: str) -> str:
    """The password and query go along, since the shards are as private as their index."""
    parts = urlsplit(url)
    name = quote(name) if parts.scheme in ("http", "https") else name
    return parts._replace(path=posixpath.join(posixpath.dirname(parts.path), name)).geturl()


def read_shards(index: Path, source: PathLike, read_file: Callable[[Path], Checkpoint]) -> Checkpoint:
    """The model that `index` lists, in its order. `source` is what the user gave: from a URL come the shards too."""
    is_remote = is_url(source) and not str(source).lower().startswith("file://")
    name = source_name(source) if is_remote else str(index)
    places = _read_index(index, name)
    shards = {
        shard: read_file(local_file(_sibling_url(str(source), shard)) if is_remote else _beside(index, shard))
        for shard in dict.fromkeys(places.values())
    }
    if absent := [f"{key} in {shard}" for key, shard in places.items() if key not in shards[shard].tensors]:
        raise MelbookError(
            f"{name} lists tensors that its shards lack: {printable(first_few(absent, 3), 400)}. "
            "Copy or download the index and the shards again, from one version of the model."
        )
    unlisted = [
        f"{key} in {shard}" for shard, part in shards.items() for key in part.tensors if places.get(key) != shard
    ]
    if unlisted:
        warn(f"{name} does not list these, so they are left out: {printable(first_few(unlisted, 3), 400)}.")
    parts = list(shards.values())
    return replace(
        Checkpoint(index, "sharded", parts[0].container, {key: shards[at].tensors[key] for key, at in places.items()}),
        placeholders=tuple(dict.fromkeys(each for part in parts for each in part.placeholders)),
        checksummed=all(part.checksummed for part in parts),
        shards=tuple(part.path for part in parts),
    )
