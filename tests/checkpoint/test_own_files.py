import random
import resource
import signal
import subprocess
import sys
from argparse import Namespace
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch import nn

from helpers import same_weights
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import (
    CheckpointFolder,
    load_checkpoint,
    read_checkpoint,
    save_checkpoint,
    verify_checkpoint,
)
from melbook.checkpoint.native import write_native


def trainer():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout())
    optimizer = torch.optim.Adam(model.parameters(), 0.1)
    return model, optimizer, torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5])


def advance(model, optimizer, scheduler):
    for _ in range(3):
        (model(torch.randn(5, 3)).square().sum() * random.random() * np.random.rand()).backward()
        optimizer.step(), scheduler.step(), optimizer.zero_grad()


def test_training_goes_on_exactly_from_a_checkpoint():
    first, second = trainer(), trainer()
    advance(*first)
    first[0].r = 2
    save_checkpoint("c", first[0], optimizer=first[1], scheduler=first[2], step=3, epoch=1)
    advance(*first)
    stored = load_checkpoint(
        "c", second[0], optimizer=second[1], scheduler=second[2], random_state=True
    ).checkpoint.metadata
    advance(*second)
    assert same_weights(first[0], second[0])
    assert [stored[key] for key in ("step", "epoch", "r", "learning_rate")] == pytest.approx([3, 1, 2, 0.01])
    assert datetime.fromisoformat(stored["date"]) <= datetime.now(UTC)


SPECIAL = [
    np.float32(0.1),
    np.float64(2),
    np.int64(3),
    np.bool_(True),
    np.str_("a"),
    np.arange(6.0).reshape(2, 3).T,
    np.zeros((0, 2)),
    Path("a/b"),
    datetime(2020, 1, 2, tzinfo=UTC),
    Namespace(a=1),
    Counter({1: 2}),
    {3},
    torch.tensor(2.0),
    torch.ones(2, dtype=torch.bfloat16),
    torch.float16,
]
TEXT = st.text('a"\\\n\0é\u2028😀')
leaves = st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.binary() | st.sampled_from(SPECIAL)


@given(
    st.recursive(
        leaves,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(TEXT | st.integers(), inner),
        max_leaves=8,
    )
)
def test_extras_come_back_with_their_types(value):
    save_checkpoint("c", {"w": torch.ones(1)}, extras={"value": value, "all": SPECIAL})
    assert repr(read_checkpoint("c").extras) == repr({"value": value, "all": SPECIAL})


def test_what_cannot_be_saved_is_named_and_the_old_file_stays():
    before = save_checkpoint("c", {"w": torch.ones(1)}).read_bytes()
    with pytest.raises(MelbookError, match=r"extras\['hook'\]"):
        save_checkpoint("c", {"w": torch.ones(1)}, extras={"hook": print})
    assert Path("c").read_bytes() == before


def test_tied_weights_are_saved():
    weight = torch.rand(3, 3)
    assert same_weights(
        read_checkpoint(save_checkpoint("c", {"a": weight, "b": weight.T})).weights,
        {"a": weight, "b": weight.T},
    )


def test_a_flipped_bit_in_any_byte_and_every_truncation_is_caught():
    write_native("good", "checkpoint", {"w": torch.rand(3)}, {"step": 5, "optimizer": {"m": torch.rand(2)}})
    good = Path("good").read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :] for at in range(len(good))]
    for content in (*flipped, *(good[:length] for length in range(len(good))), good + b" "):
        Path("bad").write_bytes(content)
        with pytest.raises(MelbookError):
            verify_checkpoint("bad")


def test_a_folder_keeps_the_last_few_and_the_best():
    folder = CheckpointFolder("f", keep=2)
    assert folder.latest() is None and folder.best() is None
    for step, score in enumerate([5, 1, float("nan"), 3, 4]):
        folder.save({"w": torch.tensor([step])}, step=step, score=score)
    assert [path.name[12] for path in folder.paths()] == ["1", "3", "4"]
    assert (folder.best().metadata["step"], folder.latest().metadata["step"]) == (1, 4)
    folder.paths()[-1].write_bytes(folder.paths()[-1].read_bytes()[:-1] + b"\xff")
    with pytest.warns(MelbookWarning, match="checksum.*Falling back to step-00000003"):
        assert folder.latest().metadata["step"] == 3
    for path in folder.paths():
        path.write_bytes(b"")
    with pytest.warns(MelbookWarning), pytest.raises(MelbookError, match="No checkpoint in f is whole"):
        folder.latest()


def test_a_disk_that_fills_up_loses_nothing():
    folder = CheckpointFolder("f", keep=1)
    good = folder.save({"w": torch.ones(100_000)}, step=1)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))  # writes fail half-way, as on a full disk
    try:
        for step in (1, 2):
            with pytest.raises(MelbookError, match="Cannot write"):
                folder.save({"w": torch.zeros(100_000)}, step=step)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(Path("f").iterdir()) == [good] and folder.latest().weights["w"].all()


KILLER = """
import os, random, signal, time, torch
from melbook.checkpoint import CheckpointFolder
torch.set_num_threads(1)
folder, done, cut_short = CheckpointFolder("f", keep=2), 0, 0
for _ in range(30):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        while True:
            done += 1
            folder.save({"w": torch.full((1_000_000,), float(done))}, step=done)
            os.write(writing, b".")
    os.close(writing)
    done += len(os.read(reading, 1))
    time.sleep(random.uniform(0, 0.03))
    os.kill(child, signal.SIGKILL), os.waitpid(child, 0)
    done += len(os.read(reading, 4096))
    os.close(reading)
    cut_short += any(folder.folder.glob(".*"))
    latest = folder.latest()
    assert latest.metadata["step"] >= done and (latest.weights["w"] == latest.metadata["step"]).all()
    done = latest.metadata["step"]
folder.save({"w": torch.ones(1)}, step=done + 1)
print(cut_short, len(os.listdir("f")))
"""


@pytest.mark.slow
def test_kills_during_saves_lose_nothing():
    result = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", KILLER],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    cut_short, files_left = map(int, result.stdout.split())
    assert cut_short > 2 and files_left == 2
