"""Join encoded parts into one audiobook, with chapters, a title, an author and a cover."""

import base64
import io
import struct
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import av
import soundfile

from melbook.errors import WriteError
from melbook.files.writing import PathLike, atomic_path
from melbook.media.audio_writer import audio_format, write_pieces
from melbook.media.codecs import COMMENT

_CONTAINERS = {
    "m4a": ("mp4", {"brand": "M4A "}),  # PyAV puts no cover into FFmpeg's "ipod"
    "m4b": ("mp4", {"brand": "M4B "}),
    "mp3": ("mp3", {"id3v2_version": "3"}),  # Windows reads no later one
    "opus": ("opus", {}),
}
_FRONT_COVER = 3
_MOST_CHAPTERS = {"mp3": 255, "opus": 1000}  # ID3 counts them in a byte, and Opus numbers them with three digits


def part_format(out: PathLike) -> str:
    """The format for the parts of `out`: its own where packets can be joined, so that no sound is degraded twice."""
    return {"m4a": "m4a", "m4b": "m4a", "mp3": "mp3", "opus": "opus"}.get(audio_format(out), "flac")


def _packets(part: Path) -> Iterator[Any]:
    with av.open(str(part)) as container:
        yield from (packet for packet in container.demux(audio=0) if packet.size)


def _new_packet(content: Any, track: Any, time: int) -> Any:
    packet = av.Packet(memoryview(content).nbytes)
    packet.update(content)  # given to the constructor, it may be freed while PyAV 17 still holds it
    packet.stream, packet.pts, packet.dts, packet.is_keyframe = track, time, time, True
    return packet


def _add_chapters(output: Any, ending: str, titles: Sequence[str], milliseconds: Sequence[int]) -> None:
    chapters = []
    for index, (title, (start, end)) in enumerate(zip(titles, pairwise(milliseconds), strict=True)):
        if ending == "opus":  # FFmpeg's own way can put a chapter a second late
            time = f"{start // 3_600_000:02}:{start // 60_000 % 60:02}:{start % 60_000 / 1000:06.3f}"
            output.metadata.update({f"CHAPTER{index:03}": time, f"CHAPTER{index:03}NAME": title})
        else:
            span = {"start": start, "end": end, "time_base": Fraction(1, 1000)}
            chapters.append({"id": index, "metadata": {"title": title}, **span})
    output.set_chapters(chapters)


def _add_cover(output: Any, ending: str, jpeg: bytes) -> list[Any]:
    """Returns the packets that are still to be written."""
    with av.open(io.BytesIO(jpeg)) as picture:
        source = picture.streams.video[0]
        if ending == "opus":  # a FLAC picture block, in a comment
            fields = (_FRONT_COVER, 10, b"image/jpeg", 0, source.width, source.height, 24, 0, len(jpeg))
            block = struct.pack(">II10s6I", *fields) + jpeg
            output.metadata["METADATA_BLOCK_PICTURE"] = base64.b64encode(block).decode()
            return []
        track = output.add_stream_from_template(source, opaque=True)
    track.disposition = av.stream.Disposition.attached_pic.value
    track.metadata["comment"] = "Cover (front)"
    return [_new_packet(jpeg, track, 0)]


def _join_packets(
    out: PathLike, chapters: Sequence[tuple[str, Sequence[Path]]], tags: dict[str, str], cover: bytes
) -> float:
    ending, parts = audio_format(out), [part for _, own in chapters for part in own]
    first = next(_packets(parts[0]))
    step, unit, origin = first.duration, first.time_base, min(first.pts, 0)  # before zero, the encoder warms up
    counts = accumulate(sum(1 for part in own for _ in _packets(part)) for _, own in chapters)
    bounds = [0, *(round((origin + count * step) * unit * 1000) for count in counts)]
    stride = -(-len(chapters) // _MOST_CHAPTERS.get(ending, len(chapters)))
    container, options = _CONTAINERS[ending]
    with (
        atomic_path(out) as partial,
        partial.open("wb") as file,
        av.open(file, "w", format=container, container_options=options) as output,
        av.open(str(parts[0])) as template,
    ):
        output.metadata.update({key: value for key, value in tags.items() if value} | {"comment": COMMENT})
        track = output.add_stream_from_template(template.streams.audio[0])
        if len(chapters) > 1:
            _add_chapters(output, ending, [title for title, _ in chapters[::stride]], [*bounds[:-1:stride], bounds[-1]])
        output.mux(_add_cover(output, ending, cover) if cover else [])
        for index, old in enumerate(packet for part in parts for packet in _packets(part)):
            packet = _new_packet(old, track, origin + index * step)  # the old one says to trim its part's ends
            packet.time_base, packet.duration = unit, step
            output.mux(packet)
    return bounds[-1] / 1000


def join_parts(
    out: PathLike, chapters: Sequence[tuple[str, Sequence[Path]]], title: str, author: str = "", cover: bytes = b""
) -> float:
    """Write each chapter's parts, which end in silence, into `out`, and return its seconds. `cover` is a JPEG."""
    parts = [part for _, own in chapters for part in own]
    try:
        if part_format(out) != "flac":
            return _join_packets(out, chapters, {"title": title, "album": title, "artist": author}, cover)
        rate = soundfile.info(parts[0]).samplerate
        write_pieces(out, (soundfile.read(part, dtype="float32", always_2d=True)[0] for part in parts), rate)
        return sum(soundfile.info(part).duration for part in parts)
    except (av.FFmpegError, soundfile.LibsndfileError) as error:
        raise WriteError(
            f"Cannot write {out} from its parts ({error}). Delete {parts[0].parent}, and try again."
        ) from error
