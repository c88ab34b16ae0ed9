import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from foreign import tensorflow_pickle
from helpers import SHARED, cli, same_weights, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.speech import VoiceSpec, import_mozilla, load_voice, read_mozilla_config
from melbook.speech.mozilla import _layers, load_variables

SYMBOLS = "_~^abcdefghijklmnopqrstuvwxyz!'(),-.:;? "


def write_config(**values):
    Path("config.json").write_text("// a comment\n" + json.dumps({"model": "Tacotron2", "r": 3} | values, indent=1))
    return "config.json"


def test_a_config_builds_its_model_and_lists_what_has_no_effect():
    audio = {"num_mels": 20, "max_norm": 4, "trim_db": 60}
    config = read_mozilla_config(
        write_config(url="tcp://x", attention_type="graves", location_attn=True, lr=0.01, audio=audio)
    )
    assert config.ignored == ("url", "location_attn", "audio.trim_db")
    assert (config.options.attention_type, config.options.learning_rate, config.spec.mel.clip) == (
        "graves",
        0.01,
        (-4, 4),
    )
    assert config.build().decoder.projection.out_features == 60


@pytest.mark.parametrize(
    "values",
    [
        {"model": "Tacotron"},
        {"use_gst": True},
        {"transition_agent": True},
        {"r": "3"},
        {"audio": {"num_freq": "x"}},
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused(values):
    with pytest.raises(MelbookError, match=r"config\.json"):
        read_mozilla_config(write_config(**values))


def test_text_is_read_as_mozilla_numbers_it():
    letters = read_mozilla_config(write_config()).spec.tokenizer
    assert letters.encode("A 1").ids == (29, 65, 43, 42, 33)
    phonemes = read_mozilla_config(write_config(use_phonemes=True, enable_eos_bos_chars=True)).spec.tokenizer
    assert "".join(phonemes.encode("Hello, cat").symbols) == "^həloʊ, kæt~"


def as_tensorflow(model, prefix=""):
    state, variables = (
        model.state_dict(),
        {f"{prefix}embedding/embeddings:0": model.embedding.weight.detach()},
    )
    for module, scope, names in _layers():
        for ours, theirs in names.items():
            if (value := state.get(f"{module}.{ours}")) is not None:
                variables[f"{prefix}{scope.replace('(.*/)?', '')}/cell_1/{theirs}:0"] = torch.from_numpy(
                    value.numpy().T.copy()
                )
    return variables


def test_variables_are_matched_by_ending_and_shape():
    spec = VoiceSpec(pitch=False)
    source, target = (tiny_model("tacotron2", spec, seed=seed, postnet_depth=5, prenet_type="bn") for seed in (1, 2))
    for name, value in source.named_parameters():
        value.data *= "bias_hh" not in name
    variables = as_tensorflow(source, "tacotron2/")
    load_variables(target, variables)
    assert same_weights(source, target)
    with pytest.raises(MelbookError, match="ambiguous"):
        load_variables(target, variables | as_tensorflow(source, "copy/"))
    with pytest.raises(MelbookError, match="no place for extra"):
        load_variables(target, variables | {"extra": torch.zeros(1)})


def test_the_command_makes_a_voice_that_speaks(capsys):
    model = read_mozilla_config(write_config(windowing=True), symbols=SYMBOLS).build()
    model.decoder.stop.bias.data.fill_(9)
    Path("tf.pkl").write_bytes(
        tensorflow_pickle({name: value.numpy() for name, value in as_tensorflow(model).items()}, r=2)
    )
    Path("symbols.txt").write_text("\r\n".join(SYMBOLS))
    command = ["checkpoint", "import-mozilla", "tf.pkl", "--config", "config.json", "--out", "v.safetensors"]
    assert cli(*command) == 2 and re.search(
        "no notice of windowing.*trained on 40 symbols", capsys.readouterr().err, re.S
    )
    assert cli(*command, "--symbols", "symbols.txt") == 0
    speech = load_voice("v.safetensors").speak("Hello there.")
    assert speech.audio.sample_rate == 22_050 and speech.audio.samples.shape == (1, 2 * 256)


def reference_value(index, name, shape):
    z = np.random.RandomState(index).standard_normal(shape)
    if len(shape) > 1:
        return z if "embeddings" in name else 2 * z / np.sqrt(np.prod(shape[:-1]))
    return 1 + 0.1 * np.abs(z) if "moving_variance" in name else 0.1 * z + ("gamma" in name)


@pytest.mark.shared
@pytest.mark.parametrize(
    "rename",
    [
        str,
        lambda name: (
            name.removeprefix("tacotron2/").replace("decoder/decoder", "decoder").replace("lstm_cell", "lstm_cell_1")
        ),
    ],
)
def test_the_full_model_matches_tensorflow(rename):
    folder = SHARED / "speech/mozilla_tf"
    listed, golden = json.loads((folder / "variables.json").read_text()), np.load(folder / "golden.npz")
    variables = {
        rename(each["name"]): reference_value(index, **each).astype(np.float32) for index, each in enumerate(listed)
    }
    Path("tf.pkl").write_bytes(tensorflow_pickle(variables, r=2))
    with pytest.warns(MelbookWarning, match="location_attn"):
        voice = import_mozilla("tf.pkl", write_config(attention_norm="sigmoid", location_attn=False), symbols=SYMBOLS)
    result = voice.model.synthesise([golden["tokens"].ravel().tolist()], max_steps=8, stop_threshold=1)[0]
    found = {
        "postnet_mel": result.mel.values,
        "attention": result.attention,
        "stop_probability": result.stop_probabilities,
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, golden[name].reshape(values.shape), atol=1e-3)


@pytest.mark.shared
@pytest.mark.parametrize(("name", "r"), [("mozilla_tts_config.json", 7), ("mozilla_tts_test_config.json", 5)])
def test_real_configs(name, r):
    config = read_mozilla_config(SHARED / "formats/annotations" / name)
    assert config.build().r == r and "epochs" in config.ignored and config.spec.mel.sample_rate == 22_050
