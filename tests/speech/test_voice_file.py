import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import SHARED, cli, same_weights, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import average_checkpoints, convert_checkpoint, native, read_checkpoint, save_checkpoint
from melbook.media import read_audio
from melbook.speech import DurationModel, DurationOptions, Voice, VoiceSpec, load_voice, save_vocoder

OWN_MODEL = """
from dataclasses import dataclass

import torch

from melbook.speech import Frames, SpeechModel


@dataclass
class Settings:
    repeats: int = 2


class Mine(SpeechModel):
    def __init__(self, spec, options: Settings | None = None):
        super().__init__(spec, options or Settings())
        self.table = torch.nn.Embedding(len(spec.tokenizer.symbols), spec.mel.n_mels)

    def infer(self, tokens, mask, speakers, speed):
        owners = torch.eye(tokens.shape[1]).repeat_interleave(self.options.repeats, 0).expand(len(tokens), -1, -1)
        return Frames(owners @ self.table(tokens), mask.sum(1) * self.options.repeats, owners)
"""


def test_other_files_are_not_voices(monkeypatch):
    with pytest.raises(MelbookError, match="not a melbook voice"):
        load_voice(save_checkpoint("c.safetensors", tiny_model()))
    with monkeypatch.context() as patch:
        patch.setitem(native.VERSIONS, "voice", 99)
        Voice(tiny_model()).save("later.safetensors")
    with pytest.raises(MelbookError, match=r"version 99\. Upgrade"):
        load_voice("later.safetensors")


def test_voices_and_vocoders_carry_the_credit_that_the_bundled_weights_require():
    voice = Voice(tiny_model())
    for path in (voice.save("v.safetensors"), save_vocoder("w.safetensors", voice.vocoder)):
        assert "LibriSpeech" in read_checkpoint(path).metadata["credits"]


def test_a_subclass_needs_its_class_and_gets_its_options_back():
    class Mine(DurationModel):
        pass

    mine = Mine(VoiceSpec(), DurationOptions(width=8, detail_weight=3.0))
    Voice(mine).save("v.safetensors")
    with pytest.raises(MelbookError, match="model_class"):
        load_voice("v.safetensors")
    for model_class in (Mine, lambda spec: Mine(spec, mine.options)):
        again = load_voice("v.safetensors", model_class=model_class).model
        assert same_weights(again, mine) and again.options == mine.options
    with pytest.raises(MelbookError, match="saved with the options"):
        load_voice("v.safetensors", model_class=lambda spec: Mine(spec, DurationOptions(width=8)))


@pytest.mark.parametrize("options", [{"gain": 3}, [1, 2], 7])
def test_plain_options_come_back(options):
    class Mine(DurationModel):
        def __init__(self, spec, options):
            super().__init__(spec, DurationOptions(width=8))
            self.options = options

    assert (
        load_voice(Voice(Mine(VoiceSpec(), options)).save("v.safetensors"), model_class=Mine).model.options == options
    )
    with pytest.warns(MelbookWarning, match="not plain data"):
        Voice(Mine(VoiceSpec(), object())).save("v.safetensors")


def test_a_swapped_layer_never_loads_as_the_stock_model():
    def swapped(spec, options):
        model = tiny_model("transformer", spec)
        model.encoder[0].feed_forward[2] = torch.nn.Tanh()
        return model

    voice = Voice(swapped(VoiceSpec(), None))
    voice.save("v.safetensors")
    with pytest.raises(MelbookError, match="layers were changed"):
        load_voice("v.safetensors")
    with pytest.raises(MelbookError, match=r"feed_forward\.2 was Tanh"):
        load_voice("v.safetensors", model_class=type(voice.model))
    again = load_voice("v.safetensors", model_class=swapped)
    assert np.array_equal(*(each.speak("Hi.", quiet=True).audio.samples for each in (voice, again)))


def test_speak_takes_a_model_of_ones_own(capsys):
    Path("mine.py").write_text(OWN_MODEL)
    defined = runpy.run_path("mine.py")
    Voice(defined["Mine"](VoiceSpec(), defined["Settings"](repeats=7))).save("v.safetensors")
    assert cli("speak", "v.safetensors", "Hi.", "--out", "a.wav", "--model", "mine.py:Mine") == 0
    assert read_audio("a.wav").samples.shape[1] == len(VoiceSpec().tokenizer.encode("Hi.").ids) * 7 * 200
    Path("broken.py").write_text("class (")
    for given, message in (
        ([], "--model FILE.py:Class"),
        (["--model", "mine.py:Mind"], "Did you mean 'Mine'"),
        (["--model", "gone.py:Mine"], "no such Python file"),
        (["--model", "broken.py:Mine"], "SyntaxError"),
    ):
        assert cli("speak", "v.safetensors", "Hi.", "--out", "b.wav", *given) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "section", "change", "message"),
    [
        ("duration", "options", {"encoder_depth": 10**9}, "larger network"),
        ("duration", "options", {"width": 50_000}, "larger network"),
        ("transformer", "options", {"decoder_depth": 10**7}, "larger network"),
        ("tacotron2", "options", {"decoder_width": 9000}, "larger network"),
        ("duration", "mel", {"n_fft": 2**30}, "n_fft must be"),
        ("duration", "mel", {"n_mels": 10**6}, "n_mels must be"),
    ],
)
def test_options_that_the_tensors_do_not_bear_out_are_refused(kind, section, change, message):
    stored = read_checkpoint(Voice(tiny_model(kind)).save("v.safetensors"))
    fields = stored.metadata | {section: stored.metadata[section] | change}
    native.write_native("large.safetensors", "voice", stored.weights, fields)
    with pytest.raises(MelbookError, match=rf"large\.safetensors: .*{message}"):
        load_voice("large.safetensors")


@pytest.mark.shared
@pytest.mark.parametrize("name", ["depth1e6", "nfft", "width5000"])
def test_small_files_that_ask_for_gigabytes_are_refused(name):
    with pytest.raises(MelbookError, match=r"larger network|n_fft must be"):
        load_voice(SHARED / f"faults/checkpoints/voice_{name}.safetensors")


def test_averaged_and_converted_voices_still_speak():
    without_options = OWN_MODEL.replace("options or Settings()", "None").replace("self.options.repeats", "2")
    Path("mine.py").write_text(without_options)
    bare = runpy.run_path("mine.py")["Mine"]
    voice = Voice(bare(VoiceSpec()))
    average_checkpoints([voice.save("a.safetensors"), voice.save("b.safetensors")], "mean.safetensors")
    convert_checkpoint("a.safetensors", "copy.safetensors")
    for name in ("mean", "copy"):
        again = load_voice(f"{name}.safetensors", model_class=bare)
        assert np.array_equal(*(each.speak("Hi.").audio.samples for each in (voice, again)))
