"""What a voice file holds, and the way from each older version to the newest."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict, cast

import torch

from melbook.checkpoint.native import Fields, at_most_parameters, load_native, write_native
from melbook.errors import MelbookError, check_range
from melbook.features.mel import MelSettings
from melbook.files.places import bundled
from melbook.files.sources import local_file
from melbook.files.writing import PathLike
from melbook.speech.models.base import SpeechModel, VoiceSpec
from melbook.speech.models.presets import make_options, model_classes
from melbook.speech.vocoder_file import CREDITS, pack, unpack
from melbook.speech.vocoders import GriffinLim, Vocoder
from melbook.text.tokenizer import Tokenizer

Weights = dict[str, torch.Tensor]
BUNDLED = "bundled"
_LARGEST = {"sample_rate": 384_000, "n_fft": 32_768, "n_mels": 1024}  # no stored tensor vouches for these
_REMEDIES = {
    "melbook": "Use the voice.safetensors of its run.",
    "mozilla-tf": "Convert it: `melbook checkpoint import-mozilla FILE --config JSON --out VOICE`.",
    "other": "Give a voice.safetensors, as train_voice and make_voice write it.",
}


class ModelFields(TypedDict):
    """What it takes to build a model again for its weights."""

    model: str
    """A name in `MODELS`, or `custom`."""
    options: object
    layers: dict[str, str] | None
    """Of a custom model: each layer's class, to tell whether the right code was given."""
    r: int | None
    text: Fields
    mel: Fields
    speakers: tuple[str, ...]
    languages: tuple[str, ...]
    pitch: bool
    credits: str


def _version_1_to_2(fields: Fields, weights: Weights) -> tuple[Fields, Weights]:
    """Version 1 always spoke through Griffin-Lim, predicted no pitch, and kept no custom model's options."""
    changes = {
        "options": None if fields["model"] == "custom" else fields["options"],
        "layers": None,
        "pitch": False,
        "vocoder": pack(GriffinLim()),
    }
    return fields | changes, weights


def _version_2_to_3(fields: Fields, weights: Weights) -> tuple[Fields, Weights]:
    """Until version 3, the mode `phonemes` was CMUdict's, and a voice named a revision of the rules for reading."""
    text = {name: value for name, value in fields["text"].items() if name != "revision"}
    text["mode"] = "cmudict" if text["mode"] == "phonemes" else text["mode"]
    return fields | {"text": text, "credits": CREDITS}, weights


MIGRATIONS = [_version_1_to_2, _version_2_to_3]


def voice_path(source: PathLike) -> Path:
    """The file that `bundled`, a run folder, a path or a URL stands for."""
    path = local_file(source)
    path = path / "voice.safetensors" if path.is_dir() else path
    return bundled("data/base.safetensors") if str(source) == BUNDLED and not path.exists() else path


def credits_of(model: SpeechModel) -> str:
    """The model's own credits, and those of the bundled vocoder, through which any voice may speak."""
    return "\n".join(dict.fromkeys([*model.credits.splitlines(), CREDITS]))


def describe_model(model: SpeechModel) -> ModelFields:
    from melbook.speech.models.custom import is_stock, layers_of, plain_options

    stock = is_stock(model)
    return ModelFields(
        model=model.name if stock else "custom",
        options=plain_options(model.options),
        layers=None if stock else layers_of(model),
        r=getattr(model, "r", None),
        text=asdict(model.spec.tokenizer),
        mel=asdict(model.spec.mel),
        speakers=model.spec.speakers,
        languages=model.spec.languages,
        pitch=model.spec.pitch,
        credits=credits_of(model),
    )


def write_voice(path: PathLike, model: SpeechModel, vocoder: Vocoder, contrast: float) -> None:
    """The vocoder's weights go in too, so that the voice sounds the same when the bundled vocoder is replaced."""
    fields = {**describe_model(model), "contrast": contrast, "vocoder": pack(vocoder)}
    write_native(path, "voice", model.state_dict(), fields)


@torch.random.fork_rng(devices=[])  # the first weights are thrown away, and must not use up the seed
def model_from(fields: ModelFields, weights: Weights, model_class: Callable[..., SpeechModel] | None) -> SpeechModel:
    for name, largest in _LARGEST.items():
        check_range(name, fields["mel"][name], 1, largest)
    text, mel = Tokenizer(**fields["text"]), MelSettings(**fields["mel"])
    spec = VoiceSpec(text, mel, tuple(fields["speakers"]), fields["pitch"], tuple(fields.get("languages", ())))
    if fields["model"] != "custom":
        options = make_options(fields["model"], cast(Fields, fields["options"]))
        with at_most_parameters(sum(tensor.numel() for tensor in weights.values())):
            model = model_classes(fields["model"])[0](spec, options)
    elif model_class is None:
        raise MelbookError(
            "It holds a model of its maker's own, or one whose layers were changed, and no code. If you trust that "
            "code, name it with `--model FILE.py:Class`, or in Python with load_voice(path, model_class=...). A run of "
            "train_voice keeps the file in its folder `code`."
        )
    else:
        from melbook.speech.models.custom import build_custom  # speaking with a stock model needs none of it

        model = build_custom(model_class, spec, fields["options"], fields["layers"])
    if fields["r"] and callable(set_r := getattr(model, "set_r", None)):
        set_r(fields["r"])
    model.load_state_dict(weights)
    model.credits = str(fields.get("credits", ""))
    return model


def read_voice(path: PathLike, model_class: Callable[..., SpeechModel] | None) -> tuple[SpeechModel, Vocoder, float]:
    """The model, the vocoder and the contrast, from a file of any version."""
    path = voice_path(path)
    fields, weights = load_native(path, "voice", MIGRATIONS, _REMEDIES)
    try:
        model = model_from(cast(ModelFields, fields), weights, model_class)
        return model, unpack(fields["vocoder"]), fields["contrast"]
    except MelbookError as error:
        raise MelbookError(f"{path}: {error}") from None
    except (KeyError, TypeError, RuntimeError) as error:
        raise MelbookError(f"{path} does not fit the model that it describes: {str(error)[:300]}") from error
