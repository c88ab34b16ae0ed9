"""The smaller notebooks, given a user's untidy files. Their cells run in this process, which saves a kernel's start."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from helpers import ROOT, cli, tone
from melbook import MelbookError
from melbook.media import Audio, read_image, write_audio, write_image

pytestmark = pytest.mark.slow
PHOTO = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def execute(name, **parameters):
    """The notebook's variables, with what it passed to `show_answer` as `answer`."""
    (path,) = ROOT.glob(f"notebooks/*_{name}.ipynb")
    cells = [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    names = {}

    def keep(verdict, **parts):
        names["answer"] = parts | {"verdict": verdict}

    for cell in cells:
        exec("".join(cell["source"]), names)
        names |= parameters if cell is cells[0] else {}
        names["show_answer"] = keep
    return names


def test_spectrograms_says_when_it_holds_the_hop_and_its_sliders_follow_the_file():
    write_audio("next.wav", Audio(tone(0.5), 16_000))
    names, rows = execute("spectrograms", seconds=0.5, window_ms=20, hop_ms=15), []
    assert "10 ms was used" in names["answer"]["warnings"][0]
    names.update(audio="next.wav", show_table=rows.extend)
    names["explore"](20, 50, 40)
    assert rows[0]["file"] == "next.wav" and "10 ms hop (held" in rows[0]["frames"]


def test_fbank_refuses_less_than_a_frame():
    write_audio("click.wav", Audio(tone(0.02), 16_000))
    with pytest.raises(MelbookError, match=r"click\.wav lasts 20\.0 ms"):
        execute("fbank", audio="click.wav")


@pytest.mark.filterwarnings("error::melbook.MelbookWarning")
def test_your_files_goes_past_a_broken_picture_and_takes_a_single_one():
    Path("in").mkdir(), Path("in/a.jpg").write_bytes(b"\xff\xd8 half")
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(PHOTO).save("in/b.jpg", exif=turned)
    answer = execute("your_files", pictures=Path("in"))["answer"]
    assert list(answer["exhibits"]) == ["b.jpg"] and "a.jpg is cut off" in answer["warnings"][0]
    assert "1 can be read. A careless reader gets 1 wrong" in answer["verdict"]
    assert "holds 1 picture." in execute("your_files", pictures=Path("in/b.jpg"))["answer"]["verdict"]


def test_checkpoints_tells_of_checksums_and_of_unrelated_models():
    torch.save({"a": torch.ones(1)}, "a.pt"), save_file({"b": torch.ones(2)}, "b.safetensors")
    assert "Every checksum matches" in execute("checkpoints", file="a.pt")["answer"]["verdict"]
    answer = execute("checkpoints", file="b.safetensors", other="a.pt")["answer"]
    assert "no checksums" in answer["verdict"] and "share no tensor" in answer["verdict"] and not answer["exhibits"]


def test_stylize_keeps_names_and_prints_a_command_that_gives_the_same_picture():
    for name in ("in/cat.png", "in/sub/dog.png", "in/sub/dog.jpg"):
        write_image(name, PHOTO)
    names = execute("stylize", photos="in", strength=0.5, keep_colours=True)
    made = names["run"].folder / "stylised"
    assert sorted(path.name for path in made.rglob("*.png")) == ["cat.png", "dog.jpg.png", "dog.png.png"]
    assert cli(*shlex.split(names["answer"]["next_steps"]["Stylise at full size"])[1:]) == 0
    assert np.array_equal(read_image("drawn/cat.png"), read_image(made / "cat.png"))
    assert min(execute("stylize", side=32, limit=1)["after"][0].shape[:2]) == 32


@pytest.mark.parametrize(("count", "steps"), [(1, 1), (3, 10)])
def test_train_style_shows_the_users_few_photos_and_takes_exactly_its_steps(count, steps):
    for number in range(count):
        write_image(f"in/{number}.png", np.roll(PHOTO, 8 * number, axis=1))
    tiny = {"options": {"perceptual": "random", "width": 2}, "warm_up_share": 0.35, "device": "cpu"}
    answer = execute("train_style", photos=Path("in"), steps=steps, **tiny)["answer"]
    assert np.array_equal(answer["exhibits"]["Before"], PHOTO) and answer["verdict"].startswith(f"After {steps} step")
    assert ("trained on" in answer["verdict"]) == (count == 1) and "So few steps" in str(answer["warnings"])
