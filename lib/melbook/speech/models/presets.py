"""The models by name, and their sizes."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, get_args

from melbook import speech
from melbook.errors import MelbookError, check_choice, check_fields, check_range
from melbook.speech.models.base import SpeechModel

# By name, so that speaking with one model does not import the others.
MODELS = {
    "duration": ("DurationModel", "DurationOptions"),
    "transformer": ("TransformerTTS", "TransformerOptions"),
    "tacotron2": ("Tacotron2", "Tacotron2Options"),
}
_SMALL_ATTENTION = {
    "r": 3, "alignment": "aligner", "hard_attention": True, "windowing": True, "prenet_widths": (32, 8),
    "postnet_width": 64, "postnet_depth": 2, "postnet_dropout": 0.0, "learning_rate": 3e-3, "batch_frames": 2400,
}  # fmt: skip
PRESETS: dict[str, dict[str, dict[str, object]]] = {
    "duration": {"small": {}},
    "transformer": {
        "small": _SMALL_ATTENTION | {
            "width": 128, "heads": 2, "hidden": 256, "encoder_depth": 1, "decoder_depth": 3, "dropout": 0.0,
            "steering_layers": 3, "recency_bias": True, "learning_rate": 4e-3,
        },
        "paper": {"prenet_dropout_at_synthesis": True},
    },
    "tacotron2": {
        "small": _SMALL_ATTENTION | {
            "width": 128, "encoder_dropout": 0.15, "query_width": 128, "decoder_width": 256, "attention_width": 48,
            "location_filters": 16, "location_kernel": 7,
        },
        "paper": {"prenet_dropout_at_synthesis": True, "learning_rate": 1e-3},
    },
}  # fmt: skip
_SMALL_WITH_PITCH: dict[str, dict[str, object]] = {
    "duration": {"width": 128, "encoder_dropout": 0.15, "decoder_dropout": 0.0, "learning_rate": 4e-3},
}
"""What the small presets change for a model that predicts pitch, which Muon trains."""


def model_classes(name: str) -> tuple[type[SpeechModel], type]:
    """The class of a model in `MODELS`, and that of its options."""
    check_choice("model", name, MODELS)
    model, options = (getattr(speech, each) for each in MODELS[name])
    return model, options


def built_in_parent(model_class: type[SpeechModel]) -> str | None:
    """The name in `MODELS` of this class or of one that it extends, whatever it calls itself."""
    ancestors = {each.__name__ for each in model_class.__mro__ if each.__module__.startswith("melbook.")}
    return next((name for name, (known, _) in MODELS.items() if known in ancestors), None)


def options_class(model_class: Any) -> type | None:
    """The dataclass that the parameter `options` names by its annotation or default, here or in a parent class."""
    for each in getattr(model_class, "__mro__", [model_class]):
        with suppress(KeyError, ValueError, NameError):
            parameter = inspect.signature(each, eval_str=True).parameters["options"]
            for kind in (parameter.annotation, *get_args(parameter.annotation), type(parameter.default)):
                if isinstance(kind, type) and is_dataclass(kind):
                    return kind
    return None


def make_options(name: str, values: Mapping[str, Any]) -> Any:
    """A built-in model's options, with unknown names and wrong types refused."""
    check_fields(f"The {name} model", model_classes(name)[1], values)
    for key, value in values.items():
        if key.endswith(("width", "kernel", "hidden", "filters", "rate", "frames")) and not value > 0:
            raise MelbookError(f"Option {key} must be above zero, not {value!r}.")
        if key == "critic_weight":
            check_range("Option critic_weight", value, 0, 10)
    return model_classes(name)[1](**values)


def preset_values(name: str, preset: str, options: Mapping[str, Any], pitch: bool) -> dict[str, Any]:
    """The preset, less those of its choices that the caller's own options rule out."""
    check_choice(f"The preset of {name}", preset, PRESETS[name])
    values = dict(PRESETS[name][preset])
    if pitch and preset == "small":
        values |= _SMALL_WITH_PITCH.get(name, {})
    is_graves = options.get("attention_type") == "graves"
    moves_itself = is_graves or options.get("use_forward_attn") or options.get("windowing") is False
    if moves_itself or options.get("alignment", "aligner") != "aligner":
        values.pop("hard_attention", None)
    if is_graves:
        values.pop("windowing", None)
    if options.get("prenet_dropout") is False:
        values.pop("prenet_dropout_at_synthesis", None)
    return values
