"""Each clip is decoded once, and its features are computed once."""

import shutil
from collections import Counter, OrderedDict

import numpy as np
import pytest

from helpers import tone
from melbook.audit import audit_corpus
from melbook.corpus import Record, bandwidth, decoding, prepare_corpus, speech_corpus
from melbook.cutting import find_clips
from melbook.media import Audio, read_audio, write_audio


@pytest.fixture
def decodings(monkeypatch):
    counts = Counter()

    def counting(path, **options):
        counts[path] += 1
        return read_audio(path, **options)

    monkeypatch.setattr(decoding, "_decoded", OrderedDict())
    monkeypatch.setattr(decoding, "read_audio", counting)
    return counts


def test_from_finding_to_judging_each_clip_is_decoded_and_analysed_once(small_folder, decodings, monkeypatch):
    import soundfile

    opened, real = [], soundfile.SoundFile.read
    monkeypatch.setattr(soundfile.SoundFile, "read", lambda *args, **named: opened.append(1) or real(*args, **named))
    monkeypatch.setenv("MELBOOK_CACHE", "cache")
    audit = audit_corpus(find_clips(shutil.copytree(small_folder, "clips")))
    for module in (speech_corpus, bandwidth):
        monkeypatch.setattr(module, "mel_spectrogram", None)
    corpus = prepare_corpus(audit)
    assert all(corpus.audio(index).seconds > 1 for index in range(len(corpus)))
    assert len(corpus) == len(opened) == 12 and set(decodings.values()) == {1}


def test_the_cache_is_bounded_and_gives_what_the_file_holds_now(decodings, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_BYTES", 2 * 4 * 16_000)
    for name in "abc":
        write_audio(f"{name}.wav", Audio(tone(), 16_000))
    for name in "abacab":
        Record((f"{name}.wav",), ()).sound().samples[:] = 0  # a caller's change must stay its own
    assert decodings == {"a.wav": 1, "b.wav": 2, "c.wav": 1}
    part = Record(("a.wav",), (), start=0.123, end=0.9)
    for seconds, end in [(0.3, 0.423), (None, 0.9), (0.3, 0.423), (5, 0.9)]:
        assert np.array_equal(part.sound(seconds).samples, read_audio("a.wav", start=0.123, end=end).samples)
    write_audio("a.wav", Audio(tone(hertz=100), 16_000))
    assert np.array_equal(part.sound().samples, read_audio("a.wav", start=0.123, end=0.9).samples)
