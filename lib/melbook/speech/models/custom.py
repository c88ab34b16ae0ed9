"""Models whose code is not melbook's: how to tell one, and how to build it again for its stored weights."""

import inspect
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass
from types import SimpleNamespace
from typing import get_args

import torch
from torch import nn

from melbook.checkpoint.values import encode
from melbook.errors import MelbookError, first_few, warn
from melbook.speech.models.base import SpeechModel, VoiceSpec
from melbook.speech.models.presets import MODELS, model_classes


def layers_of(model: nn.Module) -> dict[str, str]:
    """The name of each layer's class."""
    return {name: type(layer).__name__ for name, layer in model.named_modules() if name}


def _blueprint(model: nn.Module) -> object:
    layers = [(type(layer), layer.extra_repr(), "forward" in vars(layer)) for layer in model.modules()]
    return layers, {name: value.shape for name, value in model.state_dict().items()}


def is_stock(model: SpeechModel) -> bool:
    """Whether the model's name and options build this very network, with no layer swapped, added or taken out."""
    if model.name not in MODELS or (type(model), type(model.options)) != model_classes(model.name):
        return False
    with torch.random.fork_rng(devices=[]):
        return _blueprint(model) == _blueprint(type(model)(model.spec, model.options))


def plain_options(options: object) -> object:
    """Options as a file holds them: a dataclass or a namespace becomes a dict."""
    if is_dataclass(options) and not isinstance(options, type):
        options = asdict(options)
    elif isinstance(options, SimpleNamespace | Namespace):
        options = vars(options)
    try:
        encode(options, {}, "options")
    except MelbookError as error:
        warn(f"{error} The voice has no options, so its model_class must supply them.")
        return None
    return options


class _Options(dict[str, object]):
    """Stored options whose class is not known. They can be read by key or by attribute."""

    def __init__(self, values: dict[str, object]) -> None:
        super().__init__(values)
        self.__dict__ = self


def _typed_options(values: object, parameter: inspect.Parameter) -> object:
    """`values` in the dataclass that the parameter's annotation or default names, or in a built-in model's."""
    if not isinstance(values, dict):
        return values
    named = (parameter.annotation, *get_args(parameter.annotation), type(parameter.default))
    for kind in (*named, *(options for _, options in map(model_classes, MODELS))):
        if isinstance(kind, type) and is_dataclass(kind) and {field.name for field in fields(kind)} == set(values):
            return kind(**values)
    return _Options(values)


def build_custom(
    model_class: Callable[..., SpeechModel], spec: VoiceSpec, options: object, layers: dict[str, str] | None
) -> SpeechModel:
    """Call `model_class`, and refuse its result unless it has the stored options and layers."""
    parameter = inspect.signature(model_class).parameters.get("options")
    if options is None or parameter is None:
        model = model_class(spec)
    else:
        model = model_class(spec, options=_typed_options(options, parameter))
    if options is not None and plain_options(model.options) != options:
        raise MelbookError(f"It was saved with the options {options}. Give the model's class a parameter `options`.")
    if layers and (differing := sorted({name for name, _ in layers.items() ^ layers_of(model).items()})):
        listed = first_few(f"{name} was {layers.get(name, 'absent')}" for name in differing)
        raise MelbookError(
            f"The model's class builds other layers than were saved: {listed}. Give one that builds those."
        )
    return model
