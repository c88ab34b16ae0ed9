"""Weights carry the credits of their data, in their own files."""

import json
from pathlib import Path

import onnx
import pytest

from helpers import ROOT, tiny_model
from melbook import train_voice
from melbook.checkpoint import read_checkpoint
from melbook.runs import start_run
from melbook.speech import Voice, export_piper, load_base


@pytest.mark.parametrize(
    ("name", "credited"),
    [
        ("base", "Carnegie Mellon"),
        ("base", "Panayotov"),
        ("vocoder", "Panayotov"),
        ("speaker_encoder", "Corentin Jemine"),
        ("demo_style", "scikit-image"),
    ],
)
def test_each_bundled_file_names_its_sources(name, credited):
    assert credited in read_checkpoint(ROOT / f"data/{name}.safetensors").metadata["credits"]


def test_a_bases_credits_pass_to_its_voices_their_checkpoints_and_their_exports(small_corpus):
    model = tiny_model(corpus=small_corpus)
    model.credits = "Read by Ann.\nRead by Bo."
    run = start_run("trial", out="mine")
    voice = train_voice(small_corpus.subset([0, 1]), base=Voice(model).save("base.safetensors"), steps=1, run=run)
    exported = export_piper(voice, "mine.onnx")
    found = [
        read_checkpoint("mine/voice.safetensors").metadata["credits"],
        load_base(max(Path("mine/checkpoints/training").glob("*.safetensors"))).model.credits,
        json.loads(Path(f"{exported}.json").read_text("utf-8"))["credits"],
        {each.key: each.value for each in onnx.load(exported).metadata_props}["credits"],
    ]
    for credits in found:
        assert credits.startswith(model.credits) and credits.count("LibriSpeech") == 1
