from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from helpers import cli, serving
from melbook import MelbookError, MelbookWarning
from melbook.anime import Generator, save_generator, stylize, stylizing_files
from melbook.media import read_audio, read_frames, read_image, write_image
from melbook.media.kinds import kind_of
from videos import write_video

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 14, 4), np.uint8)


@pytest.fixture(autouse=True)
def weights(in_empty_folder):
    save_generator(Generator(width=2), "g.safetensors")


def run(source, out, *flags):
    return cli("stylize", source, "--weights", "g.safetensors", "--out", out, *flags)


def test_a_folder_goes_on_past_a_bad_file_and_changes_no_input(capsys):
    write_image("in/sub/a.png", PIXELS)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS[..., :3]).save("in/turned.jpg", exif=exif)
    Path("in/bad.jpg").write_bytes(b"\xff\xd8 no"), Path("in/._a.png").touch()
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for _ in range(2):
        assert run("in", "in/out") == 1 and "bad.jpg" in capsys.readouterr().err
    assert sorted(str(path) for path in Path("in/out").rglob("?*.*")) == ["in/out/sub/a.png", "in/out/turned.jpg"]
    assert np.array_equal(read_image("in/out/sub/a.png", alpha="keep")[..., 3], PIXELS[..., 3])
    assert Image.open("in/out/turned.jpg").size == (9, 14)
    assert [
        run("in", "in"),
        run("in/turned.jpg", "in"),
        run("in/turned.jpg", "g.safetensors"),
        run("in/sub/a.png", "a.jpg"),
    ] == [2] * 4
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_url_and_a_release_name(monkeypatch):
    write_image("a.png", PIXELS)
    save_generator(Generator("v1"), "v1.0/generator_hayao.pth", upstream=True)
    with serving(SimpleHTTPRequestHandler) as server:
        monkeypatch.setenv("MELBOOK_RELEASES", server)
        assert cli("stylize", f"{server}/a.png", "--weights", "HAYAO", "--out", "out") == 0
    assert read_image("out/a.png").shape == (9, 14, 3)


def test_a_gif_keeps_its_timing():
    frames = [Image.new("RGB", (9, 7), (80 * index, 9, 9)) for index in range(3)]
    frames[0].save("a.gif", save_all=True, append_images=frames[1:], duration=[50, 200, 90], loop=3)
    assert run("a.gif", "b.gif", "--strength", 0.5) == 0
    with Image.open("b.gif") as result:
        assert (result.size, result.info["loop"]) == ((9, 7), 3)
        assert [result.seek(index) or result.info["duration"] for index in range(result.n_frames)] == [50, 200, 90]


def frame_times(path):
    with av.open(path) as container:
        return [frame.time for frame in container.decode(video=0)]


@pytest.mark.parametrize("out", ["b.mp4", "b.mkv", "b.webm"])
def test_a_video_keeps_its_sound_uneven_timing_and_rotation(out):
    write_video("a.mp4", 12, rotation=90, times=[0, 40, 80, 300, 340, 500, 700, 740, 900, 950, 1000, 1100])
    assert run("a.mp4", out, "--strength", 0) == 0
    assert np.diff(frame_times(out)) == pytest.approx(np.diff(frame_times("a.mp4")), abs=2e-3)
    assert np.abs(read_frames(out, 4).astype(float) - read_frames("a.mp4", 4)).mean() < 4
    assert read_audio(out).seconds == pytest.approx(1.2, abs=0.06)
    if out == "b.mp4":
        assert np.array_equal(read_audio(out).samples, read_audio("a.mp4").samples)


def test_part_of_a_video_at_an_odd_size():
    assert run(write_video("a.mp4"), "b.mp4", "--start", 1, "--end", 2.5, "--strength", 0, "--longest-side", 25) == 0
    frames = read_frames("b.mp4", 15)
    assert frames.shape == (15, 17, 25, 3) and frames[:, -2, -2, 1].tolist() == pytest.approx(range(80, 200, 8), abs=4)
    assert frame_times("b.mp4") == pytest.approx(np.arange(15) / 10, abs=1e-3) and read_audio(
        "b.mp4"
    ).seconds == pytest.approx(1.5, abs=0.06)


def test_a_failure_leaves_no_short_video(monkeypatch):
    Path("cut.mp4").write_bytes(Path(write_video("a.mp4", movflags="faststart")).read_bytes()[:-12_000])
    with pytest.raises(MelbookError, match="cut off"):
        stylize("cut.mp4", "b.mp4", "g.safetensors")
    calls = iter(range(20, -1, -1))
    monkeypatch.setattr(stylizing_files, "stylize_image", lambda pixels, **_: pixels[: 32 + 0 // next(calls)])
    with pytest.raises(ZeroDivisionError):
        stylize("a.mp4", "b.mp4", "g.safetensors")
    assert {path.name for path in Path().iterdir()} == {"a.mp4", "cut.mp4", "g.safetensors"}


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [("a.flv", "flv", "aac"), ("a.avi", "libx264", "ac3"), ("a.mts", "libx264", "ac3"), ("a.wmv", "wmv2", "wmav2")],
)
def test_older_containers_give_every_frame_that_was_asked_for(name, codec, sound, monkeypatch):
    monkeypatch.setattr(stylizing_files, "stylize_image", lambda pixels, **_: pixels)
    write_video(name, codec=codec, sound=sound)
    (whole,) = stylize(name, "out", "g.safetensors", strength=0).written
    stylize(name, "part.mkv", "g.safetensors", strength=0, start=1.25, end=2.25)
    assert read_frames(whole, 30)[:, -2, -2, 1].tolist() == pytest.approx(range(0, 240, 8), abs=5)
    assert len(frame_times("part.mkv")) == 10 and read_audio("part.mkv").seconds == pytest.approx(1, abs=0.15)


def test_sound_may_be_the_first_track():
    with av.open(write_video("a.mp4", 8)) as source, av.open("b.mp4", "w") as swapped:
        tracks = {track.index: swapped.add_stream_from_template(track) for track in list(source.streams)[::-1]}
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = tracks[packet.stream.index]
            swapped.mux(packet)
    assert run("b.mp4", "c.mp4") == 0 and len(frame_times("c.mp4")) == 8


def test_originals_in_a_subfolder_are_no_place_for_results_and_heic_is_reported():
    write_image("in/a.png", PIXELS), write_image("in/keep/a.png", PIXELS[::-1])
    Path("in/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    assert run("in", "in/keep") == 2 and np.array_equal(read_image("in/keep/a.png", alpha="keep"), PIXELS[::-1])
    with pytest.warns(MelbookWarning, match="phone.HEIC .*Export it as JPEG"):
        assert len(stylize("in", "out", "g.safetensors").written) == 2


@pytest.mark.parametrize("name", ["b.png", "b.jpg", "b.webp", "b.tif", "b.gif", "b.mp4", "b.mov", "b.mkv", "b.webm"])
def test_only_melbooks_own_results_are_replaced_unless_forced(name):
    source = write_video("a.mp4", 2, sound=None) if kind_of(name) == "video" else "a.png"
    write_image("a.png", PIXELS[..., :3])
    Path(name).write_text("somebody's own")
    assert run(source, name) == 2 and Path(name).read_text() == "somebody's own"
    assert run(source, name, "--force") == run(source, name) == 0
