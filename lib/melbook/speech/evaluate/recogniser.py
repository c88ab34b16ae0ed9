"""Word and character error rates, from a speech recogniser."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jiwer
import numpy as np
import torch
from num2words import num2words

from melbook.errors import MelbookError, warn
from melbook.layers.basic import Linear
from melbook.media.audio import Audio
from melbook.text.espeak import is_english
from melbook.text import spell_out
from melbook.training.devices import has_bfloat16

RECOGNISER = "facebook/wav2vec2-base-960h"
"""For English. It has no language model, so it cannot guess a word that was not said."""
POLYGLOT = "openai/whisper-small"
"""For other languages. It can guess, so its figures mean something only beside the recordings' own."""

_LONGEST_SECONDS = 30
_WHISPER_CODES = {"nb": "no", "cmn": "zh"}  # where they are not eSpeak's


def _number_in_words(digits: str, language: str) -> str:
    with suppress(NotImplementedError, OverflowError, ValueError, KeyError):  # then both sides keep their digits
        return f" {num2words(int(digits), lang=language.partition('-')[0])} "
    return digits


def plain_words(text: str, language: str = "en") -> str:
    """Lower-case words with numbers spelled out, so that only what is heard counts."""
    if is_english(language):
        return " ".join(re.findall(r"[^\W\d_]+(?:'[^\W\d_]+)*", spell_out(text).lower()))
    text = re.sub(r"\d+", lambda digits: _number_in_words(digits[0], language), unicodedata.normalize("NFKC", text))
    letters = (char if unicodedata.category(char)[0] in "LMN" else " " for char in text.replace("İ", "i").lower())
    return " ".join("".join(letters).split())


@dataclass(frozen=True)
class ErrorRates:
    """The error rates are percentages over all the sentences."""

    word_error_rate: float
    character_error_rate: float
    said: tuple[str, ...]
    heard: tuple[str, ...]


def score_transcripts(texts: Sequence[str], heard: Sequence[str], language: str = "en") -> ErrorRates:
    said, got = ([plain_words(text, language) for text in side] for side in (texts, heard))
    if len(said) != len(got) or not any(said):
        raise MelbookError(f"There are {len(said)} texts for {len(got)} recordings; each needs its words.")
    return ErrorRates(100 * jiwer.wer(said, got), 100 * jiwer.cer(said, got), tuple(said), tuple(got))  # type: ignore[operator]


class Recogniser:
    """A speech recogniser, which writes down what it hears. Its mistakes measure how clear a voice is.

    `name` is a CTC model (such as wav2vec2) or a Whisper model on the Hugging Face hub, or a folder that holds one. It
    is downloaded on first use. `language` is an eSpeak code. For any language but English, Whisper takes the place of
    the default model.
    """

    def __init__(self, name: str = RECOGNISER, *, language: str = "en") -> None:
        self.language = language.lower().replace("_", "-")
        self.name = name = POLYGLOT if name == RECOGNISER and not is_english(self.language) else name
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        failure: Exception | None = None
        for only_cached in (True, False):  # the cache first, so that no network is needed once it is there
            try:
                options: dict[str, Any] = {"local_files_only": only_cached, "trust_remote_code": False}
                self.processor = transformers.AutoProcessor.from_pretrained(name, **options)
                self.is_whisper = isinstance(self.processor, transformers.WhisperProcessor)
                kind: Any = transformers.AutoModelForSpeechSeq2Seq if self.is_whisper else transformers.AutoModelForCTC
                self.model = kind.from_pretrained(name, **options).eval()
                break
            except Exception as error:  # the hub, its HTTP client and transformers each have their own
                failure = error
        else:
            raise MelbookError(
                f"The recogniser {name} could not be downloaded or loaded: {str(failure).splitlines()[0][:200]}"
            )
        family = self.language.partition("-")[0]
        self.whisper_code = _WHISPER_CODES.get(family, family)
        if self.is_whisper and f"<|{self.whisper_code}|>" not in self.processor.tokenizer.get_vocab():
            raise MelbookError(f"The recogniser {name} does not know the language {language}.")
        if self.is_whisper and has_bfloat16(torch.device("cpu")):
            self.model.bfloat16()
        for module in self.model.modules():
            if type(module) is torch.nn.Linear:
                module.__class__ = Linear  # the same sums, quicker on a CPU

    @torch.inference_mode()
    def transcribe(self, audio: Audio) -> str:
        """Return the words that it hears in `audio`, in lower case."""
        rate = self.processor.feature_extractor.sampling_rate
        samples, heard = audio.mono(rate), []
        for start in range(0, len(samples) - rate // 10, _LONGEST_SECONDS * rate):
            piece = samples[start : start + _LONGEST_SECONDS * rate]
            heard += self._hear(piece, rate)
        return " ".join(heard).strip().lower()

    def _hear(self, samples: np.ndarray, rate: int) -> list[str]:
        inputs = self.processor(samples, sampling_rate=rate, return_tensors="pt")
        if not self.is_whisper:
            return list(self.processor.batch_decode(self.model(**inputs).logits.argmax(dim=-1)))
        most_tokens = min(400, 10 + 20 * len(samples) // rate)  # it can repeat itself without end
        features = inputs.input_features.to(self.model.dtype)
        ids = self.model.generate(features, language=self.whisper_code, task="transcribe", max_new_tokens=most_tokens)
        return list(self.processor.batch_decode(ids, skip_special_tokens=True))

    def score(self, texts: Sequence[str], recordings: Sequence[Audio]) -> ErrorRates:
        """Transcribe `recordings`, and compare each with the text at the same place in `texts`.

        The result has `word_error_rate` and `character_error_rate`, as percentages over all the sentences, and the
        texts that were compared, as `said` and `heard`.
        """
        # Longest first: each clip then fits in the memory that the last one freed, and the heap stops growing.
        order = sorted(range(len(recordings)), key=lambda index: -recordings[index].seconds)
        heard = {index: self.transcribe(recordings[index]) for index in order}
        return score_transcripts(texts, [heard[index] for index in sorted(heard)], self.language)


def load_recogniser(name: str | None = RECOGNISER, *, language: str = "en") -> Recogniser | None:
    """Return a `Recogniser` with these arguments. If it cannot be loaded, return None, with a warning that says why."""
    try:
        if not name:
            raise MelbookError("No recogniser was named.")
        return Recogniser(name, language=language)
    except MelbookError as error:
        warn(f"{error} Going on without word error rates.")
        return None
