"""Each option against its definition, written out again in NumPy."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from helpers import random_batch, tiny_model, without_dropout
from melbook import MelbookError
from melbook.layers.padding import reverse_within_lengths
from melbook.speech import SpeechBatches, VoiceSpec
from melbook.training.ranks import Ranks
from melbook.training.stepper import Stepper

PUBLISHED = VoiceSpec(pitch=False)  # as in the paper

TOKENS, STEPS = 14, 9


def tacotron(spec=None, **options):
    return without_dropout(
        tiny_model("tacotron2", spec or PUBLISHED, **{"alignment": "none", "windowing": False} | options)
    )


def run_attention(training=False, **options):
    """The weights of two sentences over several steps, and what a reference needs."""
    attention = tacotron(**options).decoder.attention.train(training).requires_grad_(False)
    for parameter in attention.parameters():
        parameter.mul_(1 if options.get("attention_type") else 4)
    memory, queries = torch.randn(2, TOKENS, 16), torch.randn(STEPS, 2, 12)
    state = attention.start(memory, torch.ones(2, TOKENS, dtype=torch.bool))
    found = torch.stack([attention(query, state) for query in queries], dim=1)
    weights = {key: value.double().numpy() for key, value in attention.state_dict().items()}
    return found.numpy(), weights, memory.double().numpy(), queries.transpose(0, 1).double().numpy()


def additive_reference(w, memory, queries, options):
    previous, total, moving, steps = np.zeros(TOKENS), np.zeros(TOKENS), 0.5, []
    alpha = np.array([1] + [1e-7] * (TOKENS - 1))
    for query in queries:
        inner = w["query.weight"] @ query + memory @ w["key.weight"].T
        if options.get("location_attn", True):
            filtered = [
                np.correlate(previous, k[0], "same") + np.correlate(total, k[1], "same")
                for k in w["location_conv.weight"]
            ]
            inner = inner + np.array(filtered).T @ w["location.weight"].T
        energy = np.tanh(inner) @ w["score.weight"][0] + w["score.bias"]
        a = expit(energy) if options.get("attention_norm") == "sigmoid" else np.exp(energy)
        if options.get("windowing"):
            a = a * [previous.argmax() - 2 <= j <= previous.argmax() + 5 for j in range(TOKENS)]
        a = a / a.sum()
        if options.get("use_forward_attn"):
            a = ((1 - moving) * alpha + moving * np.append(0, alpha[:-1]) + 1e-8) * a
            if options.get("forward_attn_mask"):
                n = alpha.argmax() + 1
                a = np.array(
                    [a[j] if n - 1 <= j <= n + 2 else a.max() / 100 if j == n - 2 else 0 for j in range(TOKENS)]
                )
            alpha = a = a / a.sum()
        if options.get("transition_agent"):
            moving = expit(w["agent.weight"][0] @ np.append(a @ memory, query) + w["agent.bias"])
        previous, total = a, total + a
        steps.append(a)
    return steps


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"location_attn": False},
        {"attention_norm": "sigmoid"},
        {"windowing": True},
        {"use_forward_attn": True},
        {"use_forward_attn": True, "transition_agent": True},
        {"use_forward_attn": True, "forward_attn_mask": True},
    ],
    ids=str,
)
def test_additive_attention(options):
    found, weights, memory, queries = run_attention(**options)
    expected = [additive_reference(weights, memory[row], queries[row], options) for row in range(2)]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_windows_and_masks_wait_for_synthesis():
    masked = run_attention(True, windowing=True, use_forward_attn=True, forward_attn_mask=True)[0]
    np.testing.assert_array_equal(masked, run_attention(True, use_forward_attn=True)[0])


@pytest.mark.parametrize("heads", [1, 3])
def test_graves_attention(heads):
    found, w, _, queries = run_attention(attention_type="graves", attention_heads=heads)
    outputs = (
        np.maximum(queries @ w["hidden.weight"].T + w["hidden.bias"], 0) @ w["mixture.weight"].T + w["mixture.bias"]
    )
    shares, widths, advances = (part[..., None] for part in np.split(outputs, 3, axis=-1))
    edges = np.array([-np.inf, *np.arange(TOKENS - 1) + 0.5, np.inf])
    below = expit((edges - np.logaddexp(0, advances).cumsum(axis=1)) / np.logaddexp(0, widths))
    assert shares.shape[2] == heads
    np.testing.assert_allclose(found, (softmax(shares, axis=2) * np.diff(below)).sum(axis=2), atol=1e-4)
    np.testing.assert_allclose(found.sum(axis=-1), 1, atol=1e-5)


def test_hard_attention_trains_on_what_it_would_do_step_by_step():
    attention = tiny_model("tacotron2").decoder.attention.eval()
    memory, queries, mask = (
        torch.randn(2, TOKENS, 16),
        torch.randn(2, STEPS, 12),
        torch.arange(TOKENS) < torch.tensor([[TOKENS], [6]]),
    )
    state, peaks, steps = attention.start(memory, mask), [], []
    for query in queries.unbind(1):
        peaks.append(state.follower.peaks)
        steps.append(attention(query, state))
        assert torch.equal(state.context, memory[[0, 1], state.follower.peaks[:, 0]])
    torch.testing.assert_close(
        attention.along_path(queries, memory, mask, torch.cat(peaks, dim=1)), torch.stack(steps, dim=1)
    )


@pytest.mark.parametrize("kind", ["original", "bn"])
def test_prenet_type(kind):
    prenet, values = tacotron(prenet_type=kind).decoder.prenet, torch.randn(1, 30, 80)
    expected = values[0].numpy()
    for layer in prenet.layers:
        expected = expected @ layer.weight.detach().numpy().T
        expected = np.maximum(
            (expected - expected.mean(0)) / np.sqrt(expected.var(0) + 1e-5) if kind == "bn" else expected, 0
        )
    np.testing.assert_allclose(prenet(values)[0].detach(), expected, atol=1e-5)


@pytest.mark.parametrize("dropping", [True, False])
def test_prenet_dropout(dropping):
    prenet = tiny_model("tacotron2", PUBLISHED, prenet_dropout=dropping, prenet_widths=(64,)).decoder.prenet
    values = torch.randn(1, 200, 80)
    noisy, plain = prenet(values), prenet.eval()(values)
    assert set((noisy / plain)[plain > 0].tolist()) == ({0, 2} if dropping else {1})


@pytest.mark.parametrize("separate", [True, False])
def test_a_separate_stop_layer_is_detached_and_clipped_apart(separate):
    model = tacotron(separate_stopnet=separate, stop_weight=500.0)
    model(random_batch())["stop"].backward()
    reached = {name for name, value in model.named_parameters() if value.grad is not None}
    assert (reached == {"decoder.stop.weight", "decoder.stop.bias"}) == separate
    model.zero_grad()
    stepper = Stepper(model, torch.device("cpu"), Ranks(), False)
    stepper.step(random_batch(), 1.0)
    norm = torch.cat([state["exp_avg"].flatten() for state in stepper.optimizers[0].state.values()]).norm() / 0.1
    assert (norm > 1.001) == separate  # the rest is not scaled down for the stop layer's sake


def test_the_backward_decoder_reads_each_mel_reversed_without_its_padding():
    model, batch = tacotron(bidirectional_decoder=True).eval(), random_batch()
    losses, forward = model(batch), model.teacher_force(batch).coarse
    mirror = tacotron().eval()
    mirror.load_state_dict(model.state_dict(), strict=False)
    mirror.decoder.load_state_dict(model.backward_decoder.state_dict())
    flipped = random_batch()
    for row, length in enumerate(batch.mel_lengths):
        flipped.mels[row, :length] = batch.mels[row, :length].flip(0)
    backward = reverse_within_lengths(mirror.teacher_force(flipped).coarse, batch.mel_mask)
    torch.testing.assert_close(losses["backward_mel"], mirror(flipped)["mel"])
    torch.testing.assert_close(losses["agreement"], (backward - forward)[batch.mel_mask].abs().mean())


def test_a_speaker_vector_is_added_to_every_token():
    model, batch = tacotron(VoiceSpec(speakers=("a", "b"))).eval(), random_batch([(5, 9)])
    first, second = (model.encode(batch.tokens, batch.token_mask, torch.tensor([speaker])) for speaker in (0, 1))
    torch.testing.assert_close(second - first, model.speakers.table.weight.diff(dim=0).expand(1, 5, -1))
    assert tacotron().speakers.table is None and tacotron(use_speaker_embedding=True).speakers.table is not None


def test_gradual_training_sets_r_and_the_batch_size(small_corpus):
    model = tacotron(small_corpus, r=3, gradual_training=[[0, 3, 4], [2, 1, 2]])
    batches, seen = SpeechBatches(small_corpus, model), []
    for step in range(4):
        model.begin_step(step)
        seen.append((model.r, len(batches.next_indices(step))))
    assert seen == [(3, 4), (3, 4), (1, 2), (1, 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transition_agent": True}, "needs use_forward_attn"),
        ({"forward_attn_mask": True}, "needs use_forward_attn"),
        ({"attention_type": "graves", "use_forward_attn": True}, "graves"),
        ({"attention_type": "graves", "location_attn": True}, "graves"),
        ({"attention_norm": "sigmod"}, "Did you mean 'sigmoid'"),
        ({"r": 2, "gradual_training": [[0, 5, 8]]}, "from 1 to r"),
        ({"hard_attention": True}, "needs alignment 'aligner'"),
        ({"use_speaker_embedding": False}, "2 speakers"),
    ],
)
def test_impossible_combinations_are_refused(options, message):
    with pytest.raises(MelbookError, match=message):
        tacotron(VoiceSpec(speakers=("a", "b")), **options)
