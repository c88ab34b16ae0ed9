"""The one training loop."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor

from melbook.checkpoint.saving import CheckpointFolder, capture_random_state, plain_extra_state, restore_random_state
from melbook.errors import MelbookError, warn
from melbook.runs.record import read_record
from melbook.runs.run import Stage
from melbook.runs.signals import catching_stop_signals
from melbook.training.budget import Budget
from melbook.training.devices import seed_everything, training_settings
from melbook.training.ranks import Ranks
from melbook.training.stepper import Stepper
from melbook.training.trainable import Batches, Trainable

_LOG_EVERY = 20
_LOG_EVERY_SECONDS = 5.0  # for models whose steps are slow


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that a process needs in order to train."""

    model: Trainable
    batches: Batches
    budget: Budget
    stage: Stage
    seed: int
    device: torch.device
    threads: int
    deterministic: bool
    compiled: bool
    checkpoint_seconds: float

    @property
    def checkpoints(self) -> CheckpointFolder:
        return CheckpointFolder(self.stage.checkpoint_folder)


def load_model(model: Trainable, weights: dict[str, Tensor], metadata: dict[str, Any]) -> None:
    model.load_state_dict(weights | plain_extra_state(metadata))
    model.begin_step(max(0, metadata["step"] - 1))


class Loop:
    def __init__(self, job: Job, ranks: Ranks, on_row: Callable[[dict[str, Any]], None]) -> None:
        self.job, self.ranks, self.on_row = job, ranks, on_row
        self.budget = job.budget
        self.stepper = Stepper(job.model.train(), job.device, ranks, job.compiled)
        self.description = {"model": job.batches.describe_model()} if hasattr(job.batches, "describe_model") else {}
        self.step, self.elapsed, self.amount = 0, 0.0, 0.0
        self.pending: list[dict[str, Tensor]] = []
        self.logged_at = self.saved_at = self.amount_logged = 0.0

    def train(self) -> None:
        """Until the budget is spent. Ctrl-C or SIGTERM before the last step saves, and raises KeyboardInterrupt."""
        job = self.job
        with training_settings(job.device, job.threads, job.deterministic), catching_stop_signals() as stop_signals:
            seed_everything(job.seed)
            if not self._resume():
                self._save(None)
            began = time.monotonic() - self.elapsed
            while self.step < self.budget.total(self.step):
                self._take_step()
                self.elapsed, stopping = self.ranks.highest(time.monotonic() - began, len(stop_signals))
                self.budget.revise(self.step, self.elapsed)
                finished = self.step >= self.budget.total(self.step)
                saving = bool(stopping) or finished or self.elapsed - self.saved_at >= job.checkpoint_seconds
                if saving or self.step % _LOG_EVERY == 0 or self.elapsed - self.logged_at >= _LOG_EVERY_SECONDS:
                    self._report(saving)
                if stopping and not finished:
                    raise KeyboardInterrupt

    def _take_step(self) -> None:
        job = self.job
        if self.ranks.size > 1:  # each rank has noise of its own, which a resume finds again
            torch.manual_seed(hash((job.seed, self.step, self.ranks.rank)) % 2**32)
        job.model.begin_step(self.step)
        indices = job.batches.next_indices(self.step)
        batch = job.batches.load(self.ranks.share(indices))
        self.pending.append(self.stepper.step(batch, self.budget.rate_factor(self.step), self.step))
        self.step, self.amount = self.step + 1, self.amount + job.batches.amount(indices)

    def _means(self) -> dict[str, float]:
        """Of the steps since the last report. Nothing is saved until these are known to be finite."""
        names = [name for name in self.pending[0] if all(name in row for row in self.pending)]
        table = torch.stack([row[name] for row in self.pending for name in names]).view(len(self.pending), -1)
        table = self.ranks.mean(table.cpu())
        if not table.isfinite().all():
            row, column = (~table.isfinite()).nonzero()[0].tolist()
            kept = self.job.checkpoints.paths()
            raise MelbookError(
                f"Training stopped: {names[column]} is not finite at step {self.step - len(table) + row + 1}. "
                f"The last good checkpoint is {kept[-1] if kept else 'on the first rank'}. "
                "Start again with another seed, or with a lower learning rate where you can set one."
            )
        self.pending.clear()
        return dict(zip(names, table.mean(dim=0).tolist(), strict=True))

    def _report(self, saving: bool) -> None:
        job = self.job
        row: dict[str, Any] = {"stage": job.stage.name, "step": self.step, "epoch": job.batches.epoch}
        row |= {"seconds": round(self.elapsed, 2), "progress": self.budget.progress(self.step, self.elapsed)}
        row |= self._means() | {"learning_rate": self.stepper.optimizers[-1].param_groups[0]["lr"]}
        pace = (self.amount - self.amount_logged) / max(self.elapsed - self.logged_at, 1e-9)
        row[f"{job.batches.unit}_per_second"] = pace
        self.logged_at, self.amount_logged = self.elapsed, self.amount
        self.saved_at = self.elapsed if saving else self.saved_at
        if not self.ranks.writes:
            return
        random_state = capture_random_state()  # looking at the model must not change its training
        if saving and (validation_loss := self.stepper.validate(job.batches.validation())) is not None:
            row["validation_loss"] = validation_loss
        restore_random_state(random_state)
        job.stage.log(**row)
        if saving:
            self._save(row.get("validation_loss"))
        self.on_row(row)
        job.model.train()
        restore_random_state(random_state)

    def _save(self, score: float | None) -> None:
        job, optimizers = self.job, self.stepper.optimizers
        extras = {"seconds": self.elapsed, "amount": self.amount, "budget": asdict(self.budget)}
        extras |= {"data": job.batches.fingerprint, "batches": job.batches.state_dict()} | self.description
        if self.ranks.writes:
            job.checkpoints.save(
                job.model,
                step=self.step,
                score=score,
                epoch=job.batches.epoch,
                optimizer=optimizers[0] if len(optimizers) == 1 else optimizers,
                extras=extras | {"scaler": self.stepper.scaler.state_dict()},
            )

    def _resume(self) -> bool:
        job = self.job
        found = job.checkpoints.latest() if self.ranks.rank == 0 else None
        state = self.ranks.from_first(found and (found.weights, found.optimizer, found.random_state, found.metadata))
        if state is None:
            return False
        weights, optimizer_state, random_state, metadata = state
        extras, self.step = metadata["extras"], metadata["step"]
        if extras["data"] != job.batches.fingerprint:
            # Before version 3, texts, clips and pictures were read by other rules, which the fingerprint reflects.
            if read_record(job.stage.folder)["program_version"] >= 3:
                raise MelbookError(
                    f"The data has changed since {job.stage.folder} was saved, so it cannot be resumed. "
                    "Start a new run."
                )
            warn("Today's rules read this data a little differently, or it has changed. The training carries on.")
        load_model(job.model, weights, metadata)
        states = optimizer_state if isinstance(optimizer_state, list) else [optimizer_state]
        for optimizer, each in zip(self.stepper.optimizers, states, strict=True):
            optimizer.load_state_dict(each)
        if extras["scaler"]:
            self.stepper.scaler.load_state_dict(extras["scaler"])
        job.batches.load_state_dict(extras["batches"])
        restore_random_state(random_state)
        self.budget = Budget(**extras["budget"])
        self.elapsed = self.logged_at = self.saved_at = extras["seconds"]
        self.amount = self.amount_logged = extras["amount"]
        if self.ranks.writes:
            job.stage.rewind(self.step)
            print(f"Resuming {job.stage.name} from step {self.step}.", flush=True)
        return True
