"""Build a model for a corpus, from random weights or from a base."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import torch

from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import MelbookError, check_choice, first_few, suggestion, warn
from melbook.files.code import FORM, Code, names_code
from melbook.files.writing import PathLike
from melbook.speech.models.autoregressive import AttentionModel
from melbook.speech.models.base import SpeechModel, VoiceSpec
from melbook.speech.models.custom import new_custom
from melbook.speech.models.duration import DurationModel
from melbook.speech.models.presets import MODELS, built_in_parent, make_options, model_classes, preset_values
from melbook.speech.train.bases import Base, load_base
from melbook.speech.train.fine_tuning import fine_tuning_options, set_up_fine_tuning
from melbook.speech.train.transfer import transfer
from melbook.speech.vocoders.source_filter import NARROW, WIDE
from melbook.speech.voice_file import BUNDLED
from melbook.text.espeak import is_english
from melbook.text.tokenizer import Tokenizer
from melbook.training.devices import seed_everything

if TYPE_CHECKING:
    from melbook.runs.run import Run

_FREE_OPTIONS = ("dropout", "_weight", "_emphasis", "learning_rate", "batch_frames")  # endings; these shape no layer


def find_model(name: str | type[SpeechModel], *, run: "Run | None" = None) -> type[SpeechModel]:
    """Return the class of the model `duration`, `transformer` or `tacotron2`, or your own, given as `FILE.py:Class`.

    That file is run. A `run` keeps a copy of it, and of the files beside it that it imports. The copy is then what is
    run, so a resume or a repeat has the same code.

    >>> find_model("duration").__name__
    'DurationModel'
    """
    found = name
    if isinstance(name, str):
        if not names_code(name):
            check_choice("model", name, [*MODELS, FORM])
            return model_classes(name)[0]
        found = Code.at(run.keep_code("model", name) if run else name).load()
    if not (isinstance(found, type) and issubclass(found, SpeechModel)):
        raise MelbookError(f"model is {name}, which is not a subclass of melbook.speech.SpeechModel. Make it one.")
    return found


def _is_built_in(kind: type[SpeechModel]) -> bool:
    return kind.name in MODELS and kind is model_classes(kind.name)[0]


def _tokenizer_from(base: Base, corpus: SpeechCorpus) -> Tokenizer:
    """The base's way of reading and its symbols, with the corpus's language, and any new symbols after the old."""
    old, own = base.model.spec.tokenizer, corpus.tokenizer
    language = own.language or old.language
    if old.mode not in ("espeak", "characters"):
        if language and not is_english(language):
            raise MelbookError(
                f"language is {language}, but the base {base.name} reads only English. Set base to bundled."
            )
        language = old.language
    if own.mode not in ("espeak", old.mode):
        raise MelbookError(f"text_mode is {own.mode}, but the base {base.name} reads otherwise. Leave one of them out.")
    if own.mode != old.mode:
        warn(f"The base reads {old.mode}, so this voice does too.")
    if old.lexicon and language != old.language and old.language:
        warn(f"The base's lexicon is for {old.language}, so it is not used for {language}.")
        old = replace(old, lexicon=())
    old = replace(old, language=language, lexicon=tuple((dict(old.lexicon) | dict(own.lexicon)).items()))
    if own.mode == old.mode and own.symbols[: len(old.symbols)] == old.symbols:
        return replace(old, symbols=own.symbols)
    has_fixed_table = old.mode.startswith("mozilla")
    return old if has_fixed_table else Tokenizer.for_texts(corpus.texts, old.mode, language=language, extends=old)


def suited_to_base(corpus: SpeechCorpus, base: Base) -> SpeechCorpus:
    """Return `corpus` as a model from `base` reads it: with its symbols first, and mel settings that it can take."""
    old, settings = base.model.spec, corpus.settings
    converts = isinstance(base.model, DurationModel) and old.pitch and {old.mel, settings} <= {NARROW, WIDE}
    if settings != old.mel and not converts:
        if settings not in (NARROW, WIDE):
            raise MelbookError(f"The base {base.name} learned other mel settings. Leave mel out, or the base.")
        warn(f"The base can only go on with its own mel settings, at {old.mel.sample_rate} Hz, so this voice has them.")
        settings = old.mel
    return corpus.suited_to(_tokenizer_from(base, corpus), settings, pitch=old.pitch)


def _speakers_from(base: Base, corpus: SpeechCorpus, keep_speakers: bool) -> tuple[tuple[str, ...], list[int | None]]:
    """The new model's speakers, and the row of each in the base."""
    old, new = base.model.spec.speakers, corpus.speakers
    if base.name == BUNDLED:  # a user's speaker who shares a name with one of these is still someone else
        return new, [None] * len(new)
    if len(old) == len(new) == 1 and "" in (*old, *new):
        if old != new:
            warn("The base's speaker is replaced by the corpus's. To keep both, each needs a name in its manifest.")
        return new, [0]
    kept = [name for name in old if name and name not in new and keep_speakers]
    if left := [name or "its unnamed one" for name in old if name not in (*new, *kept)]:
        warn(f"The new voice will not have these speakers of the base: {first_few(left)}.")
    speakers = (*new, *kept)
    return speakers, [old.index(name) if name in old else None for name in speakers]


def _options_from(base: Base, name: str, changes: dict[str, Any]) -> object:
    if name not in ("duration", base.model.name):
        raise MelbookError(f"model is {name}, but the base {base.name} is a {base.model.name}. Leave model out.")
    if name != base.model.name:
        warn(f"The base is a {base.model.name}, so this voice is too.")
    own = asdict(base.model.options)
    for key, value in changes.items():
        if key not in own:
            raise MelbookError(f"The {base.model.name} model has no option {key!r}.{suggestion(key, own)}")
        if value != own[key] and not key.endswith(_FREE_OPTIONS):
            raise MelbookError(f"Option {key} is {value!r}, but the base's is {own[key]!r}. Leave it out, or the base.")
    if "gradual_training" in own:  # it would begin again, from its coarsest step
        own["gradual_training"] = ()
    return make_options(base.model.name, own | changes)


def _measure_speakers(model: SpeechModel, corpus: SpeechCorpus) -> None:
    if isinstance(model, DurationModel) and model.traits is not None:
        model.traits.measure(corpus, model.spec.speakers, model.mel_mean)


def _own_from(kind: type[SpeechModel], parent: SpeechModel, options: dict[str, Any]) -> tuple[SpeechModel, bool]:
    """A subclass's model, with each of its parent's tensors that it has in the same shape, and whether that is all."""
    model = new_custom(kind, parent.spec, asdict(parent.options), options)
    old, fresh = parent.state_dict(), model.state_dict()
    shared = {name: old[name] for name in fresh if name in old and old[name].shape == fresh[name].shape}
    model.load_state_dict(fresh | shared)
    if new := dict.fromkeys(".".join(name.split(".")[:-1][:2]) or name for name in fresh if name not in shared):
        warn(f"The base has no weights for these layers of {kind.__name__}, so they start afresh: {first_few(new)}.")
    return model, not new


def _from_base(
    base: Base, kind: type[SpeechModel], corpus: SpeechCorpus, keep_speakers: bool, options: dict[str, Any]
) -> SpeechModel:
    is_own = not _is_built_in(kind)
    if is_own and not issubclass(kind, parent := type(base.model)):
        raise MelbookError(f"To start from the base {base.name}, {kind.__name__} must subclass {parent.__name__}.")
    old, corpus = base.model, suited_to_base(corpus, base)
    speakers, rows = _speakers_from(base, corpus, keep_speakers)
    known = {key: value for key, value in options.items() if not is_own or hasattr(old.options, key)}
    chosen = _options_from(base, old.name if is_own else kind.name, fine_tuning_options(old, corpus) | known)
    model = type(old)(VoiceSpec(corpus.tokenizer, corpus.settings, speakers, old.spec.pitch), chosen)
    transfer(old, model, rows)
    model, is_whole = _own_from(kind, model, options) if is_own else (model, True)
    model.credits = old.credits
    if isinstance(model, AttentionModel) and isinstance(old, AttentionModel):
        model.set_r(old.r)
    _measure_speakers(model, corpus)
    same_language = corpus.tokenizer.language.split("-")[0] == old.spec.tokenizer.language.split("-")[0]
    set_up_fine_tuning(model, corpus, keep_rate="learning_rate" in options, knows_language=same_language and is_whole)
    return model


def build_model(
    name: str | type[SpeechModel],
    corpus: SpeechCorpus | VoiceSpec,
    *,
    base: Base | PathLike | None = None,
    preset: str = "small",
    keep_speakers: bool = True,
    seed: int = 0,
    **options: Any,
) -> SpeechModel:
    """Make a speech model that is ready to train, with any random weights decided by `seed`.

    - `name` is `duration`, `transformer` or `tacotron2`, or a model of your own, as a class or as `FILE.py:Class`. A
      subclass of a built-in model has that model's presets and options, and can start from a base.
    - `corpus` is the prepared corpus that it will train on, or a `VoiceSpec`. Given a corpus, the model starts out
      knowing its average frame.
    - `base` is a voice whose model is copied, as `load_base` takes or returns it. The copy gains the corpus's symbols
      and speakers, and training settings that suit its size. `keep_speakers` keeps the base's other named speakers.
    - `preset` is `small`, which trains in minutes on a CPU. The two attention models also have `paper`, the published
      size.
    - `options` override the preset. They are the fields of `DurationOptions`, `TransformerOptions` or
      `Tacotron2Options`. With a base, they can change rates and weights, but no layer.

    >>> build_model("duration", VoiceSpec(), width=32).options.width
    32
    """
    kind = find_model(name)
    seed_everything(seed)
    if base:
        if preset != "small":
            raise MelbookError(
                f"preset is {preset}, but a base decides the model's size. Leave preset out, or the base."
            )
        if isinstance(corpus, VoiceSpec):
            raise MelbookError("A model that starts from a base is built for a corpus. Pass one from prepare_corpus.")
        return _from_base(load_base(base), kind, corpus, keep_speakers, options)
    spec = corpus if isinstance(corpus, VoiceSpec) else VoiceSpec.of(corpus)
    family = built_in_parent(kind)
    if not family and preset != "small":
        raise MelbookError(f"preset is {preset}, but {kind.__name__} has no presets. Leave it out.")
    values = preset_values(family, preset, options, spec.pitch) if family else {}
    if _is_built_in(kind):
        model = kind(spec, make_options(kind.name, values | options))
    else:
        model = new_custom(kind, spec, values, options)
    if isinstance(corpus, SpeechCorpus):
        sample = range(0, len(corpus), max(1, len(corpus) // 200))
        model.mel_mean.copy_(torch.cat([corpus.mel(index).values for index in sample]).mean(dim=0))
        _measure_speakers(model, corpus)
    return model
