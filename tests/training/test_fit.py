import os
import signal
from pathlib import Path

import pytest
import torch

from helpers import TINY, random_batch, same_weights, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import CheckpointFolder
from melbook.layers import ConvStack
from melbook.runs import Run
from melbook.runs.record import create_run
from melbook.speech import SpeechBatches, VoiceSpec
from melbook.training import RandomBatches, Trainable, choose_device, fit, set_learning_rate
from melbook.training.budget import Budget
from melbook.training.ranks import Ranks
from melbook.training.stepper import Stepper


def train(corpus, name="duration", folder=None, meddle=None, options=None, **arguments):
    model = tiny_model(name, corpus, batch_frames=700, **options or {})
    if folder and not Path(folder).exists():
        create_run("test", folder, {}, Path.cwd())
    if meddle:
        usual = model.begin_step
        model.begin_step = lambda step: (usual(step), meddle(model, step))
    arguments = {"steps": 12, "device": "cpu", "run": folder and Run(folder)} | arguments
    return model, fit(model, SpeechBatches(corpus, model, held_out=corpus.subset([0])), **arguments)


def interrupt_at(wanted):
    return lambda _, step: step == wanted and os.kill(os.getpid(), signal.SIGTERM)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in TINY] + [("tacotron2", {"gradual_training": [[0, 3, 3], [4, 2, 2], [9, 1, 1]]})],
)
def test_interrupting_and_watching_change_nothing(small_corpus, name, options):
    whole, _ = train(small_corpus, name, options=options)
    with pytest.raises(KeyboardInterrupt):
        train(small_corpus, name, "run", interrupt_at(6), options)
    resumed, result = train(
        small_corpus, name, "run", options=options, checkpoint_seconds=0, on_progress=lambda _: torch.rand(9)
    )
    assert same_weights(whole, resumed)
    assert [row["step"] for row in result.history] == [7, 8, 9, 10, 11, 12]


def test_the_seed_matters_and_steps_override_minutes(small_corpus):
    (first, result), (second, _) = train(small_corpus, minutes=1e-9), train(small_corpus, seed=1)
    assert result.steps == 12 and not same_weights(first, second)


def test_a_damaged_newest_checkpoint_falls_back(small_corpus):
    with pytest.raises(KeyboardInterrupt):
        train(small_corpus, folder="run", meddle=interrupt_at(6), checkpoint_seconds=0)
    newest = CheckpointFolder("run/checkpoints/training").paths()[-1]
    newest.write_bytes(newest.read_bytes()[:-9])
    with pytest.warns(MelbookWarning, match="Falling back to step-00000006"):
        assert same_weights(train(small_corpus, folder="run")[0], train(small_corpus)[0])


def test_other_data_is_not_resumed(small_corpus):
    train(small_corpus, folder="run", steps=1)
    with pytest.raises(MelbookError, match="data has changed"):
        train(small_corpus.subset(range(5)), folder="run")


def test_a_non_finite_loss_stops_and_keeps_the_last_good_checkpoint(small_corpus):
    def spoil(model, step):
        if step == 5:
            model.mel_head.bias.data.fill_(torch.nan)

    with pytest.raises(MelbookError, match=r"not finite at step 6.*step-00000005"):
        train(small_corpus, folder="run", meddle=spoil, checkpoint_seconds=0)
    assert all(
        value.isfinite().all() for value in CheckpointFolder("run/checkpoints/training").latest().weights.values()
    )


def test_the_logged_norm_is_the_one_before_clipping():
    model, batch = tiny_model(corpus=VoiceSpec(pitch=False)).eval(), random_batch()  # it has one optimiser
    model.mel_head.weight.data.mul_(100)
    gradients = torch.autograd.grad(sum(model(batch).values()), list(model.parameters()))
    true_norm = torch.cat([each.flatten() for each in gradients]).norm().item()
    stepper = Stepper(model, torch.device("cpu"), Ranks(), False)
    assert true_norm > 1 and stepper.step(batch, 1.0)["grad_norm"].item() == pytest.approx(true_norm, rel=1e-4)
    first_moments = torch.cat([state["exp_avg"].flatten() for state in stepper.optimizers[0].state.values()])
    assert first_moments.norm() == pytest.approx(0.1, rel=1e-3)


def test_a_timed_budget_ends_on_time_and_replays():
    budget, step, elapsed, rates = Budget.of(None, 1.0), 0, 0.0, []
    while step < budget.total(step):
        rates.append(budget.rate_factor(step))
        step, elapsed = step + 1, elapsed + (20 if step == 0 else 0.05 if step < 300 else 0.2)
        budget.revise(step, elapsed)
    assert 59 < elapsed < 60.3 and rates[-1] < 0.02
    assert [Budget(budget.plan).rate_factor(each) for each in range(step)] == rates


def test_devices():
    assert choose_device("cpu").type == "cpu"
    for name in ("gpu", "cuda:99"):
        with pytest.raises(MelbookError, match="device is"):
            choose_device(name)


@pytest.mark.parametrize(
    "schedule",
    [
        lambda o: torch.optim.lr_scheduler.LambdaLR(o, lambda step: 1 / (step + 1)),
        lambda o: torch.optim.lr_scheduler.StepLR(o, 2, 0.5),
        lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 20),
        lambda o: torch.optim.lr_scheduler.OneCycleLR(o, 1.0, 20),
    ],
)
def test_a_scheduler_goes_on_from_a_rate_set_by_hand(schedule):
    def rates(change):
        optimizer = torch.optim.SGD([torch.nn.Parameter(torch.zeros(1))], 1.0)
        scheduler, seen = schedule(optimizer), []
        for step in range(10):
            if change and step == 3:
                set_learning_rate(optimizer, 0.01, scheduler)
            seen.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            scheduler.step()
        return seen[3:]

    assert rates(True) == pytest.approx([0.01 * rate / rates(False)[0] for rate in rates(False)])


@pytest.mark.gpu
@pytest.mark.parametrize("name", TINY)
def test_a_gpu_gives_the_same_weights_twice_and_after_a_resume(small_corpus, name):
    on_gpu = {"device": "cuda", "deterministic": True}
    with pytest.raises(KeyboardInterrupt):
        train(small_corpus, name, "run", interrupt_at(6), **on_gpu)
    assert same_weights(train(small_corpus, name, "run", **on_gpu)[0], train(small_corpus, name, **on_gpu)[0])


class Smoothing(Trainable):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.stack = ConvStack(16, 2, 3, 0.0)

    def forward(self, values):
        return {"error": (self.stack(values, values[..., 0] > -2) - values.roll(1, 1)).square().mean()}


class Uneven(RandomBatches):
    def load(self, indices):
        return torch.arange(3 * (50 + indices[0]) * 16.0).sin().view(3, -1, 16)


@pytest.mark.slow
def test_a_compiled_model_trains_as_the_plain_one_on_batches_of_any_length():
    untrained, plain, compiled = Smoothing(), Smoothing(), Smoothing()
    fit(plain, Uneven(20, 1), steps=5, device="cpu")
    fit(compiled, Uneven(20, 1), steps=5, device="cpu", compile=True)
    before, expected, found = (
        model(Uneven(20, 1).load([30]))["error"].item() for model in (untrained, plain, compiled)
    )
    assert found == pytest.approx(expected, rel=1e-4)
    assert found < 0.95 * before


class Counting(Smoothing):
    seen = 0

    def forward(self, values):
        self.seen += self.training
        return super().forward(values)

    def get_extra_state(self):
        return {"seen": self.seen}

    def set_extra_state(self, state):
        self.seen = state["seen"]


def test_a_resume_restores_extra_state():
    create_run("test", "run", {}, Path.cwd())
    run, resumed = Run("run"), Counting()
    fit(Counting(), Uneven(20, 1), steps=3, device="cpu", run=run)
    fit(resumed, Uneven(20, 1), steps=3, device="cpu", run=run)
    assert resumed.seen == 3
