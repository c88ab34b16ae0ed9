"""A voice: a front end, a model and a vocoder in a row."""

import copy
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from melbook.errors import MelbookError, check_range, counted, first_few, suggestion, warn
from melbook.features.harmonics import pitch_from_mel
from melbook.features.mel import Mel
from melbook.features.pitch import Pitch, shift_pitch
from melbook.files.code import Code
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.speech.models.base import SpeechModel
from melbook.speech.models.duration import DurationModel
from melbook.speech.spoken import Speech, SpokenSentence, frame_words, reading_problems
from melbook.speech.vocoder_file import load_vocoder
from melbook.speech.vocoders import Vocoder
from melbook.speech.vocoders.source_filter import NARROW, WIDE
from melbook.speech.voice_file import read_voice, write_voice
from melbook.text.directions import Sentence, is_ssml, read_sentences
from melbook.text.espeak import INLINE_IPA
from melbook.text.tokenizer import Tokens
from melbook.training.devices import choose_device

PAUSE_SECONDS = 0.25
PEAK = 0.98
SLOWEST, FASTEST = 0.25, 4
_UNDIRECTED = (
    "Only a duration model that predicts pitch follows stress and SSML's directions, so the words are just read."
)


def _signs(characters: Iterable[str]) -> list[str]:
    """What is lost with a sentence that cannot be spoken. Punctuation alone is no loss."""
    return [each for each in dict.fromkeys(characters) if unicodedata.category(each)[0] not in "PZC"]


def _unclipped(samples: np.ndarray) -> np.ndarray:
    return samples * min(1.0, PEAK / max(float(np.abs(samples).max()), 1e-9))


def with_contrast(mel: Mel, contrast: float) -> Mel:
    """Stretch each frame's shape away from the average one. A model trained on L1 hedges towards that average."""
    departure = mel.values - mel.values.mean(dim=0)
    return Mel(mel.values + (contrast - 1) * (departure - departure.mean(dim=1, keepdim=True)), mel.settings)


class Voice:
    """A speech model and a vocoder, which together turn text into sound. `load_voice` opens a saved one.

    `vocoder` is a `Vocoder`, or anything that `load_vocoder` takes. By default a model that predicts pitch gets the
    bundled vocoder, and any other gets Griffin-Lim. `contrast`, from 0.5 to 2, sharpens the model's mel before the
    vocoder gets it, and 1 leaves the mel as it is. The default is 1.2. A model with a formant postfilter, such as one
    from the bundled base, gets 1.07, and its bundled vocoder does no matching.

    >>> voice = Voice(build_model("duration", VoiceSpec(pitch=True)))  # untrained, so it says no words
    >>> voice.vocoder.name, voice.speak("Hello.").audio.sample_rate
    ('source-filter', 16000)
    """

    judgement: Any = None
    """How good the voice is, if `make_voice` has just made it. It is not stored in the voice's file."""

    def __init__(
        self, model: SpeechModel, *, contrast: float | None = None, vocoder: Vocoder | PathLike | None = None
    ) -> None:
        has_postfilter = isinstance(model, DurationModel) and model.emphasis is not None
        if contrast is None:
            contrast = 1.07 if has_postfilter else 1.2
        check_range("contrast", contrast, 0.5, 2)
        if vocoder is None:
            vocoder = "bundled" if model.spec.pitch and model.spec.mel in (NARROW, WIDE) else "griffin-lim"
        self.model, self.contrast = model.eval(), contrast
        self.vocoder = vocoder if isinstance(vocoder, Vocoder) else load_vocoder(vocoder)
        if has_postfilter and vocoder == "bundled":
            self.vocoder.options["matching_rounds"] = 0
        if problem := self.vocoder.refusal(model.spec.mel):
            raise MelbookError(problem)

    def __repr__(self) -> str:
        spec = self.model.spec
        speakers = counted(len(spec.speakers), "speaker")
        return f"Voice({self.model.name}, {spec.tokenizer.mode}, {self.vocoder.name}, {speakers})"

    def _encode(self, text: str | Iterable[str]) -> Iterator[tuple[Sentence, Tokens]]:
        """Each sentence with its tokens. One that has nothing to say has no ids, and it is an error if all are so."""
        tokenizer, is_silent = self.model.spec.tokenizer, True
        refusal: MelbookError | None = None
        reads_ipa = tokenizer.front_end.reads_ipa
        notes: tuple[str, ...] = ()
        for sentence in read_sentences(text, tokenizer.language, reads_ipa=reads_ipa):
            notes += sentence.notes
            if sentence.directions and not (isinstance(self.model, DurationModel) and self.model.spec.pitch):
                sentence, notes = Sentence(sentence.text), (*notes, _UNDIRECTED)
            if not reads_ipa and INLINE_IPA.search(sentence.text):
                warn("Only eSpeak voices read [[ ipa ]], so this one takes it for plain text. Respell the word.")
            try:
                tokens, is_silent = tokenizer.encode(sentence.text), False
                tokens, notes = replace(tokens, doubts=(*notes, *tokens.doubts)), ()
            except MelbookError as error:
                tokens, refusal = Tokens((), (), tuple(_signs(sentence.text))), refusal or error
            yield sentence, tokens
        if is_silent:
            raise refusal or MelbookError("The text is empty: there is nothing to say.")

    def _read_sentences(self, text: str) -> tuple[list[tuple[Sentence, Tokens]], tuple[str, ...]]:
        sentences = list(self._encode(text))
        unspoken = dict.fromkeys(character for _, tokens in sentences for character in tokens.unspoken)
        return [(sentence, tokens) for sentence, tokens in sentences if tokens.ids], tuple(unspoken)

    def read(self, text: str) -> tuple[list[Tokens], tuple[str, ...]]:
        """Return the `Tokens` of each sentence of `text`, and the characters that cannot be spoken."""
        sentences, unspoken = self._read_sentences(text)
        return [tokens for _, tokens in sentences], unspoken

    def show(self, text: str) -> str:
        """Return how `text` would be read: for each sentence, its words, their sounds, and any directions."""
        tokenizer, lines = self.model.spec.tokenizer, []
        sentences, unspoken = self._read_sentences(text)
        joint = " " if tokenizer.mode == "cmudict" else ""  # CMUdict's names for sounds have several letters
        for sentence, tokens in sentences:
            sounds = joint.join(tokens.symbols[1:-1] if tokenizer.marks_ends else tokens.symbols)
            lines += [tokenizer.words(sentence.text), "  " + re.sub(r"([,.!?])(?=\S)", r"\1 ", sounds)]
            lines += [f"  - {each}" for each in sentence.describe()]
        return "\n".join([*lines, *reading_problems([tokens for _, tokens in sentences], unspoken)])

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

    def for_speaker(self, speaker: str | None) -> "Voice":
        """Return this voice as it reads for `speaker`, who may have a language of their own. It shares the weights."""
        spec = self.model.spec
        language = spec.languages[self._speaker_id(speaker or spec.speakers[0])] if spec.languages else None
        if language in (None, spec.tokenizer.language):
            return self
        other = copy.copy(self)
        other.model = copy.copy(self.model)
        other.model.spec = replace(spec, tokenizer=replace(spec.tokenizer, language=language))
        return other

    def vocode(self, mel: Mel, *, seed: int = 0, pitch: Pitch | None = None, semitones: float = 0.0) -> Audio:
        """Turn one of this voice's mels into sound, raised by `semitones`. Without `pitch`, that is estimated."""
        mel.settings.check_matches(self.model.spec.mel)
        mel = with_contrast(mel, self.contrast)
        if semitones:
            mel, pitch = shift_pitch(mel, pitch or pitch_from_mel(mel), semitones)
        return Audio(_unclipped(self.vocoder.render(mel, pitch, seed=seed)), mel.settings.sample_rate)

    def _say(
        self, sentence: Sentence, tokens: Tokens, pause: int, speaker: int, speed: float, pitch: float, seed: int
    ) -> SpokenSentence:
        """The sound of one sentence, after `pause` samples of silence unless it is directed otherwise."""
        if self.model.training:
            self.model.eval()
        if isinstance(self.model, DurationModel) and sentence.directions:
            from melbook.speech import directing

            with self.model._seeded(seed):
                tokens, owners, made = directing.synthesise(self.model, sentence, tokens, speaker, speed)
        else:
            owners, (made,) = [], self.model.synthesise([tokens.ids], speakers=[speaker], speed=speed, seed=seed)
        sound = self.vocode(made.mel, seed=seed, pitch=made.pitch, semitones=pitch)
        samples, rate = sound.mono(), sound.sample_rate
        edges = np.linspace(0, len(samples), len(made.mel.values) + 1)
        if owners:
            samples, edges = directing.finish(samples, rate, sentence, frame_words(made, owners), speed)
            samples, pause = _unclipped(samples), pause * (sentence.lead is None)
        samples, tokenizer = np.pad(samples, (pause, 0)), self.model.spec.tokenizer
        return SpokenSentence(samples, rate, sentence.text, tokens, made, sentence, tokenizer, edges + pause)

    def stream(
        self,
        text: str | Iterable[str],
        *,
        speed: float = 1.0,
        pitch: float = 0.0,
        speaker: str | None = None,
        seed: int = 0,
        quiet: bool = False,
    ) -> Iterator[SpokenSentence]:
        """Yield the `Audio` of each sentence of `text`, as soon as the sentence is complete.

        `text` may be an iterable of pieces, such as a chat model's tokens, and the sound does not depend on where they
        break. A sentence is complete once the next has begun, at a blank line, or at the end. Every sound but the
        first begins with the pause between sentences, so they can be played end to end. `*word*` is stressed, and a
        text that begins with `<speak>` is SSML.

        `speed` runs from 0.25 to 4, where 2 is twice as fast. `pitch` raises the voice by -12 to 12 semitones.
        `speaker` is a name, for a voice that has several. `seed` decides the noise. Whatever is left out or cut off is
        a warning, unless `quiet`.

        >>> [sound.text for sound in load_voice("bundled").stream(["Good mor", "ning. Tea?"], speaker="ljspeech")]
        ['Good morning.', 'Tea?']
        """
        check_range("speed", speed, SLOWEST, FASTEST)
        check_range("pitch", pitch, -12, 12)
        voice, speaker_id, rate = self.for_speaker(speaker), self._speaker_id(speaker), self.model.spec.mel.sample_rate

        def sounds() -> Iterator[SpokenSentence]:  # an inner generator, so that wrong options are refused at the call
            pause = 0
            for sentence, tokens in voice._encode(text):
                for problem in () if quiet else reading_problems([tokens], tokens.unspoken):
                    warn(problem)
                if not tokens.ids:
                    continue
                sound = voice._say(sentence, tokens, pause, speaker_id, speed, pitch, seed)
                if sound.synthesis.ended == "limit" and not quiet:
                    warn("A sentence ran to the step limit, and was cut off.")
                yield sound
                pause = 0 if tokens.symbols[-2:-1] == (",",) else round(PAUSE_SECONDS / speed * rate)

        return sounds()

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
        """Speak a text of any length, by joining what `stream` yields for the same arguments.

        Each of the result's `problems()` is a warning too, unless `quiet`.
        """
        sounds = list(self.stream(text, speed=speed, pitch=pitch, speaker=speaker, seed=seed, quiet=True))
        skipped = (
            self.read(text)[1] if is_ssml(text) else Counter(text) - Counter("".join(each.text for each in sounds))
        )
        unspoken = [*(character for sound in sounds for character in sound.tokens.unspoken), *_signs(skipped)]
        speech = Speech(
            Audio(np.concatenate([sound.mono() for sound in sounds]), sounds[0].sample_rate),
            tuple(sound.synthesis for sound in sounds),
            tuple(sound.tokens for sound in sounds),
            tuple(dict.fromkeys(unspoken)),
            tuple(sounds),
        )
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
    model_class: Callable[..., SpeechModel] | str | None = None,
    vocoder: Vocoder | PathLike | None = None,
    lexicon: PathLike | None = None,
) -> Voice:
    """Open a voice. `path` is a voice file, a run folder that holds one, or `bundled`.

    - `device` is where the model runs, such as `cpu` or `cuda`.
    - `vocoder` replaces the vocoder that is stored in the file.
    - `lexicon` is a file of pronunciations, which add to those that the voice was trained with.
    - `model_class` is needed for a model of your own, since a voice file holds no code. It is a class, or
      `FILE.py:Class`, and that file is then run. It is called with the `VoiceSpec`, and with the stored `options` if
      it has a parameter of that name.

    >>> from melbook.media import write_audio
    >>> speech = load_voice("bundled").speak("Good morning.", speaker="ljspeech")
    >>> speech.audio.sample_rate
    24000
    >>> write_audio("morning.wav", speech.audio)
    """
    chosen = choose_device(device)
    if isinstance(model_class, str):
        model_class = Code.at(model_class).load()
    model, own_vocoder, contrast = read_voice(path, model_class)
    if lexicon is not None:
        model.spec = replace(model.spec, tokenizer=model.spec.tokenizer.with_lexicon(lexicon))
    return Voice(model.to(chosen), contrast=contrast, vocoder=own_vocoder if vocoder is None else vocoder)
