"""A voice: a front end, a model and a vocoder in a row."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from melbook.errors import MelbookError, check_range, first_few, suggestion, warn
from melbook.features.harmonics import pitch_from_mel
from melbook.features.mel import Mel
from melbook.features.pitch import Pitch, shift_pitch
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.speech.models.base import SpeechModel, Synthesis
from melbook.speech.vocoder_file import load_vocoder
from melbook.speech.vocoders import Vocoder
from melbook.speech.vocoders.source_filter import NARROW, WIDE
from melbook.speech.voice_file import read_voice, write_voice
from melbook.text.espeak import INLINE_IPA
from melbook.text.sentences import split_sentences
from melbook.text.tokenizer import Tokens
from melbook.training.devices import choose_device

PAUSE_SECONDS = 0.25
PEAK = 0.98
SLOWEST, FASTEST = 0.25, 4
_SENTENCES_AT_ONCE = 16


def _reading_problems(sentences: Sequence[Tokens], unspoken: Sequence[str]) -> list[str]:
    found = [f"This voice cannot speak, and left out: {' '.join(unspoken)}"] if unspoken else []
    if near := dict(pair for tokens in sentences for pair in tokens.substituted):
        found.append(f"This voice never learned some sounds, and said {first_few(map(' as '.join, near.items()))}.")
    return found


@dataclass(frozen=True, eq=False)
class Speech:
    """The result of `Voice.speak`. A text is spoken in pieces, which are usually its sentences."""

    audio: Audio
    """The sound of the whole text."""
    sentences: tuple[Synthesis, ...]
    """What the model made for each piece."""
    tokens: tuple[Tokens, ...]
    """The tokens of each piece."""
    unspoken: tuple[str, ...]
    """The characters that could not be spoken, and were left out."""

    def problems(self) -> list[str]:
        """Return a message for each thing that went wrong, such as a character left out or a sentence cut off."""
        found = _reading_problems(self.tokens, self.unspoken)
        if endless := [number for number, each in enumerate(self.sentences, 1) if each.ended == "limit"]:
            found.append(f"Sentence {first_few(endless)} ran to the step limit, and was cut off.")
        return found


def with_contrast(mel: Mel, contrast: float) -> Mel:
    """Stretch each frame's shape away from the average one. A model trained on L1 hedges towards that average."""
    departure = mel.values - mel.values.mean(dim=0)
    return Mel(mel.values + (contrast - 1) * (departure - departure.mean(dim=1, keepdim=True)), mel.settings)


class Voice:
    """A speech model and a vocoder, which together turn text into sound. `load_voice` opens a saved one.

    `vocoder` is a `Vocoder`, or anything that `load_vocoder` takes. By default a model that predicts pitch gets the
    bundled vocoder, and any other gets Griffin-Lim. `contrast`, from 0.5 to 2, sharpens the model's mel before the
    vocoder gets it, and 1 leaves the mel as it is.

    >>> voice = Voice(build_model("duration", VoiceSpec(pitch=True)))  # untrained, so it says no words
    >>> voice.vocoder.name, voice.speak("Hello.").audio.sample_rate
    ('source-filter', 16000)
    """

    def __init__(self, model: SpeechModel, *, contrast: float = 1.2, vocoder: Vocoder | PathLike | None = None) -> None:
        check_range("contrast", contrast, 0.5, 2)
        if vocoder is None:
            vocoder = "bundled" if model.spec.pitch and model.spec.mel in (NARROW, WIDE) else "griffin-lim"
        self.model, self.contrast = model.eval(), contrast
        self.vocoder = vocoder if isinstance(vocoder, Vocoder) else load_vocoder(vocoder)
        if problem := self.vocoder.refusal(model.spec.mel):
            raise MelbookError(problem)

    def __repr__(self) -> str:
        spec = self.model.spec
        return f"Voice({self.model.name}, {spec.tokenizer.mode}, {self.vocoder.name}, {len(spec.speakers)} speaker(s))"

    def _read_sentences(self, text: str) -> tuple[list[tuple[str, Tokens]], tuple[str, ...]]:
        tokenizer = self.model.spec.tokenizer
        whole = tokenizer.encode(text)
        if not tokenizer.front_end.reads_ipa and INLINE_IPA.search(text):
            warn("Only eSpeak voices read [[ ipa ]], so this one takes it for plain text. Respell the word instead.")
        sentences = []
        for sentence in split_sentences(text):
            with suppress(MelbookError):  # only punctuation, or characters that are already listed as unspoken
                sentences.append((sentence, whole if sentence == text else tokenizer.encode(sentence)))
        return sentences, whole.unspoken

    def read(self, text: str) -> tuple[list[Tokens], tuple[str, ...]]:
        """Return the `Tokens` of each sentence of `text`, and the characters that cannot be spoken."""
        sentences, unspoken = self._read_sentences(text)
        return [tokens for _, tokens in sentences], unspoken

    def show(self, text: str) -> str:
        """Return how `text` would be read: for each sentence, a line of its words and a line of their sounds."""
        tokenizer, lines = self.model.spec.tokenizer, []
        sentences, unspoken = self._read_sentences(text)
        joint = " " if tokenizer.mode == "cmudict" else ""  # CMUdict's names for sounds have several letters
        for sentence, tokens in sentences:
            sounds = joint.join(tokens.symbols[1:-1] if tokenizer.marks_ends else tokens.symbols)
            lines += [tokenizer.words(sentence), "  " + re.sub(r"([,.!?])(?=\S)", r"\1 ", sounds)]
        return "\n".join([*lines, *_reading_problems([tokens for _, tokens in sentences], unspoken)])

    def _speaker_id(self, speaker: str | None) -> int:
        speakers = [unicodedata.normalize("NFC", name) for name in self.model.spec.speakers]
        speaker = speaker and unicodedata.normalize("NFC", speaker)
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

    def vocode(self, mel: Mel, *, seed: int = 0, pitch: Pitch | None = None, semitones: float = 0.0) -> Audio:
        """Turn one of this voice's mels into sound, raised by `semitones`. Without `pitch`, that is estimated."""
        mel.settings.check_matches(self.model.spec.mel)
        mel = with_contrast(mel, self.contrast)
        if semitones:
            mel, pitch = shift_pitch(mel, pitch or pitch_from_mel(mel), semitones)
        samples = self.vocoder.render(mel, pitch, seed=seed)
        return Audio(samples * min(1.0, PEAK / max(float(np.abs(samples).max()), 1e-9)), mel.settings.sample_rate)

    def speak(
        self,
        text: str,
        *,
        speed: float = 1.0,
        pitch: float = 0.0,
        speaker: str | None = None,
        seed: int = 0,
        quiet: bool = False,
    ) -> Speech:
        """Speak a text of any length. Each of the result's `problems()` is a warning too, unless `quiet`.

        `speed` runs from 0.25 to 4, where 2 is twice as fast. `pitch` raises the voice by -12 to 12 semitones.
        `speaker` is a name, for a voice that has several. `seed` decides the noise.
        """
        check_range("speed", speed, SLOWEST, FASTEST)
        check_range("pitch", pitch, -12, 12)
        sentences, unspoken = self.read(text)
        if self.model.training:
            self.model.eval()
        results = tuple(self._synthesise(sentences, self._speaker_id(speaker), speed, seed))
        rate, pieces = self.model.spec.mel.sample_rate, []
        for tokens, result in zip(sentences, results, strict=True):
            pause = PAUSE_SECONDS / speed * (tokens.symbols[-2:-1] != (",",))
            sound = self.vocode(result.mel, seed=seed, pitch=result.pitch, semitones=pitch)
            pieces += [sound.mono(), np.zeros(round(pause * rate), np.float32)]
        speech = Speech(Audio(np.concatenate(pieces[:-1]), rate), results, tuple(sentences), unspoken)
        for problem in () if quiet else speech.problems():
            warn(problem)
        return speech

    def save(self, path: PathLike) -> Path:
        """Write one versioned, checksummed file that holds all three parts, and return its path."""
        write_voice(path, self.model, self.vocoder, self.contrast)
        return Path(path)


def load_voice(
    path: PathLike,
    *,
    device: str | torch.device = "cpu",
    model_class: Callable[..., SpeechModel] | None = None,
    vocoder: Vocoder | PathLike | None = None,
    lexicon: PathLike | None = None,
) -> Voice:
    """Open a voice. `path` is a voice file, a run folder that holds one, or `bundled`.

    - `device` is where the model runs, such as `cpu` or `cuda`.
    - `vocoder` replaces the vocoder that is stored in the file.
    - `lexicon` is a file of pronunciations, which add to those that the voice was trained with.
    - `model_class` is needed for a model of your own, since a voice file holds no code. It is called with the
      `VoiceSpec`, and with the stored `options` if it has a parameter of that name.

    >>> from melbook.media import write_audio
    >>> speech = load_voice("bundled").speak("Good morning.", speaker="ljspeech")
    >>> speech.audio.sample_rate
    16000
    >>> write_audio("morning.wav", speech.audio)
    """
    chosen = choose_device(device)
    model, own_vocoder, contrast = read_voice(path, model_class)
    if lexicon is not None:
        model.spec = replace(model.spec, tokenizer=model.spec.tokenizer.with_lexicon(lexicon))
    return Voice(model.to(chosen), contrast=contrast, vocoder=own_vocoder if vocoder is None else vocoder)
