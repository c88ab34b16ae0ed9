"""`judge`, with stand-ins for the recogniser and the rater, and the verdict on its figures."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from helpers import tiny_model
from melbook import MelbookError, judge
from melbook.corpus import Sets
from melbook.speech import Voice, VoiceSpec, plain_verdict
from melbook.speech.evaluate import judgement
from melbook.speech.evaluate.recogniser import score_transcripts
from melbook.text import Tokenizer


@pytest.fixture
def judges(monkeypatch):
    """A recogniser that hears each text as `judges.hear` turns it, and a rater who gives a point for each second."""

    def load(name, language):
        def score(texts, sounds):
            return score_transcripts(texts, [*map(found.hear, texts)], language)

        return SimpleNamespace(score=score, language=language, is_whisper=language != "en-us")

    found = SimpleNamespace(hear=lambda text: text)
    monkeypatch.setattr(judgement, "load_recogniser", load)
    monkeypatch.setattr(judgement, "load_rater", lambda: SimpleNamespace(score=lambda sounds: sounds[0].seconds))
    return found


def test_written_sentences_make_up_the_test_clips(small_corpus, judges):
    voice, test = Voice(tiny_model(corpus=small_corpus)), small_corpus.subset([3, 5])
    found = judge(voice, test, count=3, resynthesis=True)
    assert found.texts[:2] == test.texts and found.texts[2] not in small_corpus.texts
    metrics = found.metrics()
    assert {kind: len(each.sounds) for kind, each in found.scores.items()} == {
        "voice": 3,
        "recordings": 2,
        "resynthesis": 2,
    }
    assert metrics["mos_voice"] == pytest.approx(sum(each.audio.seconds for each in found.spoken) / 3)
    assert metrics["mcd_resynthesis"] < metrics["mcd_voice"] / 2 and "mcd_recordings" not in metrics
    assert ["mcd" in row for row in found.scores["voice"].sentences.values()] == [True, True, False]
    assert metrics["wer_voice"] == 0 and 1 < metrics["pitch_spread_recordings"] < 8
    said = sum(voice.speak(text).audio.seconds for text in test.texts)
    assert metrics["length_ratio"] == pytest.approx(said / test.seconds)
    assert found.measures()[2]["recordings"] == pytest.approx(test.seconds / 2, abs=0.02)


def test_training_clips_give_the_scale_but_never_judge_the_voice(small_corpus, judges):
    found = judge(Voice(tiny_model(corpus=small_corpus)), Sets(small_corpus, None, small_corpus.subset([])), count=2)
    assert not set(found.texts) & set(small_corpus.texts) and len(found.scores["recordings"].sounds) == 6
    assert (found.length_ratio, found.learned) == (None, None)
    assert "mcd_voice" not in found.metrics() and found.metrics()["similarity_voice"] < 0.6


@pytest.mark.parametrize(
    ("language", "text", "heard", "verdict"),
    [
        ("sr", "Добар дан свима", "Dobar dan svima", "clear: a recogniser got 0% of its words"),
        ("th", "สวัสดีครับ", "สวัสดีคราบ", "clear: a recogniser got 10% of its characters"),
    ],
)
def test_a_language_is_judged_as_it_is_written(language, text, heard, verdict, judges, tmp_path):
    (sentences := tmp_path / "sentences.txt").write_text(f"{text}\n" * 8)
    judges.hear = lambda _: heard
    voice = Voice(tiny_model(corpus=VoiceSpec(Tokenizer.for_texts([text], "characters", language=language))))
    assert verdict in judge(voice, sentences=sentences).verdict
    with pytest.raises(MelbookError, match="nothing to judge"):
        judge(voice)


def test_each_clip_is_read_by_its_own_speaker(small_corpus, judges):
    clips = tuple(
        replace(clip, record=replace(clip.record, speaker=name))
        for clip, name in zip(small_corpus.clips, "ba", strict=False)
    )
    corpus = replace(small_corpus, clips=clips, speakers=("a", "b"))
    voice = Voice(tiny_model(corpus=corpus))
    first = judge(voice, corpus, count=0).spoken[0].audio.samples
    assert first.tobytes() == voice.speak(corpus.texts[0], speaker="b").audio.samples.tobytes()


def test_the_verdict_follows_the_figures():
    verdict = partial(plain_verdict, sentences=20)
    assert "mostly clear" in verdict(15, 3.2, 3) and "is clear" in verdict(15, 3.2, 3, by_whisper=True)
    assert "NOT clear" in verdict(50, 2, 3) and "is clear" in verdict(6, 4, 3, learned=False)
    assert "NOT learned" in verdict(90, 4, 3) and "NOT learned" in verdict(None, 4, 3, learned=False)
    assert "cannot follow" in verdict(90, 4, 60, learned=True, recordings_error_rate=88)
    beyond_whisper = verdict(95, 4, 3, by_whisper=True, recordings_error_rate=85)
    assert "NOT" not in beyond_whisper and "knows the language poorly" in beyond_whisper
    assert "is like the" in verdict(6, 4, 3, likeness=0.72, recordings_likeness=0.78)
    assert "is NOT like the" in verdict(6, 4, 3, likeness=0.5, recordings_likeness=0.78)
    assert "No recogniser" in verdict(None, None, 3) and "too few" in verdict(0, 4.5, 3, sentences=1)


@pytest.mark.parametrize(
    ("errors", "opinion", "minutes", "changes", "cause"),
    [
        (6, 4.2, 3, {}, "4.2 out of 5."),
        (6, 4.2, 0.5, {}, "more should make it better."),
        (25, 4.2, 8, {}, "more should make it better."),
        (6, 3.2, 10, {}, "Train for longer."),
        (6, 3.2, 10, {"recordings_opinion_score": 2.5}, "less noise and echo should make it better."),
        (6, 3.2, 1, {"cut_short": True}, "more minutes or steps."),
        (20, 3.2, 1, {"recordings_error_rate": 108, "cut_short": True}, "that language is right."),
    ],
)
def test_the_verdict_ends_with_the_one_cause_that_the_figures_show(errors, opinion, minutes, changes, cause):
    figures = {"recordings_error_rate": 4, "recordings_opinion_score": 4.3} | changes
    assert plain_verdict(errors, opinion, minutes, sentences=20, **figures).endswith(cause)
