import io
import json
import os
import pickle
import random
import sys
import zipfile
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from foreign import tensorflow_pickle
from helpers import SHARED, cli, same_weights
from melbook import MelbookError
from melbook.checkpoint import (
    inspect_checkpoint,
    read_checkpoint,
    save_checkpoint,
    stored,
    torch_file,
    verify_checkpoint,
)

BASE = torch.arange(24.0).view(4, 6)
STATE = {
    "a.weight": BASE,
    "a.view": BASE.T[1:, ::2],
    "b.half": BASE.bfloat16(),
    "b.count": torch.tensor(3),
    "b.mask": BASE > 3,
    "b.none": torch.zeros(0, 2),
}
OPTIMIZER = {"state": {0: {"exp_avg": torch.ones(5)}}, "param_groups": [{"params": [0]}]}
DIALECTS = {
    "state-dict": STATE,
    "wrapped": {
        "net": STATE,
        "opt": OPTIMIZER,
        "args": Namespace(rate=np.float32(0.5), data=Path("x"), size=np.arange(2)),
    },
    "lightning": {
        "state_dict": STATE,
        "optimizer_states": [OPTIMIZER],
        "pytorch-lightning_version": torch.__version__,
    },
    "animegan": {"model_state_dict": STATE, "epoch": None, "optimizer_state_dict": OPTIMIZER},
    "rvc-training": {"model": STATE, "iteration": 3, "optimizer": OPTIMIZER, "learning_rate": 1e-4},
    "rvc-voice": {"weight": STATE, "config": [1], "sr": "40k"},
}


class Command:
    def __reduce__(self):
        return os.system, ("touch ran",)


class Settings:
    def __init__(self):
        self.size, self.myself = 3, self


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("zipped", "protocol"), [(True, 2), (False, 2), (True, 5)])
def test_each_dialect_is_named_and_read(dialect, zipped, protocol):
    torch.save(DIALECTS[dialect], "c", _use_new_zipfile_serialization=zipped, pickle_protocol=protocol)
    before = Path("c").read_bytes()
    checkpoint = read_checkpoint("c")
    assert (checkpoint.format, checkpoint.container, checkpoint.placeholders) == (
        dialect,
        "torch-zip" if zipped else "torch-legacy",
        (),
    )
    assert same_weights(checkpoint.weights, STATE) and Path("c").read_bytes() == before
    if dialect not in ("state-dict", "rvc-voice"):
        assert checkpoint.optimizer["state"][0]["exp_avg"].sum() == 5
    if dialect == "wrapped":
        arguments = checkpoint.metadata["args"]
        assert (arguments["rate"], str(arguments["data"]), arguments["size"].tolist()) == (0.5, "x", [0, 1])


def test_safetensors_cuda_and_tensorflow_files(monkeypatch):
    dense = {key: value.clone().contiguous() for key, value in STATE.items()}
    safetensors.torch.save_file(dense, "s", {"by": "someone"})
    assert same_weights(read_checkpoint("s").weights, STATE) and read_checkpoint("s").metadata == {"by": "someone"}
    monkeypatch.setattr(torch.serialization, "location_tag", lambda _: "cuda:3")
    torch.save(STATE, "gpu")
    assert b"cuda:3" in Path("gpu").read_bytes() and same_weights(read_checkpoint("gpu").weights, STATE)
    Path("tf").write_bytes(tensorflow_pickle({"dense/kernel": BASE.numpy().T}, r=2))
    checkpoint = read_checkpoint("tf")
    assert (checkpoint.format, checkpoint.metadata["r"]) == ("mozilla-tf", 2) and same_weights(
        checkpoint.weights, {"dense/kernel": BASE.T}
    )
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize("zipped", [True, False])
def test_nothing_is_run_and_unknown_classes_are_listed(zipped):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    torch.save({"model": model, "x": Command(), "settings": Settings()}, "c", _use_new_zipfile_serialization=zipped)
    checkpoint = read_checkpoint("c")
    assert same_weights(checkpoint.weights, model) and not Path("ran").exists()
    assert {"system", "Settings", "Linear"} <= {name.rpartition(".")[2] for name in checkpoint.placeholders}
    assert checkpoint.metadata["settings"]["size"] == 3 and "system" in repr(inspect_checkpoint("c"))


def test_a_file_with_several_models():
    torch.save({"gen": {"w": BASE}, "ema": {"w": BASE + 1}, "step": 1}, "c")
    assert list(read_checkpoint("c").weights) == ["gen.w", "ema.w"]
    assert same_weights(read_checkpoint("c", key="ema").weights, {"w": BASE + 1})


def saved(value, **options):
    buffer = io.BytesIO()
    torch.save(value, buffer, **options)
    return buffer.getvalue()


def shared_to_billions():
    value = [0]
    for _ in range(40):
        value = [value, value]
    return pickle.dumps(value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid", "Git LFS pointer"),
        (b"just some words", "not a torch"),
        (pickle.dumps({"a": Command()}), "no tensors.*system"),
        (saved(STATE)[:-300], "truncated"),
        (saved(STATE, _use_new_zipfile_serialization=False)[:-3], "truncated"),
        (saved(STATE, _use_new_zipfile_serialization=False)[:300], "truncated"),
        (safetensors.torch.save({"w": BASE})[:-3], "truncated"),
        ((2**31).to_bytes(8, "little") + b"{}", "limit"),
        (saved({"w": torch.zeros(1).expand(2**20, 2**20)}), "limit of 64 GiB"),
        (b"\x80\x02N" + b"\x85" * 100_000 + b".", "nests deeper"),
        (shared_to_billions(), "limit of 10,000,000 values"),
        (b"\x80\x04\x8e" + (2**60).to_bytes(8, "little") + b"x", "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_bad_file_has_its_message(content, message):
    Path("bad.pt").write_bytes(content)
    with pytest.raises(MelbookError, match=rf"bad\.pt.*{message}"):
        read_checkpoint("bad.pt")


def rezipped(content, change, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("data.pkl") else old.read(name))
    return buffer.getvalue()


def test_a_flipped_bit_in_a_torch_zip_is_noticed_and_recompression_is_not_damage():
    content = saved({"w": BASE})
    Path("c").write_bytes(content.replace(BASE.numpy().tobytes(), (BASE + 1).numpy().tobytes()))
    with pytest.raises(MelbookError, match="checksum"):
        verify_checkpoint("c")
    Path("c").write_bytes(rezipped(content, bytes, zipfile.ZIP_DEFLATED))
    assert same_weights(read_checkpoint("c").weights, {"w": BASE})


def test_listing_reads_no_tensor_data(monkeypatch, capsys):
    sizes = []
    monkeypatch.setattr(torch_file, "read_span", lambda *span: sizes.append(span[2]) or stored.read_span(*span))
    torch.save({"model": {"w": torch.ones(100, 100), "n": torch.tensor(1)}, "optimizer": OPTIMIZER}, "c")
    assert cli("checkpoint", "inspect", "c", "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["format"], report["tensors"], report["elements"]) == ("wrapped", 2, 10_001) and max(sizes) < 1000


def mutate(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, other = (chance.randrange(min(len(content), 2500)) for _ in range(2))
        pieces = [
            bytes([content[at] ^ 1 << chance.randrange(8)]),
            chance.randbytes(1),
            b"",
            b"\xff" * 4,
            content[other : other + 9],
        ]
        content[at : at + chance.choice([1, 1, 1, 4])] = chance.choice(pieces)
    return bytes(content)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rounds", [60, pytest.param(600, marks=pytest.mark.slow)])
def test_only_melbook_errors_come_out_of_mutated_files(rounds):
    rich = DIALECTS["wrapped"] | {"object": Settings(), "layer": nn.Linear(1, 1)}
    zipped, chance = saved(rich), random.Random(rounds)
    plain = [
        zipped,
        saved({"w": BASE}),
        saved(rich, _use_new_zipfile_serialization=False),
        safetensors.torch.save({"w": BASE}),
    ]
    plain += [tensorflow_pickle({"v": BASE.numpy()}), save_checkpoint("own", {"w": BASE}).read_bytes()]
    refused = 0
    for _ in range(rounds):
        for content in (
            *(mutate(each, chance) for each in plain),
            rezipped(zipped, lambda data: mutate(data, chance)),
        ):
            Path("bad").write_bytes(content)
            try:
                report = inspect_checkpoint("bad", scan=True)
                assert repr(report) and json.dumps(vars(report)) and read_checkpoint("bad").metadata is not None
            except MelbookError:
                refused += 1
    assert 3 * rounds < refused < 7 * rounds


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "dialect", "entry"),
    [
        ("python2-cuda.pth", "state-dict", None),
        ("dataparallel-legacy.th", "wrapped", "state_dict"),
        ("lightning-legacy.ckpt", "lightning", "state_dict"),
        ("lightning-zip.ckpt", "lightning", "state_dict"),
        ("namespace-numpy.pt", "wrapped", "state_dict"),
    ],
)
def test_public_files_read_as_torch_reads_them(name, dialect, entry):
    path = SHARED / "checkpoints/real" / name
    checkpoint = read_checkpoint(path)
    assert checkpoint.format == dialect and verify_checkpoint(path).ok

    class Inert(pickle.Unpickler):
        def find_class(self, module, name):
            if module.partition(".")[0] in ("torch", "collections"):
                return super().find_class(module, name)
            return type(
                name,
                (dict,),
                {"__init__": lambda *_: None, "__setstate__": lambda *_: None, "__hash__": lambda _: 0},
            )

    module = type(pickle)("inert")
    module.Unpickler, module.load = Inert, lambda file, **options: Inert(file, **options).load()
    expected = torch.load(path, "cpu", module, weights_only=False)
    assert same_weights(checkpoint.weights, expected[entry] if entry else expected)


@pytest.mark.shared
def test_public_files_of_other_frameworks():
    checkpoint = read_checkpoint(SHARED / "speech/mozilla_tf/tts_tf_checkpoint_7.pkl")
    first = next(iter(checkpoint.weights.values()))
    z = np.random.RandomState(0).standard_normal(first.shape)
    assert (checkpoint.format, checkpoint.metadata["step"]) == ("mozilla-tf", 7)
    assert np.corrcoef(first.flatten(), z.flatten())[0, 1] == pytest.approx(1)
    with pytest.raises(MelbookError, match="not a torch"):
        read_checkpoint(SHARED / "checkpoints/real/not-torch.ckpt")


@pytest.mark.parametrize("share", [0.1, 0.49, 0.51, 0.9])
def test_a_tensor_that_two_threads_read_is_checked_throughout(share):
    weights = torch.rand(1_234_567)
    torch.save({"weights": weights}, "big.pt")
    assert torch.equal(read_checkpoint("big.pt").weights["weights"], weights)
    content = bytearray(Path("big.pt").read_bytes())
    content[int(share * len(content))] ^= 1
    Path("big.pt").write_bytes(content)
    with pytest.raises(MelbookError, match="checksum"):
        read_checkpoint("big.pt").check_data()
