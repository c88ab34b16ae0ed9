"""A critic that tells predicted mels from real ones, so that a model cannot get away with a blurred average."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from melbook.layers.basic import HostBuffers
from melbook.training.trainable import Objective, Trainable

if TYPE_CHECKING:
    from melbook.corpus.batching import Batch

_PATCHES, _PATCH_FRAMES = 16, 32
_FRAMES_FOR_MORE = 4800  # a GPU's large batch gives that many patches again for each so many frames
_NOISE_MARGIN = 0.5  # nepers: about how far steady noise strays above its level
_FIRST_STEP = 250  # before this, the model is still finding the sounds, and any critic would win
_WARM_UP_STEPS = 20
_SMALLEST_MATRIX = 48


class Critic(HostBuffers):
    """Scores small regions of a mel, 1 for real and 0 for predicted. It learns from the corpus alone, by least squares.

    An L1 loss is least for the median of all the ways to say a sound, which has no sharp formants and no texture. The
    critic notices that, and the model is fined for whatever it notices.
    """

    updates: Tensor
    starts_at_once = False
    """True beside a model from a base, which has already found the sounds."""
    is_held = False
    """True where a room makes the recordings no model of speech. It then learns no more, and judges the clean mel."""

    def __init__(self, weight: float, lifetime: int = 0) -> None:
        super().__init__()
        self.weight, self.lifetime = weight, lifetime
        self.layers = nn.Sequential(
            nn.Conv2d(2, 24, (3, 5), (1, 2), (1, 2)),
            nn.LeakyReLU(0.2),
            nn.Conv2d(24, 32, 3, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(32, 48, 3, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(48, 48, 3, 1, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(48, 1, 1),
        )
        self.register_buffer("updates", torch.zeros(()))
        self._patches = torch.empty(0)  # from the model's turn, for the critic's own in the same step

    def forget(self) -> None:
        """Begin again. A critic that has come to win every time no longer shows the way, and the mels go blurred."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # the same in every process
            self.load_state_dict(Critic(self.weight).state_dict())

    def forward(self, patches: Tensor) -> Tensor:
        """`(patches, frames, n_mels)` to a map of scores for each."""
        height = torch.linspace(-1, 1, patches.shape[2], device=patches.device).expand_as(patches)
        return self.layers(torch.stack([patches / 2, height], dim=-1).permute(0, 3, 1, 2)).float()

    def model_losses(
        self, predicted: Tensor, batch: Batch, mel_mean: Tensor, noise: Tensor | None = None
    ) -> dict[str, Tensor]:
        """What the model pays for its `(batch, frames, n_mels)`: nothing in validation, or before the critic starts.

        What lies in the `noise`, `(batch, 1, n_mels)`, is hidden from the critic, or the model would learn its grain.
        """
        if not self.training:
            return {}
        device, real = predicted.device, batch.mels
        if noise is not None:
            predicted, real = (each.maximum(noise + _NOISE_MARGIN) for each in (predicted, real))
        count = _PATCHES * max(1, batch.mel_mask.numel() // _FRAMES_FOR_MORE)
        rows = torch.randint(len(predicted), (count, 1), device=device)
        lengths = batch.mel_lengths[rows]
        starts = (torch.rand(count, 1, device=device) * (lengths - _PATCH_FRAMES).clamp(min=0)).long()
        frames = torch.minimum(starts + torch.arange(_PATCH_FRAMES, device=device), lengths - 1)
        # Plain indexing would sum the gradients of overlapping patches in whatever order the threads arrive.
        made = functional.embedding(rows * predicted.shape[1] + frames, predicted.flatten(0, 1)) - mel_mean
        self._patches = torch.cat([real[rows, frames] - mel_mean, made.detach()])
        if not self.updates:
            return {}
        weight = self.weight * (self.updates / _WARM_UP_STEPS).clamp(max=1)
        return {"realism": weight * (self(made) - 1).square().mean()}

    def own_losses(self, batch: Batch) -> dict[str, Tensor]:
        if self.lifetime and self.updates >= self.lifetime:
            self.forget()
        self.updates += 1
        real, made = self(self._patches).chunk(2)
        return {"critic": self.weight * ((real - 1).square().mean() + made.square().mean())}


def _is_inner_matrix(name: str, value: Tensor) -> bool:
    is_edge = any(word in name for word in ("embedding", "speakers", "traits", "endings", "head", "decoder.projection"))
    return value.ndim > 1 and min(value.flatten(1).shape) >= _SMALLEST_MATRIX and not is_edge


def objectives_with_critic(model: Trainable, critic: Critic) -> list[Objective]:
    """The model's turn, in which Muon trains its inner matrices, and then the critic's, if it is to learn."""
    critics = {id(value) for value in critic.parameters()}
    groups = [[value for value in group if id(value) not in critics] for group in model.parameter_groups()]
    named = ((name, value) for name, value in model.named_parameters() if id(value) not in critics)
    matrices = tuple(value for name, value in named if value.requires_grad and _is_inner_matrix(name, value))
    own = Objective(groups, model.learning_rate, matrices=matrices)
    rival = Objective(
        [list(critic.parameters())],
        model.learning_rate / 2,
        "critic",
        betas=(0.5, 0.95),
        weight_decay=0.01,
        first_step=0 if critic.starts_at_once else _FIRST_STEP,
        losses=critic.own_losses,
    )
    return [own, rival] if critic.weight and not critic.is_held else [own]
