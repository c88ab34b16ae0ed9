"""The main job, from Python."""

import signal
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import TINY, same_weights, tiny_model
from melbook import MelbookError, MelbookWarning, judge, load_voice, make_voice, prepare_corpus, train_voice
from melbook.corpus import read_manifest, write_manifest
from melbook.runs import read_record
from melbook.speech import DurationModel, Voice, load_base


@pytest.fixture
def tiny_base(small_corpus, monkeypatch):
    monkeypatch.setattr("melbook.speech.evaluate.judgement.load_rater", lambda: None)
    Path("sentences.txt").write_text("Good morning.\n")
    base = Voice(tiny_model(corpus=small_corpus)).save("base.safetensors")
    return {"base": base, "sentences": "sentences.txt", "recogniser": None}


def ids(path):
    return [record.id for record in read_manifest(path)]


def test_the_defaults_make_the_good_voice_from_every_clip_of_a_short_corpus(small_folder):
    voice = train_voice(prepare_corpus(small_folder, limit=3), steps=1)
    spec, base = voice.model.spec, load_base().model
    assert (spec.tokenizer.mode, spec.pitch, voice.vocoder.name) == ("espeak", True, "source-filter")
    assert spec.tokenizer.symbols[:50] == base.spec.tokenizer.symbols[:50] and voice.model.options.critic_weight > 0
    assert (len(voice.sets.train), len(voice.sets.test)) == (3, 0) and voice.was_cut_short


@pytest.mark.filterwarnings("ignore::melbook.MelbookWarning")
def test_a_short_corpus_is_learned_whole_in_a_language_with_no_written_sentences(small_folder, tiny_base):
    corpus = prepare_corpus(small_folder, language="eo", limit=3)
    voice = train_voice(corpus, base=tiny_base["base"], steps=1)
    found = judge(voice, recogniser=None)
    assert (len(voice.sets.train), len(voice.sets.test), len(found.texts)) == (3, 0, 3)
    assert not set(found.texts) & set(corpus.texts) and "joins halves of two" in found.verdict


def test_clips_are_kept_back_where_there_is_no_base_and_no_written_sentences(small_folder):
    corpus = prepare_corpus(small_folder, text_mode="characters")
    voice = train_voice(corpus, options=TINY["duration"], steps=1)  # letters cannot use the bundled base
    assert (len(voice.sets.train), len(voice.sets.test), voice.model.options.width) == (11, 1, 16)


def test_make_voice_leaves_a_judged_voice_with_exactly_its_clips(small_folder, tiny_base):
    first, *rest = read_manifest(small_folder)[:4]
    write_manifest(
        "clips.jsonl", [first, replace(first, id="copy"), replace(first, id="gone", paths=("a.wav",)), *rest]
    )
    with pytest.warns(MelbookWarning, match="2 faulty clips were left out"):
        voice = make_voice("clips.jsonl", steps=2, out="mine", **tiny_base)
    assert ids("mine/clean.jsonl") == [record.id for record in (first, *rest)]
    assert same_weights(load_voice("mine").model, voice.model) and len(list(Path("mine/piper").glob("*.onnx"))) == 1
    record = read_record("mine")
    assert (record["status"], record["metrics"]["verdict"]) == ("completed", voice.judgement.verdict)
    assert (record["metrics"]["clips"], record["metrics"]["steps"], record["parameters"]["steps"]) == (4, 2, 2)
    with pytest.raises(MelbookError, match="holds a finished result"):
        make_voice("clips.jsonl", steps=2, out="mine", **tiny_base)


@pytest.mark.filterwarnings("ignore::melbook.MelbookWarning")
def test_the_same_call_carries_on_after_a_stop(small_folder, tiny_base, monkeypatch):
    monkeypatch.setattr("melbook.recipes.export_piper", lambda *_, **__: None)
    write_manifest("clips.jsonl", read_manifest(small_folder)[:3])
    whole = make_voice("clips.jsonl", steps=4, **tiny_base)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DurationModel, "begin_step", lambda _, step: step == 1 and signal.raise_signal(signal.SIGINT))
        make_voice("clips.jsonl", steps=4, out="mine", **tiny_base)
    assert read_record("mine")["status"] == "interrupted" and not Path("mine/voice.safetensors").exists()
    assert same_weights(make_voice("clips.jsonl", steps=4, out="mine", **tiny_base).model, whole.model)


@pytest.mark.parametrize("mistake", [{"lexicon": "absent.txt"}, {"device": "gpu"}, {"base": "absent.txt"}])
def test_a_mistake_does_not_wait_for_the_cutting(mistake):
    with pytest.raises(MelbookError, match=str(*mistake.values())):
        make_voice("no_such_recording.wav", **mistake)
