from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image

from helpers import tone
from melbook import MelbookError, MelbookWarning
from melbook.audit import audit_corpus
from melbook.corpus import Record
from melbook.media import read_audio, read_frames, read_image, write_image
from videos import add_tone, write_video


def cut(path):
    content = Path(path).read_bytes()
    return content[: len(content) * 3 // 4]


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mpeg4"), ("a.flv", "flv"), ("a.wmv", "wmv2")])
def test_a_cut_video_is_named(name, codec):
    write_video(name, codec=codec, sound="aac" if codec == "flv" else "ac3")
    assert len(read_frames(name, 3)) == 3
    for read in (read_frames, read_audio):
        with pytest.raises(MelbookError, match="cut off"):
            read(cut(name))


@pytest.mark.parametrize("name", ["a.w64", "a.au"])
def test_a_cut_sound_is_named(name):
    soundfile.write(name, tone(1, 8000), 8000)
    assert read_audio(name).seconds == 1
    with pytest.raises(MelbookError, match="cut off"):
        read_audio(cut(name))


@pytest.mark.parametrize("ending", ["mp3", "ogg"])
def test_joined_files_are_not_taken_for_their_first_part(ending):
    for name in "ab":
        soundfile.write(f"{name}.{ending}", tone(1, 16_000), 16_000)
    with pytest.raises(MelbookError, match="joined"):
        read_audio(Path(f"a.{ending}").read_bytes() + Path(f"b.{ending}").read_bytes())


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "mp3"), ("a.mpg", "mp2"), ("a.wma", "wmav2")])
def test_a_segment_is_part_of_the_whole(name, codec):
    with av.open(name, "w") as container:
        container.mux(add_tone(container, codec, 3))
    whole = read_audio(name)
    assert whole.seconds == pytest.approx(3, abs=0.1)
    np.testing.assert_allclose(read_audio(name, start=1.5, end=2).samples, whole.samples[:, 72_000:96_000], atol=2e-3)


def test_a_loud_float_wav_is_scaled_and_not_clipped():
    soundfile.write("a.wav", np.array([0.0, 0.95, 1.9]), 8000, "FLOAT")
    with pytest.warns(MelbookWarning, match="scaled down"):
        assert read_audio("a.wav").mono().tolist() == pytest.approx([0, 0.5, 1])


@pytest.mark.filterwarnings("ignore:.*which value is white")
@pytest.mark.parametrize(("dtype", "white"), [("float32", 1), ("float32", 255), ("float32", 4000), ("int32", 255)])
def test_a_tiff_with_no_fixed_white(dtype, white):
    Image.fromarray((np.array([[0, 0.2, 1.001]]) * white).astype(dtype)).save("a.tif")
    assert read_image("a.tif")[0, :, 0].tolist() == [0, 51, 255]


def test_an_image_too_long_for_its_format():
    with pytest.raises(MelbookError, match="16,383"):
        write_image("a.webp", np.zeros((1, 17_000, 3), np.uint8))


def test_segments_of_a_video_are_items_of_their_own():
    write_video("a.mp4")
    assert read_frames("a.mp4", 5, start=1, end=1.5)[:, -2, -2, 1].tolist() == pytest.approx(range(80, 120, 8), abs=3)
    first, late = (Record(("a.mp4",), ("x",), start=at, end=at + 1, media_type="video") for at in (0, 50))
    audit = audit_corpus([first, late], test=[Record(("gone.mp4",), ("y",), media_type="video")])
    assert [(each.index, each.kind) for each in audit.findings] == [(1, "broken")]
    assert "1 of 1 test items could not be compared" in audit.notes[-1]
