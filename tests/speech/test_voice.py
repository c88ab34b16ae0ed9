from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import soundfile

from helpers import TINY, cli, same_weights, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import native, save_checkpoint
from melbook.corpus import prepare_corpus
from melbook.speech import (
    DurationModel,
    SpeechBatches,
    Voice,
    VoiceSpec,
    build_model,
    load_listener,
    load_voice,
)
from melbook.speech.listener import score_transcripts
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
    assert same_weights(safetensors.torch.load_file("v.safetensors"), voice.model)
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


def test_other_files_are_not_voices(voice, monkeypatch):
    with pytest.raises(MelbookError, match="not a melbook voice"):
        load_voice(save_checkpoint("c.safetensors", voice.model))
    with monkeypatch.context() as patch:
        patch.setitem(native.VERSIONS, "voice", 2)
        voice.save("later.safetensors")
    with pytest.raises(MelbookError, match=r"version 2\. Upgrade"):
        load_voice("later.safetensors")


def test_a_model_of_ones_own_needs_its_class():
    class Mine(DurationModel):
        pass

    mine = Mine(VoiceSpec())
    Voice(mine).save("v.safetensors")
    with pytest.raises(MelbookError, match="model_class"):
        load_voice("v.safetensors")
    assert same_weights(load_voice("v.safetensors", model_class=Mine).model, mine)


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
        assert load_listener("./empty") is None


@pytest.mark.slow
def test_a_short_training_is_understood():
    train, unseen = prepare_corpus().split(20)
    model = build_model("duration", train)
    fit(model, SpeechBatches(train, model), steps=600)
    assert (
        load_listener().score(unseen.texts, [Voice(model).speak(text).audio for text in unseen.texts]).word_error_rate
        < 30
    )


def test_speak_replaces_its_own_files_but_never_a_recording(voice):
    Path("lines.txt").write_text("One.\n\u200b\n")
    assert [cli("speak", "v.safetensors", "--file", "lines.txt", "--out", "out") for _ in range(2)] == [0, 0]
    soundfile.write("out/0001.wav", [0.5] * 99, 8000)
    assert cli("speak", "v.safetensors", "--file", "lines.txt", "--out", "out") == 2
    assert soundfile.info("out/0001.wav").frames == 99
