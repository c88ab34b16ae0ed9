"""RVC's voice files: tell their variants apart by their shapes, and export, read, blend and relabel them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from melbook.checkpoint.contents import Checkpoint, files_of
from melbook.checkpoint.conversion import Written, to_half, write_torch
from melbook.checkpoint.keys import bare_name
from melbook.checkpoint.reader import read_checkpoint
from melbook.errors import MelbookError, check_range, counted, first_few, warn
from melbook.files.commands import command_line
from melbook.files.sources import source_name
from melbook.files.writing import PathLike, protect_inputs

Shapes = Mapping[str, tuple[int, ...]]
VERSIONS = {256: "v1", 768: "v2"}
_SPEAKERS = "emb_g.weight"


@dataclass(frozen=True)
class Layout:
    """Strides are not in a file, so they come from here. Either feature width may go with any layout."""

    rate: int
    spectrum: int
    strides: tuple[int, ...]
    kernels: tuple[int, ...]
    first_noise_kernel: int

    def config(self, speakers: int) -> list[Any]:
        """The 18 arguments that RVC passes to its synthesiser, in order."""
        common = [32, 192, 192, 768, 2, 6, 3, 0, "1", [3, 7, 11], [[1, 3, 5] for _ in range(3)]]
        return [self.spectrum, *common, list(self.strides), 512, list(self.kernels), speakers, 256, self.rate]

    def tensor_count(self, has_pitch: bool) -> int:
        stages = len(self.strides)
        return 218 + 57 * stages + has_pitch * (3 + 2 * stages)


LAYOUTS = (
    Layout(32_000, 513, (10, 4, 2, 2, 2), (16, 16, 4, 4, 4), 64),
    Layout(40_000, 1025, (10, 10, 2, 2), (16, 16, 4, 4), 80),
    Layout(48_000, 1025, (10, 6, 2, 2, 2), (16, 16, 4, 4, 4), 96),
    Layout(32_000, 513, (10, 8, 2, 2), (20, 16, 4, 4), 64),
    Layout(48_000, 1025, (12, 10, 2, 2), (24, 20, 4, 4), 80),
)
# What every layout shares. None is a size that varies.
_COMMON: dict[str, tuple[int | None, ...]] = {
    r"enc_p\.emb_phone\.weight": (192, None),
    r"emb_g\.weight": (None, 256),
    r"dec\.conv_pre\.weight": (512, 192, 7),
    r"enc_p\.encoder\.ffn_layers\.\d+\.conv_1\.weight": (768, 192, 3),
    r"enc_p\.encoder\.attn_layers\.\d+\.emb_rel_k": (1, None, 96),
}


def parse_rate(rate: object) -> int:
    """`48k`, `48K`, `48kHz` or 48000."""
    match = re.fullmatch(r"(32|40|48)\s*(k(hz)?|000(\.0)?)", str(rate).strip().lower())
    if not match:
        raise MelbookError(f"The sample rate is {rate!r}, but must be 32k, 40k or 48k.")
    return 1000 * int(match[1])


def _last_sizes(shapes: Shapes, pattern: str) -> tuple[int, ...]:
    names = [pattern.format(index) for index in range(8)]
    return tuple(shapes[name][-1] for name in names if shapes.get(name))


def find_layout(shapes: Shapes, name: object, rate: object = None) -> Layout:
    """`rate` is needed only where two layouts fit, and is checked otherwise."""
    if any(key.startswith("discriminators.") for key in shapes):
        raise MelbookError(f"{name} is RVC's discriminator (D_*.pth). The voice is in the G_*.pth beside it.")
    if absent := [key for key in ("enc_p.emb_phone.weight", "emb_g.weight") if key not in shapes]:
        raise MelbookError(f"{name} is not an RVC model: it has no {absent[0]}.")
    odd = [
        f"{key} {shape}"
        for key, shape in shapes.items()
        for pattern, usual in _COMMON.items()
        if re.fullmatch(pattern, key)
        and (len(shape) != len(usual) or any(size not in (got, None) for got, size in zip(shape, usual, strict=True)))
    ]
    if odd or shapes["enc_p.emb_phone.weight"][1] not in VERSIONS:
        raise MelbookError(
            f"{name} has an unknown layout: {first_few(odd, 3) or 'its features are neither 256 nor 768 wide'}."
        )
    kernels, noise = (
        _last_sizes(shapes, "dec.ups.{}.weight_v"),
        _last_sizes(shapes, "dec.noise_convs.{}.weight"),
    )
    spectrum = shapes.get("enc_q.pre.weight", ())[1:2]
    fitting = [
        each
        for each in LAYOUTS
        if each.kernels == kernels
        and noise[:1] in ((), (each.first_noise_kernel,))
        and spectrum in ((), (each.spectrum,))
    ]
    if not fitting:
        raise MelbookError(
            f"{name} has an unknown layout: upsampling kernels {list(kernels)}, noise kernels {list(noise)}."
        )
    rates = " or ".join(f"{each.rate // 1000}k" for each in fitting)
    if rate is not None:
        fitting = [each for each in fitting if each.rate == parse_rate(rate)]
        if not fitting:
            raise MelbookError(f"{name} has the shapes of a {rates} model, not {rate}.")
    if len(fitting) > 1:
        raise MelbookError(
            f"{name} could be {rates}: their shapes are the same. Say which: "
            "`melbook checkpoint export-rvc` takes --sample-rate, and export_rvc takes sample_rate=."
        )
    return fitting[0]


@dataclass(frozen=True, eq=False, repr=False)
class RvcVoice:
    """A voice in RVC's own spelling, whichever fork wrote it."""

    weights: dict[str, Tensor]
    config: list[Any]
    info: str
    f0: int
    version: str
    extras: dict[str, Any]

    @property
    def sr(self) -> str:
        return f"{self.config[-1] // 1000}k"

    def __repr__(self) -> str:
        speakers = counted(self.config[-3], "speaker")
        return f"RvcVoice({self.version}, {self.sr}, f0={self.f0}, {speakers}, info={self.info!r})"

    def save(self, out: PathLike) -> Written:
        weights = to_half(self.weights, "RVC's voices are always fp16, so try an earlier file of the training.")
        own = {"weight": weights, "config": self.config, "info": self.info}
        write_torch(out, self.extras | own | {"sr": self.sr, "f0": self.f0, "version": self.version})
        return Written(Path(out), f"rvc-voice {self.version} {self.sr}, {'with' if self.f0 else 'without'} pitch")


def _as_voice(checkpoint: Checkpoint, rate: object, info: str, extras: dict[str, Any]) -> RvcVoice:
    tensors = {bare_name(key): tensor for key, tensor in checkpoint.tensors.items()}
    layout = find_layout({key: tensor.shape for key, tensor in tensors.items()}, checkpoint.path, rate)
    weights = {key: tensor.load() for key, tensor in tensors.items() if not key.startswith("enc_q.")}
    if broken := [key for key, tensor in weights.items() if not tensor.isfinite().all()]:
        raise MelbookError(f"{checkpoint.path} has NaN or infinite values in {first_few(broken)}. Try an earlier file.")
    has_pitch = any(key.startswith(("dec.noise_convs.", "enc_p.emb_pitch.")) for key in weights)
    if len(weights) != layout.tensor_count(has_pitch):
        warn(
            f"{checkpoint.path} has {len(weights)} tensors where its layout has "
            f"{layout.tensor_count(has_pitch)}. RVC will not notice."
        )
    version = VERSIONS[weights["enc_p.emb_phone.weight"].shape[1]]
    return RvcVoice(weights, layout.config(len(weights[_SPEAKERS])), info, int(has_pitch), version, extras)


def _voice_checkpoint(source: PathLike | Checkpoint) -> Checkpoint:
    checkpoint = read_checkpoint(source)
    if checkpoint.format == "rvc-training":
        command = command_line("melbook", "checkpoint", "export-rvc", checkpoint.path, "--out", "voice.pth")
        raise MelbookError(f"{checkpoint.path} is an RVC training file, not a voice. Make a voice of it: {command}")
    config = checkpoint.fields.get("config")
    if checkpoint.format != "rvc-voice" or not isinstance(config, list | tuple) or len(config) not in (18, 19):
        raise MelbookError(
            f"{checkpoint.path} is a {checkpoint.format} checkpoint, not an RVC voice with a config of 18 or 19 "
            "entries."
        )
    return checkpoint


def read_rvc_voice(source: PathLike | Checkpoint) -> RvcVoice:
    """Open a voice from RVC, ddPn08's fork or Applio. Its version and pitch are read from its tensors."""
    checkpoint = _voice_checkpoint(source)
    fields = checkpoint.metadata
    extras = {key: value for key, value in fields.items() if key not in ("config", "info", "sr", "f0", "version")}
    return _as_voice(checkpoint, fields["config"][-1], str(fields.get("info", "")), extras)


def export_rvc(
    source: PathLike | Checkpoint,
    out: PathLike,
    *,
    sample_rate: str | int | None = None,
    info: str | None = None,
    prefix: str | None = None,
) -> Written:
    """Turn an RVC training checkpoint, `G_*.pth`, into a voice file that RVC can load.

    `sample_rate` is needed only if the tensors' shapes do not settle it. `info` is the voice's description.
    """
    checkpoint = read_checkpoint(source, prefix=prefix)
    protect_inputs(out, *files_of(checkpoint))
    if checkpoint.format == "rvc-voice":
        raise MelbookError(f"{checkpoint.path} is already an RVC voice.")
    epoch = checkpoint.metadata.get("iteration")
    return _as_voice(checkpoint, sample_rate, (f"{epoch}epoch" if epoch else "") if info is None else info, {}).save(
        out
    )


def edit_rvc_info(source: PathLike | Checkpoint, out: PathLike, *, info: str) -> Written:
    """Write a copy of the RVC voice `source` to `out`, with `info` as its description and nothing else changed."""
    checkpoint = _voice_checkpoint(source)
    protect_inputs(out, *files_of(checkpoint))
    write_torch(out, {"weight": checkpoint.weights} | checkpoint.metadata | {"info": info})
    return Written(Path(out), "rvc-voice")


def blend_rvc(
    first: PathLike, second: PathLike, out: PathLike, *, ratio: float = 0.5, info: str | None = None
) -> Written:
    """Write an RVC voice whose weights are `ratio` (from 0 to 1) of the `first` voice's, and the rest the `second`'s.

    The two must agree in version, sample rate, use of pitch and layers. `info` is the new voice's description.
    """
    check_range("ratio", ratio, 0, 1)
    checkpoints = read_checkpoint(first), read_checkpoint(second)
    protect_inputs(out, *files_of(*checkpoints))
    a, b = map(read_rvc_voice, checkpoints)
    first, second = source_name(first), source_name(second)  # these go into messages, and into the blend
    wrong = [
        f"{name} ({getattr(a, name)} and {getattr(b, name)})"
        for name in ("version", "sr", "f0")
        if getattr(a, name) != getattr(b, name)
    ]
    shapes_a, shapes_b = (
        {key: value.shape for key, value in voice.weights.items() if key != _SPEAKERS} for voice in (a, b)
    )
    wrong = wrong or [key for key in shapes_a | shapes_b if shapes_a.get(key) != shapes_b.get(key)]
    if wrong:
        raise MelbookError(f"{first} and {second} cannot be blended: they differ in {first_few(wrong)}.")
    speakers = min(a.config[-3], b.config[-3])
    if a.config[-3] != b.config[-3]:
        warn(f"The voices have {a.config[-3]} and {b.config[-3]} speakers; the blend keeps the first {speakers}.")
    rows = {key: slice(speakers if key == _SPEAKERS else None) for key in a.weights}
    weights = {
        key: ratio * a.weights[key][part].float() + (1 - ratio) * b.weights[key][part].float()
        for key, part in rows.items()
    }
    described = f"{ratio:g} {Path(first).stem} + {1 - ratio:g} {Path(second).stem}" if info is None else info
    shared = {key: value for key, value in a.extras.items() if key == "vocoder"}
    return replace(
        a, weights=weights, config=[*a.config[:-3], speakers, *a.config[-2:]], info=described, extras=shared
    ).save(out)
