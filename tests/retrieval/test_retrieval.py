from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.stats import rankdata

from melbook import MelbookError, MelbookWarning
from melbook.media import write_image
from melbook.retrieval import DualEncoder, PairBatches, embed, load_embeddings, load_items, score_retrieval, scoring
from melbook.runs import read_record, run_notebook
from melbook.training import fit
from videos import write_video


@given(st.integers(1, 12), st.integers(1, 30), st.integers(0, 99))
def test_ranks_match_scipy_with_ties_and_several_captions(items, count, seed):
    random = np.random.default_rng(seed)
    media, captions, owners = (
        random.choice([-1.0, 1.0], (items, 4)),
        random.choice([-1.0, 1.0], (count, 4)),
        random.integers(items, size=count),
    )
    similarity, right = captions @ media.T, owners[:, None] == np.arange(items)

    def expected(rows, positives):
        return [
            rankdata(-np.append(row[~own], row[own].max()), "max")[-1]
            for row, own in zip(rows, positives, strict=True)
            if own.any()
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_BLOCK_ELEMENTS", 40)
        scores = score_retrieval(media, captions, owners)
    assert scores["text_to_media"].ranks.tolist() == expected(similarity, right)
    assert scores["media_to_text"].ranks.tolist() == expected(similarity.T, right.T)
    ranks = np.array(expected(similarity, right))
    assert scores["text_to_media"].measures() == {
        **{f"recall@{k}": 100 * (ranks <= k).mean() for k in (1, 5, 10)},
        "median_rank": np.median(ranks),
    }


def test_a_collapsed_model_scores_nothing():
    same = torch.rand(1, 77).expand(37, -1)
    assert score_retrieval(same, same)["text_to_media"].measures()["recall@10"] == 0


def test_chance_is_what_random_embeddings_score_and_intervals_are_binomial():
    owners = torch.arange(20).repeat(5)
    trials = [score_retrieval(torch.randn(20, 64), torch.randn(100, 64), owners)["media_to_text"] for _ in range(200)]
    assert np.mean([each.measures()["recall@5"] for each in trials]) == pytest.approx(
        trials[0].chance["recall@5"], abs=2
    )
    half = scoring.Direction(np.tile([1, 50], 200), np.zeros(400), np.arange(400), {})
    assert half.intervals()["recall@1"] == pytest.approx((45.1, 54.9), abs=0.7)


@pytest.mark.parametrize(
    ("captions", "owners", "message"),
    [
        (torch.ones(3, 2), None, "owners must"),
        (torch.ones(2, 3), None, "width"),
        (torch.ones(2, 2), [0, 2], "from 0 to 1"),
        (torch.full((2, 2), torch.nan), None, "Row 0"),
    ],
)
def test_mistakes(captions, owners, message):
    with pytest.raises(MelbookError, match=message):
        score_retrieval(torch.ones(2, 2), captions, owners)


def test_pictures_and_video_learn_their_captions():
    colours = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
    for name, colour in colours.items():
        write_image(f"{name}.png", np.full((9, 12, 3), colour, np.uint8))
    write_video("grey.mp4")
    Path("list.csv").write_text(
        "file,caption\n"
        + "".join(f"{name}.png,{name}\n" for name in colours)
        + "grey.mp4,grey\nred.png,Scarlet!\nlost.png,x\n"
    )
    with pytest.warns(MelbookWarning, match="lost.png"):
        items = load_items("list.csv")
    assert (items.captions[:2], items.owners) == (["red", "scarlet"], [0, 0, 1, 2, 3])
    model = DualEncoder(items)
    fit(model, PairBatches(items), steps=40)
    assert score_retrieval(*embed(model, items), items.owners)["text_to_media"].ranks.tolist() == [1] * 5


def test_saved_embeddings_are_scored_and_objects_are_refused():
    np.savez("e.npz", media=np.eye(3), captions=np.eye(3)[[0, 0, 1, 1]], owners=[0, 0, 1, 2])
    assert score_retrieval(*load_embeddings("e.npz"))["text_to_media"].measures()["recall@1"] == 75
    np.savez("e.npz", media=np.array([print]), captions=[1])
    with pytest.raises(MelbookError, match="plain numbers"):
        load_embeddings("e.npz")


@pytest.mark.slow
def test_one_process_and_two_give_the_same_scores(small_folder):
    items = load_items(small_folder)
    items = type(items)(items.records * 3, tuple(each + shift for shift in range(3) for each in items.features))
    model = DualEncoder(items, windows=4)
    one, two = (embed(model, items, processes=processes, device="cpu") for processes in (1, 2))
    torch.testing.assert_close(one, two)
    assert (
        score_retrieval(*one)["text_to_media"].ranks.tolist() == score_retrieval(*two)["text_to_media"].ranks.tolist()
    )


@pytest.mark.slow
def test_saved_embeddings_follow_a_manifest_whose_items_are_interleaved():
    Path("a.csv").write_text("image,caption\n" + "".join(f"{index % 3}.jpg,Number {index}\n" for index in range(6)))
    np.savez("a.npz", media=np.eye(3), captions=np.tile(np.eye(3), (2, 1)))
    metrics = read_record(run_notebook("retrieval", {"manifest": "a.csv", "embeddings": "a.npz"}))["metrics"]
    assert metrics["text_to_media_recall@1"] == metrics["media_to_text_recall@1"] == 100


@pytest.mark.parametrize("owners", [[2, 1, 0], np.array([2, 1, 0], np.uint32)])
def test_owners_of_any_integer_kind(owners):
    torch.save({"media": torch.eye(3), "captions": torch.eye(3).flip(0), "owners": owners}, "a.pt")
    assert score_retrieval(*load_embeddings("a.pt"))["text_to_media"].ranks.tolist() == [1, 1, 1]
    with pytest.raises(MelbookError, match="captions must be an array of numbers"):
        score_retrieval(torch.eye(1), np.array(["text"]))
