"""What models that predict pitch add: the critic, the tune and Muon."""

import signal

import pytest
import torch

from helpers import TINY, random_batch, same_weights, tiny_model
from melbook.corpus import prepare_corpus
from melbook.features import MelSettings
from melbook.runs import Run, start_run
from melbook.speech import SpeechBatches, VoiceSpec
from melbook.speech.models import critic
from melbook.speech.models.intonation import TuneRange
from melbook.speech.models.pitch_channels import PitchChannels
from melbook.training import fit
from melbook.training.muon import Muon, orthogonalise


@pytest.fixture(scope="module")
def corpus(small_folder):
    return prepare_corpus(small_folder, pitch=True, limit=4)


@pytest.mark.parametrize("shape", [(20, 60), (60, 20)])
def test_orthogonalising_comes_near_the_polar_factor(shape):
    matrices = torch.randn(2, *shape)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert (orthogonalise(matrices).float() - left @ right).norm() < 0.3 * (left @ right).norm()


def test_muon_steps_as_torchs_does():
    ours, theirs = torch.nn.Parameter(torch.ones(20, 30, 2)), torch.nn.Parameter(torch.ones(20, 60))
    reference = torch.optim.Muon([theirs], 0.1, 0.2, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw")
    optimizer = Muon([ours], 0.1, 0.2)
    for _ in range(3):
        theirs.grad = torch.randn(20, 60)
        ours.grad = theirs.grad.view_as(ours).clone()
        optimizer.step()
        reference.step()
    torch.testing.assert_close(ours.flatten(1), theirs, atol=0.01, rtol=0)


def test_the_critic_learns_to_prefer_the_real_and_pushes_the_model_towards_it():
    batch, judge, mean = random_batch(((5, 60), (4, 20))), critic.Critic(1.0), torch.zeros(80)
    optimizer = torch.optim.Adam(judge.parameters(), 1e-3)
    for _ in range(25):
        judge.model_losses(0.2 * batch.mels, batch, mean)
        optimizer.zero_grad()
        judge.own_losses(batch)["critic"].backward()
        optimizer.step()
    assert judge(batch.mels[:1]).mean() > judge(0.2 * batch.mels[:1]).mean() + 0.5
    sharpness = torch.tensor(0.4, requires_grad=True)
    judge.model_losses(sharpness * batch.mels, batch, mean)["realism"].backward()
    assert sharpness.grad < 0
    assert judge.eval().model_losses(batch.mels, batch, mean) == {}


def test_a_flat_tune_is_widened_to_the_real_range():
    real, everywhere, tune_range = torch.randn(2, 50), torch.ones(2, 50), TuneRange()
    for _ in range(20):
        tune_range.observe(real, real / 1.4, everywhere)
    widened = tune_range(3 + real / 1.4, everywhere.bool())
    torch.testing.assert_close(widened.std(dim=1), real.std(dim=1), rtol=0.01, atol=0)
    torch.testing.assert_close(widened.mean(dim=1), 3 + real.mean(dim=1) / 1.4)


def test_pitch_goes_into_a_frame_and_comes_out_again():
    batch, channels = random_batch(((5, 30),)), PitchChannels(MelSettings())
    torch.testing.assert_close(channels.split(channels.join(batch.mels, batch.pitch)), (batch.mels, batch.pitch))


@pytest.mark.parametrize("name", TINY)
def test_a_training_with_a_critic_resumes_exactly(name, corpus, monkeypatch):
    monkeypatch.setattr(critic, "_FIRST_STEP", 2)

    def train(run, stop_at=None):
        model = tiny_model(name, corpus, width=48, batch_frames=400)
        model.begin_step = lambda step: step == stop_at and signal.raise_signal(signal.SIGINT)
        return model, fit(model, SpeechBatches(corpus, model), run=run, steps=7)

    whole, _ = train(None)
    stopped = start_run("stopped")
    with pytest.raises(KeyboardInterrupt):
        train(stopped, stop_at=3)
    resumed, training = train(Run(stopped.folder))
    assert same_weights(whole, resumed) and whole.critic.updates == 5 and whole.objectives()[0].matrices
    assert {"realism", "critic", "pitch"} <= training.history[-1].keys()


def test_without_weight_there_is_no_critic():
    assert len(tiny_model(corpus=VoiceSpec(pitch=True), critic_weight=0).objectives()) == 1
