"""A corpus as the stream of batches that `fit` takes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import xxhash

from melbook.checkpoint.native import VERSIONS
from melbook.corpus.batching import Batch, BucketSampler, collate, frames_for_device
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import MelbookError, first_few
from melbook.speech.models.base import SpeechModel, VoiceSpec
from melbook.speech.voice_file import describe_model

_SHAPE_STEP = 12  # frames; the fewer the shapes, the more often a CPU reuses its convolution kernels
_VALIDATION_BATCHES = 8


def matched_to(spec: VoiceSpec, corpus: SpeechCorpus, name: str) -> SpeechCorpus:
    """`corpus` as a model takes it, or an error that calls it `name`. Two lone speakers are taken for one."""
    corpus = corpus.suited_to(spec.tokenizer, spec.mel, pitch=spec.pitch)
    if len(corpus.speakers) == len(spec.speakers) == 1:
        return corpus
    if unknown := sorted({clip.record.speaker or "" for clip in corpus.clips} - set(spec.speakers)):
        raise MelbookError(
            f"{name} has speakers that the model lacks: {first_few(map(repr, unknown))}. "
            f"Use the model's ({first_few(map(repr, spec.speakers))}), or build a model for this corpus."
        )
    return replace(corpus, speakers=spec.speakers)


class SpeechBatches:
    """Supplies `fit` with batches of clips from `corpus`, to train `model` on.

    Clips of similar length go together. A batch has at most `frames` frames, by default the model's `batch_frames`, and
    `seed` decides the order. The validation loss is measured on the corpus `held_out`. The clips are read with the
    model's symbols and mel settings, and speakers are matched to the model's by name.

    >>> from melbook.corpus import prepare_corpus
    >>> from melbook.training import fit
    >>> corpus = prepare_corpus(limit=4)
    >>> model = build_model("duration", corpus, width=16)
    >>> fit(model, SpeechBatches(corpus, model), steps=2).steps
    2
    """

    unit = "audio_seconds"

    def __init__(
        self,
        corpus: SpeechCorpus,
        model: SpeechModel,
        *,
        held_out: SpeechCorpus | None = None,
        frames: int | None = None,
        seed: int = 0,
    ) -> None:
        self.corpus, self.model, self.seed = matched_to(model.spec, corpus, "corpus"), model, seed
        self.held_out = None if held_out is None else matched_to(model.spec, held_out, "held_out")
        if self.held_out is not None and self.held_out.speakers != self.corpus.speakers:
            raise MelbookError(
                f"held_out has the speaker {self.held_out.speakers[0]!r}, but corpus has {self.corpus.speakers[0]!r}. "
                "Take both from one corpus, with split()."
            )
        self.frames = model.batch_frames if frames is None else frames
        self._suits_device = not (frames or model.most_steps) and model.batch_frames == SpeechModel.batch_frames
        contents = [(clip.identity, clip.tokens.ids, clip.record.speaker) for clip in self.corpus.clips]
        self.fingerprint = xxhash.xxh3_64_hexdigest(repr(contents).encode())
        self.epoch, self._taken = 0, 0
        self._size: int | None = None
        self._plan: list[list[int]] = []

    def _make_plan(self) -> None:
        frames = self.frames if self._size is None else 2**62
        sampler = BucketSampler(self.corpus.lengths, frames, seed=self.seed, r=_SHAPE_STEP, max_items=self._size)
        self._plan = sampler.batches(self.epoch)

    def next_indices(self, step: int) -> list[int]:
        if self._suits_device and not self.epoch:  # nobody chose a size, and by now `fit` has moved the model
            self.frames = frames_for_device(self.frames, self.corpus.lengths, self.model.mel_mean.device)
        size = self.model.batch_size_at(step)
        if self._taken >= len(self._plan) or size != self._size:
            self.epoch, self._taken, self._size = self.epoch + 1, 0, size
            self._make_plan()
        self._taken += 1
        return self._plan[self._taken - 1]

    def load(self, indices: list[int]) -> Batch:
        return collate([self.corpus[index] for index in indices], r=_SHAPE_STEP)

    def amount(self, indices: list[int]) -> float:
        return sum(self.corpus.clips[index].frames for index in indices) / self.corpus.settings.frame_rate

    def validation(self) -> Iterator[Batch]:
        if self.held_out is not None:
            for indices in islice(BucketSampler(self.held_out.lengths, self.frames), _VALIDATION_BATCHES):
                yield collate([self.held_out[index] for index in indices], r=_SHAPE_STEP)

    def describe_model(self) -> dict[str, object]:
        """For the checkpoints, so that one can serve as a base."""
        return {**describe_model(self.model), "version": VERSIONS["voice"]}

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "taken": self._taken, "size": self._size, "frames": self.frames}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self._taken, self._size = state["epoch"], state["taken"], state["size"]
        self.frames = state.get("frames", self.frames)
        if self.epoch:
            self._make_plan()
