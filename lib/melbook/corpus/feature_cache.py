"""Features on disk, found by a recording's content and checked whenever they are read."""

import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from melbook.corpus.decoding import content_digest
from melbook.corpus.records import TRACK, Record
from melbook.errors import MelbookError
from melbook.features.mel import MelSettings
from melbook.files.places import cache_folder
from melbook.files.writing import atomic_path

_CACHE_VERSION = 3  # raise it whenever the steps from a recording to its features change
_CHECKSUM_BYTES = 8


def clip_identity(record: Record, settings: MelSettings) -> str:
    """Stopped runs hold a hash of these, so the recipe can never change. The cache's names are free to."""
    key = repr((1, content_digest(record.paths[0]), record.start, record.end, settings))
    key += str(record.extras.get(TRACK, ""))
    return f"{xxhash.xxh3_128_hexdigest(key.encode())}.npy"


def read_cached(path: Path) -> np.ndarray:
    """An entry is a NumPy file, followed by a checksum of it."""
    with suppress(OSError):
        content = path.read_bytes()
        if xxhash.xxh3_64_digest(content[:-_CHECKSUM_BYTES]) == content[-_CHECKSUM_BYTES:]:
            return np.asarray(np.load(io.BytesIO(content)))
    raise MelbookError(f"{path} has left the cache, or is damaged. Run the notebook or script again from the top.")


def cached(identity: str, kind: str, compute: Callable[[], np.ndarray]) -> tuple[Path, int]:
    """The file that holds one kind of a clip's features, and their length. A missing or damaged one is made again."""
    path = cache_folder("features") / identity[:2] / f"{kind}-{_CACHE_VERSION}-{identity}"
    with suppress(MelbookError):
        return path, len(read_cached(path))
    values, content = compute(), io.BytesIO()
    np.save(content, values)
    with atomic_path(path, durable=False) as partial:
        partial.write_bytes(content.getvalue() + xxhash.xxh3_64_digest(content.getvalue()))
    return path, len(values)
