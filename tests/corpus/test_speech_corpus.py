import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import tone
from melbook import MelbookError, MelbookWarning
from melbook.corpus import demo_corpus, prepare_corpus, read_manifest, speech_corpus
from melbook.features import MelSettings


def add(name, samples, text="Hello there.", rate=16_000):
    soundfile.write(name, samples, rate)
    if text is not None:
        Path(name).with_suffix(".txt").write_text(text)


def test_bad_clips_are_named_and_the_rest_are_used():
    add("good.flac", np.stack([tone(rate=44_100)] * 2, axis=1), rate=44_100)
    add("silent.wav", np.zeros(16_000))
    add("inverted.wav", np.stack([tone(), -0.95 * tone()], axis=1))
    add("long.wav", tone(4))
    add("endless.wav", tone(30))
    add("untranscribed.wav", tone(), None)
    add("foreign.wav", tone(), "Hello мир")
    add("rushed.wav", tone(0.3), "Far too many words for so short a clip.")
    add("cut.wav", tone())
    Path("cut.wav").write_bytes(Path("cut.wav").read_bytes()[:9000])
    Path("lost.txt").write_text("Where is it?")
    corpus = prepare_corpus(".", max_seconds=3)
    assert [clip.record.id for clip in corpus.clips] == ["good.flac", "inverted.wav"] and corpus.lengths == [81, 81]
    expected = {
        "silent": "silent:",
        "long": "too long",
        "endless": "too long",
        "untranscribed": "no transcript",
        "foreign": "м и р",
        "rushed": "transcript is too long",
        "cut": "cut off",
        "lost": "missing",
    }
    reasons = {Path(each.name).stem: each.reason for each in corpus.rejected}
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reasons[name] and name in corpus.summary() for name in expected)


def test_edges_are_trimmed_and_levels_evened():
    add("a.wav", np.pad(tone(), 16_000))
    add("b.wav", np.pad(tone() / 20, 8000))
    corpus = prepare_corpus(".")
    assert corpus.audio(0).seconds == pytest.approx(1.2, abs=0.02)
    np.testing.assert_allclose(corpus.audio(0).samples, corpus.audio(1).samples, atol=1e-3)


def test_the_cache_follows_content_and_settings_and_heals(monkeypatch):
    decoded, decode = [], speech_corpus.training_audio
    monkeypatch.setattr(speech_corpus, "training_audio", lambda *arguments: decoded.append(1) or decode(*arguments))
    monkeypatch.setattr(speech_corpus, "settings_for", lambda *_: MelSettings())
    add("a.wav", tone(hertz=333))
    features = prepare_corpus(".").clips[0].features
    for suffix in (".wav", ".txt"):
        shutil.move(f"a{suffix}", f"b{suffix}")
    prepare_corpus(".")
    assert len(decoded) == 1
    features.write_bytes(features.read_bytes()[:500])
    assert len(prepare_corpus(".").mel(0).values) == 81
    prepare_corpus(".", settings=MelSettings(n_mels=40))
    add("b.wav", tone(hertz=334))
    prepare_corpus(".")
    assert len(decoded) == 4


def test_a_second_take_never_leaks_into_the_test(small_corpus):
    train, unseen = small_corpus.subset([*range(12), *range(12)]).split(3, max_share=0.5)
    assert len(unseen) == 6 and not set(train.texts) & set(unseen.texts)
    assert [len(part) for part in small_corpus.subset(range(3)).split()] == [2, 1]


def test_a_zeroed_cache_entry_is_never_trained_on():
    add("a.wav", tone(hertz=335))
    corpus = prepare_corpus(".")
    whole, path = corpus.mel(0).values, corpus.clips[0].features
    path.write_bytes(path.read_bytes()[:128].ljust(path.stat().st_size, b"\0"))
    with pytest.raises(MelbookError, match="damaged"):
        corpus.mel(0)
    assert prepare_corpus(".").mel(0).values.equal(whole)


def test_the_test_sentences_depend_on_the_text_alone(small_folder):
    chosen = [
        prepare_corpus(small_folder, text_mode=mode).split(4, max_share=0.5)[1] for mode in ("phonemes", "characters")
    ]
    assert chosen[0].texts == chosen[1].texts and len(chosen[0]) == 4
    shouted = [replace(each, texts=(each.texts[0].upper() + "!",)) for each in read_manifest(small_folder)]
    assert prepare_corpus(shouted).split(4, max_share=0.5)[1].texts == [text.upper() + "!" for text in chosen[0].texts]


@pytest.mark.parametrize("common", range(12))
def test_a_much_repeated_sentence_stays_in_training(small_corpus, common):
    train, unseen = small_corpus.subset([*range(12), *[common] * 50]).split(6, max_share=0.5)
    assert (len(train), len(unseen)) == (56, 6)


def test_an_unusable_corpus_says_why():
    with pytest.raises(MelbookError, match=r"metadata\.csv, or audio files"):
        prepare_corpus(".")
    Path("metadata.csv").write_text("a|Hello.\n")
    with pytest.raises(MelbookError, match=r"No clip can be used.*wavs/a\.wav is missing"):
        prepare_corpus(".")


def test_the_bundled_corpus_is_whole_and_small():
    records = read_manifest(demo_corpus())
    assert [record.texts[0] for record in records] == (demo_corpus().parent / "sentences.txt").read_text().splitlines()
    assert 40 < sum(soundfile.info(record.paths[0]).duration for record in records) / 60 < 50
    assert sum(path.stat().st_size for path in demo_corpus().rglob("*")) < 10_000_000


def test_a_stale_list_repeats_and_a_blank_speaker_are_told():
    for name in "abc":
        add(f"{name}.wav", tone())
    Path("metadata.csv").write_text("path,text,speaker\na.wav,One.,Ann\na.wav,Two.,Ann\nb.wav,Three.,\n")
    with pytest.warns(MelbookWarning, match="leaves out 1 file: c.wav"):
        summary = prepare_corpus(".").summary()
    assert "used each time: a." in summary and "taken for one more: b.wav" in summary


def test_texts_beside_files_go_by_exact_case_and_a_picture_has_a_caption_per_line():
    for name in "aA":
        Path(f"{name}.png").touch()
        Path(f"{name}.txt").write_text(f"{name} one\n{name} two\n")
    assert {record.texts for record in read_manifest(".")} == {("a one", "a two"), ("A one", "A two")}
