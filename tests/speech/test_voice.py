import base64
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch

from helpers import TINY, cli, same_weights, tiny_model, tone
from melbook import MelbookError, MelbookWarning
from melbook.corpus import prepare_corpus
from melbook.features import Mel, mel_spectrogram
from melbook.speech import (
    SpeechBatches,
    Voice,
    VoiceSpec,
    build_model,
    load_recogniser,
    load_voice,
)
from melbook.speech.evaluate.recogniser import score_transcripts
from melbook.training import fit


@pytest.fixture
def voice():
    model = tiny_model()
    model.prosody_head.bias.data.fill_(1.0)
    Voice(model).save("v.safetensors")
    return Voice(model)


@pytest.mark.parametrize("name", TINY)
def test_a_voice_file_holds_everything(name):
    voice = Voice(tiny_model(name, VoiceSpec(speakers=("ann", "bo"))), contrast=1.1)
    again = load_voice(voice.save("v.safetensors"))
    assert again.model.spec == voice.model.spec and again.model.options == voice.model.options
    stored = safetensors.torch.load_file("v.safetensors")
    assert same_weights({key: value for key, value in stored.items() if not key.startswith("__")}, voice.model)
    ann, bo, bo_again = (
        each.speak("Hi.", speaker=who, quiet=True).audio.samples
        for each, who in ((voice, "ann"), (voice, "bo"), (again, "bo"))
    )
    assert np.array_equal(bo, bo_again) and not np.array_equal(ann, bo)
    with pytest.raises(MelbookError, match="Did you mean 'ann'"):
        voice.speak("Hi.", speaker="anne")


def test_speed_and_long_text(voice):
    text = "This sentence is repeated, again and again. " * 20
    usual, quick = voice.speak(text), voice.speak(text, speed=2)
    assert len(usual.sentences) == 20 and usual.audio.seconds / quick.audio.seconds == pytest.approx(2, rel=0.03)
    with pytest.raises(MelbookError, match="speed"):
        voice.speak(text, speed=0)


def test_unspoken_characters_are_reported(voice):
    with pytest.warns(MelbookWarning, match="left out: 😀"):
        assert voice.speak("Hello. 😀").unspoken == ("😀",)
    with pytest.warns(MelbookWarning, match="left out: 😀"):
        assert len(list(voice.stream("Hello. 😀"))) == 1


def test_the_stream_is_the_sound_of_speak_wherever_the_text_breaks(voice):
    text = "Dr. Lee paid $3.50. Was it enough?\n\nYes"
    whole = voice.speak(text).audio.mono()
    for size in (1, 7):
        sounds = list(voice.stream(text[start : start + size] for start in range(0, len(text), size)))
        assert len(sounds) == 3 and np.array_equal(np.concatenate([each.mono() for each in sounds]), whole)
    assert np.flatnonzero(sounds[1].mono())[0] >= 4000 > np.flatnonzero(sounds[0].mono())[0]


def test_the_stream_neither_waits_for_the_rest_nor_hides_a_wrong_option(voice):
    pieces = iter(["Hello. ", "Two", ". ", "Three."])
    assert (next(voice.stream(pieces)).text, list(pieces)) == ("Hello.", [". ", "Three."])
    with pytest.raises(MelbookError, match="pitch"):
        voice.stream("Hi.", pitch=40)
    with pytest.raises(MelbookError, match="Nothing in"):
        list(voice.stream(["?", "!"]))


def test_speech_shows_as_a_player_and_can_be_had_as_bytes(voice):
    speech = voice.speak("Hello there.")
    assert repr(speech) == f"Speech({speech.audio.seconds:.2f} s, 1 sentence)" and len(repr(speech.audio)) < 50
    played = soundfile.info(io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', speech._repr_html_())[1])))
    assert played.duration == pytest.approx(speech.audio.seconds, abs=0.15)
    stored, rate = soundfile.read(io.BytesIO(speech.audio.to_bytes()))
    assert rate == 16_000 and np.allclose(stored, speech.audio.mono(), atol=1e-4)
    assert np.allclose(np.frombuffer(speech.audio.to_bytes("pcm"), "<i2") / 32768, stored, atol=1e-4)


def test_contrast_stretches_each_frame_away_from_the_average():
    low, high = (mel_spectrogram(tone(0.5, hertz=hertz) + 0.1 * tone(0.5, hertz=3000 - hertz)) for hertz in (500, 2500))
    mel = Mel(torch.cat([low.values, high.values]), low.settings)

    def gap(contrast):  # between the two tones, in the first half
        samples = Voice(tiny_model(), contrast=contrast).vocode(mel).mono()
        spectrum = np.abs(np.fft.rfft(samples[2000:6000] * np.hanning(4000))) ** 2
        return np.log(spectrum[100:150].sum() / spectrum[550:700].sum()) / 2

    assert gap(0.6) < gap(1.0) - 0.5 and gap(1.4) > gap(1.0) + 0.5


def test_a_name_is_found_however_its_accents_were_typed():
    composed, decomposed = "Zo\u00e9", "Zoe\u0301"
    for stored, typed in ((composed, decomposed), (decomposed, composed)):
        voice = Voice(tiny_model(corpus=VoiceSpec(speakers=("Al", stored))))
        assert np.array_equal(*(voice.speak("Hi.", speaker=name).audio.samples for name in (stored, typed)))


def test_a_voice_has_a_limit_of_speakers():
    assert VoiceSpec(speakers=tuple(map(str, range(10_000))))
    with pytest.raises(MelbookError, match="10,000 speakers at most"):
        VoiceSpec(speakers=tuple(map(str, range(10_001))))


def test_speaking_imports_nothing_that_only_training_or_other_files_need(voice):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from melbook.cli import main; main()"
    command = [sys.executable, "-c", script, "speak", "v.safetensors", "Hi.", "--out", "a.wav"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    ours = ("runs", "checkpoint.reader", "checkpoint.pickle_values", "speech.models.autoregressive", "cli.running")
    assert "melbook.speech.voice" in loaded
    assert not {"matplotlib", "papermill", "pandas", *(f"melbook.{name}" for name in ours)} & set(loaded)


def test_speak_writes_one_file_per_line_in_order(voice, capsys):
    Path("lines.txt").write_text(
        "".join("word " * count + "\r\n" for count in range(1, 12)) + "\r\nnice ☃ " + "word " * 15, "utf-16"
    )
    assert cli("speak", "v.safetensors", "--file", "lines.txt", "--out", "out") == 0
    lengths = [soundfile.info(path).frames for path in sorted(Path("out").iterdir())]
    assert len(lengths) == 12 and lengths == sorted(lengths)
    assert "line 13: This voice cannot speak, and left out: ☃" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["", "--out", "a.wav"], "empty"),
        (["--file", "lines.txt", "--out", "out"], "lines.txt, line 2: Nothing"),
        (["Hi", "--out", "v.safetensors"], "overwrite"),
        (["Hi", "--out", "a.txt"], "must end in"),
        (["--out", "a.wav"], "either"),
    ],
)
def test_speak_refuses_and_writes_nothing(voice, capsys, arguments, message):
    Path("lines.txt").write_text("Fine.\n???\n")
    assert cli("speak", "v.safetensors", *arguments) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in Path().iterdir()} == {"v.safetensors", "lines.txt"}


def test_error_rates_count_words_as_they_are_spoken():
    assert score_transcripts(["I paid $5, Dr. Lee!"], ["I PAID FIVE DOLLAR DOCTOR"]).word_error_rate == pytest.approx(
        100 / 3
    )


def test_a_missing_recogniser_is_a_note():
    Path("empty").mkdir()
    with pytest.warns(MelbookWarning, match="Going on without"):
        assert load_recogniser("./empty") is None


@pytest.mark.slow
def test_a_short_training_is_understood_and_has_a_tune():
    train, unseen = prepare_corpus(language="en-us", pitch=True).split(20)
    model = build_model("duration", train)
    fit(model, SpeechBatches(train, model), steps=400)
    spoken = [Voice(model).speak(text, quiet=True) for text in unseen.texts]
    assert load_recogniser().score(unseen.texts, [each.audio for each in spoken]).word_error_rate < 25
    ours, real = [each.sentences[0].pitch for each in spoken], [unseen.pitch(index) for index in range(len(unseen))]
    for measure in (lambda pitch: pitch.spread, lambda pitch: np.isnan(pitch.hertz).mean()):
        assert np.median([*map(measure, ours)]) == pytest.approx(np.median([*map(measure, real)]), rel=0.35)
    assert np.nanmedian(ours[0].hertz) == pytest.approx(np.nanmedian(real[0].hertz), rel=0.25)


@pytest.mark.slow
def test_whisper_hears_and_refuses_a_language_that_it_lacks(small_corpus):
    whisper = load_recogniser("openai/whisper-tiny", language="en-us")
    assert whisper.score(small_corpus.texts[:3], [*map(small_corpus.audio, range(3))]).word_error_rate < 20
    with pytest.warns(MelbookWarning, match="does not know the language eo"):
        assert load_recogniser("openai/whisper-tiny", language="eo") is None


def test_other_languages_are_scored_in_their_own_words():
    rates = score_transcripts(["Drie eieren, zei ze: één!"], ["3 eieren zij ze één"], "nl")
    assert (rates.word_error_rate, rates.character_error_rate) == pytest.approx((20, 200 / 22))


def test_speak_replaces_its_own_files_but_never_a_recording(voice):
    Path("lines.txt").write_text("One.\n\u200b\n")
    assert [cli("speak", "v.safetensors", "--file", "lines.txt", "--out", "out") for _ in range(2)] == [0, 0]
    soundfile.write("out/0001.wav", [0.5] * 99, 8000)
    assert cli("speak", "v.safetensors", "--file", "lines.txt", "--out", "out") == 2
    assert soundfile.info("out/0001.wav").frames == 99
