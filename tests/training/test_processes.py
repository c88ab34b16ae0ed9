import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from hypothesis import given, strategies as st
from torch.utils.data import DistributedSampler

from helpers import MELBOOK, TINY, melbook, same_weights, tiny_model, wait_until, without_dropout
from melbook import MelbookError
from melbook.checkpoint import read_checkpoint
from melbook.runs import Run, read_record, run_notebook
from melbook.runs.record import create_run
from melbook.speech import SpeechBatches
from melbook.training import fit, gather, gather_to_file, launch, run_in_processes, shard
from melbook.training.gathering import _merge, _part
from melbook.training.ranks import Ranks


@given(st.integers(1, 20), st.integers(1, 5))
def test_merging_undoes_torchs_sampler(count, size):
    def dealt(shuffle):
        return [list(DistributedSampler(range(count), size, rank, shuffle)) for rank in range(size)]

    assert _merge([_part(share, None) for share in dealt(False)], count) == list(range(count))
    assert _merge([_part(share, share) for share in dealt(True)], None) == list(range(count))
    assert list(_merge([_part(dict.fromkeys(share), None) for share in dealt(False)], None)) == list(range(count))


@given(st.integers(1, 9), st.integers(1, 5))
def test_every_rank_gets_part_of_every_batch(count, size):
    shares = [Ranks(rank, size).share(list(range(count))) for rank in range(size)]
    assert all(shares) and {index for share in shares for index in share} == set(range(count))
    assert count < size or sum(map(len, shares)) == count


def test_gathering_without_a_process_group():
    results = {"a": np.float32(0.5), "b": torch.arange(2)}
    assert shard(3) == [0, 1, 2] and gather([5, 4], indices=[1, 0]) == [4, 5]
    gather_to_file(results, "out.json"), gather_to_file(results, "out.pt")
    assert json.loads(Path("out.json").read_text()) == {"a": 0.5, "b": [0, 1]} and torch.load("out.pt")[
        "b"
    ].tolist() == [0, 1]
    with pytest.raises(MelbookError, match="total is 3"):
        gather([1], total=3)


def test_a_failed_rank_is_told_to_resume_only_where_a_run_keeps_checkpoints(small_corpus, monkeypatch):
    def fail(*_):
        raise launch.RankError("Rank 1 failed.")

    monkeypatch.setattr(launch, "_launch", fail)
    model, run = tiny_model(corpus=small_corpus), Run(create_run("mine", "run", {}, Path.cwd()))
    for given_run, ending in ((None, "Rank 1 failed."), (run, f"run --resume {run.folder}")):
        with pytest.raises(MelbookError) as failure:
            fit(model, SpeechBatches(small_corpus, model), run=given_run, steps=1, processes=2, device="cpu")
        assert str(failure.value).endswith(ending)


def test_what_cannot_be_sent_is_refused_clearly(small_corpus):
    model = tiny_model(corpus=small_corpus)
    model.lock = threading.Lock()
    with pytest.raises(MelbookError, match="cannot be sent to other processes"):
        fit(model, SpeechBatches(small_corpus, model), steps=1, processes=2, device="cpu")


@pytest.mark.slow
def test_two_ranks_gather_in_memory_and_into_a_file():
    Path("out.json").write_text("[9]")

    def work(_):
        own = [{"item": np.int64(index), "value": torch.tensor(index / 2)} for index in shard(5)]
        gather_to_file(own, "out.json", total=5)
        return gather(own, total=5)

    assert [each["item"] for each in run_in_processes(work, processes=2, device="cpu")] == list(range(5))
    assert json.loads(Path("out.json").read_text()) == [{"item": index, "value": index / 2} for index in range(5)]


@pytest.mark.slow
def test_no_rank_outlives_the_program_that_started_it():
    program = """
import os, pathlib, time
from melbook.training import run_in_processes
run_in_processes(lambda _: (pathlib.Path(f"rank-{os.getpid()}").touch(), time.sleep(200)), processes=2, device="cpu")
"""
    with subprocess.Popen([sys.executable, "-c", program]) as owner:
        try:
            wait_until(lambda: len(list(Path().glob("rank-*"))) == 2)
            ranks = [psutil.Process(int(path.name.removeprefix("rank-"))) for path in Path().glob("rank-*")]
        finally:
            owner.kill()
    assert not psutil.wait_procs(ranks, timeout=60)[1]


@pytest.mark.slow
def test_two_ranks_match_one_process_over_uneven_buckets(small_corpus):
    results = []
    for processes in (1, 2):
        model = without_dropout(tiny_model(corpus=small_corpus))
        model.bfloat16_on_cpu = False  # it rounds two halves of a batch otherwise than the whole
        batches, seen = SpeechBatches(small_corpus, model, frames=1700), []
        assert {len(batches.next_indices(step)) % 2 for step in range(6)} == {0, 1}
        training = fit(
            model,
            SpeechBatches(small_corpus, model, frames=1700),
            steps=8,
            processes=processes,
            device="cpu",
            on_progress=seen.append,
        )
        results.append((model.state_dict(), training.history[-1]["loss"], training.history[-1]["grad_norm"]))
        assert seen
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)


def command(corpus, out, steps, processes):
    options = json.dumps(TINY["duration"] | {"batch_frames": 900})
    pairs = {
        "corpus": corpus,
        "recogniser": None,
        "options": options,
        "steps": steps,
        "processes": processes,
        "device": "cpu",
    }
    return ["run", "train_voice", "--out", out, *(str(each) for pair in pairs.items() for each in ("-p", *pair))]


@pytest.mark.slow
def test_a_killed_rank_fails_clearly_and_ctrl_c_saves_and_both_resume(small_folder):
    log = Path("o/metrics.jsonl")
    with subprocess.Popen([MELBOOK, *command(small_folder, "o", 120, 2)], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: log.exists() and log.stat().st_size)
        children = psutil.Process(process.pid).children(recursive=True)
        next(child for child in children if child.environ().get("RANK") == "1").kill()
    assert process.returncode == 1 and "Rank 1 was killed by SIGKILL" in read_record("o")["error"]
    log.write_text("")
    with subprocess.Popen([MELBOOK, "run", "--resume", "o"]) as process:
        wait_until(lambda: log.stat().st_size)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and len(list(Path("o/checkpoints/training").iterdir())) == 2
    assert melbook("run", "--resume", "o").returncode == 0
    assert read_record("o")["metrics"]["steps"] == 120 and Path("o/figures/training.png").exists()


@pytest.mark.slow
def test_two_nodes_on_loopback_train_together(small_folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        environment = os.environ | {
            "MELBOOK_NODES": "2",
            "MELBOOK_RENDEZVOUS": f"127.0.0.1:{probe.getsockname()[1]}",
            "OMP_NUM_THREADS": "1",
        }
    nodes = [subprocess.Popen([MELBOOK, *command(small_folder, out, 10, 1)], env=environment) for out in "ab"]
    assert [node.wait(300) for node in nodes] == [0, 0]
    assert melbook(*command(small_folder, "alone", 10, 1)).returncode == 0
    a, b, alone = (read_checkpoint(f"{out}/voice.safetensors").weights for out in ("a", "b", "alone"))
    assert same_weights(a, b) and not same_weights(a, alone)


@pytest.mark.slow
def test_a_model_defined_in_a_cell_trains_on_two_ranks(small_folder):
    parameters = {"corpus": small_folder, "steps": 5, "processes": 2, "recogniser": None}
    record = read_record(run_notebook("template", parameters))
    assert record["status"] == "completed", record["error"]


@pytest.mark.gpu
def test_processes_start_from_a_kernel_that_has_used_cuda():
    torch.ones(1).cuda()
    assert run_in_processes(lambda device: device.type, processes=torch.cuda.device_count(), device="cuda") == "cuda"
