"""Lists of one's own for validation and test."""

from dataclasses import replace
from pathlib import Path

import pytest

from melbook import MelbookError, MelbookWarning
from melbook.corpus import split_sets, write_manifest
from melbook.media import write_audio


def ids(corpus):
    return {clip.record.id for clip in corpus.clips}


def records(corpus, *indices):
    return [corpus.clips[index].record for index in indices]


def test_the_three_sets_share_nothing_and_the_test_is_that_of_split(small_corpus):
    sets = split_sets(small_corpus, test_sentences=3, max_share=0.5)
    assert ids(sets.test) == ids(small_corpus.split(3, max_share=0.5)[1]) and sets.leaks == 0
    assert [len(each) for each in (sets.train, sets.validation, sets.test)] == [8, 1, 3]
    assert ids(sets.train) | ids(sets.validation) | ids(sets.test) == ids(small_corpus)


def test_a_published_split_is_followed_by_names_or_by_manifests(small_corpus):
    Path("val.txt").write_bytes(b"\xef\xbb\xbfdemo_0001\r\ndemo_0002.opus \r\n\r\n")
    write_manifest("test.jsonl", records(small_corpus, 2, 3))
    with pytest.warns(MelbookWarning, match="shares 2 recordings with (validation|test)"):
        sets = split_sets(small_corpus, validation="val.txt", test="test.jsonl")
    assert (ids(sets.validation), ids(sets.test)) == ({"demo_0001", "demo_0002"}, {"demo_0003", "demo_0004"})
    assert len(sets.train) == 8 and not ids(sets.train) & (ids(sets.validation) | ids(sets.test))


def test_another_take_of_a_training_sentence_is_reported(small_corpus):
    last, said = small_corpus.clips[-1].record, min(small_corpus.texts[:-1], key=len)
    write_manifest("test.jsonl", [replace(last, texts=(said.upper(),))])
    with pytest.warns(MelbookWarning, match=f"A leak: .* {last.id}"):
        assert split_sets(small_corpus.subset(range(11)), test="test.jsonl").leaks == 1


@pytest.mark.filterwarnings("ignore::melbook.MelbookWarning")
def test_mistakes_name_the_list(small_corpus, small_folder):
    Path("one.txt").write_text("demo_0001\ndemo_0099")
    with pytest.warns(MelbookWarning, match="one.txt names clips that the corpus lacks.*demo_0099"):
        split_sets(small_corpus, test="one.txt")
    mistakes = {
        "would help to choose a checkpoint": {"validation": "one.txt", "test": "one.txt"},
        "test has every clip": {"test": small_folder},
        f"validation: absent.txt is missing.* in {Path.cwd()}": {"validation": "absent.txt"},
    }
    for message, lists in mistakes.items():
        with pytest.raises(MelbookError, match=message):
            split_sets(small_corpus, **lists)


@pytest.mark.parametrize(
    "line", ["wavs/demo_0002.opus", "./wavs/demo_0002", "wavs\\demo_0002.opus", "demo_0002.wav", '"demo_0002",']
)
def test_a_clip_is_named_as_published_lists_name_it(line, small_corpus, recwarn):
    Path("test.txt").write_text(f"# The test set\n{line}\n")
    assert ids(split_sets(small_corpus, test="test.txt").test) == {"demo_0002"}
    assert not [each for each in recwarn if "lacks" in str(each.message)]


def test_a_recording_beside_the_list_is_not_taken_for_its_namesake(small_corpus):
    write_audio("demo_0002.wav", small_corpus.audio(5))
    Path("test.txt").write_text("demo_0002.wav\n")
    with pytest.raises(MelbookError, match=r"no transcript.* list only their names, such as demo_0001"):
        split_sets(small_corpus, test="test.txt")
