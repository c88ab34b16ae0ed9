from functools import partial

import pytest
import torch
from hypothesis import given, strategies as st
from torch.utils.data import DataLoader

from helpers import random_examples
from melbook import MelbookError
from melbook.corpus import BucketSampler, Example, collate


@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(1, 20)), min_size=1, max_size=5),
    st.integers(1, 4),
    st.integers(1, 5),
)
def test_a_batch_holds_each_example_whole(sizes, r, bins):
    examples = random_examples(sizes, bins=bins)
    given_order = list(examples)
    batch = collate(examples, r=r, pad_value=-4)
    assert examples == given_order and batch.mel_lengths.tolist() == sorted(
        (frames for _, frames in sizes), reverse=True
    )
    assert batch.mels.shape[1] % r == 0 and batch.mels.shape[1] - batch.mel_lengths[0] < r
    assert (batch.mels[~batch.mel_mask] == -4).all() and (batch.tokens[~batch.token_mask] == 0).all()
    for example in examples:
        row = batch.ids.index(example.id)
        assert batch.tokens[row, batch.token_mask[row]].tolist() == example.tokens.tolist()
        assert torch.equal(batch.mels[row, batch.mel_mask[row]], torch.tensor(example.mel).float())
        assert batch.stops[row].tolist() == [
            float(frame >= len(example.mel) - 1) for frame in range(batch.mels.shape[1])
        ]


def test_given_stop_targets_are_kept_and_checked():
    assert collate([Example("a", [1], torch.zeros(3, 2), [0, 0.5, 1])], r=2).stops.tolist() == [[0, 0.5, 1, 1]]
    with pytest.raises(MelbookError, match="'a' has 1 stop targets for 3"):
        collate([Example("a", [1], torch.zeros(3, 2), [1])])
    with pytest.raises(MelbookError, match="'b' has 3 mel bins"):
        collate([Example("a", [1], torch.zeros(3, 2)), Example("b", [1], torch.zeros(1, 3))])


@given(st.lists(st.integers(1, 60), max_size=40), st.integers(1, 3), st.integers(0, 5))
def test_buckets_cover_everything_once_within_the_budget(lengths, r, epoch):
    sampler = BucketSampler(lengths, 50, r=r)
    sampler.set_epoch(epoch)
    batches = list(sampler)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * -(-max(lengths[i] for i in batch) // r) * r <= 50 for batch in batches)
    assert len(sampler) == len(batches) and batches == BucketSampler(lengths, 50, r=r).batches(epoch)


@pytest.mark.filterwarnings("ignore:This process")
def test_a_data_loader_with_workers(small_corpus):
    sampler = BucketSampler(small_corpus.lengths, 1000, r=3)
    loader = DataLoader(small_corpus, batch_sampler=sampler, collate_fn=partial(collate, r=3), num_workers=1)
    assert sorted(name for batch in loader for name in batch.ids) == [clip.record.id for clip in small_corpus.clips]
