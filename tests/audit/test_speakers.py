"""Telling speakers apart: the grouping on made-up vectors, and the whole audit on speech."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import signal
from torch.nn import functional

from helpers import SHARED
from melbook import MelbookError
from melbook.audit import audit_corpus
from melbook.audit.speakers import choose, likeness, tell_apart
from melbook.corpus import read_manifest
from melbook.media import Audio, read_audio, write_audio
from melbook.speech.evaluate.speaker_encoder import likenesses

PEOPLE = torch.eye(48)


def windows(person, count=3):
    """As noisy as the encoder's: two windows of one person have a cosine of about 0.6."""
    return functional.normalize(PEOPLE[person] + 0.11 * torch.randn(count, 48), dim=1)


def test_the_likeness_of_one_person_does_not_depend_on_how_much_they_say():
    for count in (1, 4, 30):
        sums, counts = torch.stack([windows(0, count).sum(dim=0) for _ in range(60)]), torch.full((30,), float(count))
        assert likeness(sums[:30], sums[30:], counts, counts).mean() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("clips", [20, 1500])
def test_speakers_are_ranked_by_speech_and_a_shared_clip_is_found(clips):
    who = [int(place % 4 == 1) for place in range(clips)]
    vectors = {2 * place: windows(person) for place, person in enumerate(who)}
    vectors[-1] = torch.cat([windows(0, 4), windows(1, 1)])
    (first, second), shared = tell_apart(vectors)
    assert second.clips == tuple(2 * place for place, person in enumerate(who) if person) and shared == {-1}
    assert first.share == pytest.approx(0.76, abs=0.02) and first.sample in first.clips
    assert (choose([first, second], None), choose([first, second], 2)) == (1, 2)
    with pytest.raises(MelbookError, match="speaker is 3, but 2 speakers were found"):
        choose([first, second], 3)


def slowed(record):
    """Two thirds of the speed makes the bundled woman a slow man."""
    samples = signal.resample_poly(record.sound().mono(16_000), 3, 2).astype(np.float32)
    write_audio(f"{record.id}.wav", Audio(samples / 2, 16_000))
    return replace(record, paths=(str(Path(f"{record.id}.wav").absolute()),))


def test_the_one_who_speaks_most_is_used_unless_another_is_chosen(small_folder):
    records = list(read_manifest(small_folder))
    records[9:] = map(slowed, records[9:])
    audit = audit_corpus(records, speech=True)
    assert audit.usable() == records[:9] and "Only speaker 1 is used" in " ".join(audit.cautions())
    audit.write("out")
    assert read_audio("out/speakers/speaker_2.wav").seconds > 4.6  # only the slowed clips are so long
    assert [each.index for each in audit_corpus(records, speech=True, speaker=2).faults()][:9] == list(range(9))
    named = [replace(record, speaker="ab"[place > 8]) for place, record in enumerate(records)]
    assert "other speaker" not in audit_corpus(named, speech=True).counts()


def test_with_no_clear_majority_it_asks(small_folder):
    records = read_manifest(small_folder)[:10]
    records[6:] = map(slowed, records[6:])
    with pytest.raises(MelbookError, match=r"2 people seem to speak: speaker 1 has 5\d%.*set speaker"):
        audit_corpus(records, speech=True).usable()


def test_likeness_tells_the_speaker_from_someone_else(small_folder):
    records = read_manifest(small_folder)
    own, more, other = (
        [each.sound() for each in part] for part in (records[:6], records[6:], map(slowed, records[9:]))
    )
    found = likenesses(own, {"more": more, "other": other})
    assert found["more"] == pytest.approx(found["recordings"], abs=0.05) and found["other"] < found["more"] - 0.3


@pytest.mark.shared
def test_a_man_and_a_woman_are_told_apart():
    audit = audit_corpus(SHARED / "faults/recordings/two_speakers.csv")
    assert sorted(speaker.clips for speaker in audit.speakers) == [tuple(range(6)), tuple(range(6, 15))]
