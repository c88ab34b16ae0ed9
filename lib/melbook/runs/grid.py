"""A sweep's combinations, all checked before any starts."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from melbook.errors import MelbookError, suggestion
from melbook.files.reading import MAX_NESTING, read_text
from melbook.files.writing import PathLike, to_json_value
from melbook.runs.notebooks import Notebook
from melbook.runs.parameters import check_parameters
from melbook.runs.record import RECORD, read_record

MAX_COMBINATIONS = 10_000
_MAX_SWEEP_FILE = 1_000_000
_SECTIONS = ("notebook", "grid", "parameters")


@dataclass(frozen=True)
class Combination:
    notebook: Path
    parameters: dict[str, Any]
    folder: Path


def split_values(text: str) -> list[str]:
    """`a,b,c`, with the commas inside brackets and quotes left alone."""
    values, depth = [""], 0
    for piece in re.findall(r'"(?:[^"\\]|\\.)*"|.', text, re.S):
        depth += (piece in ("[", "{", "(")) - (piece in ("]", "}", ")"))
        if piece == "," and depth == 0:
            values.append("")
        else:
            values[-1] += piece
    return [re.sub(r'^"([^"]*)"$', r"\1", value.strip()) for value in values]


def _plain(node: yaml.Node, path: PathLike, depth: int = 0) -> Any:
    """Values stay text for the notebook's types to convert, so `no` and `007` are not changed behind the user's back.

    Inside a parameter that is itself a mapping there are no declared types, and JSON's are used.
    """
    if isinstance(node, yaml.MappingNode):
        keys = [str(key.value) for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if keys[index] in keys[:index]:
                raise MelbookError(f"{path}, line {key.start_mark.line + 1}: {keys[index]} is given twice.")
        return {key: _plain(value, path, depth + 1) for key, (_, value) in zip(keys, node.value, strict=True)}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(value, path, depth) for value in node.value]
    if depth > 2 and getattr(node, "style", None) is None:
        with suppress(ValueError):
            return json.loads(node.value.lower())
    return None if node.tag.endswith(":null") else node.value


def read_sweep_file(path: PathLike) -> dict[str, Any]:
    """`notebook`, `grid` and `parameters` from YAML."""
    text = read_text(path)
    if len(text) > _MAX_SWEEP_FILE:
        raise MelbookError(f"{path} is over the limit of {_MAX_SWEEP_FILE:,} characters for a sweep.")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > MAX_NESTING:
                raise MelbookError(
                    f"{path}, line {event.start_mark.line + 1}: aliases and nesting past {MAX_NESTING} levels "
                    "are not read."
                )
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise MelbookError(f"{path}, line {line}: not valid YAML ({getattr(error, 'problem', error)}).") from None
    if not isinstance(root, yaml.MappingNode):
        raise MelbookError(f"{path} must have the sections {', '.join(_SECTIONS)}.")
    sections = {key: value for key, value in _plain(root, path).items() if value is not None}
    for key, value in sections.items():
        if key not in _SECTIONS:
            raise MelbookError(
                f"{path} has no use for {key!r}; its sections are {', '.join(_SECTIONS)}.{suggestion(key, _SECTIONS)}"
            )
        if not isinstance(value, str if key == "notebook" else dict):
            raise MelbookError(f"{path}: {key} must be {'a name' if key == 'notebook' else 'lines of name: value'}.")
    grid = sections.get("grid", {})
    listed = {
        key: value if isinstance(value, list) else split_values(value) if isinstance(value, str) else [value]
        for key, value in grid.items()
    }
    return {"notebook": None, "parameters": {}} | sections | {"grid": listed}


def _folder_name(chosen: Mapping[str, Any]) -> str:
    """It depends on the values alone, so a grid can grow and still find its finished runs."""
    exact = ",".join(f"{key}={to_json_value(value)}" for key, value in sorted(chosen.items()))
    safe = re.sub(r"[^A-Za-z0-9_=,.+-]+", "-", exact)[:100]
    return exact if safe == exact else f"{safe.rstrip('-')}-{hashlib.sha256(exact.encode()).hexdigest()[:8]}"


def _check_folder(combination: Combination) -> None:
    if (combination.folder / RECORD).exists():
        stored = read_record(combination.folder)
        before, now = {key: stored["parameters"][key] for key in stored["given"]}, to_json_value(combination.parameters)
        if changed := [key for key in before | now if before.get(key, ...) != now.get(key, ...)]:
            raise MelbookError(
                f"{combination.folder} was run with another {changed[0]}. Give this sweep its own --out."
            )


def plan_sweep(
    notebook: Notebook, grid: Mapping[str, Sequence[Any]], fixed: Mapping[str, Any], out: Path
) -> list[Combination]:
    if not grid:
        raise MelbookError("A sweep needs a grid, such as -g seed 0,1,2.")
    if (out / RECORD).exists() or out.is_file():
        raise MelbookError(f"{out} is a file or a run. A sweep needs a folder for its runs.")
    constants, axes = check_parameters(notebook.parameters, fixed), {}
    for key, values in grid.items():
        if key in fixed or isinstance(values, str) or not len(values):
            raise MelbookError(f"{key} needs a list of values in the grid, and cannot also be a fixed parameter.")
        axes[key] = [check_parameters(notebook.parameters, {key: value})[key] for value in values]
        if len({str(value) for value in axes[key]}) < len(values):
            raise MelbookError(f"The grid repeats a value of {key}.")
    if math.prod(map(len, axes.values())) > MAX_COMBINATIONS:
        raise MelbookError(f"The grid has more than the limit of {MAX_COMBINATIONS:,} combinations.")
    choices = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    plan = [
        Combination(notebook.path.absolute(), constants | chosen, out.absolute() / _folder_name(chosen))
        for chosen in choices
    ]
    for combination in plan:
        _check_folder(combination)
    return plan
