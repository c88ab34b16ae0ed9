import copy
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings, strategies as st
from torch.nn import functional

from helpers import random_batch, random_examples, tiny_model, without_dropout
from melbook import MelbookError
from melbook.corpus import collate
from melbook.layers import count_parameters, pad_sequences
from melbook.layers.transformer import LayerCache
from melbook.speech import Voice, VoiceSpec, build_model, load_voice
from melbook.speech.models.autoregressive import PeakFollower, guided_attention_loss

GUIDED = {"alignment": "guided"}
VARIANTS = {
    "duration": ("duration", {}),
    "transformer": ("transformer", {}),
    "transformer, soft": ("transformer", {"hard_attention": False, "encoder_depth": 1}),
    "transformer, guided": (
        "transformer",
        GUIDED | {"prenet_type": "bn", "steering_heads": 1, "steering_layers": 1, "recency_bias": False},
    ),
    "tacotron2": ("tacotron2", {}),
    "tacotron2, guided": (
        "tacotron2",
        GUIDED | {"prenet_type": "bn", "bidirectional_decoder": True, "attention_norm": "sigmoid"},
    ),
    "tacotron2, forward": (
        "tacotron2",
        {"use_forward_attn": True, "transition_agent": True, "forward_attn_mask": True},
    ),
    "tacotron2, graves": ("tacotron2", GUIDED | {"attention_type": "graves", "separate_stopnet": True}),
}
VARIANTS |= {f"{kind}, with pitch": (kind, {}) for kind in ("duration", "transformer", "tacotron2")}
sizes = st.lists(st.tuples(st.integers(1, 8), st.integers(16, 40)), min_size=2, max_size=3)


def variant(name):
    kind, options = VARIANTS[name]
    return without_dropout(tiny_model(kind, VoiceSpec(speakers=("a", "b"), pitch="pitch" in name), **options))


def with_more_padding(batch, tokens, frames):
    return replace(
        batch,
        tokens=functional.pad(batch.tokens, (0, tokens), value=11),
        token_mask=functional.pad(batch.token_mask, (0, tokens)),
        mels=functional.pad(batch.mels, (0, 0, 0, frames), value=55.0),
        mel_mask=functional.pad(batch.mel_mask, (0, frames)),
        stops=functional.pad(batch.stops, (0, frames), value=1.0),
        pitch=functional.pad(batch.pitch, (0, 0, 0, frames), value=-7.0),
    )


@pytest.mark.parametrize("name", VARIANTS)
@settings(max_examples=6)
@given(sizes, st.integers(0, 4), st.integers(1, 7))
def test_padding_changes_no_loss_gradient_or_statistic(name, sizes, tokens, frames):
    tight, batch = variant(name), collate(random_examples([*sizes, (5, 23)]))
    loose = copy.deepcopy(tight)
    results = []
    for model, given_batch in ((tight, batch), (loose, with_more_padding(batch, tokens, frames))):
        losses = model(given_batch)
        sum(losses.values()).backward()
        own = [each for group in model.objectives()[0].groups for each in group if each.requires_grad]
        results.append((losses, model.state_dict(), [each.grad for each in own]))
    assert all(gradient is not None for gradient in results[0][2])
    torch.testing.assert_close(results[0][:2], results[1][:2], atol=2e-4, rtol=1e-4)
    first, second = (torch.cat([each.flatten() for each in result[2]]) for result in results)
    assert (first - second).norm() < 5e-3 * first.norm()  # rounding can tip one value over a ReLU's corner


@pytest.mark.parametrize("name", VARIANTS)
@settings(max_examples=4)
@given(st.lists(st.lists(st.integers(1, 70), min_size=1, max_size=9), min_size=2, max_size=3))
def test_a_sentence_alone_equals_the_same_in_a_batch(name, sentences):
    model = variant(name).eval()
    speakers = [index % 2 for index in range(len(sentences))]
    for sentence, speaker, together in zip(
        sentences, speakers, model.synthesise(sentences, speakers=speakers), strict=True
    ):
        alone = model.synthesise([sentence], speakers=[speaker])[0]
        torch.testing.assert_close(
            (alone.mel.values, alone.attention),
            (together.mel.values, together.attention),
            atol=1e-4,
            rtol=1e-4,
        )
        assert alone.ended == together.ended


@pytest.mark.parametrize("name", [name for name in VARIANTS if "duration" not in name])
def test_synthesis_is_bounded_and_says_why_it_ended(name):
    model = variant(name).eval()
    endless = model.synthesise([[9] * 5, [9]], stop_threshold=1.0, every_head=True)
    assert [(each.ended, len(each.stop_probabilities)) for each in endless] == [
        ("limit", -(-160 // model.r)),
        ("limit", -(-96 // model.r)),
    ]
    assert endless[0].heads.shape[2:] == endless[0].attention.shape
    torch.testing.assert_close(endless[0].heads.sum(dim=-1), torch.ones(endless[0].heads.shape[:3]))
    prompt = model.synthesise([[9] * 5], stop_threshold=0.0, speed=0.5)[0]
    assert (prompt.ended, len(prompt.mel.values)) == ("stop", 2 * model.r)


@pytest.mark.parametrize("kind", ["transformer", "tacotron2"])
def test_dropout_at_synthesis_follows_the_seed_alone(kind):
    model, state = tiny_model(kind, prenet_dropout_at_synthesis=True).eval(), torch.get_rng_state()
    first, again, other = (
        model.synthesise([[9, 10]], seed=seed, max_steps=5, stop_threshold=1)[0].mel.values for seed in (1, 1, 2)
    )
    assert torch.equal(first, again) and not torch.equal(first, other) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("name", ["transformer", "transformer, guided"])
def test_the_cache_matches_the_uncached_decoder(name):
    model, batch = variant(name).eval(), random_batch()
    text = model.encode(batch.tokens, batch.token_mask, batch.speakers), batch.token_mask
    inputs, path = torch.randn(2, 6, 16), torch.tensor([[0, 0, 1, 2, 2, 3, 3]] * 2)
    whole = model.decode(inputs, *text, peaks=path[:, :-1], choose=lambda _: path[:, 1:])
    caches = [LayerCache() for _ in model.decoder]
    steps = [
        model.decode(inputs[:, [t]], *text, peaks=path[:, [t]], choose=lambda _, t=t: path[:, [t + 1]], caches=caches)
        for t in range(6)
    ]
    for expected, pieces, axis in zip(whole, zip(*steps, strict=True), (1, 1, 3), strict=True):
        torch.testing.assert_close(torch.cat(pieces, dim=axis), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", ["transformer", "tacotron2"])
def test_teacher_forcing_on_a_models_own_frames_gives_them_back(kind):
    model = without_dropout(tiny_model(kind, VoiceSpec(pitch=False), **GUIDED, windowing=False)).eval()
    model.postnet.forward = lambda mels, mask: mels
    free = model.synthesise([[9, 10, 11]], max_steps=6, stop_threshold=1)[0]
    forced = model.teacher_force(
        replace(random_batch([(3, 6 * model.r)]), tokens=torch.tensor([[9, 10, 11]]), mels=free.mel.values[None])
    )
    torch.testing.assert_close(
        (forced.mels[0], forced.stop_logits[0].sigmoid()),
        (free.mel.values, free.stop_probabilities),
        atol=1e-5,
        rtol=1e-4,
    )


def test_the_stop_loss_counts_real_steps_only():
    model, batch = tiny_model("tacotron2", **GUIDED, r=3).eval(), random_batch([(3, 9), (3, 4)])
    logits = model.teacher_force(batch).stop_logits
    real = torch.cat([logits[0, :3], logits[1, :2]])
    expected = functional.binary_cross_entropy_with_logits(
        real, torch.tensor([0.0, 0, 1, 0, 1]), pos_weight=torch.tensor(5.0)
    )
    torch.testing.assert_close(model(batch)["stop"], expected)


def test_the_guided_loss_is_zero_on_the_diagonal():
    mask, eye = torch.ones(1, 2, dtype=torch.bool), torch.eye(2)[None, None]
    assert guided_attention_loss(eye, mask, mask, 0.4) == 0
    assert guided_attention_loss(1 - eye, mask, mask, 0.4) == pytest.approx((1 - 2.718282 ** (-0.25 / 0.32)) / 2)


def test_the_peak_moves_once_most_of_its_weight_has_left():
    follower, weights = PeakFollower(torch.ones(1, 3)), torch.tensor([[0.7, 0.2, 0.1]])
    assert [follower.follow(weights).item() for _ in range(4)] == [0, 0, 1, 1]  # 0.7, 0.49, then 0.343


@pytest.mark.parametrize("kind", ["transformer", "tacotron2"])
def test_r_can_be_lowered_after_training_and_is_saved(kind):
    model = tiny_model(kind, r=3).eval()
    model.postnet.forward = lambda mels, mask: mels
    three = model.synthesise([[9, 10]], max_steps=1)[0]
    model.set_r(2)
    two = model.synthesise([[9, 10]], max_steps=1)[0]
    assert torch.equal(two.mel.values, three.mel.values[:2]) and torch.equal(
        two.stop_probabilities, three.stop_probabilities
    )
    del model.postnet.forward
    assert load_voice(Voice(model).save("v.safetensors")).model.r == 2
    with pytest.raises(MelbookError, match="r must be from 1 to 3"):
        model.set_r(4)


@pytest.mark.parametrize(("kind", "millions"), [("tacotron2", 28), ("transformer", 51)])
def test_the_paper_presets_have_the_papers_sizes(kind, millions):
    assert round(count_parameters(build_model(kind, VoiceSpec(), preset="paper"))["total"] / 1e6) == millions


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widht": 8}, "Did you mean 'width'"),
        ({"width": "8"}, "must be int"),
        ({"width": 0}, "above zero"),
        ({"preset": "paper"}, "one of: small"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(MelbookError, match=message):
        build_model("duration", VoiceSpec(), **options)


@pytest.mark.parametrize("name", ["transformer, guided", "tacotron2, guided", "tacotron2, graves"])
def test_a_training_step_stays_on_its_device_and_never_reads_back(name):
    # The meta device holds no data: a tensor made on the CPU, or a value read by the host, raises.
    losses = variant(name).to("meta")(random_batch().to("meta"))
    sum(losses.values()).backward()
    assert {loss.device.type for loss in losses.values()} == {"meta"}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_model_runs_under_mixed_precision(name):
    model, batch = variant(name).eval(), random_batch()
    with torch.autocast("cpu", torch.bfloat16), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        mixed = sum(model(batch).values())
    assert mixed.item() == pytest.approx(sum(model(batch).values()).item(), rel=0.05)


def test_infer_gives_what_synthesise_gives():
    model, sentences = tiny_model("duration").eval(), [[1, 9, 10, 11, 2], [1, 12, 2]]
    with torch.no_grad():
        frames = model.infer(*pad_sequences(sentences), torch.tensor([0, 0]), torch.tensor(1.5))
    for row, ids in enumerate(sentences):
        alone = model.synthesise([ids], speed=1.5)[0]
        torch.testing.assert_close(frames.mels[row, : frames.lengths[row]], alone.mel.values, atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore")  # the tracer warns of every Python branch on a size
@pytest.mark.parametrize("name", ["duration", "duration, with pitch"])
def test_a_traced_duration_model_speaks_other_lengths_speakers_and_speeds(name):
    model = variant(name).eval()
    model.prosody_head.bias.data.fill_(1.0)

    def inputs(count, speaker, speed):
        return *pad_sequences([range(8, 8 + count)]), torch.tensor([speaker]), torch.tensor(speed)

    traced = torch.jit.trace_module(model, {"infer": inputs(5, 0, 1.0)})
    for case in ((40, 1, 0.7), (3, 0, 2.0), (11, 1, 1.0)):
        torch.testing.assert_close(tuple(traced.infer(*inputs(*case))), tuple(model.infer(*inputs(*case))))
