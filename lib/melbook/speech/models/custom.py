"""Models whose code is not melbook's: how to tell one, and how to build it, new or for its stored weights."""

import inspect
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import MISSING, asdict, fields, is_dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn

from melbook.checkpoint.values import encode
from melbook.errors import MelbookError, check_fields, first_few, warn
from melbook.speech.models.base import SpeechModel, VoiceSpec
from melbook.speech.models.presets import MODELS, built_in_parent, make_options, model_classes, options_class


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


def _typed_options(values: object, model_class: Callable[..., SpeechModel]) -> object:
    """`values` in the dataclass that the model's class names, or in a built-in model's."""
    if not isinstance(values, dict):
        return values
    for kind in (options_class(model_class), *(options for _, options in map(model_classes, MODELS))):
        if kind and {field.name for field in fields(kind)} == set(values):
            return kind(**values)
    return _Options(values)


def _takes_options(model_class: Callable[..., SpeechModel]) -> bool:
    return "options" in inspect.signature(model_class).parameters


def new_custom(
    model_class: type[SpeechModel], spec: VoiceSpec, inherited: Mapping[str, Any], given: Mapping[str, Any]
) -> SpeechModel:
    """A model with the `given` options. If its options extend a built-in model's, the rest are `inherited`."""
    name, kind, family = model_class.__name__, options_class(model_class), built_in_parent(model_class)
    if not _takes_options(model_class):
        if given or family:  # it would not get its parent's preset, and so be another size
            raise MelbookError(f"{name} must take options: write `def __init__(self, spec, options)`, and use them.")
        return model_class(spec)
    if kind is None:
        is_needed = given or inspect.signature(model_class).parameters["options"].default is inspect.Parameter.empty
        return model_class(spec, options=_Options(dict(given))) if is_needed else model_class(spec)
    check_fields(name, kind, given)
    values = dict(given)
    if family and issubclass(kind, parent := model_classes(family)[1]):
        declared = {key for each in kind.__mro__[: kind.__mro__.index(parent)] for key in inspect.get_annotations(each)}
        values = {key: value for key, value in inherited.items() if key not in declared} | values
        make_options(family, {key: value for key, value in values.items() if key not in declared})
    for field in fields(kind):
        if field.name not in values and field.default is field.default_factory is MISSING:
            raise MelbookError(f"The option {field.name} of {name} has no default. Give it one, or set it in options.")
    return model_class(spec, options=kind(**values))


def build_custom(
    model_class: Callable[..., SpeechModel], spec: VoiceSpec, options: object, layers: dict[str, str] | None
) -> SpeechModel:
    """Call `model_class`, and refuse its result unless it has the stored options and layers."""
    if options is None or not _takes_options(model_class):
        model = model_class(spec)
    else:
        model = model_class(spec, options=_typed_options(options, model_class))
    if options is not None and plain_options(model.options) != options:
        raise MelbookError(f"It was saved with the options {options}. Give the model's class a parameter `options`.")
    if layers and (differing := sorted({name for name, _ in layers.items() ^ layers_of(model).items()})):
        listed = first_few(f"{name} was {layers.get(name, 'absent')}" for name in differing)
        raise MelbookError(
            f"The model's class builds other layers than were saved: {listed}. Give one that builds those."
        )
    return model
