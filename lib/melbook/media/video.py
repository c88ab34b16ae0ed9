"""Frames from a video."""

import bisect
import struct
from contextlib import suppress
from typing import Any

import numpy as np

from melbook.errors import MelbookError, check_positive, warn
from melbook.files.sources import Source, open_source, source_name
from melbook.media.colour_profiles import is_hdr_or_wide, tagged_to_srgb, to_srgb
from melbook.media.ffmpeg import declared_seconds, open_container, seeks_exactly
from melbook.media.images import MAX_PIXELS, at_most, on_white


def picture_track(container: Any, name: str) -> Any:
    """The first video track that is not an album cover."""
    tracks = [
        track for track in container.streams.video if not track.disposition & type(track.disposition).attached_pic
    ]
    if not tracks:
        raise MelbookError(f"{name} has no video track.")
    if tracks[0].width * tracks[0].height > MAX_PIXELS:
        raise MelbookError(f"{name} has frames over the limit of {MAX_PIXELS:,} pixels.")
    if "1" in (tracks[0].metadata.get("alpha_mode"), tracks[0].metadata.get("ALPHA_MODE")):
        warn(f"{name} may have transparency, which is not read, so whatever it hides will show.")
    return tracks[0]


def _side_data(frame: Any, track: Any) -> dict[str, bytes]:
    """Not by `frame.side_data`, which ties the frame in a cycle, and so keeps its pixels until the collector runs."""
    from av.sidedata.sidedata import SideDataContainer

    if "png" not in track.codec_context.name:  # PyAV frees the name of a PNG's profile twice, and crashes
        with suppress(ValueError):  # a kind that is newer than PyAV
            found = SideDataContainer(frame)  # type: ignore[call-arg]
            return {kind: bytes(found[kind]) for kind in ("ICC_PROFILE", "DISPLAYMATRIX") if kind in found}
    return {}


def colour_tags(track: Any) -> tuple[int, int]:
    return track.codec_context.color_primaries, track.codec_context.color_trc


def shown_pixels(frame: Any, track: Any, name: str) -> np.ndarray:
    """A frame as a player shows it on an ordinary screen: turned, mirrored, in sRGB, and with transparency on white."""
    side_data = _side_data(frame, track)
    if profile := side_data.get("ICC_PROFILE"):
        image = frame.to_image()
        image.info["icc_profile"] = profile
        pixels = to_srgb(np.asarray(image), image, name)
    elif is_hdr_or_wide(*colour_tags(track)):
        pixels = tagged_to_srgb(frame.to_ndarray(format="rgb48le"), *colour_tags(track))
    else:
        pixels = frame.to_ndarray(format="rgb24")
    if any(component.is_alpha for component in frame.format.components):
        pixels = on_white(np.dstack([pixels, frame.to_ndarray(format="rgba")[..., 3]]))
    if "DISPLAYMATRIX" not in side_data:
        return np.rot90(pixels, round(frame.rotation / 90)).copy()
    # The display matrix takes the pixel at (x, y) to (a x + c y, b x + d y).
    a, b, _, c, d = struct.unpack_from("5i", side_data["DISPLAYMATRIX"])
    pixels, across, down = (pixels.swapaxes(0, 1), c, b) if abs(b) > abs(a) else (pixels, a, d)
    return pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1].copy()


def check_whole(container: Any, track: Any, seconds_seen: float, name: str) -> None:
    declared = declared_seconds(container, track) or 0
    if seconds_seen < declared * 0.98 - 0.25:
        raise MelbookError(
            f"{name} is cut off: it ends at {seconds_seen:.1f} s of the {declared:.1f} s that it declares."
        )


def _index(container: Any, track: Any, name: str) -> tuple[list[int], list[int]]:
    """The time stamps of all frames and of the key frames, read without decoding."""
    stamps, keys, end = [], [], 0
    for packet in container.demux(track):
        stamp = packet.dts if packet.pts is None else packet.pts
        if packet.size and stamp is not None and not packet.is_discard:
            stamps.append(stamp)
            keys += [stamp] * packet.is_keyframe
            end = max(end, stamp + (packet.duration or 0))
    if not stamps:
        raise MelbookError(f"{name} is cut off or empty: it has no frames.")
    check_whole(container, track, float((end - min(stamps)) * track.time_base), name)
    return sorted(stamps), sorted(keys)


def read_frames(
    source: Source,
    count: int = 8,
    *,
    seed: int | None = None,
    side: int | None = None,
    start: float | None = None,
    end: float | None = None,
    timeout: float = 30.0,
    storage_options: dict[str, Any] | None = None,
) -> np.ndarray:
    """Read `count` frames from a video, in time order, as upright sRGB `uint8` `(count, height, width, 3)`.

    The video, or its part from `start` to `end` seconds, is cut into `count` equal stretches. Each gives its middle
    frame, or a random one if `seed` is given. A video with too few frames repeats some. `side` shrinks larger frames
    until their shorter side has that many pixels. The other parameters are as in `read_audio`.
    """
    check_positive(count=count)
    name = source_name(source)
    with open_source(source, timeout=timeout, storage_options=storage_options) as stream:
        with open_container(stream, name, "a video") as container:
            track = picture_track(container, name)
            stamps, keys = _index(container, track, name)
            times = (np.array(stamps) - stamps[0]) * float(track.time_base) + 1e-6
        first, last = np.searchsorted(times, [start or 0, np.inf if end is None else end])
        if first >= last:
            raise MelbookError(
                f"{name} has no frames from {start or 0:g} s to {'its end' if end is None else f'{end:g} s'}."
            )
        within = np.full(count, 0.5) if seed is None else np.random.default_rng(seed).random(count)
        places = first + ((np.arange(count) + within) * (last - first) / count).astype(int)
        stream.seek(0)
        with open_container(stream, name, "a video") as container:
            track, frames, frame, position = picture_track(container, name), [], None, -1
            can_seek = seeks_exactly(container)
            decoded = container.decode(track)
            for place in places:
                if can_seek and bisect.bisect(keys, stamps[place]) > bisect.bisect(keys, stamps[max(0, position)]):
                    container.seek(stamps[place], stream=track)
                    decoded = container.decode(track)
                while position < place and (following := next(decoded, None)) is not None:
                    frame = following
                    position = bisect.bisect_left(stamps, frame.pts) if can_seek else position + 1
                if frame is None or position < place - 2:
                    raise MelbookError(f"{name} is cut off or damaged: frame {place} cannot be decoded.")
                frames.append(at_most(shown_pixels(frame, track, name), side))
    if len({each.shape for each in frames}) > 1:
        raise MelbookError(f"{name} changes size part-way, so its frames cannot be stacked.")
    return np.stack(frames)
