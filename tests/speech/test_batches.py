from dataclasses import replace

import pytest

from helpers import tiny_model
from melbook import MelbookError
from melbook.corpus import prepare_corpus, read_manifest
from melbook.speech import SpeechBatches, VoiceSpec


@pytest.fixture
def spoken_by(small_folder):
    def prepare(*speakers, **options):
        records = zip(read_manifest(small_folder), speakers, strict=False)
        return prepare_corpus([replace(record, speaker=name) for record, name in records], **options)

    return prepare


def test_speakers_get_the_models_ids(spoken_by):
    model = tiny_model(corpus=VoiceSpec(speakers=("ann", "bo", "cy")))
    batches = SpeechBatches(spoken_by("cy", "bo"), model, held_out=spoken_by("cy"))
    assert [batches.load([index]).speakers.item() for index in (0, 1)] == [2, 1]
    assert [batch.speakers.tolist() for batch in batches.validation()] == [[2]]
    with pytest.raises(MelbookError, match="corpus has speakers that the model lacks: 'di'"):
        SpeechBatches(spoken_by("ann", "di"), model)


def test_held_out_clips_must_be_of_the_same_speakers(spoken_by):
    corpus = spoken_by("ann", "ann")
    model = tiny_model(corpus=corpus)
    for other, message in (
        (spoken_by("bo"), "held_out has the speaker 'bo'"),
        (spoken_by("ann", "bo"), "held_out has speakers that the model lacks: 'bo'"),
    ):
        with pytest.raises(MelbookError, match=message):
            SpeechBatches(corpus, model, held_out=other)


def test_a_corpus_that_was_prepared_otherwise_is_read_as_the_model_reads(spoken_by):
    corpus = spoken_by("ann", "ann")
    other = spoken_by("ann", "ann", text_mode="characters", sample_rate=24_000, pitch=False)
    ours, theirs = (SpeechBatches(each, tiny_model(corpus=corpus)).load([0, 1]) for each in (corpus, other))
    assert ours.tokens.equal(theirs.tokens) and ours.mels.equal(theirs.mels) and ours.pitch.equal(theirs.pitch)
