"""Recall and rank, in both directions, without ever holding the whole similarity matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.errors import MelbookError

CUT_OFFS = (1, 5, 10)
_BLOCK_ELEMENTS = 1 << 23
_TIE = 1e-6  # equal vectors can differ this much, by where in a matrix product they fall


@dataclass(frozen=True, eq=False)
class Direction:
    """For each query: the rank of its best positive, the candidate that came first, and the item that it belongs to."""

    ranks: np.ndarray
    first_choices: np.ndarray
    items: np.ndarray
    chance: dict[str, float]

    def measures(self) -> dict[str, float]:
        """Recalls are percentages."""
        return _measures(self.ranks)

    def intervals(self, *, seed: int = 0) -> dict[str, tuple[float, float]]:
        """95% bootstrap intervals. Items are drawn whole, since the captions of one item succeed or fail together."""
        random, count = np.random.default_rng(seed), self.items.max() + 1
        draws = (np.bincount(random.integers(count, size=count), minlength=count)[self.items] for _ in range(1000))
        samples = [_measures(np.repeat(self.ranks, times)) for times in draws if times.any()]
        bounds = {name: np.percentile([sample[name] for sample in samples], [2.5, 97.5]) for name in samples[0]}
        return {name: (float(low), float(high)) for name, (low, high) in bounds.items()}


def _measures(ranks: np.ndarray) -> dict[str, float]:
    return {f"recall@{k}": 100 * float(np.mean(ranks <= k)) for k in CUT_OFFS} | {
        "median_rank": float(np.median(ranks))
    }


def _chance(positives: np.ndarray, candidates: int) -> dict[str, float]:
    """What a random order scores, when each query has its number of positives among the candidates."""
    missed = np.zeros(candidates)  # the chance that the first k candidates hold no positive
    for count, queries in zip(*np.unique(positives, return_counts=True), strict=True):
        missed += queries / len(positives) * np.cumprod((1 - count / np.arange(candidates, 0, -1)).clip(min=0))
    recalls = {f"recall@{k}": 100 * float(1 - missed[min(k, candidates) - 1]) for k in CUT_OFFS}
    return recalls | {"median_rank": float(np.argmax(missed <= 0.5 + 1e-9) + 1)}


def _rank(queries: Tensor, candidates: Tensor, query_items: Tensor, candidate_items: Tensor) -> Direction:
    order = candidate_items.argsort(stable=True)
    starts, ends = (
        torch.searchsorted(candidate_items[order], query_items, right=right).numpy() for right in (False, True)
    )
    ranks, first_choices = np.zeros(len(queries), np.int64), np.zeros(len(queries), np.int64)
    candidates, size = candidates[order], max(1, _BLOCK_ELEMENTS // len(candidates))
    for first in range(0, len(queries), size):
        for index, row in enumerate((queries[first : first + size] @ candidates.T).numpy(), first):
            positives = row[starts[index] : ends[index]]
            bar = positives.max() - np.float32(_TIE)
            ranks[index] = 1 + np.count_nonzero(row >= bar) - np.count_nonzero(positives >= bar)
            first_choices[index] = row.argmax()
    return Direction(ranks, order.numpy()[first_choices], query_items.numpy(), _chance(ends - starts, len(candidates)))


def _numbers(values: Any, name: str) -> Tensor:
    try:
        return torch.as_tensor(values).detach().cpu()
    except (TypeError, ValueError, RuntimeError) as error:
        raise MelbookError(f"{name} must be an array of numbers, not of text or uneven rows.") from error


def unit_rows(embeddings: Any, name: str) -> Tensor:
    rows = _numbers(embeddings, name).float()
    if rows.ndim != 2 or not rows.numel():
        raise MelbookError(f"{name} must be (count, width), not {tuple(rows.shape)}.")
    if len(broken := (~rows.isfinite().all(dim=1)).nonzero()):
        raise MelbookError(f"Row {int(broken[0])} of {name} is NaN or infinite.")
    return torch.nn.functional.normalize(rows, dim=1)


def score_retrieval(media: Any, captions: Any, owners: Any = None) -> dict[str, Direction]:
    """Measure how well captions find their items, and items their captions, by the cosine of their embeddings.

    `media` is `(items, width)` and `captions` is `(captions, width)`. `owners[i]` is the index of the item of caption
    `i`, and by default is `i`. The best-ranked right answer counts, and ties count against the model. An item with no
    caption is only ever a wrong answer.

    The result has the keys `text_to_media` and `media_to_text`. Each value has `ranks`, and the methods `measures()`
    and `intervals()`. `recall@k` is the percentage of searches with a right answer among the first k.

    >>> score_retrieval(torch.eye(3), torch.eye(3))["text_to_media"].measures()["recall@1"]
    100.0
    """
    media, captions = unit_rows(media, "media"), unit_rows(captions, "captions")
    if media.shape[1] != captions.shape[1]:
        raise MelbookError(f"media has a width of {media.shape[1]}, and captions of {captions.shape[1]}.")
    if owners is None and len(media) != len(captions):
        raise MelbookError(f"There are {len(media)} items and {len(captions)} captions: owners must say whose each is.")
    items = torch.arange(len(media))
    owners = items if owners is None else _numbers(owners, "owners")
    is_whole, owners = not owners.is_floating_point(), owners.long()
    if owners.shape != captions.shape[:1] or not is_whole or owners.min() < 0 or owners.max() >= len(media):
        raise MelbookError(
            f"owners needs an integer from 0 to {len(media) - 1} for each of the {len(captions)} captions."
        )
    described = owners.unique()
    return {
        "text_to_media": _rank(captions, media, owners, items),
        "media_to_text": _rank(media[described], captions, described, owners),
    }
