"""Models that are spread over several files, or lie under a prefix in one."""

import json
import shutil
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import fsspec
import huggingface_hub
import pytest
import safetensors.torch
import torch

from helpers import Private, cli, same_weights, serving, tiny_model
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import convert_checkpoint, diff_checkpoints, load_checkpoint, read_checkpoint
from melbook.speech import Voice

INDEX = Path("m/model.safetensors.index.json")
FIRST = Path("m/model-00001-of-00002.safetensors")


def network():
    return torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Linear(8, 2))


def shard(model, folder="m", safe=True):
    """Hugging Face's own writer is the reference for the layout."""
    Path(folder).mkdir(exist_ok=True)
    huggingface_hub.save_torch_state_dict(model.state_dict(), folder, max_shard_size=165, safe_serialization=safe)
    (index,) = Path(folder).glob("*.safetensors.index.json" if safe else "*.bin.index.json")
    return index


def place(key, shard_name):
    index = json.loads(INDEX.read_text())
    index["weight_map"][key] = shard_name
    INDEX.write_text(json.dumps(index))


@pytest.mark.parametrize("safe", [True, False])
@pytest.mark.parametrize("by_folder", [True, False])
def test_every_command_takes_the_index_or_the_folder(safe, by_folder, capsys):
    model, other = network(), network()
    index = shard(model, safe=safe)
    source = index.parent if by_folder else index
    assert not load_checkpoint(source, other).problems() and same_weights(model, other)
    assert cli("checkpoint", "inspect", source, "--json", "--scan") == 0
    printed = capsys.readouterr()
    shown = json.loads(printed.out)
    assert [shown[key] for key in ("format", "tensors", "elements", "shards")] == ["sharded", 4, 58, 2]
    assert not printed.err and cli("checkpoint", "verify", source) == 0
    assert cli("checkpoint", "convert", source, "--out", "whole.pt") == 0
    assert same_weights(torch.load("whole.pt"), model) and diff_checkpoints(source, "whole.pt").identical
    assert cli("checkpoint", "average", "whole.pt", source, "--out", "mean.safetensors") == 0
    assert same_weights(safetensors.torch.load_file("mean.safetensors"), model)
    for file in index.parent.iterdir():
        assert cli("checkpoint", "convert", source, "--out", file) == 2
        assert cli("checkpoint", "average", source, "whole.pt", "--out", file) == 2


def test_one_shard_says_what_it_is(capsys):
    shard(network())
    assert cli("checkpoint", "inspect", FIRST) == 0 and "is shard 1 of 2" in capsys.readouterr().err
    with pytest.warns(MelbookWarning), pytest.raises(MelbookError, match=r"shard 1 of 2.*index.json"):
        load_checkpoint(FIRST, network())
    INDEX.unlink()
    with pytest.raises(MelbookError, match="shards, but not their index"):
        read_checkpoint("m")


def test_a_folder_of_two_models_is_not_guessed_at():
    shard(network()), shard(network(), safe=False)
    assert read_checkpoint("m").path == INDEX
    shutil.copy(INDEX, "m/ema.safetensors.index.json")
    with pytest.raises(MelbookError, match=r"several models \(ema"):
        read_checkpoint("m")


def test_shards_that_disagree_with_their_index_are_told():
    shard(network())
    place("1.bias", FIRST.name)
    with pytest.raises(MelbookError, match=r"shards lack: 1.bias in model-00001"):
        read_checkpoint("m")
    place("1.bias", INDEX.name)
    with pytest.raises(MelbookError, match="not a torch"):
        read_checkpoint("m")
    INDEX.write_text(json.dumps({"weight_map": {"0.weight": FIRST.name}}))
    with pytest.warns(MelbookWarning, match=r"left out: 0.bias"):
        assert list(read_checkpoint("m").tensors) == ["0.weight"]
    FIRST.unlink()
    with pytest.raises(MelbookError, match=f"there is no {FIRST.absolute()}"):
        read_checkpoint("m")


@pytest.mark.parametrize("name", ["../x.safetensors", "{here}/x.safetensors", "..\\x.safetensors", "C:x", "", "a\0"])
def test_an_index_cannot_lead_out_of_its_folder(name):
    shard(network())
    shutil.copy(FIRST, "x.safetensors")
    place("0.bias", name.format(here=Path.cwd()))
    with pytest.raises(MelbookError, match="not inside its folder"):
        read_checkpoint("m")


def test_links_are_followed_only_as_in_the_hub_cache():
    model = network()
    shard(model, "blobs")
    shutil.copytree("blobs", "m")
    FIRST.unlink(), FIRST.symlink_to(f"../blobs/{FIRST.name}")
    with pytest.raises(MelbookError, match="link that leads out"):
        read_checkpoint("m")
    INDEX.unlink(), INDEX.symlink_to(f"../blobs/{INDEX.name}")
    assert same_weights(read_checkpoint("m").weights, model)


@pytest.mark.parametrize("prefix", ["ema", "ema."])
def test_weights_under_a_prefix_load_convert_and_compare(prefix, capsys):
    ema, online, fresh = network(), network(), network()
    both = torch.nn.ModuleDict({"ema": ema, "ema_online": online}).state_dict() | {"step": torch.tensor(3)}
    safetensors.torch.save_file(both, "e.safetensors")
    with pytest.raises(MelbookError, match=r"pass prefix='ema.' or prefix='ema_online.'"):
        load_checkpoint("e.safetensors", fresh)
    assert not load_checkpoint("e.safetensors", fresh, prefix=prefix).problems() and same_weights(fresh, ema)
    assert cli("checkpoint", "inspect", "e.safetensors", "--prefix", prefix, "--json") == 0
    assert json.loads(capsys.readouterr().out)["elements"] == 58
    assert cli("checkpoint", "convert", "e.safetensors", "--prefix", prefix, "--out", "bare.pt") == 0
    assert same_weights(torch.load("bare.pt"), ema) and "Left out: step, ema_online.0" in capsys.readouterr().out
    assert cli("checkpoint", "diff", "e.safetensors", "bare.pt", "--prefix", prefix) == 0
    assert "All 4 tensors are identical" in capsys.readouterr().out
    assert cli("checkpoint", "average", "bare.pt", "e.safetensors", "--prefix", prefix, "--out", "mean.pt") == 0
    assert same_weights(torch.load("mean.pt"), ema)
    assert cli("checkpoint", "diff", "e.safetensors", "bare.pt", "--prefix", "emma") == 2
    assert "Did you mean 'ema.'" in capsys.readouterr().err
    assert cli("checkpoint", "inspect", "e.safetensors", "--key", "ema") == 2
    assert "as the prefix" in capsys.readouterr().err
    with pytest.raises(MelbookError, match=r"get_submodule\('net'\)"):
        load_checkpoint("bare.pt", torch.nn.ModuleDict({"net": network()}))


def test_a_part_of_a_voice_is_not_written_as_a_voice():
    model = tiny_model()
    Voice(model).save("voice.safetensors")
    convert_checkpoint("voice.safetensors", "part.safetensors", prefix="encoder")
    assert read_checkpoint("part.safetensors").format == "safetensors"
    assert same_weights(safetensors.torch.load_file("part.safetensors"), model.encoder)


def test_commands_take_addresses_and_print_no_secret(capsys):
    model = network()
    shard(model)
    Path("bad.pt").write_text("no checkpoint"), Path("config.json").write_text("{}")
    with serving(Private) as address:
        index, bad, absent, config = (
            f"{address.replace('://', '://ann:SECRET1@')}/{name}?token=SECRET2"
            for name in (INDEX.as_posix(), "bad.pt", "absent.pt", "config.json")
        )
        for url, code in ((index, 0), (bad, 2), (absent, 2)):
            for words in (["inspect", url], ["inspect", url, "--json"], ["verify", url], ["diff", url, "m"]):
                assert cli("checkpoint", *words) == code
            assert cli("checkpoint", "convert", url, "--out", "o.pt") == code
            assert cli("checkpoint", "blend-rvc", url, url, "--out", "b.pth") == 2
            assert cli("checkpoint", "import-mozilla", url, "--config", config, "--out", "v.safetensors") == 2
            assert cli("checkpoint", "convert", "m", "--out", url) == 2
        other = network()
        load_checkpoint(index, other)
    printed = "".join(capsys.readouterr())
    assert f"{address}/{INDEX.as_posix()}: sharded" in printed and "SECRET" not in printed
    assert same_weights(torch.load("o.pt"), model) and same_weights(other, model)
    assert same_weights(read_checkpoint(Path("m").absolute().as_uri()).weights, model)


class Bucket(SimpleHTTPRequestHandler):
    """Enough of S3 to fetch a small object whole."""

    def end_headers(self):
        self.send_header("ETag", '"1"')
        super().end_headers()


def test_shards_come_from_s3(monkeypatch):
    pytest.importorskip("s3fs")
    model = network()
    shard(model)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with serving(Bucket) as address:
        monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": address, "skip_instance_cache": True})
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        assert same_weights(read_checkpoint(f"s3://dummy:dummy@{INDEX.as_posix()}").weights, model)
