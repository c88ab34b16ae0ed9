"""A long recording is streamed on the same clock by which its clips are read later."""

import av
import numpy as np
import pytest
from scipy import signal

from melbook import MelbookError
from melbook.media import Audio, read_audio, write_audio
from melbook.media.audio_stream import stream_mono

RATE = 16_000


def noise(seconds):
    return 0.2 * signal.lfilter([0.3], [1, -0.7], np.random.default_rng(0).normal(size=seconds * RATE))


def lag(first, second):
    return int(signal.correlate(first, second).argmax()) - len(second) + 1


@pytest.mark.parametrize("ending", ["wav", "mp3", "m4a", "ogg", "opus"])
def test_a_stream_and_a_segment_agree_with_what_was_written(ending, monkeypatch):
    monkeypatch.setattr("melbook.media.audio_stream._PIECE_SECONDS", 1)
    write_audio(f"a.{ending}", Audio(noise(4), RATE))
    streamed, place = np.concatenate(list(stream_mono(f"a.{ending}", RATE))), slice(40_000, 56_000)
    assert abs(len(streamed) - 4 * RATE) < 1100 and lag(streamed[place], noise(4)[place]) == 0
    assert lag(streamed[place], read_audio(f"a.{ending}", start=2.5, end=3.5).mono()) == 0


def test_a_gap_in_a_videos_sound_does_not_shift_what_follows():
    samples = (noise(4) * 32_767).astype(np.int16)
    with av.open("a.mkv", "w") as out:
        track = out.add_stream("pcm_s16le", rate=RATE, layout="mono")
        for start in (start for start in range(0, len(samples), 1600) if not RATE <= start < 1.5 * RATE):
            frame = av.AudioFrame.from_ndarray(samples[None, start : start + 1600], format="s16", layout="mono")
            frame.sample_rate, frame.pts = RATE, start
            out.mux(track.encode(frame))
    streamed = np.concatenate(list(stream_mono("a.mkv", RATE)))
    np.testing.assert_allclose(streamed[2 * RATE :], noise(4)[2 * RATE :], atol=1e-4)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_late_segment_of_an_mp3_is_read_through_its_index(rate, monkeypatch):
    write_audio("a.mp3", Audio(noise(6), RATE).resample(rate))
    whole = read_audio("a.mp3").mono()
    monkeypatch.setattr("melbook.media.audio_reader.WORTH_AN_INDEX", 2)
    assert len(read_audio("a.mp3", start=5, end=9).mono()) == rate
    monkeypatch.delattr("melbook.media.audio_reader._decode_with_libsndfile")
    segment = read_audio("a.mp3", start=3.217, end=4.5).mono()
    np.testing.assert_allclose(segment, whole[round(3.217 * rate) : round(4.5 * rate)], atol=1e-4)


def test_the_track_that_is_marked_as_the_default_is_read():
    with av.open("a.mkv", "w") as container:
        tracks = [container.add_stream("pcm_s16le", 16_000, layout="mono") for _ in range(2)]
        tracks[1].disposition = av.stream.Disposition.default.value
        for level, track in zip((1000, 2000), tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.full((1, 8000), level, np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux([*track.encode(frame), *track.encode()])
    assert [read_audio("a.mkv", track=track).samples.max() * 2**15 for track in (None, 1, 2)] == [2000, 1000, 2000]
    assert np.concatenate(list(stream_mono("a.mkv", 16_000)))[100] * 2**15 == 2000
    with pytest.raises(MelbookError, match="no sound track 3"):
        read_audio("a.mkv", track=3)
