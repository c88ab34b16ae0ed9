import shutil
from pathlib import Path

import pytest

from helpers import ROOT
from melbook import MelbookError, MelbookWarning
from melbook.corpus import prepare_corpus, split_sets
from melbook.runs.record import create_run, update_record
from melbook.speech import VoiceSpec, unseen_clips, written_sentences
from melbook.speech.evaluate.unseen import spliced_sentences
from melbook.text import Tokenizer


def names(corpus):
    return [clip.record.id for clip in corpus.clips]


def test_the_stored_split_is_read_from_any_folder_and_after_the_corpus_has_moved(small_folder, monkeypatch):
    corpus = prepare_corpus(shutil.copytree(small_folder, "corpus"))
    Path("test.txt").write_text("demo_0002\ndemo_0007\n")
    with pytest.warns(MelbookWarning, match="kept out of training"):
        split_sets(corpus, test="test.txt").write("run")
    monkeypatch.chdir("run")
    assert names(unseen_clips("voice.safetensors", VoiceSpec.of(corpus))) == ["demo_0002", "demo_0007"]
    shutil.move("../corpus", "../moved")
    with pytest.raises(MelbookError, match=r"demo_0002.* is missing. Set corpus"):
        unseen_clips(".", VoiceSpec.of(corpus))
    assert names(unseen_clips(".", VoiceSpec.of(corpus), "../moved")) == ["demo_0002", "demo_0007"]


def released_run(version, **parameters):
    """The record of a run that stored no split, and was made in another working folder, `there`."""
    Path("there").mkdir(exist_ok=True)
    folder = create_run("train_voice", f"run-{version}", parameters, Path.cwd())
    update_record(folder, program_version=version, working_folder=str(Path("there").absolute()))
    return folder


@pytest.mark.filterwarnings("ignore:.*kept out of training")
def test_a_released_runs_own_lists_are_found_from_its_working_folder(small_folder, small_corpus):
    (usual,) = names(small_corpus.split(1)[1])
    folder = released_run(2, corpus=str(small_folder), validation="validation.txt")
    Path("there/validation.txt").write_text(usual)
    (found,) = names(unseen_clips(folder, VoiceSpec.of(small_corpus)))
    assert found != usual


def test_a_run_of_version_1_keeps_its_split_when_its_corpus_has_moved(small_folder):
    spec, folder = VoiceSpec(Tokenizer("cmudict"), pitch=False), released_run(1, corpus="gone")
    with pytest.raises(MelbookError, match=r"there/gone is missing.*Set corpus"):
        unseen_clips(folder, spec)
    assert names(unseen_clips(folder, spec, small_folder)) == ["demo_0002"]  # as that release chose


def test_a_voice_without_its_run_gets_a_warning(small_folder, small_corpus):
    with pytest.warns(MelbookWarning, match="may have heard"):
        unseen_clips("voice.safetensors", VoiceSpec.of(small_corpus), small_folder)


def test_written_sentences_are_new_to_everything_bundled_and_can_be_spoken():
    english = written_sentences(Tokenizer("espeak", language="en-us"))
    assert len(english) == 40 and not set(english) & set((ROOT / "data/sentences.txt").read_text().splitlines())
    letters = Tokenizer.for_texts(["да нет"], "characters", language="en-us")
    assert written_sentences(letters) == written_sentences(Tokenizer("espeak", language="tr")) == []
    Path("mine.txt").write_text("\nДа.\r\n Нет. \n")
    assert written_sentences(letters, "mine.txt") == ["Да.", "Нет."]
    Path("mine.txt").write_text("Да.\n---\n")
    with pytest.raises(MelbookError, match=r"mine\.txt, line 2"):
        written_sentences(letters, "mine.txt")


def test_spliced_sentences_are_new_and_cut_no_word_or_mark():
    assert spliced_sentences(["今天很好", "我们吃饭"]) == ["今天吃饭", "我们很好"]
    assert spliced_sentences(["ดีดี", "มีมี"]) == ["ดีมี", "มีดี"]
    assert not spliced_sentences(["Yes.", "No."]) + spliced_sentences(["A cat sat.", "A cat sat.", "[[ a b ]] c"])
