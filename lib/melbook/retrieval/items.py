"""Annotated media, grouped so that each item has all its captions, and embeddings that were made elsewhere."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from PIL import Image, ImageOps
from torch import Tensor

from melbook.checkpoint.reader import read_checkpoint
from melbook.corpus.manifest import as_records
from melbook.corpus.records import Record
from melbook.errors import MelbookError, counted, first_few, warn
from melbook.features.fbank import fbank_features
from melbook.files.reading import open_file
from melbook.files.writing import PathLike
from melbook.text.captions import clean_caption

_SIDE, _FRAMES = 64, 4
_MAX_BYTES = 8 << 30


@dataclass(frozen=True, eq=False, repr=False)
class RetrievalItems:
    """Media with their captions, as `load_items` returns them."""

    records: tuple[Record, ...]
    features: tuple[Tensor, ...] = ()
    """A tensor for each record, if loaded: filter banks `(frames, 64)`, or pictures `(frames, 64, 64, 3)`."""
    places: tuple[int, ...] = ()
    """Where each of `captions` stood among the manifest's, whose rows for one item need not be adjacent."""

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return (
            f"{counted(len(self), self.records[0].media_type + ' item')} with {counted(len(self.captions), 'caption')}"
        )

    @property
    def captions(self) -> list[str]:
        """All the captions, item by item, as `clean_caption` leaves them."""
        return [clean_caption(text) for record in self.records for text in record.texts]

    @property
    def owners(self) -> list[int]:
        """For each of `captions`, the index of its item."""
        return [index for index, record in enumerate(self.records) for _ in record.texts]

    def split(self, held_out: int = 100) -> tuple["RetrievalItems", "RetrievalItems"]:
        """Return the items to train on, and `held_out` others. Items with the same first caption fall together."""
        if not 1 < held_out <= len(self) - 2:
            raise MelbookError(
                f"held_out is {held_out}, but with {counted(len(self), 'item')} it must be from 2 to {len(self) - 2}."
            )
        order = sorted(
            range(len(self)),
            key=lambda index: xxhash.xxh3_64_intdigest(clean_caption(self.records[index].texts[0]).encode()),
        )
        train, test = (
            RetrievalItems(tuple(self.records[i] for i in part), tuple(self.features[i] for i in part if self.features))
            for part in (order[held_out:], order[:held_out])
        )
        return train, test

    def length_baseline(self) -> tuple[Tensor, Tensor]:
        """Return embeddings of the items and the captions that hold only their lengths, as a baseline to beat."""

        def on_circle(lengths: Sequence[int]) -> Tensor:
            logs = torch.tensor(lengths).float().log1p()
            angles = 0.4 * (logs - logs.mean()) / logs.std().clamp(min=1e-3)
            return torch.stack([angles.cos(), angles.sin()], dim=1)

        return on_circle([len(each) for each in self.features]), on_circle([len(each) for each in self.captions])


def _features(record: Record) -> Tensor | str:
    try:
        if not record.paths or not record.texts:
            raise MelbookError(f"{record.id} has no file or no caption.")
        if record.media_type != "audio":
            squares = [ImageOps.fit(Image.fromarray(each), (_SIDE, _SIDE)) for each in record.pictures(_FRAMES)]
            return torch.from_numpy(np.stack([np.array(square) for square in squares]))
        fbank = fbank_features(record.sound(), "internvideo2")
        return fbank.values[: max(1, fbank.length)].half()
    except MelbookError as error:
        return str(error)


def load_items(source: Any, *, features: bool = True) -> RetrievalItems:
    """Read media and their captions for retrieval. `source` is anything that `read_manifest` takes.

    Rows that name the same media become one item, at the first one's place. With `features`, the media are read too,
    and an item that cannot be read is left out with a warning. The result has `records`, `captions`, the `owners` of
    those captions, and a method `split(held_out)`.
    """
    grouped: dict[object, Record] = {}
    places: dict[object, list[int]]
    places, counter = defaultdict(list), count()
    for record in as_records(source):
        key = (record.paths or record.id, record.start, record.end)
        places[key] += islice(counter, len(record.texts))
        grouped[key] = replace(grouped[key], texts=grouped[key].texts + record.texts) if key in grouped else record
    records = tuple(grouped.values())
    if not features:
        return RetrievalItems(records, places=tuple(place for key in grouped for place in places[key]))
    if len({record.media_type == "audio" for record in records}) > 1:
        raise MelbookError("The items mix sound with pictures. Give retrieval one or the other.")
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        loaded = list(pool.map(_features, records))
    kept = [(record, each) for record, each in zip(records, loaded, strict=True) if isinstance(each, Tensor)]
    failures = [each for each in loaded if isinstance(each, str)]
    if not kept:
        raise MelbookError(f"No item can be used. {first_few(failures, 2)}")
    for failure in failures:
        warn(f"{failure} It is left out.")
    return RetrievalItems(tuple(record for record, _ in kept), tuple(each for _, each in kept))


def _read_npz(path: Path) -> dict[str, Any]:
    with open_file(path) as stream:
        try:
            with np.load(stream, allow_pickle=False) as archive:
                if sum(entry.file_size for entry in archive.zip.infolist()) > _MAX_BYTES:
                    raise MelbookError(f"{path} unpacks to more than the limit of {_MAX_BYTES >> 30} GiB.")
                return {name: archive[name] if name in ("media", "captions", "owners") else None for name in archive}
        except (ValueError, OSError, EOFError, TypeError, MemoryError, zipfile.BadZipFile) as error:
            raise MelbookError(f"{path} is not an .npz of plain numbers: {error}") from error


def load_embeddings(path: PathLike) -> tuple[Any, Any, Any]:
    """Read the arrays `media`, `captions` and `owners` for `score_retrieval` from an .npz, safetensors or torch file.

    `owners` is None if the file does not have it.
    """
    if Path(path).suffix.lower() == ".npz":
        arrays = _read_npz(Path(path))
    else:
        checkpoint = read_checkpoint(path)
        arrays = checkpoint.metadata | checkpoint.weights  # lists and NumPy arrays are not among the weights
    if not {"media", "captions"} <= set(arrays):
        raise MelbookError(f"{path} needs the arrays 'media' and 'captions', but has: {first_few(arrays)}.")
    found = (arrays.get(name) for name in ("media", "captions", "owners"))
    media, captions, owners = (np.array(each) if isinstance(each, list | tuple) else each for each in found)
    return media, captions, owners
