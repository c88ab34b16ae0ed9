"""A test of learning that a neat diagonal cannot pass."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from melbook.corpus.speech_corpus import SpeechCorpus
from melbook.speech.evaluate.distances import warping_costs
from melbook.speech.models.base import SpeechModel
from melbook.speech.train.batches import matched_to

_LINE_UP, _OUTLINE_FRAMES = 8, 120
_NEEDED_SHARE, _NEEDED_CERTAINTY = 0.7, 0.001


@dataclass(frozen=True)
class Verdict:
    """`learned` is None when there are too few sentences to tell."""

    learned: bool | None
    matched: int
    sentences: int
    chance: float

    def __str__(self) -> str:
        evidence = f"{self.matched} of {self.sentences} unseen sentences sound most like their own recording"
        evidence += f"; chance is {self.chance:.0%}."
        if self.learned is None:
            return f"There are too few sentences for a verdict. {evidence}"
        return f"The model has {'' if self.learned else 'NOT '}learned to read: {evidence}"


def _outline(mel: Tensor) -> Tensor:
    """A mel without its length, average colour or harmonics, so that only the sequence of sounds is left."""
    coarse = torch.nn.functional.adaptive_avg_pool2d(mel[None], (_OUTLINE_FRAMES, 20))[0]
    coarse = coarse - coarse.mean(dim=0)
    coarse = coarse - 0.7 * coarse.mean(dim=1, keepdim=True)  # loudness would otherwise drown the rest
    return coarse / coarse.std().clamp(min=1e-6)


def _chance_of_at_least(matched: int, tries: int, chance: float) -> float:
    return sum(
        math.comb(tries, hits) * chance**hits * (1 - chance) ** (tries - hits) for hits in range(matched, tries + 1)
    )


def judge_learning(model: SpeechModel, unseen: SpeechCorpus, *, limit: int = 64) -> Verdict:
    """Test whether `model` has learned to read, without a recogniser.

    The model speaks up to `limit` texts of `unseen`, a corpus that it did not train on. Each result is compared with
    eight recordings of similar length, and matches if it is most like the recording of its own text. The model has
    learned if 70% match, and chance would do so well less than once in a thousand. Attention plays no part.

    The result has `learned` (None if there are too few sentences to tell), `matched`, `sentences` and `chance`.
    """
    unseen = matched_to(model.spec, unseen, "unseen")
    indices = list({clip.tokens.ids: index for index, clip in enumerate(unseen.clips)}.values())[:limit]
    clips, voices = [unseen.clips[index] for index in indices], [unseen[index].speaker for index in indices]
    spoken = model.eval().synthesise([clip.tokens.ids for clip in clips], speakers=voices)
    real = [_outline(unseen.mel(index).values) for index in indices]
    size, matched = min(_LINE_UP, len(clips)), 0
    for own, result in enumerate(spoken):
        line_up = sorted(
            range(len(clips)), key=lambda other: (other != own, abs(clips[other].frames - clips[own].frames))
        )
        outline = _outline(result.mel.values)
        # With a diagonal step counted twice, every path has the same weight.
        distances = [warping_costs(torch.cdist(outline, real[other]).numpy(), 2.0)[-1, -1] for other in line_up[:size]]
        matched += bool(distances[0] < min(distances[1:], default=-1))
    count, chance = len(clips), 1 / size
    if _chance_of_at_least(count, count, chance) > _NEEDED_CERTAINTY:
        return Verdict(None, matched, count, chance)
    convincing = matched >= _NEEDED_SHARE * count and _chance_of_at_least(matched, count, chance) <= _NEEDED_CERTAINTY
    return Verdict(convincing, matched, count, chance)
