"""One step of optimisation, on any device and any number of ranks."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from melbook.errors import MelbookError
from melbook.layers.distributed import batch_shared_by
from melbook.training.devices import mixed_precision
from melbook.training.muon import Muon
from melbook.training.ranks import Ranks
from melbook.training.trainable import Objective, Trainable


class _Player(nn.Module):
    """An objective's losses, as a module that owns only its parameters: DDP then waits for no others."""

    def __init__(self, losses: Callable[..., Any], objective: Objective) -> None:
        super().__init__()
        self.owned = nn.ParameterList(value for group in objective.groups for value in group if value.requires_grad)
        named = [objective.name] if objective.name else []
        self.losses = objective.losses or (lambda batch: losses(batch, *named))

    def forward(self, batch: Any) -> dict[str, Tensor]:
        losses = self.losses(batch)
        if not isinstance(losses, dict) or not all(
            isinstance(loss, Tensor) and loss.ndim == 0 for loss in losses.values()
        ):
            raise MelbookError("A model's forward must return a dict of scalar losses, such as {'mel': loss}.")
        return losses


def _optimizers(parameters: list[nn.Parameter], objective: Objective) -> list[torch.optim.Optimizer]:
    matrices = {id(value) for value in objective.matrices}
    rest = [value for value in parameters if id(value) not in matrices]
    groups: list[dict[str, Any]] = [
        {"params": [value for value in rest if value.ndim > 1]},
        {"params": [value for value in rest if value.ndim <= 1], "weight_decay": 0.0},
    ]
    rate, decay = objective.learning_rate, objective.weight_decay
    adam = torch.optim.AdamW(groups, rate, objective.betas, weight_decay=decay, fused=True)
    return [Muon(objective.matrices, rate, decay), adam] if matrices else [adam]


class Stepper:
    """Nothing here reads a value back from the device, so a GPU is never kept waiting."""

    def __init__(self, model: Trainable, device: torch.device, ranks: Ranks, compiled: bool) -> None:
        self.model, self.device, self.ranks = model.to(device), device, ranks
        self.objectives = model.objectives()
        losses = torch.compile(model, dynamic=True) if compiled else model
        players = [_Player(losses, objective) for objective in self.objectives]
        self._owned = [list(player.owned) for player in players]
        self._optimizers = [_optimizers(*pair) for pair in zip(self._owned, self.objectives, strict=True)]
        self.optimizers = [optimizer for each in self._optimizers for optimizer in each]
        together = nn.parallel.DistributedDataParallel
        self._players = [
            together(player, find_unused_parameters=True) if ranks.size > 1 else player for player in players
        ]
        self.precision = mixed_precision(device, model.bfloat16_on_cpu)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.precision == torch.float16)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision is not None)

    @cached_property
    def _prepare(self) -> Callable[[Any], Any]:
        """Made at the first step, by when a resumed model has its weights."""
        return self.model.preparer()

    def _on_device(self, batch: Any) -> Any:
        batch = self._prepare(batch)
        if self.device.type != "cuda":
            return batch.to(self.device)
        return (batch.pin_memory() if hasattr(batch, "pin_memory") else batch).to(self.device, non_blocking=True)

    def _clip(self, objective: Objective) -> Tensor:
        """The norm of its gradients before they were clipped."""
        foreach = self.device.type != "mps"
        norms = [nn.utils.clip_grad_norm_(group, objective.clip_norm, foreach=foreach) for group in objective.groups]
        return torch.stack([each.to(self.device) for each in norms]).norm()

    def step(self, batch: Any, rate_factor: float, step: int = 0) -> dict[str, Tensor]:
        """The losses, their sum as `loss`, and `grad_norm`: the norm of all gradients before clipping."""
        with batch_shared_by(self.ranks.size):
            batch = self._on_device(batch)
        measures: dict[str, Tensor] = {}
        norms = []
        for objective, player, owned, optimizers in zip(
            self.objectives, self._players, self._owned, self._optimizers, strict=True
        ):
            if step < objective.first_step:
                continue
            with self._autocast(), batch_shared_by(self.ranks.size):
                losses = player(batch)
            self.scaler.scale(torch.stack(list(losses.values())).sum()).backward(inputs=owned)
            for optimizer in optimizers:
                self.scaler.unscale_(optimizer)
            norm = self._clip(objective)
            for optimizer in optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = objective.learning_rate * rate_factor
                if self.scaler.is_enabled():
                    # Clipping spreads an overflow to every gradient, so all skip. The scaler's own step would judge
                    # each optimiser by what it found before that, and wait for the device to tell it.
                    optimizer.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
                optimizer.step()
                optimizer.zero_grad()
            norms.append(norm)
            measures |= {name: loss.detach().float() for name, loss in losses.items()}
        self.scaler.update()
        norm = torch.stack(norms).norm()
        if self.scaler.is_enabled():  # there, an overflow is routine: the step is skipped and the scale lowered
            norm = norm.nan_to_num(0.0, 0.0)
        return {**measures, "loss": torch.stack(list(measures.values())).sum(), "grad_norm": norm}

    @torch.no_grad()
    def validate(self, batches: Iterable[Any]) -> float | None:
        """The mean loss of the last objective, in eval mode."""
        name = [objective.name for objective in self.objectives if objective.losses is None][-1]
        self.model.eval()
        with self._autocast():
            losses = [self.model(self._on_device(batch), *([name] if name else [])) for batch in batches]
        self.model.train()
        return sum(float(loss) for each in losses for loss in each.values()) / len(losses) if losses else None
