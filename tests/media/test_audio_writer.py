import errno
import io
import os
import subprocess
import sys
import tempfile
import wave
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile

from helpers import tone
from melbook import MelbookError
from melbook.files import atomic_path, writing
from melbook.media import Audio, read_audio, write_audio, write_image
from melbook.media.audio_writer import encode, protect_recording
from melbook.media.audiobook import join_parts, part_format

ENDINGS = ["wav", "flac", "ogg", "opus", "mp3", "m4a", "m4b"]
NOISE = Audio(np.random.default_rng(0).uniform(-0.3, 0.3, 32_000), 16_000)


@contextmanager
def room_for(size):
    """Writes past `size` fail half-way, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def names():
    return {path.name for path in Path().iterdir()}


def by_libsndfile(path):
    with atomic_path(path) as partial:
        soundfile.write(partial, NOISE.mono(), 16_000, format=path.rpartition(".")[2])


def by_joining(path):
    part = Path(f"../{Path.cwd().name}.{part_format(path)}")
    if not part.exists():
        write_audio(part, NOISE)
    join_parts(path, [("One", [part]), ("Two", [part])], "Tea")


WRITERS = [
    *((f"book.{ending}", by_joining) for ending in ("m4b", "mp3", "opus")),
    *((f"a.{ending}", lambda path: write_audio(path, NOISE)) for ending in ENDINGS),
    *((f"b.{ending}", by_libsndfile) for ending in ("ogg", "mp3", "flac")),
    ("a.jpg", lambda path: write_image(path, np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8))),
]


@pytest.mark.parametrize(("name", "write"), WRITERS, ids=[name for name, _ in WRITERS])
def test_a_disk_that_fills_at_any_moment_keeps_the_old_file(name, write):
    write(name)
    old = Path(name).read_bytes()
    for size in (len(old) // 2, len(old) - 100, len(old) - 1):
        with room_for(size), pytest.raises(MelbookError, match=f"Cannot write {name}: .*Free some space"):
            write(name)
        assert names() == {name} and Path(name).read_bytes() == old


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "No space"), "the disk is full.*TMPDIR"),
        (OSError(errno.ENOSPC, "No space", str(Path(tempfile.gettempdir(), "a"))), "the disk is full.*TMPDIR"),
        (OSError(errno.ENOSPC, "No space", "runs/log"), "Cannot write runs/log: the disk is full"),
        (FileNotFoundError(errno.ENOENT, "No usable temporary directory found in []"), "no room.*TMPDIR"),
    ],
)
def test_a_full_temporary_folder_is_explained(error, message):
    with pytest.raises(MelbookError, match=message), writing.explaining_full_disk():
        raise error


def test_partial_files_go_once_their_writer_is_dead():
    script = "import os; from melbook.files import atomic_path\nwith atomic_path('a') as p: p.touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(names()) == 1
    elsewhere, old, users = ".b.00000000-1-0123abcd.partial", ".c.0123abcd.partial", ".notes.partial"
    for name in (elsewhere, old, users):
        Path(name).touch()
    for name in (old, users):
        os.utime(name, (0, 0))
    with atomic_path("d") as running:
        running.touch()
        writing._remove_abandoned.cache_clear()
        writing.write_text("e", "")
    assert names() == {"d", "e", elsewhere, users}


@pytest.mark.parametrize("ending", ENDINGS)
def test_only_a_file_that_melbook_made_may_be_replaced(ending):
    write_audio(f"own.{ending}", NOISE)
    protect_recording(f"own.{ending}", "force it")
    for container in ("WAV", "OGG", "MP3"):
        with soundfile.SoundFile(f"mine.{ending}", "w", 16_000, 1, format=container) as recording:
            recording.title = "For melbook"
            recording.write(tone(0.2))
        with pytest.raises(MelbookError, match=f"mine.{ending} exists.*force it"):
            protect_recording(f"mine.{ending}", "force it")


@pytest.mark.parametrize("ending", ["wav", "flac", "ogg", "opus", "mp3", "aac"])
def test_a_stream_gets_its_bytes_while_the_sound_is_made(ending):
    chunks, sizes = [], []

    def pieces():
        for _ in range(4):
            yield NOISE.samples.T
            sizes.append(sum(map(len, chunks)))

    encode(SimpleNamespace(write=chunks.append), pieces(), 16_000, ending)
    assert sizes == sorted(set(sizes)) and sizes[0] > 2000
    with av.open(io.BytesIO(b"".join(chunks))) as container:
        seconds = sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))
    assert seconds == pytest.approx(8, abs=0.15)


@pytest.mark.parametrize(("ending", "rate", "kept"), [("opus", 22_050, 24_000), ("mp3", 96_000, 48_000)])
def test_a_rate_that_the_format_lacks_is_converted_without_a_click_at_the_joins(ending, rate, kept):
    def note(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    with Path(f"a.{ending}").open("wb") as file:
        encode(file, np.array_split(note(rate)[:, None], 7), rate, ending)
    sound, found = soundfile.read(f"a.{ending}")
    assert (found, len(sound)) == (kept, pytest.approx(kept, abs=2))
    assert sound[2000:-2000] == pytest.approx(note(kept)[2000 : len(sound) - 2000], abs=0.04)


def test_wav_flac_and_pcm_keep_every_sample():
    whole = np.random.default_rng(0).integers(-32768, 32768, (999, 3), np.int16)
    for ending in ("wav", "flac"):
        write_audio(f"a.{ending}", Audio(whole.T / 32768, 44_100))
        assert np.array_equal(soundfile.read(f"a.{ending}", dtype="int16")[0], whole)
    encode(bare := io.BytesIO(), [whole / 32768], 44_100, "pcm", 3)
    with wave.open("a.wav") as file:
        assert file.getparams()[:4] == (3, 2, 44_100, 999) and file.readframes(999) == bare.getvalue()


@pytest.mark.parametrize("ending", ["m4a", "mp3", "opus", "ogg"])
def test_a_lossy_file_keeps_its_length_and_its_channels_apart(ending):
    write_audio(f"a.{ending}", Audio(np.stack([tone(1, 22_050), 0 * tone(1, 22_050)]), 22_050))
    audio = read_audio(f"a.{ending}")
    assert audio.seconds == pytest.approx(1, abs=0.05 if ending == "m4a" else 0.001)
    assert audio.samples[0].std() > 0.3 and audio.samples[1].std() < 0.02
