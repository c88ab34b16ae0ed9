"""Change every frame of a video or animation, and keep the rest."""

import heapq
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageSequence
from tqdm.auto import tqdm

from melbook.errors import MelbookError, warn
from melbook.files.writing import atomic_path
from melbook.media.colour_profiles import is_hdr_or_wide, to_srgb
from melbook.media.ffmpeg import open_container, seeks_exactly
from melbook.media.images import MARK, metadata, profile_to_keep
from melbook.media.video import check_whole, colour_tags, picture_track, shown_pixels

Change = Callable[[np.ndarray], np.ndarray]
CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
ANIMATIONS = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG"}
MAX_ANIMATION_PIXELS = 500_000_000
_SRGB_TAGS = 1, 13
_MP4_SOUND, _PCM = ("aac", "mp3", "mp3float", "ac3", "eac3", "alac"), ("pcm_s16le", "pcm_s24le", "pcm_f32le")
_COPIED = {
    "webm": ("opus", "vorbis", "webvtt"),
    "mp4": (*_MP4_SOUND, "mov_text"),
    "mov": (*_MP4_SOUND, *_PCM, "pcm_s16be", "pcm_s24be", "mov_text"),
    "matroska": (*_MP4_SOUND, *_PCM, "opus", "vorbis", "flac", "dca", "srt", "ssa", "webvtt", "dvdsub", "pgssub"),
}


def map_animation(image: Image.Image, name: str, out: Path, change: Change, start: float, end: float) -> None:
    """Each frame keeps its duration and transparency, and the whole its loop count and colours."""
    if out.suffix.lower() not in ANIMATIONS:
        raise MelbookError(f"{name} is an animation, so {out} must end in one of: {', '.join(ANIMATIONS)}.")
    frames, durations, time, loop = [], [], 0.0, image.info.get("loop")
    profile = profile_to_keep(image, out)
    try:
        count = getattr(image, "n_frames", 1)
        if image.width * image.height * count > MAX_ANIMATION_PIXELS:
            raise MelbookError(f"{name} has more than {MAX_ANIMATION_PIXELS:,} pixels in all. Save it as a video.")
        for frame in tqdm(ImageSequence.Iterator(image), out.name, count, unit="frame", delay=1):
            pixels, duration = np.array(frame.convert("RGBA")), frame.info.get("duration", 100)
            if start <= time / 1000 < end:
                frames.append(Image.fromarray(change(pixels if profile else to_srgb(pixels, image, name))))
                durations.append(duration)
            time += duration
    except (OSError, ValueError, EOFError, IndexError) as error:
        raise MelbookError(f"{name} is cut off or damaged: {error}.") from error
    if not frames:
        raise MelbookError(f"{name} has no frames from {start:g} s on.")
    kind = ANIMATIONS[out.suffix.lower()]
    options: dict[str, Any] = {"disposal": 2} if kind == "GIF" else {"loop": 1}  # a GIF with no count plays once
    options |= {} if loop is None else {"loop": loop}
    options |= metadata(kind, profile)
    with atomic_path(out) as partial:
        frames[0].save(partial, kind, save_all=True, append_images=frames[1:], duration=durations, **options)


class _Track:
    """Copies sound or subtitles where the container takes their codec, and encodes other sound again."""

    def __init__(self, output: Any, track: Any, kind: str, name: str) -> None:
        self.copies = track.codec_context.name in _COPIED[kind]
        if self.copies:
            self.stream = output.add_stream_from_template(track)
        else:
            if track.channels > 2:
                warn(f"{name}: {kind} cannot hold its sound as it is, so its {track.channels} channels become two.")
            layout = "mono" if track.channels == 1 else "stereo"
            self.stream = output.add_stream("libopus" if kind == "webm" else "aac", rate=48_000, layout=layout)
        self.stream.metadata.update({key: track.metadata[key] for key in track.metadata.keys() & {"language", "title"}})

    def packets(self, packet: Any, start: float, end: float, whole: bool) -> Iterator[Any]:
        for item in [packet] if self.copies else packet.decode():
            if item.pts is None or not (whole or start <= item.pts * item.time_base < end):
                continue
            item.pts -= round(start / item.time_base)
            if self.copies:
                item.dts, item.stream = item.pts, self.stream
            yield from [item] if self.copies else self.stream.encode(item)


class _Pictures:
    def __init__(self, output: Any, track: Any, kind: str) -> None:
        import av

        codec = "libvpx-vp9" if kind == "webm" else "libx264" if "libx264" in av.codecs_available else "libopenh264"
        # Without B-frames, a frame's time in the file is its own, however uneven the timing.
        options = {"crf": "24", "b": "0"} if kind == "webm" else {"crf": "18", "bf": "0"}
        self.stream = output.add_stream(codec, rate=track.guessed_rate or 25, options=options)
        self.stream.time_base = self.stream.codec_context.time_base = Fraction(1, 90_000)
        self.stream.codec_context.colorspace = 6  # BT.601, which the conversion from RGB uses
        tags = _SRGB_TAGS if is_hdr_or_wide(*colour_tags(track)) else colour_tags(track)
        self.stream.codec_context.color_primaries, self.stream.codec_context.color_trc = tags
        self._aspect, self._durations, self.count = track.sample_aspect_ratio, {}, 0  # type: ignore[var-annotated]

    def encode(self, pixels: np.ndarray, time: float, duration: float, turned: bool) -> Iterator[Any]:
        import av

        stream = self.stream
        if not self.count:
            stream.height, stream.width = pixels.shape[:2]
            stream.pix_fmt = "yuv444p" if stream.height % 2 or stream.width % 2 else "yuv420p"
            if self._aspect:
                stream.codec_context.sample_aspect_ratio = 1 / self._aspect if turned else self._aspect
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.pts, frame.time_base, self.count = round(time * 90_000), Fraction(1, 90_000), self.count + 1
        self._durations[frame.pts] = round(duration * 90_000)
        return self.timed(stream.encode(frame))

    def timed(self, packets: list[Any]) -> Iterator[Any]:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            yield packet


class _Clock:
    """The time and duration of each frame that a track's packets hold."""

    def __init__(self, source: Any, track: Any) -> None:
        self._unit, self._usual = track.time_base, 1 / float(track.guessed_rate or 25)
        # AVI stamps frames in the order of storage, so the next frame to be shown takes the earliest stamp.
        self._stamps: list[int] | None = [] if source.format.name == "avi" else None
        self.seen = 0.0

    def frames(self, packet: Any) -> Iterator[tuple[Any, float, float]]:
        if self._stamps is not None and packet.size and packet.dts is not None:
            heapq.heappush(self._stamps, packet.dts)
        for frame in packet.decode():
            stamp = heapq.heappop(self._stamps) if self._stamps else frame.pts
            time = self.seen if stamp is None else float(stamp * self._unit)
            duration = float((frame.duration or 0) * self._unit) or self._usual
            self.seen = time + duration
            yield frame, time, duration


def _transcode(source: Any, output: Any, name: str, kind: str, change: Change, start: float, end: float) -> None:
    track = picture_track(source, name)
    subtitles = [each for each in source.streams.subtitles if getattr(each.codec_context, "name", "") in _COPIED[kind]]
    if len(subtitles) < len(source.streams.subtitles):
        warn(f"{name} has subtitles that {kind} cannot hold. To keep them, give the output the input's ending.")
    pictures, clock = _Pictures(output, track, kind), _Clock(source, track)
    carried = [*source.streams.audio, *subtitles]
    others = {each.index: _Track(output, each, kind, name) for each in carried}
    origin, whole = max(0, source.start_time or 0) / 1e6, start == 0 and end == np.inf
    first, last = origin + start, origin + end
    if start > 0 and seeks_exactly(source):
        source.seek(int(first / track.time_base), stream=track)
    waiting: list[Any] = []  # the file's header needs the first picture's size, and sound may come before it
    with tqdm(desc=Path(name).name, total=track.frames or None if whole else None, unit="frame", delay=1) as bar:
        for packet in source.demux(track, *carried):
            if packet.stream.index in others:
                waiting += others[packet.stream.index].packets(packet, first, last, whole)
            else:
                for frame, time, duration in clock.frames(packet):
                    if first - 1e-6 <= time < last - 1e-6:
                        pixels, turned = change(shown_pixels(frame, track, name)), frame.rotation % 180 != 0
                        waiting += pictures.encode(pixels, max(0, time - first), duration, turned)
                        bar.update()
            if pictures.count:
                output.mux(waiting)
                waiting.clear()
            if clock.seen > last + 2:
                break
        else:
            if clock.seen:
                check_whole(source, track, clock.seen - origin, name)
    if not pictures.count:
        raise MelbookError(f"{name} has no frames from {start:g} s on.")
    rest = (each for other in others.values() if not other.copies for each in other.stream.encode())
    output.mux([*pictures.timed(pictures.stream.encode()), *rest])


def map_video(stream: IO[bytes], name: str, out: Path, change: Change, start: float, end: float) -> None:
    """One frame at a time. The frames come out upright and in sRGB. `out` appears only once it is whole."""
    import av

    kind = CONTAINERS.get(out.suffix.lower())
    if kind is None:
        raise MelbookError(f"{name} is a video, so {out} must end in one of: {', '.join(CONTAINERS)}.")
    with open_container(stream, name, "an image or a video") as source, atomic_path(out) as partial:  # noqa: SIM117
        with av.open(str(partial.absolute()), "w", format=kind) as output:
            output.metadata["comment"] = MARK
            _transcode(source, output, name, kind, change, start, end)
