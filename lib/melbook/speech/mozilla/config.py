"""Build a Tacotron 2 from a Mozilla TTS `config.json`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from melbook.errors import MelbookError
from melbook.features.presets import MOZILLA_AUDIO_KEYS, mozilla_settings
from melbook.files.reading import read_json
from melbook.files.writing import PathLike
from melbook.speech.models.base import VoiceSpec
from melbook.speech.models.presets import make_options
from melbook.speech.models.tacotron2 import Tacotron2
from melbook.speech.models.tacotron_options import Tacotron2Options
from melbook.text.mozilla import DEFAULT_CHARACTERS, symbol_table
from melbook.text.tokenizer import Tokenizer

_COMMON = (
    "r", "gradual_training", "attention_type", "prenet_type", "prenet_dropout", "separate_stopnet",
    "bidirectional_decoder", "use_speaker_embedding",
)  # fmt: skip
_ADDITIVE = (
    "attention_norm",
    "location_attn",
    "windowing",
    "use_forward_attn",
    "transition_agent",
    "forward_attn_mask",
)
_RENAMED = {"lr": "learning_rate", "ga_alpha": "guided_weight"}
_READ_ELSEWHERE = ("model", "audio", "characters", "use_phonemes", "enable_eos_bos_chars")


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
    names = (
        *_COMMON,
        *(("attention_heads",) if config.get("attention_type") == "graves" else _ADDITIVE),
        *_RENAMED,
    )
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
