"""What every speech model is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Generic, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from melbook.errors import MelbookError, check_positive
from melbook.features.mel import Mel, MelSettings
from melbook.features.pitch import Pitch
from melbook.layers.padding import pad_sequences
from melbook.text.tokenizer import Tokenizer
from melbook.training.trainable import Trainable

if TYPE_CHECKING:
    from melbook.corpus.batching import Batch
    from melbook.corpus.speech_corpus import SpeechCorpus

Options = TypeVar("Options")
MAX_SPEAKERS = 10_000


@dataclass(frozen=True)
class VoiceSpec:
    """What a model reads and writes: its tokenizer, its mel settings and its speakers' names."""

    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    mel: MelSettings = field(default_factory=MelSettings)
    speakers: tuple[str, ...] = ("",)
    pitch: bool = True
    """Whether the model also learns and predicts pitch and voicing, which the trained vocoder takes."""
    languages: tuple[str, ...] = ()
    """The eSpeak language of each speaker, if they do not all read the tokenizer's."""

    def __post_init__(self) -> None:
        if self.languages and len(self.languages) != len(self.speakers):
            raise MelbookError(f"languages must be empty, or have one for each of the {len(self.speakers)} speakers.")
        if len(self.speakers) > MAX_SPEAKERS:
            raise MelbookError(
                f"A voice can have {MAX_SPEAKERS:,} speakers at most, not {len(self.speakers):,}. "
                "Check the corpus's speaker column, or train on fewer."
            )

    @classmethod
    def of(cls, corpus: "SpeechCorpus") -> "VoiceSpec":
        """Return the spec of a model that is to be trained on `corpus`."""
        return cls(corpus.tokenizer, corpus.settings, corpus.speakers, corpus.has_pitch)


class Frames(NamedTuple):
    """The result of a model's `infer` for a batch of sentences. Values past a sentence's length are meaningless."""

    mels: Tensor
    """`(batch, frames, n_mels)`."""
    lengths: Tensor
    """`(batch,)`, in frames."""
    attention: Tensor
    """`(batch, steps, tokens)`."""
    pitch: Tensor = torch.empty(0)
    """`(batch, frames, 2)`: Hz and voicing. Only a model whose spec has `pitch` gives it."""


@dataclass(frozen=True, eq=False)
class Synthesis:
    """What a model made for one sentence, before the vocoder turns it into sound."""

    mel: Mel
    attention: Tensor
    """`(steps, tokens)`: how much each step read of each token."""
    ended: Literal["durations", "stop", "limit"]
    """Why it ended: the predicted durations ran out, the model chose to stop, or it reached the step limit."""
    frames_per_step: int = 1
    """How many frames of the mel the model writes in one step."""
    stop_probabilities: Tensor | None = None
    """`(steps,)`, from models with a stop head."""
    heads: Tensor | None = None
    """`(layers, heads, steps, tokens)`, on request."""
    pitch: Pitch | None = None


class SpeechModel(Trainable, Generic[Options]):
    """The base class of the models that turn tokens into mels.

    For a model of your own, subclass this and write `forward`, `infer` and `align`, or subclass `DurationModel` and
    swap one of its parts. `spec` says what the model reads and writes. `options`, a dataclass or plain values, are
    stored with the voice, and are handed back when it is loaded.
    """

    name: ClassVar[str] = "custom"
    batch_frames: int = 2400
    credits: str = ""
    """Whose data its weights come from, a line for each. It passes to files, and to models built on this."""
    mel_mean: Tensor

    def __init__(self, spec: VoiceSpec, options: Options = None) -> None:  # type: ignore[assignment]
        super().__init__()
        self.spec, self.options = spec, options
        self.register_buffer("mel_mean", torch.zeros(spec.mel.n_mels))

    def forward(self, batch: "Batch") -> dict[str, Tensor]:
        """Return the named losses for a training batch, already weighted. Training minimises their sum."""
        raise NotImplementedError

    def infer(self, tokens: Tensor, mask: Tensor, speakers: Tensor, speed: Tensor) -> Frames:
        """Predict the frames for `(batch, tokens)` ids and their mask, as the speakers numbered in `(batch,)`.

        `speed` is a scalar, and 2 is twice as fast. Only tensors go in and come out, so that a model with no loop can
        be exported.
        """
        raise NotImplementedError

    @torch.no_grad()
    def synthesise(
        self,
        sentences: Sequence[Sequence[int]],
        *,
        speakers: Sequence[int] | None = None,
        speed: float = 1.0,
        seed: int = 0,
    ) -> list[Synthesis]:
        """Return a `Synthesis` for each list of token ids in `sentences`. Call `eval()` first.

        `speakers` has a speaker's number for each sentence. A `speed` of 2 is twice as fast. `seed` decides any noise
        that `infer` draws.
        """
        check_positive(speed=speed)
        with self._seeded(seed):
            frames = self.infer(*self._pad_sentences(sentences, speakers), torch.tensor(float(speed)))
        results = []
        for row, (length, ids) in enumerate(zip(frames.lengths.tolist(), sentences, strict=True)):
            mel = Mel(frames.mels[row, :length].cpu(), self.spec.mel)
            pitch = Pitch(frames.pitch[row, :length].cpu()) if frames.pitch.numel() else None
            results.append(Synthesis(mel, frames.attention[row, :length, : len(ids)].cpu(), "durations", pitch=pitch))
        return results

    def align(self, batch: "Batch") -> Tensor:
        """Return how much each step of the batch's real mels belongs to each token: `(batch, steps, tokens)`."""
        raise NotImplementedError

    def batch_size_at(self, step: int) -> int | None:
        """Return a fixed number of clips for this step's batch, or None to take as many as fit in `batch_frames`."""
        return None

    @property
    def has_own_code(self) -> bool:
        """Whether the model or any of its layers is of a class from outside melbook and torch."""
        kinds = set(map(type, self.modules()))
        return not all(kind.__module__.startswith(("melbook.", "torch.")) for kind in kinds)

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """Own code draws its noise from torch's one stream. Built-in models leave that alone, and so suit threads."""
        device, is_needed = self.mel_mean.device, self.has_own_code
        others = [] if device.type == "cpu" else [device]
        with torch.random.fork_rng(others, enabled=is_needed, device_type=device.type if others else "cuda"):
            if is_needed:
                torch.manual_seed(seed)
            yield

    def _real_pitch(self, batch: "Batch") -> Tensor:
        if batch.pitch is None:
            raise MelbookError("This model learns pitch, which the batch lacks. Prepare the corpus with pitch=True.")
        return torch.where(batch.mel_mask[..., None], batch.pitch, 1.0)

    def _pad_sentences(
        self, sentences: Sequence[Sequence[int]], speakers: Sequence[int] | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens, their mask and the speaker ids, checked and on the model's device."""
        tokens, mask = pad_sequences(sentences)
        voices = torch.tensor([0] * len(tokens) if speakers is None else list(speakers))
        symbols, known = len(self.spec.tokenizer.symbols), len(self.spec.speakers)
        if not mask.any(dim=1).all() or tokens.min() < 0 or tokens.max() >= symbols:
            raise MelbookError(f"Each sentence needs at least one token, with ids from 0 to {symbols - 1}.")
        if len(voices) != len(tokens) or voices.min() < 0 or voices.max() >= known:
            raise MelbookError(f"speakers needs one id from 0 to {known - 1} for each sentence.")
        device = self.mel_mean.device
        return tokens.long().to(device), mask.to(device), voices.to(device)


class SpeakerVectors(nn.Module):
    """Adds a learned vector per speaker to every position. A lone speaker gets one only if `always`."""

    def __init__(self, speakers: int, width: int, *, always: bool = False) -> None:
        super().__init__()
        self.table = nn.Embedding(speakers, width) if speakers > 1 or always else None
        if self.table is not None:
            nn.init.normal_(self.table.weight, std=0.3)

    def forward(self, states: Tensor, speakers: Tensor) -> Tensor:
        return states if self.table is None else states + self.table(speakers)[:, None]
