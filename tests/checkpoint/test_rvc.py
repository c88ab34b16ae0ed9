import json

import pytest
import torch

from helpers import SHARED, cli
from melbook import MelbookError, MelbookWarning
from melbook.checkpoint import blend_rvc, export_rvc, read_rvc_voice

pytestmark = pytest.mark.filterwarnings("ignore:.*tensors where its layout")
RVC = SHARED / "checkpoints/rvc"


def training_file(path, width=768, kernels=(24, 20, 4, 4), noise=(80, 8, 4, 1), spectrum=1025, speakers=3, value=1.0):
    shapes = {"enc_p.emb_phone.weight": (192, width), "emb_g.weight": (speakers, 256)}
    shapes |= {"enc_q.pre.weight": (192, spectrum, 1)} if spectrum else {}
    shapes |= {f"dec.ups.{index}.parametrizations.weight.original1": (2, 2, size) for index, size in enumerate(kernels)}
    shapes |= {f"dec.noise_convs.{index}.weight": (2, 1, size) for index, size in enumerate(noise)}
    model = {key: torch.full(shape, value) for key, shape in shapes.items()}
    torch.save({"model": model, "iteration": 200, "optimizer": None, "learning_rate": 1e-4}, path)
    return path


@pytest.mark.parametrize("rate", [[], ["--sample-rate", "48k"], ["--sample-rate", "48K"], ["--sample-rate", "48000"]])
def test_export(rate):
    assert cli("checkpoint", "export-rvc", training_file("G.pth"), "--out", "v.pth", *rate) == 0
    voice = torch.load("v.pth", weights_only=True)
    assert [voice[key] for key in ("info", "sr", "f0", "version")] == ["200epoch", "48k", 1, "v2"]
    assert (len(voice["config"]), voice["config"][12], voice["config"][-3:]) == (
        18,
        [12, 10, 2, 2],
        [3, 256, 48_000],
    )
    assert voice["weight"]["dec.ups.0.weight_v"].dtype == torch.float16 and "enc_q.pre.weight" not in voice["weight"]


def test_it_asks_only_where_shapes_are_ambiguous_and_refuses_the_unknown():
    five_stages = {"kernels": (16, 16, 4, 4, 4), "noise": ()}
    assert read_rvc_voice(export_rvc(training_file("G.pth", **five_stages, spectrum=513), "v.pth")).sr == "32k"
    with pytest.raises(MelbookError, match="could be 32k or 48k"):
        export_rvc(training_file("G.pth", **five_stages, spectrum=None), "v.pth")
    assert read_rvc_voice(export_rvc("G.pth", "v.pth", sample_rate=48_000)).config[12] == [10, 6, 2, 2, 2]
    with pytest.raises(MelbookError, match="48k model, not 40k"):
        export_rvc(training_file("G.pth"), "v.pth", sample_rate="40k")
    for odd in ({"kernels": (16, 16, 8)}, {"width": 1024}):
        with pytest.raises(MelbookError, match="unknown layout"):
            export_rvc(training_file("G.pth", **odd), "v.pth")


def test_blending_forks_and_info(capsys):
    export_rvc(training_file("G.pth"), "a.pth")
    fork = torch.load(export_rvc(training_file("G.pth", speakers=2, value=5.0), "b.pth").path)
    torch.save(
        {
            "weight": fork["weight"],
            "config": [*fork["config"][:-1], 768, 48_000],
            "sr": 48_000,
            "f0": True,
            "vocoder": "x",
        },
        "b.pth",
    )
    with pytest.warns(MelbookWarning, match="keeps the first 2"):
        blend = torch.load(blend_rvc("a.pth", "b.pth", "c.pth", ratio=0.75).path)
    assert blend["config"] == fork["config"] and all((value == 2).all() for value in blend["weight"].values())
    assert cli("checkpoint", "rvc-info", "b.pth", "--info", "mine", "--out", "d.pth") == 0
    assert (read_rvc_voice("d.pth").info, torch.load("d.pth")["vocoder"]) == ("mine", "x")
    with pytest.raises(MelbookError, match=r"version \(v2 and v1\)"):
        blend_rvc("a.pth", export_rvc(training_file("G.pth", width=256), "e.pth"), "c.pth")
    assert cli("checkpoint", "blend-rvc", "a.pth", "G.pth", "--out", "f.pth") == 2
    assert "training file, not a voice" in capsys.readouterr().err


@pytest.mark.shared
def test_all_twelve_variants_get_their_official_config():
    configs, variants = (
        json.loads((RVC / "configs.json").read_text())["configs"],
        json.loads((RVC / "shape_fingerprints.json").read_text()),
    )
    assert len(variants) == 12
    for name, shapes in variants.items():
        version, rate, pitch = name.split("-")
        config = configs[f"{version}-{rate}"]
        training_file("G.pth", shapes["phone_dim"], shapes["ups_kernels"], shapes["noise_conv_kernels"], config[0], 109)
        with pytest.warns(MelbookWarning, match=f"its layout has {shapes['exported_keys']}"):
            voice = torch.load(export_rvc("G.pth", "v.pth").path)
        assert [voice[key] for key in ("config", "version", "sr", "f0")] == [
            config,
            version,
            rate,
            int(pitch == "f0"),
        ]


@pytest.mark.shared
@pytest.mark.filterwarnings("error::melbook.MelbookWarning")
@pytest.mark.parametrize("name", ["v1-40k-f0", "v2-32k-nof0", "v2-48k-f0"])
def test_a_whole_model_exports_exactly_the_keys_that_rvc_loads(name):
    listed = json.loads((RVC / f"{name}.json").read_text())
    torch.save(
        {
            "model": {each["key"]: torch.zeros(()).expand(each["shape"]) for each in listed},
            "iteration": 1,
            "learning_rate": 1,
        },
        "G.pth",
    )
    weights = torch.load(export_rvc("G.pth", "v.pth").path)["weight"]
    assert {key: list(value.shape) for key, value in weights.items()} == {
        each["key"]: each["shape"] for each in listed if each["exported"]
    }
