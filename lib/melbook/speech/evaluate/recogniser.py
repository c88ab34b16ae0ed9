"""Speech recognition, for cutting a recording and for judging a voice: the words, their times, and error rates."""

import inspect
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import jiwer
import numpy as np
import torch
from num2words import CONVERTER_CLASSES, num2words
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from melbook.errors import MelbookError, warn
from melbook.layers.basic import Linear
from melbook.media.audio import Audio
from melbook.text import spell_out
from melbook.text.espeak import is_english
from melbook.training.devices import has_bfloat16

RECOGNISER = "facebook/wav2vec2-base-960h"
"""For English. It has no language model, so it cannot guess a word that was not said."""
POLYGLOT = "openai/whisper-small"
"""For other languages. It can guess, so its figures mean something only beside the recordings' own."""

_Loaded = TypeVar("_Loaded")
_FRAME_SECONDS = 0.02  # of both models
_WHISPER_CODES = {"nb": "no", "cmn": "zh"}  # where they are not eSpeak's
_MOST_TOKENS = 440  # that Whisper can write for one window
# Whisper can repeat itself without end, so it is stopped at the pace of quick speech. Scripts that its vocabulary
# hardly has are spelled byte by byte, and take more tokens than the usual 14 a second at most.
_TOKENS_A_SECOND = dict.fromkeys("hi mr ne sa th hy yi".split(), 22) | dict.fromkeys(  # noqa: SIM905
    "am as bn bo gu ka km kn lo ml my pa si ta te".split(),  # noqa: SIM905
    40,
)


def number_in_words(digits: str, language: str, kind: str = "cardinal") -> str:
    """Where num2words cannot say a number, its digits stay. They then stay on both sides of a comparison."""
    family = language.partition("-")[0]
    if family in CONVERTER_CLASSES and family != "am" and len(digits) <= 15:  # its Amharic can loop for ever
        with suppress(Exception):  # each of its languages fails in its own way
            return f" {num2words(int(digits), lang=family, to=kind)} "
    return digits


def plain_words(text: str, language: str = "en") -> str:
    """Lower-case words with numbers spelled out, so that only what is heard counts."""
    if is_english(language):
        return " ".join(re.findall(r"[^\W\d_]+(?:'[^\W\d_]+)*", spell_out(text).lower()))
    text = re.sub(r"\d+", lambda digits: number_in_words(digits[0], language), unicodedata.normalize("NFKC", text))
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


@dataclass(frozen=True, slots=True)
class Word:
    """`start` and `end` are the times of its first and last letters or tokens, so they lie inside the word."""

    text: str
    start: float
    end: float
    confidence: float = 1.0


class _PanelLinear(nn.Module):
    """A linear layer for a few rows. With its weights in narrow panels, a CPU reads them once for all the rows."""

    def __init__(self, layer: nn.Linear, width: int = 16) -> None:
        super().__init__()
        weight = functional.pad(layer.weight.detach(), (0, 0, 0, -layer.out_features % width))
        self.panels = weight.unflatten(0, (-1, width)).transpose(1, 2).contiguous()  # (panels, in, width)
        self.bias, self.out_features = layer.bias, layer.out_features

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2).expand(len(self.panels), -1, -1)
        output = torch.bmm(rows, self.panels).transpose(0, 1).reshape(*values.shape[:-1], -1)[..., : self.out_features]
        return output if self.bias is None else output + self.bias


class _ChannelsLastConv(nn.Conv1d):
    def forward(self, input: Tensor) -> Tensor:
        image = input.unsqueeze(2).contiguous(memory_format=torch.channels_last)
        return functional.conv2d(image, self.weight.unsqueeze(2), self.bias, (1, self.stride[0])).squeeze(2)


def _speed_up(model: nn.Module) -> None:
    """The same sums, in the forms that are quickest on a CPU."""
    if in_bfloat16 := has_bfloat16(torch.device("cpu")):
        model.bfloat16()
    for name, module in list(model.named_modules()):
        # Whisper's decoder takes a token at a time, except where it reads the encoder's frames.
        takes_few_rows = re.search(r"\.decoder\.(?!.*encoder_attn\.[kv]_)|^proj_out", name)
        if type(module) is nn.Linear and takes_few_rows and not in_bfloat16:
            model.set_submodule(name, _PanelLinear(module))
        elif type(module) is nn.Linear and torch.backends.cpu.get_cpu_capability() == "AVX512":  # else the BLAS wins
            module.__class__ = Linear
        elif type(module) is nn.Conv1d and ".feature_extractor." in name and module.in_channels > 1:
            module.__class__ = _ChannelsLastConv


def from_hub(role: str, name: str, load: Callable[..., _Loaded]) -> _Loaded:
    """Call `load` with a model's name and the options for transformers, which runs none of the model's own code."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for only_cached in (True, False):  # the cache first, so that no network is needed once it is there
        try:
            return load(name, local_files_only=only_cached, trust_remote_code=False)
        except Exception as error:  # the hub, its HTTP client and transformers each have their own
            reason = str(error).partition("\n")[0][:200]
    raise MelbookError(f"The {role} {name} could not be downloaded or loaded: {reason}")


def _from_pretrained(name: str, **options: Any) -> tuple[Any, Any]:
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(name, **options)
    is_whisper = isinstance(processor, transformers.WhisperProcessor)
    kind: Any = transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModelForCTC
    return processor, kind.from_pretrained(name, **options).eval()


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    """The processor and the model. Cutting and judging share them."""
    processor, model = from_hub("recogniser", name, _from_pretrained)
    _speed_up(model)
    return processor, model


def whisper_code(language: str) -> str | None:
    """Whisper's name for an eSpeak language, or None if it does not know it. Nothing is downloaded."""
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    family = language.partition("-")[0]
    return code if (code := _WHISPER_CODES.get(family, family)) in LANGUAGES else None


class Recogniser:
    """A speech recogniser, which writes down what it hears. Its mistakes measure how clear a voice is.

    `name` is a CTC model (such as wav2vec2) or a Whisper model on the Hugging Face hub, or a folder that holds one. It
    is downloaded on first use. `language` is an eSpeak code. For any language but English, Whisper takes the place of
    the default model.
    """

    def __init__(self, name: str = RECOGNISER, *, language: str = "en") -> None:
        self.language = language.lower().replace("_", "-")
        self.name = name = POLYGLOT if name == RECOGNISER and not is_english(self.language) else name
        unknown = MelbookError(f"The recogniser {name} does not know the language {language}.")
        if name == POLYGLOT and not whisper_code(self.language):
            raise unknown
        self.processor, self.model = _load(name)
        self.is_whisper = self.model.config.model_type == "whisper"
        self.sample_rate: int = self.processor.feature_extractor.sampling_rate
        self.longest_seconds = 30.0
        if self.is_whisper:
            self._code, settings = whisper_code(self.language), self.model.generation_config
            self._languages: dict[str, int] = getattr(settings, "lang_to_id", None) or {}
            if f"<|{self._code}|>" not in self._languages:
                raise unknown
            self.alignment_heads = getattr(settings, "alignment_heads", None) or []
            self._pace = _TOKENS_A_SECOND.get(self._code or "", 14)
            self.longest_seconds = min(30.0, _MOST_TOKENS / self._pace)
        # Whisper's decoding is bound by reading the weights, which a batch does once.
        self.batch_size = 8 if self.is_whisper else 1

    def _inputs(self, samples: np.ndarray) -> Tensor:
        samples = np.pad(samples, (0, max(0, self.sample_rate // 10 - len(samples))))
        inputs = self.processor(samples, sampling_rate=self.sample_rate, return_tensors="pt")
        return inputs[self.model.main_input_name].to(self.model.dtype)

    @torch.inference_mode()
    def hear(self, windows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The slow part: what the model makes of each window's samples, in a form that can be cached."""
        if self.is_whisper:
            return self._decode(windows)
        return [self.model(self._inputs(each)).logits[0].float().log_softmax(-1).half().numpy() for each in windows]

    def _decode(self, windows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Greedy decoding. The first row is the language; each other is a token, its chance, and each head's frame."""
        model, tokenizer = self.model, self.processor.tokenizer
        model.set_attn_implementation("sdpa")
        encoded = torch.cat([model.get_encoder()(self._inputs(window)).last_hidden_state for window in windows])
        model.set_attn_implementation("eager")  # which shows its weights
        prompt = ["<|startoftranscript|>", f"<|{self._code}|>", "<|transcribe|>", "<|notimestamps|>"]
        ids, end = torch.tensor([tokenizer.convert_tokens_to_ids(prompt)] * len(windows)), tokenizer.eos_token_id
        heads, seconds = (
            self.alignment_heads or [(-1, 0)],
            torch.tensor([len(each) / self.sample_rate for each in windows]),
        )
        most_tokens = (10 + self._pace * seconds).clamp(max=_MOST_TOKENS)
        padding = torch.arange(encoded.shape[1]) * _FRAME_SECONDS > seconds[:, None]  # (windows, frames)
        # transformers has renamed this argument.
        memory = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        past: dict[str, object] = {}
        rows: list[Tensor] = []
        finished = torch.zeros(len(windows), dtype=torch.bool)
        while not finished.all():
            step = model(encoder_outputs=(encoded,), decoder_input_ids=ids, output_attentions=True, **past)
            if not rows:
                languages = torch.tensor(list(self._languages.values()))
                rows.append(languages[step.logits[:, 0, languages].argmax(-1), None].expand(-1, 2 + len(heads)).float())
            logits = step.logits[:, -1].float()
            logits[:, end + 1 :] = logits[:, model.generation_config.suppress_tokens or []] = -torch.inf
            chance, best = logits.softmax(-1).max(-1)
            finished |= (best == end) | (len(rows) > most_tokens)
            ids, past = best.masked_fill(finished, end)[:, None], {memory: step[memory]}
            looks = torch.stack([step.cross_attentions[layer][:, head, -1] for layer, head in heads], dim=1)
            rows.append(torch.cat([ids, chance[:, None], looks.masked_fill(padding[:, None], 0).argmax(-1)], dim=1))
        return [each[each[:, 0] != end].numpy() for each in torch.stack(rows, dim=1)]

    def language_in(self, heard: np.ndarray) -> str:
        """The language that Whisper took a window to be in."""
        return str(self.processor.tokenizer.convert_ids_to_tokens(int(heard[0, 0])).strip("<|>"))

    def words(self, heard: np.ndarray, offset: float) -> list[Word]:
        """The words of a window that begins at `offset` seconds."""
        return (self._whisper_words if self.is_whisper else self._spelled_words)(heard, offset)

    def _spelled_words(self, heard: np.ndarray, offset: float) -> list[Word]:
        # One character a frame: "_" is CTC's blank, "|" parts words, and a letter may last several frames.
        names = self.processor.tokenizer.convert_ids_to_tokens(heard.argmax(1).tolist())
        path, words = "".join(name.lower() if len(name) == 1 else "_" for name in names), []
        for found in re.finditer(r"[^|_](?:[^|]*[^|_])?", path):
            text = re.sub(r"(.)\1+", r"\1", found[0]).replace("_", "")
            start, end = (offset + frame * _FRAME_SECONDS for frame in found.span())
            words.append(Word(text, start, end, float(np.exp(heard[slice(*found.span())].max(1).min()))))
        return words

    def _whisper_words(self, heard: np.ndarray, offset: float) -> list[Word]:
        """A word's time is where the attention rests."""
        ids, chances, decode = heard[1:, 0].astype(int).tolist(), heard[1:, 1], self.processor.tokenizer.decode
        # The first median is over the heads. The second mends a token that strays from its neighbours.
        times = offset + ndimage.median_filter(np.median(heard[1:, 2:], axis=1), 3).astype(float) * _FRAME_SECONDS
        pieces = [decode([each]) for each in ids]
        starts = [index for index, piece in enumerate(pieces) if index == 0 or piece.startswith(" ")]
        words = []
        for first, last in zip(starts, [*starts[1:], len(ids)], strict=False):
            # For a mark of punctuation, the attention is in the pause or beyond it.
            said = [index for index in range(first, last) if re.search(r"[\w\ufffd]", pieces[index])] or [first]
            text = decode(ids[first:last]).strip()
            words.append(Word(text, float(times[said].min()), float(times[said].max()), float(chances[said].min())))
        return words

    def _transcripts(self, recordings: Sequence[Audio]) -> list[str]:
        rate, size = self.sample_rate, round(self.longest_seconds * self.sample_rate)
        windows = [
            (index, samples[start : start + size])
            for index, samples in enumerate(audio.mono(rate) for audio in recordings)
            for start in range(0, len(samples) - rate // 10, size)
        ]
        # Longest first: each window then fits in the memory that the last one freed, and the heap stops growing.
        order, texts = sorted(range(len(windows)), key=lambda place: -len(windows[place][1])), {}
        for batch in (order[first : first + self.batch_size] for first in range(0, len(order), self.batch_size)):
            for place, heard in zip(batch, self.hear([windows[place][1] for place in batch]), strict=True):
                ids = heard[1:, 0].astype(int) if self.is_whisper else heard.argmax(1)
                texts[place] = self.processor.batch_decode([ids.tolist()])[0].strip()
        pieces: list[list[str]] = [[] for _ in recordings]
        for place, (index, _) in enumerate(windows):
            pieces[index].append(texts[place])
        return [" ".join(each).lower() for each in pieces]

    def transcribe(self, audio: Audio) -> str:
        """Return the words that it hears in `audio`, in lower case."""
        return self._transcripts([audio])[0]

    def score(self, texts: Sequence[str], recordings: Sequence[Audio]) -> ErrorRates:
        """Transcribe `recordings`, and compare each with the text at the same place in `texts`.

        The result has `word_error_rate` and `character_error_rate`, as percentages over all the sentences, and the
        texts that were compared, as `said` and `heard`.
        """
        return score_transcripts(texts, self._transcripts(recordings), self.language)


def load_recogniser(name: str | None = RECOGNISER, *, language: str = "en") -> Recogniser | None:
    """Return a `Recogniser` with these arguments. If it cannot be loaded, return None, with a warning that says why."""
    try:
        if not name:
            raise MelbookError("No recogniser was named.")
        return Recogniser(name, language=language)
    except MelbookError as error:
        warn(f"{error} Going on without word error rates.")
        return None
