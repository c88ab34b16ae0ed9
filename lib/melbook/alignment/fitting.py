"""Fit the aligner to a corpus, starting from a voice's or from nothing, and find the texts that are not said."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.corpus.batching import Batch, BucketSampler, Example, collate
from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.speech.models.aligner import STATES, Aligner
from melbook.speech.models.base import SpeechModel
from melbook.text.ipa import nearest_sound
from melbook.text.tokenizer import Tokenizer

SCRATCH_SECONDS = 180
"""The speech that an aligner needs if it starts from nothing."""

_BATCH_FRAMES, _SCRATCH_STEPS = 4000, 160
_PASSES, _PRIOR_FRAMES, _MOST_TO_LEARN_FROM = 4, 30.0, 600
_SPEAKER_FRAMES = 200  # how much a speaker's average counts beside one clip's
# A clip's mismatch is its text's misfit as a share of the misfit of the same sounds in reverse order. Noise, echo and
# accent raise both misfits. Right texts score about 0.35, or 0.6 in loud noise, and wrong ones about 0.9.
_WRONG_FROM, _WRONG_RISE, _SURELY_WRONG, _NO_BETTER = 0.7, 0.22, 0.8, 0.9
_LEARNED_BY_HEART, _WRONG_UNADAPTED = 20, 0.83  # in so few seconds, an adapted aligner fits any text
_FEWEST_TOKENS = 16  # a word or two can sound much the same backwards
_LEAST_MISFIT_RISE, _FEWEST_CLIPS = 1.2, 10


def usual_range(values: Sequence[float] | np.ndarray, least_margin: float) -> tuple[float, float]:
    """The median, and how far from it a value is an outlier: four deviations. The outliers hardly move either."""
    median = float(np.median(values))
    return median, max(least_margin, 4 * 1.4826 * float(np.median(np.abs(np.array(values) - median))))


def _aligner_from(model: SpeechModel, tokenizer: Tokenizer) -> Aligner:
    """The model's aligner, for other symbols. A sound that it lacks starts as the nearest that it has."""
    trained: Any = model.aligner
    aligner, known = Aligner(tokenizer, len(trained.cosines)), model.spec.tokenizer.symbols
    for row, symbol in enumerate(tokenizer.symbols):
        near = symbol if symbol in known else nearest_sound(symbol, known) if tokenizer.mode == "espeak" else None
        if near is not None:
            new, old = (slice(place * STATES, (place + 1) * STATES) for place in (row, known.index(near)))
            aligner.counts[new], aligner.moments[new] = trained.counts[old], trained.moments[old]
    return aligner


class CorpusAligner:
    """An aligner that is adapted to a corpus, in which it hears each clip moved to its own average sound.

    It starts as the aligner of `model`, or from nothing. `ids` has each clip's tokens, as `tokenizer` numbers them.
    """

    def __init__(
        self, corpus: SpeechCorpus, model: SpeechModel | None, tokenizer: Tokenizer, ids: Sequence[Sequence[int]]
    ) -> None:
        self.corpus, self.ids = corpus, ids
        trained: Any = model and model.aligner
        self.can_check = int(trained.updates) >= _SCRATCH_STEPS if model else corpus.seconds >= SCRATCH_SECONDS
        self.aligner = _aligner_from(model, tokenizer) if model else Aligner(tokenizer, corpus.settings.n_mels)
        self.target = self.aligner.average_sound()
        self.averages = self._averages()
        sample = np.unique(np.linspace(0, len(corpus) - 1, _MOST_TO_LEARN_FROM).round().astype(int)).tolist()
        if model is None:
            for batch in islice((batch for epoch in count() for batch in self._batches(sample, epoch)), _SCRATCH_STEPS):
                self.aligner(batch)
        self.aligner.adapt(list, passes=0, prior_frames=_PRIOR_FRAMES)  # which only ends its training
        self._unadapted = deepcopy(self.aligner)
        self.aligner.adapt(lambda: self._batches(sample), passes=_PASSES, prior_frames=_PRIOR_FRAMES)

    def _mel(self, index: int) -> Tensor:
        return self.corpus.mel(index).values[:, : len(self.target)]

    def _averages(self) -> list[Tensor]:
        """Of each clip's speech. One word says little about the microphone, so it leans on its speaker's."""
        sums, sizes, by_speaker = [], [], defaultdict(list)
        for index, clip in enumerate(self.corpus.clips):
            mel = self._mel(index)
            levels = mel.mean(dim=1)
            speech = mel[levels >= 0.7 * levels.quantile(0.05) + 0.3 * levels.quantile(0.95) - 1e-3]
            sums.append(speech.sum(dim=0))
            sizes.append(len(speech))
            by_speaker[clip.record.speaker].append(index)
        usual = {name: sum(sums[i] for i in own) / sum(sizes[i] for i in own) for name, own in by_speaker.items()}
        return [
            (total + _SPEAKER_FRAMES * usual[clip.record.speaker]) / (size + _SPEAKER_FRAMES)
            for total, size, clip in zip(sums, sizes, self.corpus.clips, strict=True)
        ]

    def _example(self, index: int) -> Example:
        mel = self._mel(index) - self.averages[index] + self.target
        # The aligner insists on silence at both ends, which a tightly cut clip lacks.
        quiet = mel[mel.mean(dim=1).argmin()].expand(STATES, -1)
        return Example(str(index), torch.tensor(self.ids[index]), torch.cat([quiet, mel, quiet]))

    def _batches(self, indices: Sequence[int], epoch: int = 0) -> Iterator[Batch]:
        sampler = BucketSampler([self.corpus.clips[index].frames for index in indices], _BATCH_FRAMES)
        return (collate([self._example(indices[place]) for place in places]) for places in sampler.batches(epoch))

    def path(self, index: int) -> np.ndarray:
        """The token of each frame of a clip, with `STATES` frames of silence added at each end."""
        return np.asarray(self.aligner(collate([self._example(index)]))[0].numpy() // STATES)

    def _misfits(self, index: int) -> np.ndarray:
        """In nats per frame, `(2, 2)`: before and after adapting, by the text and by the text backwards."""
        example = self._example(index)
        backwards = torch.cat([example.tokens[:1], example.tokens[1:-1].flip(0), example.tokens[-1:]])
        batch = collate([example, replace(example, tokens=backwards)])
        return np.stack([aligner.misfit(batch).numpy() for aligner in (self._unadapted, self.aligner)])

    def check_texts(self) -> tuple[np.ndarray, dict[int, str]]:
        """Each clip's misfit, and for those that do not say their text, the reason. `can_check` must be true."""
        measured = np.stack([self._misfits(index) for index in range(len(self.corpus))])
        misfits, wrong = measured[:, 1, 0], {}
        if len(misfits) >= _FEWEST_CLIPS:
            usual, margin = usual_range(misfits, _LEAST_MISFIT_RISE)
            for index in np.flatnonzero(misfits > usual + margin).tolist():
                wrong[index] = f"its text misfits the sound by {misfits[index]:.1f}, where {usual:.1f} is usual"
        if judged := [index for index, ids in enumerate(self.ids) if len(ids) >= _FEWEST_TOKENS]:
            # Adapting helps with a strange voice, but also learns a little of wrong texts. So both count.
            shares = measured[judged, :, 0] / measured[judged, :, 1].clip(1e-6)
            mismatches = shares.mean(axis=1)
            limit = np.clip(np.quantile(mismatches, 0.25) + _WRONG_RISE, _WRONG_FROM, _SURELY_WRONG)
            limit = _WRONG_FROM if np.median(shares[:, 0]) > _NO_BETTER else limit
            if self.corpus.seconds < _LEARNED_BY_HEART:
                mismatches, limit = shares[:, 0], _WRONG_UNADAPTED
            for place in np.flatnonzero(mismatches > limit).tolist():
                wrong[judged[place]] = "it does not say its text, which fits the sound little better than backwards"
        return misfits, wrong
