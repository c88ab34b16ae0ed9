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
from melbook.audit.review import Review, doubtful_clips
from melbook.corpus import read_manifest
from melbook.corpus.corrections import save_correction
from melbook.media import Audio, read_audio, write_audio
from melbook.speech.evaluate.diarisation import choose, likeness, tell_apart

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


def test_clips_in_which_two_similar_people_speak_do_not_make_them_one():
    def similar(count):
        return functional.normalize(0.62 * PEOPLE[0] + 0.78 * PEOPLE[1] + 0.11 * torch.randn(count, 48), dim=1)

    mixed = [torch.cat([similar(3), windows(0)]) for _ in range(3)]
    (first, second), shared = tell_apart(dict(enumerate([similar(3), similar(3), *mixed, *map(windows, [0] * 18)])))
    assert {0, 1} <= set(second.clips) and set(first.clips) - shared == set(range(5, 23))


def test_both_sides_of_a_long_dialogue_are_found():
    speakers, _ = tell_apart({place: windows(place % 2) for place in range(700)})
    assert sorted(speaker.clips[:2] for speaker in speakers) == [(0, 2), (1, 3)]


def test_a_few_short_clips_make_one_speaker_however_unlike_they_seem():
    (only,), shared = tell_apart({place: windows(place, 2) for place in range(6)})
    assert only.share == 1 and not shared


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
    with pytest.raises(MelbookError, match=r"names its speakers \(a, b\)"):
        audit_corpus(named, speech=True, speaker=1)


def test_a_clip_is_kept_for_one_voice_and_a_mended_text_keeps_it_for_none(small_folder, monkeypatch):
    monkeypatch.setenv("MELBOOK_CORRECTIONS", "corrections.json")
    records = list(read_manifest(small_folder))
    records[9:] = map(slowed, records[9:])
    save_correction(records[9], records[9].texts[0], True)  # as the review of a cutting does
    review = Review(doubtful_clips(audit_corpus(records, speech=True)))
    assert [clip["keep"] for clip in review.answer({"action": "list"}, [])["clips"]] == [None] * 3
    assert review.answer({"action": "save", "index": 1, "text": records[10].texts[0], "keep": True}, [])["keep"]
    save_correction(records[0], records[0].texts[0], True, speaker=1)
    assert audit_corpus(records, speech=True).usable() == [*records[:9], records[10]]
    others = audit_corpus(records, speech=True, speaker=2).usable()
    assert records[0] not in others and records[10] in others


def test_a_tiny_corpus_is_never_split_or_stopped(small_folder, monkeypatch):
    def strangers(sounds):
        return [windows(place, 6) for place, _ in enumerate(sounds)]

    monkeypatch.setattr("melbook.audit.auditing.window_vectors", strangers)
    records = read_manifest(small_folder)
    assert audit_corpus(records[:4], speech=True, speaker=1).usable() == records[:4]
    assert "8 people" in audit_corpus(records[:8], speech=True).refusal
    monkeypatch.setattr("melbook.audit.auditing.FEWEST_SECONDS", 60)
    assert audit_corpus(records[:8], speech=True).usable() == records[:8]


def test_with_no_clear_majority_it_asks(small_folder):
    records = read_manifest(small_folder)[:10]
    records[6:] = map(slowed, records[6:])
    with pytest.raises(MelbookError, match=r"2 people seem to speak: speaker 1 has 5\d%.*set speaker"):
        audit_corpus(records, speech=True).usable()


@pytest.mark.shared
def test_a_man_and_a_woman_are_told_apart():
    audit = audit_corpus(SHARED / "faults/recordings/two_speakers.csv")
    assert sorted(speaker.clips for speaker in audit.speakers) == [tuple(range(6)), tuple(range(6, 15))]
