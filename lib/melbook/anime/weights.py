"""Generators from files and to files, under upstream's key names or our own."""

import re
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from melbook.anime.generators import FULL_WIDTH, Architecture, Generator
from melbook.checkpoint.contents import Checkpoint
from melbook.checkpoint.conversion import write_torch
from melbook.checkpoint.keys import bare_name
from melbook.checkpoint.loading import fetch_weights, load_checkpoint
from melbook.checkpoint.native import write_native
from melbook.checkpoint.reader import read_checkpoint
from melbook.checkpoint.stored import StoredTensor
from melbook.errors import MelbookError, first_few
from melbook.files.places import bundled
from melbook.files.writing import PathLike
from melbook.training.devices import choose_device

_MARKS: dict[str, Architecture] = {"encode_blocks.": "v1", "upsample1.": "v2_layernorm", "conv_block3.": "v2_groupnorm"}
_BRYANDLEE_STAGES = {"a": "conv_block1", "b": "conv_block2", "c": "res_blocks", "d": "conv_block3", "e": "conv_block4"}
_BRYANDLEE_LAYERS = {
    "1": "conv", "2": "ins_norm", "layers.0.1": "conv_block.conv", "layers.0.2": "conv_block.ins_norm",
    "layers.1.1": "conv_block2.conv", "layers.1.2": "conv_block2.ins_norm", "layers.2": "conv", "layers.3": "norm",
}  # fmt: skip
_WIDEST = 128


def _upstream_layers(architecture: str) -> list[str]:
    """Upstream's names for the layers that have weights, in the order in which they run."""

    def each(prefix: str, parts: str, *indices: int) -> list[str]:
        return [f"{prefix}.{index}.{part}" for index in indices for part in parts.split()]

    if architecture == "v1":
        down = "conv1.depthwise conv1.pointwise conv2.depthwise conv2.pointwise"
        separable, up = "depthwise pointwise", "conv.depthwise conv.pointwise"
        encoder = ["conv", "conv", down, "conv", separable, down, "conv"]
        decoder = ["conv", up, separable, "conv", up, "conv", "conv"]
        names = [name for index, parts in enumerate(encoder) for name in each("encode_blocks", parts, index)]
        names += each("res_blocks", "conv_block.conv depthwise_conv conv", *range(8))
        names += [name for index, parts in enumerate(decoder) for name in each("decode_blocks", parts, index)]
        return [*names, "decode_blocks.7"]
    plain = "conv ins_norm"
    if architecture == "v2_layernorm":
        inverted = "conv_block.conv depthwise_conv ins_norm1 conv ins_norm2"
        ending = each("upsample1", "conv_block.conv", 0) + each("upsample1", plain, 1)
        ending += each("upsample2", "conv_block.conv", 0) + each("upsample2", plain, 1, 2)
    else:
        inverted = "conv_block.conv conv_block.ins_norm conv_block2.conv conv_block2.ins_norm conv norm"
        ending = each("conv_block3", plain, 0, 1) + each("conv_block4", plain, 0, 1, 2)
    names = each("conv_block1", plain, 0, 1, 2) + each("conv_block2", plain, 0, 1) + each("res_blocks", plain, 0)
    names += each("res_blocks", inverted, 1, 2, 3, 4) + each("res_blocks", plain, 5)
    return [*names, *ending, "decode_blocks.0"]


def upstream_keys(generator: Generator) -> dict[str, str]:
    """Our keys to upstream's."""
    split = [key.rpartition(".") for key in generator.state_dict()]
    layers = dict(
        zip(dict.fromkeys(layer for layer, _, _ in split), _upstream_layers(generator.architecture), strict=True)
    )
    return {f"{layer}.{leaf}": f"{layers[layer]}.{leaf}" for layer, _, leaf in split}


def _from_bryandlee(key: str) -> str:
    match = re.fullmatch(r"block_([a-e])\.(\d)\.(.+)\.(\w+)", key)
    if match and match[3] in _BRYANDLEE_LAYERS:
        return f"{_BRYANDLEE_STAGES[match[1]]}.{match[2]}.{_BRYANDLEE_LAYERS[match[3]]}.{match[4]}"
    return key.replace("out_layer.", "decode_blocks.")


def _from_upstream(stored: Checkpoint, zero_padding: bool) -> tuple[Generator, Checkpoint]:
    tensors = {_from_bryandlee(bare_name(key)): tensor for key, tensor in stored.tensors.items()}
    if any(bare_name(key).startswith("out_layer.") for key in stored.tensors):
        tensors.setdefault("decode_blocks.0.bias", StoredTensor(torch.float32, (3,), lambda: torch.zeros(3)))
    architecture = next((name for mark, name in _MARKS.items() if any(key.startswith(mark) for key in tensors)), None)
    first = tensors.get("encode_blocks.0.conv.weight" if architecture == "v1" else "conv_block1.0.conv.weight")
    if architecture is None or first is None or len(first.shape) != 4:
        raise MelbookError(
            f"{stored.path} is not an AnimeGAN generator: its keys begin with {first_few(stored.tensors, 3)}."
        )
    generator = _sized(stored, architecture, first.shape[0] // (2 if architecture == "v1" else 1), zero_padding)
    ours = {theirs: key for key, theirs in upstream_keys(generator).items()}
    return generator, replace(stored, tensors={ours.get(key, key): tensor for key, tensor in tensors.items()})


def _sized(
    stored: Checkpoint, architecture: Architecture, width: object, zero_padding: bool, shortcut: bool = False
) -> Generator:
    if not isinstance(width, int) or not 0 < width <= _WIDEST:
        raise MelbookError(f"{stored.path} has a width of {width}, outside the limit of 1 to {_WIDEST}.")
    with torch.random.fork_rng(devices=[]):
        return Generator(architecture, width=width, zero_padding=zero_padding, shortcut=shortcut)


def weights_file(weights: PathLike) -> Path:
    """The local file for anything that `load_generator` takes."""
    if str(weights).lower() == "demo" and not Path(weights).is_file():
        return bundled("data/demo_style.safetensors")
    return fetch_weights(Path(weights) / "generator.safetensors" if Path(weights).is_dir() else weights)


def load_generator(
    weights: PathLike = "demo", *, device: str | torch.device = "cpu", zero_padding: bool = False
) -> Generator:
    """From a file, run folder, URL or release name, or `demo` for the small bundled one.

    The keys decide the network.
    """
    chosen, stored = choose_device(device), read_checkpoint(weights_file(weights))
    if stored.format == "melbook-generator":
        fields = stored.metadata
        switches = bool(fields.get("zero_padding")), bool(fields.get("shortcut"))
        generator = _sized(stored, fields.get("architecture", ""), fields.get("width"), *switches)
    else:
        generator, stored = _from_upstream(stored, zero_padding)
    if problems := " ".join(load_checkpoint(stored, generator, partial=True).problems()):
        raise MelbookError(f"{stored.path} does not fit. {problems} Give a whole AnimeGAN generator as weights.")
    if not all(parameter.isfinite().all() for parameter in generator.parameters()):
        raise MelbookError(f"{stored.path} holds NaN or infinite weights.")
    return generator.to(chosen).eval()


def save_generator(generator: Generator, path: PathLike, *, upstream: bool = False) -> Path:
    """Write a versioned melbook file, or with `upstream`, a full-size generator in pytorch-animeGAN's own dialect."""
    weights: dict[str, Tensor] = {
        key: value.detach().cpu().contiguous() for key, value in generator.state_dict().items()
    }
    if not upstream:
        fields = {name: getattr(generator, name) for name in ("architecture", "width", "zero_padding")}
        write_native(path, "generator", weights, fields | {"shortcut": generator.shortcut is not None})
    elif generator.width != FULL_WIDTH or generator.shortcut is not None or generator.architecture == "unet":
        raise MelbookError(
            f"Upstream loads only a width of {FULL_WIDTH} with no shortcut or unet: use the paper preset."
        )
    else:
        renamed = {theirs: weights[key] for key, theirs in upstream_keys(generator).items()}
        write_torch(path, {"model_state_dict": renamed, "epoch": None})
    return Path(path)
