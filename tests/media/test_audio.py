import json
import wave
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies as st

from helpers import SHARED, tone
from melbook import MelbookError, MelbookWarning
from melbook.media import Audio, read_audio, write_audio
from videos import add_tone, write_video

SWEEP = (0.5 * np.sin(np.linspace(0, 60, 48_000) ** 2)).astype(np.float32)
FLAVOURS = [
    ("WAV", each)
    for each in (
        "PCM_U8",
        "PCM_16",
        "PCM_24",
        "PCM_32",
        "FLOAT",
        "DOUBLE",
        "ULAW",
        "ALAW",
        "IMA_ADPCM",
        "MS_ADPCM",
        "GSM610",
    )
]
FLAVOURS += [
    ("RF64", None),
    ("WAVEX", None),
    ("AIFF", None),
    ("NIST", None),
    ("FLAC", None),
    ("OGG", "VORBIS"),
    ("OGG", "OPUS"),
    ("MP3", None),
]


@pytest.mark.parametrize(("container", "codec"), FLAVOURS)
def test_each_flavour_whole_in_part_and_cut_off(container, codec):
    soundfile.write("sound.bin", SWEEP, 16_000, codec, format=container)
    audio = read_audio("sound.bin")
    assert (audio.sample_rate, audio.samples.dtype) == (16_000, np.float32)
    assert np.corrcoef(audio.samples[0, :48_000], SWEEP)[0, 1] > 0.95
    np.testing.assert_allclose(
        read_audio("sound.bin", start=1.25, end=2).samples, audio.samples[:, 20_000:32_000], atol=0.02
    )
    content = Path("sound.bin").read_bytes()
    Path("cut").write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(MelbookError, match=r"cut is .*cut off"):
        read_audio("cut")


@pytest.mark.parametrize("name", ["a.m4a", "a.mp3", "video.mp4", "video.mkv"])
def test_what_only_ffmpeg_reads(name):
    if name.startswith("video"):
        write_video(name, movflags="faststart")
    else:
        with av.open(name, "w", options={"write_xing": "0"}) as container:
            container.mux(add_tone(container, "aac" if name == "a.m4a" else "mp3", 3))
    audio, part = read_audio(name), read_audio(name, start=1.5, end=2)
    assert audio.seconds == pytest.approx(3, abs=0.06) and part.samples.shape == (1, 24_000)
    assert np.abs(np.fft.rfft(part.mono())).argmax() == 220
    if name[-1] in "a4":
        np.testing.assert_allclose(part.samples, audio.samples[:, 72_000:96_000], atol=0.02)
    if name != "a.mp3":
        with pytest.raises(MelbookError, match="cut off"):
            read_audio(Path(name).read_bytes()[: Path(name).stat().st_size // 2])


def test_a_streamed_wav_with_no_length_is_whole():
    soundfile.write("a.wav", SWEEP, 16_000)
    content = bytearray(Path("a.wav").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    assert read_audio(content).seconds == 3


def test_downmix_and_resampling():
    soundfile.write("a.wav", np.outer(tone(rate=44_100), [1, 0, 0.5, 1, 0, 0.5]), 44_100)
    np.testing.assert_allclose(
        read_audio("a.wav", mono=True, sample_rate=16_000).samples[0, 200:-200], tone()[200:-200] / 2, atol=1e-3
    )


def test_bad_audio_is_named():
    Path("empty.wav").touch()
    soundfile.write("none.wav", np.zeros(0), 16_000)
    soundfile.write("nan.wav", np.array([0, np.nan]), 16_000, "FLOAT")
    Path("list.wav").write_text("ffconcat version 1.0\nfile nan.wav\n")
    write_video("mute.mp4", sound=None)
    messages = {
        "empty.wav": "is empty",
        "none.wav": "is empty",
        "nan.wav": "holds samples that are NaN",
        "list.wav": "is broken",
        "mute.mp4": "has no sound",
        "lost.wav": "is missing",
    }
    for name, message in messages.items():
        with pytest.raises(MelbookError, match=f"{name} {message}"):
            read_audio(name)
    soundfile.write("loud.wav", tone() * 32_768, 16_000, "FLOAT")
    with pytest.warns(MelbookWarning, match="scaled down"):
        assert read_audio("loud.wav").samples.max() == 1


@given(st.integers(1, 40), st.integers(1, 40), st.none() | st.integers(0, 9))
def test_crop_or_pad(frames, wanted, seed):
    audio = Audio(np.arange(1.0, frames + 1), 10)
    fitted, real = audio.crop_or_pad(wanted / 10, seed=seed)
    assert (fitted.samples.shape, real) == ((1, wanted), min(frames, wanted))
    assert (np.diff(fitted.samples[0, :real]) == 1).all() and not fitted.samples[0, real:].any()
    assert np.array_equal(fitted.samples, audio.crop_or_pad(wanted / 10, seed=seed)[0].samples)


def test_what_is_written_opens_elsewhere():
    write_audio("a.wav", Audio(tone(), 16_000))
    with wave.open("a.wav") as file:
        np.testing.assert_allclose(np.frombuffer(file.readframes(16_000), "<i2") / 32_768, tone(), atol=1e-4)


@pytest.mark.shared
def test_public_files():
    index = json.loads((SHARED / "formats/index.json").read_text())
    for name, entry in ((name, entry) for name, entry in index.items() if name.startswith("audio/")):
        audio, answer = read_audio(SHARED / "formats" / name), entry["answer"]
        assert len(audio.samples) == answer["channels"], name
        assert "note" in entry or (audio.sample_rate, audio.samples.shape[1]) == (answer["rate"], answer["frames"]), (
            name
        )
        assert np.sqrt(np.mean(audio.samples**2)) == pytest.approx(
            answer["rms"], rel=0.05 if "note" in entry else 1e-3
        ), name
