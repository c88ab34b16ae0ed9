"""Mozilla TTS's Tacotron 2: build one from its `config.json`, and make a voice of its TensorFlow weights."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from melbook.checkpoint.reader import read_checkpoint
from melbook.errors import MelbookError, first_few, warn
from melbook.features.presets import MOZILLA_AUDIO_KEYS, mozilla_settings
from melbook.files.reading import read_json
from melbook.files.writing import PathLike
from melbook.speech.models.base import VoiceSpec
from melbook.speech.models.presets import make_options
from melbook.speech.models.tacotron2 import Tacotron2
from melbook.speech.models.tacotron_options import Tacotron2Options
from melbook.speech.voice import Voice
from melbook.text.mozilla import DEFAULT_CHARACTERS, symbol_table
from melbook.text.tokenizer import Tokenizer

_COMMON = (
    "r", "gradual_training", "attention_type", "prenet_type", "prenet_dropout", "separate_stopnet",
    "bidirectional_decoder", "use_speaker_embedding",
)  # fmt: skip
_FORWARD = ("use_forward_attn", "transition_agent", "forward_attn_mask")
_ADDITIVE = ("attention_norm", "location_attn", "windowing", *_FORWARD)
_RENAMED = {"lr": "learning_rate", "ga_alpha": "guided_weight"}
_READ_ELSEWHERE = ("model", "audio", "characters", "use_phonemes", "enable_eos_bos_chars")

_NORM = {"weight": "gamma", "bias": "beta", "running_mean": "moving_mean", "running_var": "moving_variance"}
_DENSE = {"weight": "kernel", "bias": "bias"}
_LSTM = {"weight_ih_l0": "kernel", "weight_hh_l0": "recurrent_kernel", "bias_ih_l0": "bias"}
_EMBEDDING = r"embedding[^/]*/embeddings"
# The TensorFlow model has none of these, whatever its config says.
_LACKING = ("windowing", *_FORWARD, "bidirectional_decoder", "use_speaker_embedding")
_AS_TENSORFLOW_HAS_IT: dict[str, Any] = {"attention_type": "original", "location_attn": True}
_AS_TENSORFLOW_HAS_IT |= dict.fromkeys(_LACKING, False)


@dataclass(frozen=True)
class MozillaConfig:
    spec: VoiceSpec
    options: Tacotron2Options
    ignored: tuple[str, ...]
    """The config's keys that have no effect in melbook."""

    def build(self) -> Tacotron2:
        return Tacotron2(self.spec, self.options)


def _interpret(config: dict[str, Any], symbols: Sequence[str] | None, speakers: Sequence[str]) -> MozillaConfig:
    if str(config.get("model", "Tacotron2")).lower() != "tacotron2":
        raise MelbookError(f"model is {config['model']!r}, but only Tacotron2 can be built.")
    if config.get("use_gst"):
        raise MelbookError("use_gst is on, but style tokens are not supported.")
    names = (*_COMMON, *(("attention_heads",) if config.get("attention_type") == "graves" else _ADDITIVE), *_RENAMED)
    values = {_RENAMED.get(name, name): config[name] for name in names if config.get(name) is not None}
    values["alignment"] = "guided" if config.get("ga_alpha") else "none"
    use_phonemes, audio = bool(config.get("use_phonemes")), config.get("audio") or {}
    table = symbols or symbol_table(DEFAULT_CHARACTERS | (config.get("characters") or {}), use_phonemes)
    mode = "mozilla-phonemes" if use_phonemes else "mozilla-characters"
    tokenizer = Tokenizer(mode, tuple(table), marks_ends=use_phonemes and bool(config.get("enable_eos_bos_chars")))
    ignored = [key for key in config if key not in (*names, *_READ_ELSEWHERE)]
    ignored += [f"audio.{key}" for key in audio if key not in MOZILLA_AUDIO_KEYS]
    spec = VoiceSpec(tokenizer, mozilla_settings(audio), tuple(speakers), pitch=False)
    return MozillaConfig(spec, make_options("tacotron2", values), tuple(ignored))


def read_mozilla_config(
    path: PathLike, *, symbols: Sequence[str] | None = None, speakers: Sequence[str] = ("",)
) -> MozillaConfig:
    """Read the JSON config of a Mozilla TTS Tacotron 2, which may have comments.

    The result has the model's `spec` and `options`, the keys that melbook `ignored`, and a method `build()` that makes
    the model. `symbols` replaces the table that the config implies, and `speakers` names the speakers.
    """
    config = read_json(path, comments=True)
    if not isinstance(config, dict) or "r" not in config:
        raise MelbookError(f"{path} is not a Mozilla TTS config: it has no key 'r'.")
    try:
        return _interpret(config, symbols, speakers)
    except MelbookError as error:
        raise MelbookError(f"{path}: {error}") from None
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise MelbookError(f"{path}: a value under 'audio' or 'characters' has the wrong type ({error}).") from error


def _layers() -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each of our modules, the TensorFlow scopes that its variables pass through, and their names."""
    for ours, theirs, depth in (("encoder.convolutions", "encoder", 3), ("postnet", "postnet", 5)):
        for index in range(depth):
            scope = f"{theirs}/(.*/)?convolutions_{index}"
            yield f"{ours}.layers.{index}.conv", f"{scope}/convolution1d", _DENSE
            yield f"{ours}.layers.{index}.norm", f"{scope}/batch_normalization", _NORM
    for index in range(2):
        yield f"decoder.prenet.layers.{index}", f"prenet/linear_layer_{index}/linear_layer", _DENSE
        yield f"decoder.prenet.norms.{index}", f"prenet/linear_layer_{index}/batch_normalization", _NORM
    yield "encoder.forwards", "forward_lstm", _LSTM
    yield "encoder.backwards", "backward_lstm", _LSTM
    yield "decoder.query_rnn", "attention_rnn", _LSTM
    yield "decoder.decoder_rnn", "decoder_rnn", _LSTM
    yield "decoder.projection", "linear_projection", _DENSE
    yield "decoder.stop", "stopnet", _DENSE
    yield "decoder.attention.query", "query_layer", _DENSE
    yield "decoder.attention.key", "inputs_layer", _DENSE
    yield "decoder.attention.score", "v", _DENSE
    yield "decoder.attention.location_conv", "location_conv1d", _DENSE
    yield "decoder.attention.location", "location_dense", _DENSE


def _matching(variables: Mapping[str, Tensor], pattern: str) -> list[str]:
    return [name for name in variables if re.search(rf"(^|/){pattern}(:\d+)?'*$", name)]


def load_variables(model: Tacotron2, variables: Mapping[str, Tensor]) -> None:
    """Match TensorFlow variables by ending and shape. Anything missing, ambiguous or left over is refused."""
    state, unused = model.state_dict(), dict.fromkeys(variables)
    patterns = {"embedding.weight": _EMBEDDING}
    for module, scope, names in _layers():
        patterns |= {f"{module}.{ours}": rf"{scope}(_\d+)?/(.*/)?{theirs}" for ours, theirs in names.items()}
    for key, pattern in patterns.items():
        if key not in state:
            continue
        flip = key != "embedding.weight"  # kernels have all their axes the other way round
        wanted = tuple(state[key].shape)[:: -1 if flip else 1]
        named = _matching(variables, pattern)
        fitting = [name for name in named if tuple(variables[name].shape) == wanted]
        if len(fitting) > 1:
            raise MelbookError(f"It is ambiguous which variable is {key}: {first_few(fitting)}.")
        if not fitting:
            found = (
                f"{named[0]} has the shape {tuple(variables[named[0]].shape)}" if named else "there is no such variable"
            )
            raise MelbookError(
                f"The config needs {key} of shape {wanted}, but {found}. Is it this checkpoint's config?"
            )
        value = variables[fitting[0]]
        state[key] = value.permute(*reversed(range(value.ndim))) if flip else value
        unused.pop(fitting[0])
    if unused:
        raise MelbookError(f"The config has no place for {first_few(unused, 3)}. Is it this checkpoint's config?")
    model.load_state_dict({key: torch.zeros_like(value) if "bias_hh" in key else value for key, value in state.items()})


def import_mozilla(checkpoint: PathLike, config: PathLike, *, symbols: Sequence[str] | None = None) -> Voice:
    """Make a voice from Mozilla TTS's TensorFlow Tacotron 2, without needing TensorFlow.

    `checkpoint` is a `tts_tf_checkpoint_N.pkl`, and `config` is its JSON file. The checkpoint holds no table of
    symbols. Pass `symbols`, in the order of their ids, if it was not trained with the config's.
    """
    stored = read_checkpoint(checkpoint)
    embeddings = _matching(stored.weights, _EMBEDDING) if stored.format == "mozilla-tf" else []
    if not embeddings or not _matching(stored.weights, "attention_rnn/.*"):
        raise MelbookError(
            f"{stored.path} is a {stored.format} checkpoint that does not hold Mozilla's TensorFlow Tacotron 2."
        )
    described = read_mozilla_config(config, symbols=symbols)
    options = described.options
    if changed := [key for key, value in _AS_TENSORFLOW_HAS_IT.items() if getattr(options, key) not in (value, None)]:
        warn(f"Mozilla's TensorFlow model takes no notice of {', '.join(changed)}, so neither does this voice.")
    rows, known = len(stored.weights[embeddings[0]]), len(described.spec.tokenizer.symbols)
    if rows != known:
        raise MelbookError(
            f"{stored.path} was trained on {rows} symbols, but the table has {known}. Supply its symbols: "
            "`melbook checkpoint import-mozilla` takes --symbols FILE, and import_mozilla takes symbols=."
        )
    model = Tacotron2(described.spec, replace(options, **_AS_TENSORFLOW_HAS_IT))
    try:
        load_variables(model, stored.weights)
        model.set_r(int(stored.metadata.get("r") or model.r))
    except MelbookError as error:
        raise MelbookError(f"{stored.path}: {error}") from None
    return Voice(model, contrast=1.0)
