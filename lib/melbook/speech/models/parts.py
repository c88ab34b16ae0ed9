"""What passes between the duration model's parts, and how it calls a part that was swapped in."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.errors import MelbookError

PARTS = ("encoder", "duration_predictor", "pitch_predictor", "decoder")
Parts = Mapping[str, nn.Module] | nn.ModuleDict


class Encoded(NamedTuple):
    """A batch of sentences, as `DurationModel.encode` has read them."""

    tokens: Tensor
    mask: Tensor
    speakers: Tensor
    states: Tensor
    """What the decoder reads, `(batch, tokens * STATES, width)`."""
    context: Tensor
    """What the duration and pitch predictors read, `(batch, tokens, width)`. Their losses stop here."""
    styles: Tensor | None
    """For each block of the decoder, the duration predictor and the pitch predictor, in that order."""

    def styles_from(self, layer: int) -> list[Tensor]:
        """A stack's last argument, if the model has styles."""
        return [] if self.styles is None else [self.styles[:, layer:]]


class Prosody(NamedTuple):
    """How a batch of sentences is to be said. `DurationModel.render` takes it as predicted, or changed."""

    durations: Tensor
    """The frames that each state lasts, `(batch, tokens * STATES)`."""
    tune: Tensor
    """The pitch of each frame, on the scale of `to_units`: `(batch, frames)`, for the longest sentence's frames."""
    voiced: Tensor | None = None
    """The least voicing of each frame, from 0 to 1, where that is not to be left to the model."""


class Decoded(NamedTuple):
    pairs: Tensor
    """What the heads read: a vector for each pair of frames."""
    frames: Tensor
    """What a decoder that was swapped in reads: a vector for each frame."""
    mask: Tensor


def frame_states(durations: Tensor) -> tuple[Tensor, Tensor]:
    """Each frame's state and the mask of real frames, both `(batch, frames)`."""
    lengths = durations.sum(dim=1)
    mask = torch.arange(lengths.max(), device=durations.device) < lengths[:, None]  # type: ignore[call-overload]
    # A frame's state is the number of states that have ended by then.
    ending = functional.pad(torch.zeros_like(mask, dtype=torch.long), (0, 1))
    ending = ending.scatter_add(1, durations.cumsum(dim=1), torch.ones_like(durations))
    return ending.cumsum(dim=1)[:, :-1] * mask, mask


def own_output(parts: Parts, name: str, channels: int, values: Tensor, *rest: Tensor) -> Tensor:
    output, shape = parts[name](values, *rest), (*values.shape[:2], channels)
    if not isinstance(output, Tensor) or output.shape != shape:
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise MelbookError(f"The {name} must return a tensor of the shape {shape}, but returned {found}.")
    return output.float()


def has_own_losses(parts: Parts, name: str) -> bool:
    return name in parts and hasattr(parts[name], "losses")


def own_losses(parts: Parts, name: str, *arguments: Tensor) -> dict[str, Tensor]:
    """Named after the part, so that none can replace another part's."""
    losses = parts[name].losses(*arguments)  # type: ignore[operator]
    if not isinstance(losses, dict) or not losses:
        raise MelbookError(f"The method losses of the {name} must return a dict, such as {{'error': loss}}.")
    return {f"{name}_{key}": loss for key, loss in losses.items()}
