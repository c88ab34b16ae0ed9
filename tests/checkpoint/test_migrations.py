from pathlib import Path

import pytest
import torch

from melbook import MelbookError
from melbook.checkpoint import average_checkpoints, convert_checkpoint, inspect_checkpoint, native, read_checkpoint
from melbook.checkpoint.native import migrate, write_native
from melbook.runs import read_record, record

BELLS = {
    1: ({"khz": 2}, {"w": torch.ones(2)}),
    2: ({"hz": 2000}, {"w": torch.ones(2)}),
    3: ({"hz": 2000}, {"clapper": torch.ones(2)}),
}
STEPS = [
    lambda fields, weights: ({"hz": 1000 * fields["khz"]}, weights),
    lambda fields, weights: (fields, {"clapper": weights["w"]}),
]


@pytest.fixture(autouse=True)
def bells(monkeypatch, in_empty_folder):
    """A made-up kind, with a file of each of its three versions."""
    for version, (fields, weights) in BELLS.items():
        monkeypatch.setitem(native.VERSIONS, "bell", version)
        write_native(f"{version}.safetensors", "bell", weights, fields)


@pytest.mark.parametrize("version", BELLS)
def test_every_version_opens_and_is_migrated_to_the_newest(version):
    stored = read_checkpoint(f"{version}.safetensors")
    assert (stored.format, stored.version, stored.fields) == ("melbook-bell", version, BELLS[version][0])
    assert inspect_checkpoint(stored.path).elements == 2
    fields, tensors = migrate(stored.fields, stored.tensors, stored.version, STEPS)
    assert fields == {"hz": 2000} and list(tensors) == ["clapper"] and tensors["clapper"].load().tolist() == [1, 1]


def test_a_copy_keeps_its_version_and_versions_are_not_averaged():
    assert read_checkpoint(convert_checkpoint("1.safetensors", "half.safetensors", fp16=True)).version == 1
    with pytest.raises(MelbookError, match="differ in format version"):
        average_checkpoints(["1.safetensors", "2.safetensors"], "mean.safetensors")


@pytest.mark.parametrize("version", [4, 0, -1, "2", 1.0, True, None])
def test_a_newer_or_invalid_version_is_refused(version, monkeypatch):
    message = "Upgrade melbook" if version == 4 else f"invalid format version {version!r}"
    with monkeypatch.context() as patch:
        patch.setitem(native.VERSIONS, "bell", version)
        write_native("odd", "bell", {}, {})
    with pytest.raises(MelbookError, match=f"odd .*{message}"):
        read_checkpoint("odd")
    with pytest.raises(MelbookError, match=rf"run\.json .*{message}"):
        read_record(record.create_run("a", "run", {}, Path.cwd(), format_version=version))


def test_an_unknown_kind_is_refused(monkeypatch):
    monkeypatch.delitem(native.VERSIONS, "bell")
    with pytest.raises(MelbookError, match=r"unknown kind 'bell'\. Upgrade melbook"):
        read_checkpoint("1.safetensors")


def test_a_run_record_is_migrated_once(monkeypatch):
    folder = record.create_run("a", "run", {}, Path.cwd(), format_version=1, seconds=2)
    monkeypatch.setattr(record, "MIGRATIONS", [lambda old: old | {"seconds": 60 * old["seconds"]}])
    record.update_record(folder, status="completed")
    assert (read_record(folder)["format_version"], read_record(folder)["seconds"]) == (2, 120)
