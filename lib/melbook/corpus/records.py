"""What a manifest holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, overload

from melbook.files.writing import PathLike

MediaType = Literal["audio", "image", "video", "audio_video"]


@dataclass(slots=True)
class Record:
    """One item: its media, and what is said in it or about it. `start` and `end` are in seconds."""

    paths: tuple[str, ...]
    texts: tuple[str, ...]
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    id: str = ""
    """The manifest's own name for the item, or else its first path as written."""
    media_type: MediaType = "audio"


@dataclass(frozen=True)
class ManifestSource:
    """A manifest, with what it cannot say for itself."""

    path: PathLike
    root: PathLike | None = None
    """The folder or URL under which the media lie. By default, the manifest's own folder."""
    prefix: str = ""
    """Put before every path, after `root` is joined to it: `s3://bucket/`, say."""
    media_type: MediaType | None = None
    """By default, told from the column's name or the file's ending."""
    path_template: str | None = None
    """Builds each path from other columns, such as `{youtube_id}.wav`."""
    columns: Sequence[str] | None = None
    """Names for the columns of a list with no header, such as `("path", "speaker", "text")`."""


class Manifest(Sequence[Record]):
    """Records in file order. `layout` names what was detected; `notes` tell what was skipped or inferred."""

    def __init__(self, records: list[Record], layout: str, notes: Sequence[str] = ()) -> None:
        self._records, self.layout, self.notes = records, layout, tuple(notes)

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

    def __repr__(self) -> str:
        return f"Manifest({len(self)} records, layout={self.layout!r})"


Row = tuple[str, Mapping[str, Any]]
"""Where an item is in its file, such as `line 7`, and its fields by name."""
