"""`fit`: set a training up, show it as it goes, and record it in its run."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from melbook.checkpoint.saving import capture_random_state, restore_random_state
from melbook.errors import MelbookError, check_positive, check_range, warn
from melbook.files.writing import explaining_full_disk
from melbook.plot.display import Live
from melbook.runs import record
from melbook.runs.run import Run
from melbook.runs.signals import catching_stop_signals
from melbook.training.budget import Budget
from melbook.training.devices import choose_device, mixed_precision
from melbook.training.launch import Cluster, train_in_processes
from melbook.training.loop import Job, Loop, load_model
from melbook.training.ranks import Ranks
from melbook.training.trainable import Batches, Trainable

if TYPE_CHECKING:
    from melbook.runs.tensorboard import EventFile

History = list[dict[str, Any]]
_LOOKS = 12  # drawing costs training time, so the number of figures does not grow with the run
_LOOKS_PER_SAMPLE = 2


@dataclass(frozen=True)
class Training:
    """The summary of a finished training, which `fit` returns."""

    steps: int
    epochs: int
    seconds: float
    throughput: float
    """The data trained on per second, in the batches' unit. For speech, that is seconds of audio."""
    history: History
    """The rows of the metrics log, each a dict with the `step` and the losses. `plot_history` draws them."""

    def __repr__(self) -> str:
        return f"Training({self.steps} steps, {self.epochs} epochs, {self.seconds:.0f} s)"


class _Watcher:
    """Shows a training in the notebook, and in TensorBoard if it has a run folder that will be kept."""

    def __init__(self, job: Job, on_progress: Callable[[History], None] | None, elsewhere: bool, kept: bool) -> None:
        self.job, self.on_progress, self.elsewhere, self.kept = job, on_progress, elsewhere, kept
        self.bar, self.shown_at, self.next_look = Live(), 0.0, 0.0
        self.events: EventFile | None = None
        self.step, self.looks = 0, 0

    def __call__(self, row: dict[str, Any]) -> None:
        self.step = row["step"]
        if self.kept:
            self._log(row)
        if row["progress"] >= 1 or time.monotonic() - self.shown_at > 1:
            minutes, seconds = divmod(round(row["seconds"]), 60)
            text = f"{row['stage']}: step {self.step}, loss {float(row['loss']):.3f}, {minutes}:{seconds:02d} elapsed"
            self.bar.progress(row["progress"], text)
            self.shown_at = time.monotonic()
        if self.next_look <= row["progress"] < 1:
            # Closer together at the start, where most changes.
            self.next_look = (row["progress"] ** 0.5 + 1 / _LOOKS) ** 2
            if self.elsewhere and (saved := self.job.checkpoints.latest()):
                load_model(self.job.model, saved.weights, saved.metadata)
            self.look()

    def _log(self, row: dict[str, Any]) -> None:
        stage = self.job.stage
        if self.events is None:
            from melbook.runs.tensorboard import EventFile  # slow to import

            # A resume has rewound the log to its checkpoint, and TensorBoard has to forget the same steps.
            before = max((each["step"] for each in stage.history() if each["step"] < self.step), default=0)
            self.events = EventFile(stage.folder / "tensorboard" / stage.name, first_step=before + 1)
        self.events.add(stage.name, self.step, row)

    def look(self, *, last: bool = False) -> None:
        if self.on_progress is None:
            return
        self.job.model.eval()
        with torch.no_grad():
            self.on_progress(self.job.stage.history())
            self.looks += 1
            if self.events and hasattr(self.on_progress, "samples") and (last or self.looks % _LOOKS_PER_SAMPLE == 0):
                random_state = capture_random_state()
                self.events.add(self.job.stage.name, self.step, self.on_progress.samples())
                restore_random_state(random_state)

    def close(self) -> None:
        if self.events:
            self.events.close()


def fit(
    model: Trainable,
    batches: Batches,
    *,
    run: Run | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    processes: int = 1,
    on_progress: Callable[[History], None] | None = None,
    name: str = "training",
    deterministic: bool = True,
    compile: bool = False,
    checkpoint_seconds: float = 30.0,
) -> Training:
    """Train `model` in place for `steps`, or else for `minutes`, and leave it in eval mode.

    - `batches` supplies the data. It is a `SpeechBatches`, a subclass of `RandomBatches` or the like.
    - `run` is where the log goes, under `name`, with a checkpoint every `checkpoint_seconds`. Without a run, nothing is
      kept. In a resumed run, training goes on from the last good checkpoint.
    - `seed` fixes dropout and other noise.
    - `device` is a name that `choose_device` takes. Several `processes` share each batch between them.
    - `on_progress(history)` is called a dozen times and at the end, with the model in eval mode.
    - Without `deterministic`, a GPU may be quicker, but gives other weights each time. `compile` uses `torch.compile`.

    The run's `tensorboard` folder gets the log too. If `on_progress` has a method `samples()`, that folder also gets
    the sounds and pictures that it returns by name.

    This model learns that its one number should be 3:

    >>> class Guess(Trainable):
    ...     learning_rate = 0.3
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.number = torch.nn.Parameter(torch.zeros(1))
    ...     def forward(self, batch):
    ...         return {"error": (self.number - batch).square().mean()}
    >>> class Threes(RandomBatches):
    ...     def load(self, indices):
    ...         return torch.full((len(indices),), 3.0)
    >>> model = Guess()
    >>> fit(model, Threes(count=8, size=4), steps=60).steps
    60
    >>> round(model.number.item())
    3
    """
    if not isinstance(model, Trainable):
        raise MelbookError(f"fit needs a subclass of melbook.training.Trainable, not {type(model).__name__}.")
    if steps is None and minutes is None:
        raise MelbookError("Say how long to train, with minutes or steps.")
    check_positive(processes=processes, **({"minutes": minutes or 0} if steps is None else {"steps": steps}))
    check_range("seed", seed, 0, 2**32 - 1)
    chosen, cluster = choose_device(device), Cluster.from_environment(processes)
    with explaining_full_disk(), ExitStack() as scratch:
        is_kept = run is not None
        run = run or Run(record.create_run(name, scratch.enter_context(tempfile.TemporaryDirectory()), {}, Path.cwd()))
        shapes = {key: value.shape for key, value in model.named_parameters()}
        setup = (shapes, model.learning_rate, batches.fingerprint, steps, minutes, seed)
        stage = run.next_stage(name, parts=list(model.modules()), setup=setup)
        replayed = stage.replayed_entry()
        if replayed and replayed["data"] != batches.fingerprint:
            warn(f"The data differs from that of {record.read_record(run.folder)['like']}, so the weights will too.")
        earlier = stage.read_entry() or replayed
        threads = earlier["threads"] if earlier else max(1, torch.get_num_threads() // processes)
        budget = Budget(replayed["plan"]) if replayed else Budget.of(steps, minutes, model.most_steps)
        job = Job(model, batches, budget, stage, seed, chosen, threads, deterministic, compile, checkpoint_seconds)
        precision = str(mixed_precision(chosen, model.bfloat16_on_cpu) or torch.float32).removeprefix("torch.")
        entry = {"device": str(chosen), "threads": threads, "data": batches.fingerprint, "precision": precision}
        stage.write_entry({"finished": False, **entry})

        watcher = _Watcher(job, on_progress, cluster.is_shared, is_kept)
        scratch.callback(watcher.close)
        if cluster.is_shared:
            train_in_processes(job, cluster, watcher, is_kept)
        else:
            Loop(job, Ranks(), watcher).train()
        scratch.enter_context(catching_stop_signals())  # too late to stop: the caller is about to save the result
        final = job.checkpoints.latest()
        assert final is not None
        load_model(model.to(chosen).eval(), final.weights, final.metadata)
        done, extras = final.metadata["step"], final.extras
        stage.write_entry({"finished": True, **entry, "steps": done, "plan": extras["budget"]["plan"]})
        watcher.look(last=True)
        throughput = extras["amount"] / extras["seconds"]
        return Training(done, final.metadata["epoch"], extras["seconds"], throughput, stage.history())
