"""A monotonic aligner that learns from scratch: a small hidden Markov model, trained by Viterbi EM."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numba
import numpy as np
import torch
from torch import Tensor, nn

from melbook.errors import MelbookError
from melbook.layers.basic import HostBuffers
from melbook.layers.distributed import sum_over_batch
from melbook.layers.padding import pad_sequences
from melbook.text.front_end import END, PAUSES, START
from melbook.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from melbook.corpus.batching import Batch

STATES = 2
"""Each token passes through this many states, for at least a frame each."""

_CEPSTRA = 14
_PAUSE_COST = 6.0  # in nats, so that the closure of a stop consonant is not taken for a pause
_MEMORY = 0.96  # the share of the statistics that survives a step
_PRIOR_STEPS = 60
_PRIOR_FRAMES = 8.0  # a rare state leans towards the average frame as if it had seen this many
_FROZEN_AFTER = 1200


@numba.njit(cache=True, nogil=True)
def _best_path(scores: np.ndarray, columns: np.ndarray, optional: np.ndarray, pull: float) -> np.ndarray:
    """The state of each frame. `scores[frame, columns[state]]` is a state's log-likelihood."""
    frames, states = len(scores), len(columns)
    total = np.full(states, -np.inf)
    total[0] = 0.0
    moves = np.zeros((frames, states), np.int8)
    for frame in range(1, frames):
        for state in range(states - 1, -1, -1):
            best, move = total[state], 0
            if state > 0:
                token, entering = state // STATES, state % STATES == 0
                advance = total[state - 1] - (_PAUSE_COST if entering and optional[token] else 0.0)
                if advance > best:
                    best, move = advance, 1
                if entering and token > 1 and optional[token - 1] and total[state - 1 - STATES] > best:
                    best, move = total[state - 1 - STATES], 1 + STATES
            off_diagonal = (state + 0.5) / states - (frame + 0.5) / frames
            total[state] = best + scores[frame, columns[state]] - pull * states * off_diagonal**2
            moves[frame, state] = move
    path = np.full(frames, -1, np.int64)
    if total[-1] > -np.inf:
        state = states - 1
        for frame in range(frames - 1, -1, -1):
            path[frame] = state
            state -= moves[frame, state]
    return path


class Aligner(HostBuffers):
    """Finds which frames belong to which token. Each state of each symbol is one Gaussian over cepstra.

    It sees no context, so it cannot cheat by memorising sentences. All pauses share one model of silence,
    and may be skipped. It has no gradients: in training mode, each call also updates its statistics.
    Its search goes frame by frame, which suits no GPU, so it stays on the CPU wherever its model goes.
    """

    counts: Tensor
    moments: Tensor
    updates: Tensor
    cosines: Tensor
    sound_of: Tensor
    is_pause: Tensor

    def __init__(self, tokenizer: Tokenizer, n_mels: int) -> None:
        super().__init__()
        symbols, cepstra = len(tokenizer.symbols), min(_CEPSTRA, n_mels)
        self.register_buffer("counts", torch.zeros(symbols * STATES, 1))
        self.register_buffer("moments", torch.zeros(symbols * STATES, 4 * cepstra))
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))
        angles = math.pi / n_mels * torch.outer(torch.arange(n_mels) + 0.5, torch.arange(cepstra))
        self.register_buffer("cosines", torch.cos(angles) / math.sqrt(n_mels), persistent=False)
        sound_of, is_pause = torch.arange(symbols), torch.zeros(symbols, dtype=torch.bool)
        sound_of[tokenizer.ids_of((START, END, *PAUSES))] = 0
        is_pause[tokenizer.ids_of(PAUSES)] = True
        self.register_buffer("sound_of", sound_of, persistent=False)
        self.register_buffer("is_pause", is_pause, persistent=False)

    @property
    def is_learning(self) -> bool:
        return self.training and int(self.updates) < _FROZEN_AFTER

    def freeze(self) -> None:
        self.updates.fill_(_FROZEN_AFTER)

    def thaw(self) -> None:
        """Have a trained aligner learn again, from what it knows, for a new speaker."""
        self.updates.clamp_(max=_PRIOR_STEPS)

    @torch.no_grad()
    def adapt(self, batches: Callable[[], Iterable[Batch]], *, passes: int, prior_frames: float) -> None:
        """Fit a trained aligner to other speech. What it knew of each state counts as `prior_frames` frames at most.

        Unlike training, it never forgets that prior, so a single clip is safe to adapt to.
        """
        share = prior_frames / self.counts.clamp(min=prior_frames)
        prior = self.counts * share, self.moments * share
        self.eval().updates.clamp_(min=_PRIOR_STEPS)
        for _ in range(passes):
            counts, moments = (each.clone() for each in prior)
            for batch in batches():
                owners = self._columns(batch.tokens).gather(1, self(batch))[batch.mel_mask]
                counts.index_add_(0, owners, torch.ones(len(owners), 1, device=owners.device))
                moments.index_add_(0, owners, self._observe(batch)[batch.mel_mask])
            self.counts, self.moments = counts, moments

    def average_sound(self) -> Tensor:
        """A mel frame with the mean cepstra of all that it has heard, less the silence."""
        mean = self.moments[STATES:].sum(dim=0) / self.counts[STATES:].sum().clamp(min=1)
        return mean[: self.cosines.shape[1]] @ torch.linalg.pinv(self.cosines)

    def _observe(self, batch: Batch) -> Tensor:
        """Cepstra and their slopes, then the squares of both: `(batch, frames, 4 * cepstra)`."""
        cepstra = torch.where(batch.mel_mask[..., None], batch.mels[..., : len(self.cosines)], 0) @ self.cosines
        frames = torch.arange(cepstra.shape[1], device=cepstra.device)
        rows = torch.arange(len(cepstra), device=cepstra.device)[:, None]
        after = torch.minimum(frames + 1, batch.mel_lengths[:, None] - 1)
        slopes = cepstra[rows, after] - cepstra[:, (frames - 1).clamp(min=0)]
        features = torch.cat([cepstra, slopes], dim=-1)
        return torch.cat([features, features.square()], dim=-1)

    def _log_likelihoods(self, observed: Tensor) -> Tensor:
        """Of every frame under every state: `(batch, frames, symbols * STATES)`."""
        average = self.moments.sum(dim=0) / self.counts.sum().clamp(min=1)
        mean, square = ((self.moments + _PRIOR_FRAMES * average) / (self.counts + _PRIOR_FRAMES)).chunk(2, -1)
        variance = (square - mean.square()).clamp(min=1e-3)
        weights = torch.cat([mean / variance, -0.5 / variance], dim=-1)
        return observed @ weights.T - 0.5 * (mean.square() / variance + variance.log()).sum(dim=-1)

    def _columns(self, tokens: Tensor) -> Tensor:
        """Which Gaussian each state of each token uses: `(batch, tokens * STATES)`."""
        sounds = self.sound_of[tokens][..., None]
        return (sounds * STATES + torch.arange(STATES, device=tokens.device) * (sounds > 0)).flatten(1)

    @torch.no_grad()
    def forward(self, batch: Batch) -> Tensor:
        """The state of each frame, `(batch, frames)`. State `s` belongs to token `s // STATES`."""
        if batch.paths is not None:
            return batch.paths
        device, batch = batch.mels.device, batch.to("cpu")
        with torch.autocast("cpu", enabled=False):
            observed, columns = self._observe(batch), self._columns(batch.tokens)
            paths = self._search(batch, self._log_likelihoods(observed), columns, int(self.updates))
        if self.is_learning:
            owners, observed = columns.gather(1, paths)[batch.mel_mask], observed[batch.mel_mask]
            for total, values in ((self.moments, observed), (self.counts, torch.ones(len(owners), 1))):
                total.mul_(_MEMORY).add_(sum_over_batch(torch.zeros_like(total).index_add_(0, owners, values)))
            self.updates += 1
        return paths.to(device)

    def token_weights(self, batch: Batch) -> Tensor:
        """The path as attention would give it: `(batch, frames, tokens)`, with a one for each real frame."""
        tokens = nn.functional.one_hot(self(batch) // STATES, batch.tokens.shape[1])
        return (tokens * batch.mel_mask[..., None]).float()

    @torch.no_grad()
    def misfit(self, batch: Batch) -> Tensor:
        """Per clip, the nats by which its spoken frames are likelier under their best states than along its text."""
        scores, columns = self._log_likelihoods(self._observe(batch)), self._columns(batch.tokens)
        along_text = columns.gather(1, self._search(batch, scores, columns, int(self.updates)))
        best, sounds = scores.max(dim=2)
        spoken = batch.mel_mask & ((along_text > 0) | (sounds > 0))  # long pauses would water the measure down
        shortfall = best - scores.gather(2, along_text[..., None])[..., 0]
        return (shortfall * spoken).sum(dim=1) / spoken.sum(dim=1).clamp(min=1)

    def _search(self, batch: Batch, scores: Tensor, columns: Tensor, updates: int) -> Tensor:
        # A pull towards the diagonal gives the first, even alignment, and fades as the states take shape.
        pull = 20.0 * max(0.0, 1 - updates / _PRIOR_STEPS) ** 2
        all_scores, all_columns = scores.numpy(), columns.numpy()
        optional = self.is_pause[batch.tokens].numpy()
        paths = np.zeros(batch.mel_mask.shape, np.int64)
        sizes = zip(batch.mel_lengths.tolist(), batch.token_lengths.tolist(), strict=True)
        for row, (frames, tokens) in enumerate(sizes):
            paths[row, :frames] = _best_path(
                all_scores[row, :frames], all_columns[row, : tokens * STATES], optional[row], pull
            )
            if paths[row, 0] < 0:
                raise MelbookError(
                    f"{batch.ids[row]} cannot be aligned: its {frames} frames are too few for {tokens} "
                    "tokens, or its mel is not finite."
                )
        return torch.from_numpy(paths)


class AlignAhead:
    """Gives a batch its `paths` before it leaves the CPU. An aligner that has stopped learning hears a clip once.

    `colours` has a row for each speaker, which is taken from their mels first.
    """

    def __init__(self, aligner: Aligner, colours: Tensor | None = None) -> None:
        self.aligner, self.colours = aligner, None if colours is None else colours.cpu()
        self._known: dict[int, Tensor] = {}

    def __call__(self, batch: Batch) -> Batch:
        if batch.paths is not None:
            return batch
        colours = torch.zeros(len(batch.ids), 1) if self.colours is None else self.colours[batch.speakers]
        if int(self.aligner.updates) < _FROZEN_AFTER:
            return replace(batch, paths=self.aligner(replace(batch, mels=batch.mels - colours[:, None])))
        sizes = enumerate(zip(batch.token_lengths.tolist(), batch.mel_lengths.tolist(), strict=True))
        paths = [
            self._path(batch.ids[row], batch.tokens[row, :said], batch.mels[row, :heard], colours[row])
            for row, (said, heard) in sizes
        ]
        return replace(batch, paths=pad_sequences(paths, length=batch.mels.shape[1])[0].long())

    def _path(self, name: str, tokens: Tensor, mel: Tensor, colour: Tensor) -> Tensor:
        """Found alone, so that a resumed training, which meets the clip in another batch, finds the very same."""
        import xxhash  # speaking loads neither of these

        from melbook.corpus.batching import Example, collate

        key = xxhash.xxh3_128_intdigest(b"".join(each.numpy().tobytes() for each in (tokens, mel[:, 0], colour)))
        if key not in self._known:
            self._known[key] = self.aligner(collate([Example(name, tokens, mel - colour)]))[0].int()
        return self._known[key]


def state_durations(paths: Tensor, batch: Batch) -> Tensor:
    """Frames spent in each state, `(batch, tokens * STATES)`."""
    durations = paths.new_zeros(len(paths), batch.tokens.shape[1] * STATES)
    return durations.scatter_add_(1, paths, batch.mel_mask.long())
