"""Find the model in what a pickle held, and name the convention that it follows."""

from pathlib import Path
from typing import Any

import numpy as np

from melbook.checkpoint.rebuild import Placeholder, from_array
from melbook.checkpoint.stored import StoredTensor, damaged, stored_tensors
from melbook.errors import MelbookError, first_few, suggestion

_MODEL_KEYS = (
    "state_dict", "model_state_dict", "model", "model_state", "weight", "weights", "net", "network", "module",
    "params", "generator",
)  # fmt: skip
_ALIASES = {
    "optimizer": ("optimizer_state_dict", "optimizer_states", "optimizer_state", "optimiser", "optim", "opt"),
    "scheduler": ("scheduler_state_dict", "lr_schedulers", "lr_scheduler"),
}


def _has_tensors(value: Any) -> bool:
    return isinstance(value, dict) and next(stored_tensors(value), None) is not None


def _is_optimizer(value: Any) -> bool:
    return isinstance(value, dict) and {"state", "param_groups"} <= set(value)


def _tensorflow_variables(model: Any, path: Path) -> dict[str, StoredTensor]:
    if not isinstance(model, list) or not all(getattr(item, "name", "") == "TensorFlow variable" for item in model):
        return {}
    tensors = {}
    for variable in model:
        name, value = variable["name"], variable["value"]
        if (
            not isinstance(name, str)
            or not isinstance(value, np.ndarray | np.generic)
            or value.dtype.kind not in "biuf"
            or value.itemsize > 8
        ):
            raise damaged(path, "a TensorFlow variable has no name or no numbers")
        while name in tensors:  # TensorFlow lets variables share a name
            name += "'"
        tensors[name] = from_array(np.array(value))
    return tensors


def _dialect(keys: set[Any]) -> str:
    if {"weight", "config"} <= keys:
        return "rvc-voice"
    if {"model", "iteration", "learning_rate"} <= keys:
        return "rvc-training"
    if "state_dict" in keys and keys & {"pytorch-lightning_version", "optimizer_states"}:
        return "lightning"
    is_animegan = {"model_state_dict", "epoch"} <= keys <= {"model_state_dict", "epoch", "optimizer_state_dict"}
    return "animegan" if is_animegan else "wrapped"


def _with_common_names(fields: dict[Any, Any]) -> dict[Any, Any]:
    for common, aliases in _ALIASES.items():
        if common not in fields and (alias := next((name for name in aliases if name in fields), None)):
            value = fields.pop(alias)
            fields[common] = (value[0] if len(value) == 1 else value or None) if isinstance(value, list) else value
    return fields


def split_contents(value: Any, path: Path, key: str | None) -> tuple[str, dict[str, StoredTensor], dict[Any, Any]]:
    """The dialect, the model's tensors and the other fields. `key` names the entry that holds the model."""
    if not isinstance(value, dict):
        tensors = dict(stored_tensors(value, "tensor"))
        return "state-dict", tensors, {}
    if variables := _tensorflow_variables(value.get("model"), path):
        return "mozilla-tf", variables, {name: item for name, item in value.items() if name != "model"}
    models = [name for name, item in value.items() if _has_tensors(item) and not _is_optimizer(item)]
    if key is not None and key not in models:
        raise MelbookError(
            f"{path} has no model under {key!r}. It has: {first_few(models) or 'one, bare'}.{suggestion(key, models)}"
        )
    is_module = isinstance(value, Placeholder) and all(
        isinstance(item, StoredTensor | Placeholder) for item in value.values()
    )
    if key is None and not is_module:
        key = next((name for name in _MODEL_KEYS if name in models), models[0] if len(models) == 1 else None)
    if key is not None:
        rest = {name: item for name, item in value.items() if name != key}
        plain = {name: item for name, item in value[key].items() if next(stored_tensors(item), None) is None}
        rest |= {f"{key}.{name}": item for name, item in plain.items() if not isinstance(item, Placeholder)}
        return _dialect(set(value)), dict(stored_tensors(value[key])), _with_common_names(rest)
    # With no one entry to choose, every tensor outside an optimiser belongs to the model, under its full path.
    inside = {name: item for name, item in value.items() if name in models or isinstance(item, StoredTensor)}
    rest = {name: item for name, item in value.items() if name not in inside}
    return (
        "wrapped" if models and not is_module else "state-dict",
        dict(stored_tensors(inside)),
        _with_common_names(rest),
    )
