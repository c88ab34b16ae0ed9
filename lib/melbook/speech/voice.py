"""A trained model as something that speaks, and the file that holds it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from melbook.checkpoint.native import write_native
from melbook.checkpoint.reader import read_checkpoint
from melbook.errors import MelbookError, check_range, first_few, suggestion, warn
from melbook.features.inversion import griffin_lim
from melbook.features.mel import Mel, MelSettings
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.speech.autoregressive import AttentionModel
from melbook.speech.model import SpeechModel, Synthesis, VoiceSpec
from melbook.speech.presets import MODELS, make_options
from melbook.text.sentences import split_sentences
from melbook.text.tokenizer import Tokenizer, Tokens
from melbook.training.devices import choose_device

_PAUSE_SECONDS = 0.25
_SENTENCES_AT_ONCE = 16
_PEAK = 0.98


@dataclass(frozen=True, eq=False)
class Speech:
    """A spoken text. `sentences` and `tokens` have an item for each piece that the text was cut into."""

    audio: Audio
    sentences: tuple[Synthesis, ...]
    tokens: tuple[Tokens, ...]
    unspoken: tuple[str, ...]

    def problems(self) -> list[str]:
        found = [f"This voice cannot speak, and left out: {' '.join(self.unspoken)}"] if self.unspoken else []
        if endless := [number for number, each in enumerate(self.sentences, 1) if each.ended == "limit"]:
            found.append(f"Sentence {first_few(endless)} ran to the step limit, and was cut off.")
        return found


def _with_contrast(mel: Mel, contrast: float) -> Mel:
    """Stretch each frame's shape away from the average one. A model trained on L1 hedges towards that average."""
    departure = mel.values - mel.values.mean(dim=0)
    return Mel(mel.values + (contrast - 1) * (departure - departure.mean(dim=1, keepdim=True)), mel.settings)


class Voice:
    """Text to sound, through a model and Griffin-Lim. `contrast` 1 leaves the model's mel as it is."""

    def __init__(self, model: SpeechModel, *, contrast: float = 1.2) -> None:
        check_range("contrast", contrast, 0.5, 2)
        self.model, self.contrast = model.eval(), contrast

    def __repr__(self) -> str:
        return f"Voice({self.model.name}, {self.model.spec.tokenizer.mode}, {len(self.model.spec.speakers)} speaker(s))"

    def read(self, text: str) -> tuple[list[Tokens], tuple[str, ...]]:
        """The tokens of each sentence, and the characters that cannot be spoken. Nothing to say is an error."""
        tokenizer = self.model.spec.tokenizer
        unspoken = tokenizer.encode(text).unspoken
        sentences = []
        for sentence in split_sentences(text):
            try:
                sentences.append(tokenizer.encode(sentence))
            except MelbookError:  # only punctuation, or characters that are already listed in `unspoken`
                continue
        return sentences, unspoken

    def _speaker_id(self, speaker: str | None) -> int:
        speakers = self.model.spec.speakers
        if speaker is None and len(speakers) > 1:
            warn(
                f"This voice has {len(speakers)} speakers ({first_few(speakers)}); none was named, so the first speaks."
            )
        if speaker is not None and speaker not in speakers:
            known = first_few(speakers, 10) or "one, with no name"
            raise MelbookError(
                f"There is no speaker {speaker!r}. This voice has: {known}.{suggestion(speaker, speakers)}"
            )
        return 0 if speaker is None else speakers.index(speaker)

    def _synthesise(self, sentences: list[Tokens], speaker: int, speed: float, seed: int) -> Iterator[Synthesis]:
        for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
            ids = [tokens.ids for tokens in sentences[first : first + _SENTENCES_AT_ONCE]]
            yield from self.model.synthesise(ids, speakers=[speaker] * len(ids), speed=speed, seed=seed)

    def vocode(self, mel: Mel, *, seed: int = 0) -> Audio:
        """The sound of one of this voice's mels."""
        mel.settings.check_matches(self.model.spec.mel)
        samples = griffin_lim(_with_contrast(mel, self.contrast), seed=seed)
        return Audio(samples * min(1.0, _PEAK / max(float(np.abs(samples).max()), 1e-9)), mel.settings.sample_rate)

    def speak(
        self, text: str, *, speed: float = 1.0, speaker: str | None = None, seed: int = 0, quiet: bool = False
    ) -> Speech:
        """Speak a text of any length. Each of the result's `problems()` is a warning too, unless `quiet`."""
        check_range("speed", speed, 0.25, 4)
        sentences, unspoken = self.read(text)
        self.model.eval()
        results = tuple(self._synthesise(sentences, self._speaker_id(speaker), speed, seed))
        rate, pieces = self.model.spec.mel.sample_rate, []
        for tokens, result in zip(sentences, results, strict=True):
            pause = _PAUSE_SECONDS / speed * (tokens.symbols[-2:-1] != (",",))
            pieces += [self.vocode(result.mel, seed=seed).mono(), np.zeros(round(pause * rate), np.float32)]
        speech = Speech(Audio(np.concatenate(pieces[:-1]), rate), results, tuple(sentences), unspoken)
        for problem in () if quiet else speech.problems():
            warn(problem)
        return speech

    def save(self, path: PathLike) -> Path:
        """One versioned, checksummed file with the weights, options, symbols, speakers and mel settings."""
        model, spec = self.model, self.model.spec
        is_builtin = type(model) is MODELS.get(model.name, (None,))[0]
        fields = {
            "model": model.name if is_builtin else "custom",
            "options": asdict(model.options) if is_builtin else {},
            "r": getattr(model, "r", None),
            "text": asdict(spec.tokenizer),
            "mel": asdict(spec.mel),
            "speakers": spec.speakers,
            "contrast": self.contrast,
        }
        write_native(path, "voice", model.state_dict(), fields)
        return Path(path)


def _rebuild(fields: dict[str, Any], model_class: Any) -> SpeechModel:
    spec = VoiceSpec(Tokenizer(**fields["text"]), MelSettings(**fields["mel"]), tuple(fields["speakers"]))
    name = fields["model"]
    model = model_class(spec) if name == "custom" else MODELS[name][0](spec, make_options(name, fields["options"]))
    if isinstance(model, AttentionModel):
        model.set_r(fields.get("r") or model.r)
    return model


def load_voice(path: PathLike, *, device: str | torch.device = "cpu", model_class: Any = None) -> Voice:
    """Open a voice file, or the one in a run folder.

    A file holds no code, so the voice of a model of your own needs `model_class`, which is called with the `VoiceSpec`.
    """
    chosen = choose_device(device)
    stored = read_checkpoint(Path(path) / "voice.safetensors" if Path(path).is_dir() else path)
    if stored.format != "melbook-voice":
        hints = {
            "melbook": " Use the voice.safetensors of its run.",
            "mozilla-tf": " `melbook checkpoint import-mozilla` converts it.",
        }
        raise MelbookError(
            f"{stored.path} is a {stored.format} checkpoint, not a melbook voice.{hints.get(stored.format, '')}"
        )
    if stored.metadata.get("model") == "custom" and model_class is None:
        raise MelbookError(
            f"{stored.path} holds a model of its maker's own. In Python: load_voice(path, model_class=...)."
        )
    try:
        with torch.random.fork_rng(
            devices=[]
        ):  # the first weights are thrown away, and must not use up the caller's seed
            model = _rebuild(stored.metadata, model_class)
        model.load_state_dict(stored.weights)
        return Voice(model.to(chosen), contrast=stored.metadata["contrast"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise MelbookError(f"{stored.path} does not fit the model that it describes: {str(error)[:300]}") from error
