"""What a manifest holds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from melbook.corpus.decoding import content_digest, read_clip
from melbook.errors import MelbookError
from melbook.files.sources import source_name
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.media.images import at_most, read_image
from melbook.media.video import read_frames

MediaType = Literal["audio", "image", "video", "audio_video"]
# The cutting puts these among a record's extras: which of a video's tracks was cut, and what the file held then.
TRACK, CHECKSUM = "sound_track", "cut_from_checksum"
DOUBTFUL = 0.5


@dataclass(slots=True)
class Record:
    """One item of a corpus: a recording, image or video, with its text."""

    paths: tuple[str, ...]
    """The paths or URLs of its media. Most items have one."""
    texts: tuple[str, ...]
    """Its transcript, or its captions."""
    speaker: str | None = None
    start: float | None = None
    """Where the item begins in its file, in seconds. None is the beginning of the file."""
    end: float | None = None
    """Where it ends, in seconds. None is the end of the file."""
    extras: dict[str, Any] = field(default_factory=dict)
    """The manifest's other columns."""
    id: str = ""
    """The manifest's own name for the item, or else its first path as written."""
    media_type: MediaType = "audio"

    @property
    def doubt(self) -> float:
        """From 0 to 1: how unsure the cutting was of the text."""
        doubt = self.extras.get("doubt")
        return doubt if isinstance(doubt, int | float) else 0.0

    def sound(self, max_seconds: float | None = None) -> Audio:
        """Read the first file's sound from `start` to `end`, or only the first `max_seconds` of that."""
        path = self.paths[0]
        if (checksum := self.extras.get(CHECKSUM)) and checksum != content_digest(path):
            raise MelbookError(f"{path} has changed since it was cut, so the clips' times may be wrong. Cut it again.")
        track = str(self.extras.get(TRACK, ""))
        return read_clip(path, self.start or 0.0, self.end, int(track) if track.isdecimal() else None, max_seconds)

    def pictures(self, count: int = 1) -> np.ndarray:
        """Read the image, or `count` frames of the video from `start` to `end`: `(n, height, width, 3)`."""
        if self.media_type == "image":
            return read_image(self.paths[0])[None]
        return read_frames(self.paths[0], count, start=self.start, end=self.end)

    def preview(self) -> Audio | np.ndarray | None:
        """Return up to 15 s of sound or a small picture, for `show_table`, or None if the file cannot be read."""
        with suppress(MelbookError, IndexError):
            return self.sound(15) if self.media_type == "audio" else at_most(self.pictures()[0], 240)
        return None


@dataclass(frozen=True)
class ManifestSource:
    """A manifest's path together with the options for reading it. Use it to give each manifest its own options."""

    path: PathLike
    root: PathLike | None = None
    """The folder or URL under which the media lie. By default, the manifest's own folder."""
    prefix: str = ""
    """Put before every path, after `root` is joined to it: `s3://bucket/`, say."""
    media_type: MediaType | None = None
    """Whether the items are audio, images or video. By default the column's name or the file's ending decides."""
    path_template: str | None = None
    """Builds each path from other columns, such as `{youtube_id}.wav`."""
    columns: str | Sequence[str] | None = None
    """Names for the columns of a list, such as `path,speaker,text`."""
    layout: str = "auto"
    """The tool or corpus whose way of listing clips this is, such as `ljspeech` or `vctk`."""
    encoding: str = "auto"
    """The encoding of any text files that are not Unicode, such as `cp1250`."""


class Manifest(Sequence[Record]):
    """The sequence of `Record`s that `read_manifest` returns, in the order of the file.

    `layout` names the layout that was recognised, such as `ljspeech`. `notes` say what was skipped or inferred.
    `language` is the eSpeak code that an earlier step was given, which later steps then need not be told again.
    """

    def __init__(
        self,
        records: list[Record],
        layout: str = "",
        notes: Sequence[str] = (),
        language: str | None = None,
        origin: str = "",
    ) -> None:
        self._records, self.layout, self.notes, self.language = records, layout, tuple(notes), language
        self._origin = origin
        self.unreviewed: Manifest | None = None  # what this was before a review's corrections, if there were any

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        return self._records[index]

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._records == list(other)

    def summary(self) -> str:
        """Say how the clips were found, or else the layout and its first row, so that a person can check them."""
        if self._origin or not (self.layout and self._records):
            return self._origin
        first = self._records[0]
        file = first.paths and Path(source_name(first.paths[0])).name
        parts = {"file": file, "speaker": first.speaker, "text": first.texts and first.texts[0]}
        row = ", ".join(f'{name} "{value}"' if value else f"no {name}" for name, value in parts.items())
        return f"The layout is {self.layout}. Row 1 of {len(self)}: {row}"

    def __repr__(self) -> str:
        return f"Manifest({len(self)} records, layout={self.layout!r})"


Row = tuple[str, Mapping[str, Any]]
"""Where an item is in its file, such as `line 7`, and its fields by name."""
Reader = Callable[[Path], str]
"""Gives the text of one of a corpus's files."""
