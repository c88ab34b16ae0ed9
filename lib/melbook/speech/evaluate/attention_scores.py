"""Measures of an alignment: how sharp it is, and whether it skips or repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Literal

import torch
from torch import Tensor

from melbook.errors import MelbookError
from melbook.text.front_end import END, PAUSES, START

_READ_WEIGHT = 0.2


@dataclass(frozen=True)
class AttentionScores:
    """Measures of how a model's attention moved through one sentence, as `score_attention` returns them."""

    focus: float
    """The mean of each step's highest weight."""
    monotonicity: float
    """The share of the peak's travel that is forward: 1 for reading in order, 0 for backwards or standing still."""
    coverage: float
    """The share of spoken tokens that get a weight of 0.2 at some step, or are a step's peak."""
    skips: int
    """Runs of two or more spoken tokens that are never covered. One brief sound can fall between two steps."""
    repeats: int
    """Times that the peak falls two or more tokens behind the furthest it has been."""


@dataclass(frozen=True)
class Slip:
    """One place where an alignment goes wrong."""

    kind: Literal["skip", "repeat"]
    step: int
    """Where the peak passes the skipped tokens, or falls back. For tokens that it never reaches, the last step."""
    tokens: range
    """Those that are left out, or gone back over."""


def _as_weights(attention: Tensor, symbols: Sequence[str] | None) -> Tensor:
    weights = torch.as_tensor(attention).detach().float().cpu()
    if weights.ndim != 2 or not weights.numel() or (symbols is not None and len(symbols) != weights.shape[1]):
        raise MelbookError(f"attention must be (steps, tokens), with one symbol per token, not {tuple(weights.shape)}.")
    return weights


def _covered(weights: Tensor, symbols: Sequence[str] | None) -> dict[int, bool]:
    """For each spoken token, by its index, whether it is read."""
    covered = weights.amax(dim=0) >= _READ_WEIGHT
    covered[weights.argmax(dim=1)] = True
    return {
        index: is_covered
        for index, is_covered in enumerate(covered.tolist())
        if symbols is None or symbols[index] not in (*PAUSES, START, END)
    }


def _runs(flags: Mapping[int, bool]) -> list[list[int]]:
    """Each run of neighbouring keys whose flags are true."""
    return [list(run) for flag, run in groupby(flags, key=flags.__getitem__) if flag]


def find_slips(attention: Tensor, symbols: Sequence[str] | None = None) -> list[Slip]:
    """The skips and the repeats that `score_attention` counts in `(steps, tokens)` weights, in the order of time.

    >>> find_slips(torch.eye(6)[[0, 1, 4, 5]])
    [Slip(kind='skip', step=2, tokens=range(2, 4))]
    """
    weights = _as_weights(attention, symbols)
    peaks = weights.argmax(dim=1).tolist()
    furthest = list(accumulate(peaks, max))
    slips = []
    for unread in _runs({index: not is_covered for index, is_covered in _covered(weights, symbols).items()}):
        if len(unread) > 1:
            step = next((step for step, peak in enumerate(peaks) if peak > unread[-1]), len(peaks) - 1)
            slips.append(Slip("skip", step, range(unread[0], unread[-1] + 1)))
    for steps in _runs({step: furthest[step] - peak >= 2 for step, peak in enumerate(peaks)}):
        earliest = min(peaks[step] for step in steps)
        slips.append(Slip("repeat", steps[0], range(earliest, furthest[steps[0]] + 1)))
    return sorted(slips, key=lambda slip: slip.step)


def score_attention(attention: Tensor, symbols: Sequence[str] | None = None) -> AttentionScores:
    """Measure whether attention read a sentence in order, without skipping or repeating.

    `attention` is `(steps, tokens)`, as in `Synthesis.attention`. Given the tokens' `symbols`, pauses are not expected
    to be read. Good scores do not prove that the speech can be understood.

    >>> score_attention(torch.eye(5))
    AttentionScores(focus=1.0, monotonicity=1.0, coverage=1.0, skips=0, repeats=0)
    """
    weights = _as_weights(attention, symbols)
    highest, peaks = weights.max(dim=1)
    moves, covered = peaks.diff(), _covered(weights, symbols)
    kinds = [slip.kind for slip in find_slips(weights, symbols)]
    return AttentionScores(
        focus=float(highest.mean()),
        monotonicity=float(moves.clamp(min=0).sum() / moves.abs().sum().clamp(min=1)),
        coverage=sum(covered.values()) / max(1, len(covered)),
        skips=kinds.count("skip"),
        repeats=kinds.count("repeat"),
    )
