"""Find weights by path, URL or name, and put them into a model: all of them, or none."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from melbook.checkpoint.contents import Checkpoint
from melbook.checkpoint.keys import bare_name, likely_prefixes, likely_renamings, match_keys, unwrapped_name
from melbook.checkpoint.reader import read_checkpoint
from melbook.checkpoint.saving import capture_random_state, on_device_of, plain_extra_state, restore_random_state
from melbook.checkpoint.scales import is_eight_bit
from melbook.checkpoint.shards import shard_note
from melbook.checkpoint.text_report import TextReport, printable
from melbook.errors import MelbookError, counted, first_few, missing, suggestion
from melbook.files.sources import is_url, local_file
from melbook.files.writing import PathLike

_RELEASE_PAGE = "https://github.com/ptran1203/pytorch-animeGAN/releases/download"
RELEASES = {
    "hayao": "v1.0/generator_hayao.pth",
    "hayao:v1": "v1.0/generator_hayao.pth",
    "shinkai": "v1.0/generator_shinkai.pth",
    "shinkai:v1": "v1.0/generator_shinkai.pth",
    "hayao:v2": "v1.1/GeneratorV2_gldv2_Hayao.pt",
    "hayao:v2.1": "v1.2/GeneratorV2_gldv2_Hayao.pt",
    "shinkai:v2": "v1.2/GeneratorV2_gldv2_Shinkai.pt",
    "arcane:v2": "v1.2/GeneratorV2_ffhq_Arcane_210624_e350.pt",
}
Shape = tuple[int, ...]


def weights_source(name: PathLike) -> PathLike:
    """The path or URL that `name` stands for."""
    text = str(name)
    if is_url(text) or Path(text).expanduser().is_file():
        return name
    if text.lower() in RELEASES:
        return f"{os.environ.get('MELBOOK_RELEASES', _RELEASE_PAGE).rstrip('/')}/{RELEASES[text.lower()]}"
    if not Path(text).expanduser().is_dir():
        raise MelbookError(f"{missing(text)} Nor is it the name of a release.{suggestion(text.lower(), RELEASES)}")
    return name


def fetch_weights(name: PathLike, *, sha256: str | None = None) -> Path:
    """Return the path of a local file of weights, downloading it first if need be.

    `name` is a path, a URL, or the name of one of AnimeGAN's released files in any letter case. An existing file wins
    over a release of that name. `sha256` is the checksum that a download must have. The environment variable
    `MELBOOK_RELEASES` names a mirror of the release page.
    """
    return local_file(weights_source(name), sha256=sha256)


@dataclass(frozen=True, repr=False)
class LoadReport(TextReport):
    """What `load_checkpoint` loaded, and what did not fit. The keys are the model's, except in `unexpected`."""

    loaded: tuple[str, ...]
    missing: tuple[str, ...]
    """The model's keys that the file lacks."""
    unexpected: tuple[str, ...]
    """The file's keys that the model lacks."""
    misshaped: dict[str, tuple[Shape, Shape]]
    """For each key whose shapes differ: the file's shape, then the model's."""
    renamings: dict[str, str]
    """Unexpected keys, each with the missing key that it probably means."""
    checkpoint: Checkpoint

    def problems(self) -> list[str]:
        """Return a line for each kind of mismatch. The list is empty if everything fitted."""
        found = {
            "Missing from the file": self.missing,
            "Not in the model": self.unexpected,
            "Of another shape": [
                f"{key} is {theirs} in the file, {ours} in the model" for key, (theirs, ours) in self.misshaped.items()
            ],
            "Perhaps renamed": [f"{theirs} -> {ours}" for theirs, ours in self.renamings.items()],
        }
        return [
            f"{title} ({len(items)}): {printable(first_few(items, 4), 400)}." for title, items in found.items() if items
        ]

    def lines(self) -> list[str]:
        return [f"Loaded {counted(len(self.loaded), 'tensor')} from {self.checkpoint.path.name}.", *self.problems()]


def _compare(
    checkpoint: Checkpoint, model: nn.Module, state: Mapping[str, Tensor]
) -> tuple[LoadReport, dict[str, str]]:
    theirs = {key: tensor.shape for key, tensor in checkpoint.tensors.items()}
    ours = {key: tuple(tensor.shape) for key, tensor in state.items()}
    matches = match_keys(theirs, {key: unwrapped_name(model, key) for key in ours})
    misshaped = {
        key: (theirs[matches[key]], ours[key]) for key in ours if key in matches and theirs[matches[key]] != ours[key]
    }
    # Batch norm's counter is younger than many files, and torch itself does without it.
    missing = {
        key: shape for key, shape in ours.items() if key not in matches and not key.endswith("num_batches_tracked")
    }
    used = set(matches.values())
    unexpected = {key: shape for key, shape in theirs.items() if key not in used}
    loaded = tuple(key for key in ours if key in matches and key not in misshaped)
    renamings = likely_renamings(missing, unexpected)
    return LoadReport(loaded, tuple(missing), tuple(unexpected), misshaped, renamings, checkpoint), matches


def _remedy(report: LoadReport, state: Mapping[str, Tensor]) -> str:
    checkpoint, fitting = report.checkpoint, len(report.loaded)
    theirs = {key: tensor.shape for key, tensor in checkpoint.tensors.items()}
    ours = {key: tuple(tensor.shape) for key, tensor in state.items()}
    if prefixes := likely_prefixes(theirs, ours, fitting):
        choices = " or ".join(f"prefix={checkpoint.prefix + each!r}" for each in prefixes[:3])
        return f"The file's keys have a prefix: pass {choices}."
    if parts := likely_prefixes(ours, theirs, fitting):
        return f"The file holds a part of the model: load it into model.get_submodule({parts[0][:-1]!r})."
    return shard_note(checkpoint.path) or ("Pass partial=True to load the rest." if fitting else "Not one tensor fits.")


def _fill_extra_state(checkpoint: Checkpoint, state: dict[str, Any], names: set[str]) -> tuple[str, ...]:
    """What modules gave through `get_extra_state` is among the file's fields. Returns the names that are not."""
    prefix = "" if checkpoint._own_names.model is None else f"{checkpoint._own_names.model}."
    prefix += checkpoint.prefix
    found = {name: checkpoint.metadata[prefix + name] for name in names if prefix + name in checkpoint.fields}
    state.update(found)
    return tuple(sorted(names - set(found)))


def _check_optimizer(optimizer: Any) -> None:
    """torch checks the number of parameters, but would take moments of the wrong shape and fail at the next step."""
    for parameter, moments in optimizer.state.items():
        if any(
            isinstance(each, Tensor)
            and each.ndim == parameter.ndim > 0
            and any(a not in (1, b) for a, b in zip(each.shape, parameter.shape, strict=True))
            for each in moments.values()
        ):
            raise ValueError(f"its state does not fit a parameter of shape {tuple(parameter.shape)}")


def _restore(checkpoint: Checkpoint, holders: Mapping[str, Any], random_state: bool) -> None:
    """Load optimisers, schedulers and the random state, and put everything back if any of it fails."""
    pairs = []
    for name, holder in holders.items():
        stored = getattr(checkpoint, name)
        holder, states = (each if isinstance(each, list | tuple) else [each] for each in (holder, stored))
        if not stored or len(holder) != len(states):
            raise MelbookError(
                f"{checkpoint.path} holds {counted(len(states) if stored else 0, f'{name} state')}, and "
                f"{counted(len(holder), 'was', 'were')} asked for."
            )
        pairs += [(name, *pair) for pair in zip(holder, states, strict=True)]
    if random_state and not checkpoint.random_state:
        raise MelbookError(f"{checkpoint.path} holds no random state.")
    before, random_before = [copy.copy(holder.state_dict()) for _, holder, _ in pairs], capture_random_state()
    name = "random"
    try:
        if random_state:
            restore_random_state(checkpoint.random_state)
        for name, holder, state in pairs:
            holder.load_state_dict(copy.deepcopy(state))
            if name == "optimizer":
                _check_optimizer(holder)
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        for (_, holder, _), state in zip(pairs, before, strict=True):
            holder.load_state_dict(state)
        restore_random_state(random_before)
        raise MelbookError(
            f"The {name} state in {checkpoint.path} does not fit, so nothing was loaded: {error}"
        ) from error


def load_checkpoint(
    source: PathLike | Checkpoint,
    model: nn.Module,
    *,
    optimizer: Any = None,
    scheduler: Any = None,
    random_state: bool = False,
    partial: bool = False,
    key: str | None = None,
    prefix: str | None = None,
) -> LoadReport:
    """Load a checkpoint's weights into `model`, and return a report. If there is an error, nothing has changed.

    - `source` is a file, a folder of shards, a URL or the name of a release (see `fetch_weights`).
    - `optimizer` and `scheduler` get their stored state, if you pass them. `random_state` restores the random
      generators.
    - `partial` loads whatever fits, if anything does. Without it, any mismatch is an error.
    - `key` and `prefix` pick the model in the file, as in `read_checkpoint`.

    Keys are matched in spite of the prefixes that wrappers add, such as `module.`, and in both spellings of weight
    norm. The report has the keys that were `loaded`, `missing`, `unexpected` and `misshaped`, and the `checkpoint`.

    >>> path = save_checkpoint("model.safetensors", torch.nn.Linear(3, 2), step=100)
    >>> report = load_checkpoint(path, torch.nn.Linear(3, 2))
    >>> report.problems(), report.checkpoint.metadata["step"]
    ([], 100)
    """
    source = source if isinstance(source, Checkpoint) else weights_source(source)
    checkpoint = read_checkpoint(source, key=key, prefix=prefix)
    state = model.state_dict()
    if lazy := [name for name, value in state.items() if nn.parameter.is_lazy(value)]:
        raise MelbookError(f"The model's {first_few(lazy)} has no shape yet. Run one batch through it, then load.")
    own = {bare_name(name) for name, value in state.items() if isinstance(value, Tensor) and is_eight_bit(value)}
    checkpoint = checkpoint.scaled(but=own)  # a layer with 8-bit weights of its own takes the scale as it is
    # Extra state may be None in a new module, and a tensor in a trained one.
    extra_state = plain_extra_state(state).keys() & checkpoint.tensors.keys()
    state.update({name: checkpoint.tensors[name].load() for name in extra_state})
    tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
    report, matches = _compare(checkpoint, model, tensors)
    report = replace(report, missing=report.missing + _fill_extra_state(checkpoint, state, state.keys() - tensors))
    if not report.loaded or (report.problems() and not partial):
        misfit = f"{checkpoint.path} does not fit the model, so nothing was loaded. {' '.join(report.problems())}"
        raise MelbookError(f"{misfit} {_remedy(report, tensors)}")
    state.update({name: checkpoint.tensors[matches[name]].load() for name in report.loaded})
    holders = {
        name: holder for name, holder in (("optimizer", optimizer), ("scheduler", scheduler)) if holder is not None
    }
    with on_device_of(tensors):
        _restore(checkpoint, holders, random_state)
    model.load_state_dict(state)
    is_own = checkpoint.format.startswith("melbook")
    if is_own and checkpoint.fields.get("r") and hasattr(model, "set_r") and not report.problems():
        model.set_r(checkpoint.fields["r"])  # type: ignore[operator]
    return report
