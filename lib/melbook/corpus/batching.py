"""Group utterances of similar length, and pad each group into a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from melbook.errors import MelbookError, check_positive
from melbook.layers.padding import pad_sequences, sequence_mask

_MOST_GROWTH, _FEWEST_STEPS_IN_A_PASS = 16, 20


@dataclass(frozen=True, eq=False)
class Example:
    """One utterance, ready for `collate`. Its sequences can be lists, arrays or tensors."""

    id: str
    """Its name, for error messages."""
    tokens: Any
    """The token ids, `(tokens,)`."""
    mel: Any
    """The mel spectrogram, `(frames, bins)`."""
    stop: Any = None
    """The target for a stop head, `(frames,)`. By default it is 1 on the last frame and 0 before."""
    speaker: int = 0
    """The number of its speaker."""
    pitch: Any = None
    """The pitch in Hz and the voicing from 0 to 1, `(frames, 2)`."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Several utterances, padded to one length, with the longest mel first. `collate` makes one.

    Each mask is True at real data and False at padding.
    """

    ids: tuple[str, ...]
    """The name of each utterance."""
    tokens: Tensor
    """The token ids, `(batch, tokens)`, padded with 0."""
    token_lengths: Tensor
    """The number of real tokens, `(batch,)`."""
    token_mask: Tensor
    """`(batch, tokens)`."""
    mels: Tensor
    """The mel spectrograms, `(batch, frames, bins)`."""
    mel_lengths: Tensor
    """The number of real frames, `(batch,)`."""
    mel_mask: Tensor
    """`(batch, frames)`."""
    stops: Tensor
    """The target for a stop head, `(batch, frames)`. It is 1 on the last real frame and on padding."""
    speakers: Tensor
    """The number of each utterance's speaker, `(batch,)`."""
    pitch: Tensor | None = None
    """The pitch in Hz and the voicing, `(batch, frames, 2)`, padded with 1. None unless every example has them."""
    paths: Tensor | None = None
    """The aligner's state for each frame, `(batch, frames)`, if it was found ahead of the training step."""

    def _map(self, change: Any) -> "Batch":
        tensors = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **{name: change(tensor) for name, tensor in tensors.items()})

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Batch":
        """Return a copy with every tensor on `device`."""
        return self._map(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Batch":
        return self._map(Tensor.pin_memory)


def collate(examples: Sequence[Example], *, r: int = 1, pad_value: float = 0.0) -> Batch:
    """Pad `examples` to one length, and stack them into a `Batch` with the longest mel first.

    Mels are padded with `pad_value` to a multiple of `r` frames. For a DataLoader, pass
    `collate_fn=functools.partial(collate, r=r)`.

    >>> batch = collate([Example("short", [5, 6], torch.zeros(4, 80)), Example("long", [7], torch.zeros(7, 80))], r=3)
    >>> batch.ids, batch.mels.shape, batch.mel_lengths.tolist()
    (('long', 'short'), torch.Size([2, 9, 80]), [7, 4])
    """
    check_positive(r=r)
    if len(examples) == 0:
        raise MelbookError("There are no examples to collate.")
    ordered = sorted(examples, key=lambda example: -len(example.mel))
    for example in ordered:
        _check(example, ordered[0])
    tokens, token_mask = pad_sequences([example.tokens for example in ordered])
    mels, mel_mask = pad_sequences([_floats(example.mel) for example in ordered], multiple=r, value=pad_value)
    mel_lengths = mel_mask.sum(dim=1)
    stops = (~sequence_mask(mel_lengths - 1, mels.shape[1])).float()
    for row, example in enumerate(ordered):
        if example.stop is not None:
            stops[row, : len(example.mel)] = _floats(example.stop)
    pitch = None
    if all(example.pitch is not None for example in ordered):
        pitch = pad_sequences([_floats(example.pitch) for example in ordered], multiple=r, value=1.0)[0]
    return Batch(
        ids=tuple(example.id for example in ordered),
        tokens=tokens.long(),
        token_lengths=token_mask.sum(dim=1),
        token_mask=token_mask,
        mels=mels,
        mel_lengths=mel_lengths,
        mel_mask=mel_mask,
        stops=stops,
        speakers=torch.tensor([example.speaker for example in ordered], device=tokens.device),
        pitch=pitch,
    )


def _floats(values: Any) -> Tensor:
    return values.float() if isinstance(values, Tensor) else torch.from_numpy(np.array(values, np.float32))


def _check(example: Example, first: Example) -> None:
    shape = tuple(np.shape(example.mel))
    if len(shape) != 2 or not shape[0] or not len(example.tokens):
        problem = f"needs tokens and a (frames, bins) mel, but has {len(example.tokens)} tokens and {shape}"
    elif shape[1] != np.shape(first.mel)[1]:
        problem = f"has {shape[1]} mel bins, but {first.id!r} has {np.shape(first.mel)[1]}"
    elif example.stop is not None and len(example.stop) != shape[0]:
        problem = f"has {len(example.stop)} stop targets for {shape[0]} frames"
    elif example.pitch is not None and tuple(np.shape(example.pitch)) != (shape[0], 2):
        problem = f"has a pitch of shape {tuple(np.shape(example.pitch))} for {shape[0]} frames"
    else:
        return
    raise MelbookError(f"Example {example.id!r} {problem}.")


def frames_for_device(frames: int, lengths: Sequence[int], device: torch.device) -> int:
    """The size of a batch, from the `frames` that suit a CPU. A CUDA card does many times that in about the same time.

    >>> [frames_for_device(2400, [400] * clips, torch.device("cuda")) for clips in (36, 600, 9000)]
    [2400, 12000, 38400]
    """
    largest = _MOST_GROWTH * frames if device.type == "cuda" else frames
    return min(largest, max(frames, sum(lengths) // _FEWEST_STEPS_IN_A_PASS))


class BucketSampler:
    """Groups items of similar length into batches, so that little of each batch is padding.

    `lengths` has each item's length in frames, which is rounded up to a multiple of `r`. A batch is a list of indices.
    It holds at most `max_frames` frames with its padding, and at most `max_items` items. An item that is longer than
    `max_frames` gets a batch to itself. The order depends only on `seed` and the epoch. Pass the sampler to a
    DataLoader as its `batch_sampler`.

    >>> sorted(sorted(batch) for batch in BucketSampler([10, 50, 11, 48], max_frames=100))
    [[0, 2], [1, 3]]
    """

    def __init__(
        self,
        lengths: Sequence[int],
        max_frames: int,
        *,
        seed: int = 0,
        r: int = 1,
        max_items: int | None = None,
    ) -> None:
        check_positive(max_frames=max_frames, r=r, max_items=1 if max_items is None else max_items)
        self.lengths = -(-np.asarray(lengths, dtype=np.int64) // r) * r
        self.max_frames, self.max_items, self.seed, self.epoch = max_frames, max_items, seed, 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch (the number of the pass through the data). Each has its own order."""
        self.epoch = epoch

    def batches(self, epoch: int) -> list[list[int]]:
        random = np.random.default_rng([self.seed, epoch])
        # The jitter gives each item new companions in every epoch.
        order = np.argsort(self.lengths * random.uniform(0.95, 1.05, len(self.lengths)))
        batches: list[list[int]] = []
        longest = 0
        for index in order.tolist():
            longest = max(longest, self.lengths[index])
            if not batches or len(batches[-1]) == self.max_items or longest * (len(batches[-1]) + 1) > self.max_frames:
                batches.append([])
                longest = self.lengths[index]
            batches[-1].append(index)
        return [batches[index] for index in random.permutation(len(batches))]

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.batches(self.epoch))

    def __len__(self) -> int:
        return len(self.batches(self.epoch))
