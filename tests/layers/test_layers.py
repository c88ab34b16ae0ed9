import copy
import math
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nn

from melbook import MelbookError
from melbook.layers import (
    ConvStack,
    DecoderPrenet,
    EncoderPrenet,
    MaskedBatchNorm,
    Postnet,
    ScaledPositionalEncoding,
    count_parameters,
    initialise_weights,
    pad_sequences,
    sequence_mask,
)
from melbook.layers.basic import Conv, dropout, linear
from melbook.layers.transformer import Attention

lengths = st.lists(st.integers(1, 9), min_size=2, max_size=4)
LAYERS = {
    "encoder prenet": lambda: EncoderPrenet(5, 8, dropout=0),
    "decoder prenet": lambda: DecoderPrenet(5, (8, 6), 4, dropout=0, bias=True),
    "decoder prenet with batch norm": lambda: DecoderPrenet(5, (8, 6), kind="bn", dropout=0),
    "postnet": lambda: Postnet(5, 8, dropout=0),
    "shallow postnet with an even kernel": lambda: Postnet(5, 8, depth=1, kernel_size=4, dropout=0),
    "batch norm": lambda: MaskedBatchNorm(5),
    "convolution stack": lambda: ConvStack(5, 2, 3),
}


@pytest.mark.parametrize("name", LAYERS)
@given(lengths, st.integers(1, 6))
def test_padding_changes_neither_outputs_nor_statistics(name, sizes, extra):
    torch.manual_seed(0)
    items, tight = [torch.randn(size, 5) for size in [*sizes, 9]], LAYERS[name]()
    loose = copy.deepcopy(tight)
    (values, mask), (more, more_mask) = (
        pad_sequences(items),
        pad_sequences(items, length=9 + extra, value=math.nan),
    )
    torch.testing.assert_close(loose(more, more_mask)[more_mask], tight(values, mask)[mask], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(loose.state_dict(), tight.state_dict())
    together = tight.eval()(more, more_mask)
    for row, item in enumerate(items):
        torch.testing.assert_close(together[row, : len(item)], tight(item[None])[0], atol=1e-5, rtol=1e-4)


def test_masked_batch_norm_is_torchs_over_the_real_positions():
    values, mask = pad_sequences([torch.randn(7, 3), torch.randn(2, 3)], value=9)
    ours, theirs = MaskedBatchNorm(3), nn.BatchNorm1d(3)
    torch.testing.assert_close(ours(values, mask)[mask], theirs(values[mask]))
    torch.testing.assert_close((ours.running_mean, ours.running_var), (theirs.running_mean, theirs.running_var))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("kernel", [1, 2, 5])
def test_the_quick_layers_are_torchs(kernel):
    values, conv, dense = torch.randn(3, 70, 20), Conv(20, 24, kernel), nn.Linear(20, 24)
    expected = nn.functional.conv1d(values.mT, conv.weight, conv.bias, padding="same").mT
    torch.testing.assert_close(conv(values), expected, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(linear(values, dense.weight, dense.bias), dense(values), atol=1e-5, rtol=1e-4)


def test_both_attention_paths_are_torchs():
    ours, theirs, queries, source = (
        Attention(8, 2),
        nn.MultiheadAttention(8, 2, batch_first=True),
        torch.randn(2, 3, 8),
        torch.randn(2, 5, 8),
    )
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    expected = theirs(queries, source, source, average_attn_weights=False)
    torch.testing.assert_close(ours.with_weights(queries, ours.keys_and_values(source), torch.zeros(1)), expected)
    torch.testing.assert_close(ours(queries, ours.keys_and_values(source), None), expected[0])


def test_dropout_drops_its_share_in_every_lane():
    kept = dropout(torch.ones(50_000, 4), 0.3)
    assert kept.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert (kept == 0).float().mean(dim=0).tolist() == pytest.approx([0.3] * 4, abs=0.01)


def test_prenet_dropout_is_switchable_at_synthesis():
    prenet, frames = DecoderPrenet(5).eval(), torch.randn(1, 3, 5)
    assert torch.equal(prenet(frames), prenet(frames))
    prenet.dropout_at_synthesis = True
    assert not torch.equal(prenet(frames), prenet(frames))


@given(st.integers(1, 9), st.integers(0, 20_000))
def test_positions_follow_the_formula_along_time(width, offset):
    encoding = ScaledPositionalEncoding(width)
    encoding.scale.data.fill_(2)
    expected = [
        [2 * (math.cos if i % 2 else math.sin)((offset + t) / 10_000 ** (i // 2 * 2 / width)) for i in range(width)]
        for t in range(3)
    ]
    torch.testing.assert_close(
        encoding(torch.zeros(2, 3, width), offset), torch.tensor([expected] * 2), atol=5e-3, rtol=0
    )
    assert list(encoding.state_dict()) == ["scale"]


@given(lengths, st.integers(1, 4), st.sampled_from([torch.Tensor.tolist, torch.Tensor.numpy, torch.clone]))
def test_padding_matches_torchs(sizes, multiple, kind):
    items = [torch.rand(size, 2, 3) for size in sizes]
    padded, mask = pad_sequences([kind(item) for item in items], multiple=multiple, value=-1)
    assert torch.equal(padded[:, : max(sizes)], nn.utils.rnn.pad_sequence(items, True, -1))
    assert padded.shape[1] == math.ceil(max(sizes) / multiple) * multiple and (padded[~mask] == -1).all()
    assert torch.equal(mask, sequence_mask(sizes, padded.shape[1])) and mask.sum(dim=1).tolist() == sizes


def test_padding_keeps_types_and_refuses_to_lose_anything():
    assert pad_sequences([[1], [], [0.5, 2]])[0].tolist() == [[1, 0], [0, 0], [0.5, 2]]
    assert pad_sequences([[], [1]])[0].dtype == torch.int64
    with pytest.raises(MelbookError, match=r"Sequence 1 has frames of shape \(1,\)"):
        pad_sequences([np.ones((2, 3)), np.ones((2, 1))])
    with pytest.raises(MelbookError, match="Cut it first"):
        pad_sequences([[1, 2]], length=1)


def test_counting_parameters():
    model = nn.Sequential(nn.Linear(2, 3), nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)))
    model[1][1].weight = model[1][0].weight
    assert count_parameters(model) == {"0": 9, "1": 15, "total": 24}
    assert count_parameters(model, depth=2) == {"0": 9, "1.0": 12, "1.1": 3, "total": 24}


@pytest.mark.parametrize("norm", [lambda layer: layer, nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
def test_initialisation_reaches_weight_normed_layers(norm):
    with warnings.catch_warnings(action="ignore"):
        layer = norm(nn.Linear(100, 100))
    initialise_weights(layer, "normal", std=3)
    assert layer(torch.eye(100)).std().item() == pytest.approx(3, rel=0.05)
