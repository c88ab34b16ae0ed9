"""The real detector, with words that are put where a recogniser might wrongly put them."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from melbook.corpus import demo_corpus, read_manifest
from melbook.corpus.clips import training_audio
from melbook.cutting.activity import RATE
from melbook.cutting.phrases import NOISE, UNEXPLAINED
from melbook.cutting.recognition import Transcriber
from melbook.media import Audio, write_audio
from melbook.speech.evaluate.recogniser import Word
from spliced_takes import _cough


@pytest.fixture
def words():
    """Those of a sentence that is read from 2 s on, after a cough at 0.5 s."""
    record = read_manifest(demo_corpus())[0]
    speech, cough = training_audio(record, RATE).mono(), _cough(np.random.default_rng(0))
    samples = np.pad(speech, (2 * RATE, RATE))
    samples[RATE // 2 : RATE // 2 + len(cough)] = cough
    write_audio("a.wav", Audio(samples, RATE))
    texts = record.texts[0].split()
    times = np.linspace(2.15, 1.6 + len(speech) / RATE, len(texts))
    return [Word(text, time, time) for text, time in zip(texts, times, strict=True)]


def hear(*hearings, guesses=False):
    answers = iter(hearings)
    transcriber = Transcriber(SimpleNamespace(longest_seconds=30, is_whisper=guesses), "en-us")
    transcriber._words = lambda _, spans, title: [next(answers) for _ in spans]
    return [(phrase.fault, phrase.heard) for phrase in transcriber.phrases(Path("a.wav"), 0)[0]]


def test_a_cough_is_no_part_of_the_word_after_it(words):
    assert hear([Word("The", 0.6, 2.2), *words[1:]]) == hear(words) and hear(words)[0] == (NOISE, "")


def test_a_word_that_whisper_put_on_a_cough_is_found_by_a_second_hearing(words):
    assert hear([Word("The", 0.6, 0.6), *words[1:]], words, guesses=True)[1:] == hear(words)[1:]


def test_words_that_were_skipped_or_looped_are_noticed(words):
    skipped, looped = words[:2] + words[-2:], [word for word in words for _ in range(5)]
    assert hear(words)[1][0] is None and hear(skipped)[1][0] == hear(looped)[1][0] == UNEXPLAINED


@pytest.mark.slow
def test_loading_the_detector_leaves_torch_its_threads():
    code = (
        "import torch; from melbook.features.voice_activity import _detector; torch.set_num_threads(3); _detector(); "
    )
    subprocess.run([sys.executable, "-c", code + "assert torch.get_num_threads() == 3"], check=True)


def test_a_sentence_that_whisper_echoes_into_the_next_is_noticed(words):
    echo = [Word(text, words[0].start, words[0].start) for text in ("It", "rained", "all", "through", "the", "night.")]
    assert hear(echo + words)[1][0] == UNEXPLAINED
