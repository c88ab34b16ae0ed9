"""The room that a recording was made in: its noise and its echo, measured in mels and added to mels.

A model is not asked to paint the room. It predicts clean speech, the room is added to that, and only then is it
compared with the recording. Nothing is taken out of the recording, so nothing of the speaker is lost with it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

COMMON_BANDS = 72
"""Up to 6 kHz, which every sample rate and nearly every recording has."""
_QUIETEST = 0.05  # the share of the frames that are taken for noise alone
_LEAST_SPEECH = 0.1  # the share of a band's power that is kept, however loud the noise
_LAGS = (4, 8, 16)  # frames after a loud one
_DRY_FALL = 2.0  # nepers in the first lag. With no echo, speech falls by 2.5 to 4, and with 0.3 s of it by 1.4
_OWN_SLOWNESS = 1.4  # speech does not stop dead, so it falls this much more slowly than the room would let it
_SLOWEST, _FASTEST, _MOST_ECHO = 0.06, 0.4, 0.7
_DOUBLINGS = 6  # an echo reaches 2 ** 6 frames


class Room(NamedTuple):
    """What a room adds to speech. In a batch, each field has one more dimension, in front."""

    noise: Tensor
    """The steady noise, as a mel frame: `(n_mels,)`."""
    echo: Tensor
    """The share of the power that arrives as echo, and the nepers by which that fades in a frame: `(2,)`."""


def loudness(frames: Tensor) -> Tensor:
    """Of each frame, in nepers."""
    return frames[:, :COMMON_BANDS].mean(dim=1)


def _steepest_falls(mels: Sequence[Tensor], noise: Tensor) -> list[float]:
    """How far the sound can fall in each of `_LAGS`. No sound dies away sooner than its echo does."""

    def in_wide_bands(frames: Tensor) -> Tensor:  # from 300 Hz to 4 kHz, wide enough to hide the harmonics
        return functional.adaptive_avg_pool1d((2 * frames[:, frames.shape[1] // 10 : 64]).exp(), 4)

    floor = 1.3 * in_wide_bands(noise[None])
    levels = [(in_wide_bands(mel) - floor).maximum(floor / 100).log() / 2 for mel in mels]
    loud = torch.cat(levels).quantile(0.8, dim=0)
    falls = [torch.cat([(each[:-lag] - each[lag:])[each[:-lag] > loud] for each in levels]) for lag in _LAGS]
    return [each.quantile(0.95).item() if len(each) else math.inf for each in falls]


def measure_room(mels: Sequence[Tensor]) -> Room:
    """Measure the `Room` in some clips' mels, each `(frames, n_mels)`. A slight echo counts as none.

    The noise is the average of the quietest frames, and the echo is read from the steepest falls after loud ones.
    """
    frames = torch.cat(list(mels))
    levels = loudness(frames)
    noise = frames[levels <= levels.quantile(_QUIETEST)].mean(dim=0)
    early, middle, late = _steepest_falls(mels, noise)
    if early > _DRY_FALL or late == math.inf:
        return Room(noise, torch.tensor([0.0, _FASTEST]))
    fading = min(max(_OWN_SLOWNESS * (late - middle) / (_LAGS[2] - _LAGS[1]), _SLOWEST), _FASTEST)
    share = math.exp(2 * (fading * _LAGS[0] - early))  # what is left of the first fall, once the fading is taken off
    return Room(noise, torch.tensor([min(share, _MOST_ECHO), fading]))


def less_noise(frames: Tensor, noise: Tensor) -> Tensor:
    """Mel frames with the power of `noise` taken off: a rough guess at the speech, which is good for averages."""
    return frames + (1 - (2 * (noise - frames)).exp()).clamp(min=_LEAST_SPEECH).log() / 2


def in_room(mels: Tensor, room: Room) -> Tensor:
    """Return what a microphone would hear of a clean `(frames, n_mels)` mel in `room`, or of a batch of both."""

    def later(power: Tensor, frames: int) -> Tensor:
        return functional.pad(power, (0, 0, frames, 0))[..., :-frames, :]

    share, fading = room.echo[..., None, None, :].unbind(-1)
    power, kept = (2 * mels.clamp(max=10)).exp(), (-2 * fading).exp()
    tail = later(power, 1) * (1 - kept)
    for doubling in range(_DOUBLINGS):  # each pass doubles the length of the tail
        tail = torch.addcmul(tail, later(tail, 2**doubling), kept ** (2**doubling))
    return (power.lerp(tail, share) + (2 * room.noise[..., None, :]).exp()).log() / 2
