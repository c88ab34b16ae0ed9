"""A corpus as the stream of batches that `fit` takes."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import xxhash

from melbook.corpus.batching import Batch, BucketSampler, collate
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.errors import MelbookError
from melbook.speech.model import SpeechModel

_SHAPE_STEP = 12  # frames; the fewer the shapes, the more often a CPU reuses its convolution kernels
_VALIDATION_BATCHES = 8


class SpeechBatches:
    """Length-bucketed batches of `frames` frames (by default the model's choice), in an order set by `seed`."""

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
        corpus.settings.check_matches(model.spec.mel)
        if corpus.tokenizer != model.spec.tokenizer or len(corpus.speakers) > len(model.spec.speakers):
            raise MelbookError("The model was built for other symbols or speakers than this corpus has.")
        self.corpus, self.held_out, self.model, self.seed = corpus, held_out, model, seed
        self.frames = model.batch_frames if frames is None else frames
        contents = [(clip.features.name, clip.tokens.ids, clip.record.speaker) for clip in corpus.clips]
        self.fingerprint = xxhash.xxh3_64_hexdigest(repr(contents).encode())
        self.epoch, self._taken = 0, 0
        self._size: int | None = None
        self._plan: list[list[int]] = []

    def _make_plan(self) -> None:
        frames = self.frames if self._size is None else 2**62
        sampler = BucketSampler(self.corpus.lengths, frames, seed=self.seed, r=_SHAPE_STEP, max_items=self._size)
        self._plan = sampler.batches(self.epoch)

    def next_indices(self, step: int) -> list[int]:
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

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "taken": self._taken, "size": self._size}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self._taken, self._size = state["epoch"], state["taken"], state["size"]
        if self.epoch:
            self._make_plan()
