"""Parameters and sweeps from YAML files."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

import yaml

from melbook.errors import MelbookError, suggestion
from melbook.files.reading import MAX_NESTING, read_text
from melbook.files.writing import PathLike

_MAX_CHARACTERS = 1_000_000
_SURPRISING = re.compile(r"^[-+]?0[\d_]|:")
_SECTIONS = ("notebook", "grid", "parameters")


def not_overridden(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """What is left of `earlier` once `later` has its way: a later `options` also replaces `options.width`."""
    return {
        key: value
        for key, value in earlier.items()
        if not any(start in later for start in accumulate(key.split("."), "{}.{}".format))
    }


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

    Inside a parameter that is itself a mapping there are no declared types. JSON's are used, with YAML's other
    spellings, such as `no` and `.5`, but not those that make `007` octal and `1:30` a number.
    """
    if isinstance(node, yaml.MappingNode):
        entries = {}
        for key, value in node.value:
            name, place = str(key.value), f"{path}, line {key.start_mark.line + 1}"
            if name in entries:
                raise MelbookError(f"{place}: {name} is given twice.")
            if name.count(".") > MAX_NESTING:
                raise MelbookError(f"{place}: nesting past {MAX_NESTING} levels is not read.")
            entries[name] = _plain(value, path, depth + 1 + name.count("."))
        return entries
    if isinstance(node, yaml.SequenceNode):
        return [_plain(value, path, depth) for value in node.value]
    if depth > 2 and getattr(node, "style", None) is None:
        with suppress(ValueError):
            return json.loads(node.value.lower())
        if node.tag.endswith((":bool", ":int", ":float")) and not _SURPRISING.search(node.value):
            with suppress(ValueError, LookupError):  # a tag that its value does not fit, as in: !!int many
                return yaml.constructor.SafeConstructor().construct_object(node)
    return None if node.tag.endswith(":null") else node.value


def _compose(path: PathLike) -> yaml.Node | None:
    text = read_text(path)
    if len(text) > _MAX_CHARACTERS:
        raise MelbookError(f"{path} is over the limit of {_MAX_CHARACTERS:,} characters.")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > MAX_NESTING:
                raise MelbookError(
                    f"{path}, line {event.start_mark.line + 1}: aliases and nesting past {MAX_NESTING} levels "
                    "are not read."
                )
        return yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise MelbookError(
            f"{path}, line {line}: not valid YAML ({getattr(error, 'problem', error)}). Write name: value with plain "
            "spaces and no tabs, and put a value with a backslash or a colon in single quotes."
        ) from None


def read_sweep_file(path: PathLike) -> dict[str, Any]:
    """`notebook`, `grid` and `parameters` from YAML."""
    root = _compose(path)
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


def read_parameter_files(paths: Iterable[PathLike], flags: Mapping[str, Any]) -> dict[str, Any]:
    """The lines of `name: value` in YAML files, as papermill takes them. A later file wins, and `flags` over all."""
    values: dict[str, Any] = {}
    for path in paths:
        root = _compose(path)
        if not isinstance(root, yaml.MappingNode):
            raise MelbookError(f"{path} must hold lines such as steps: 100, with a space after each colon.")
        read = _plain(root, path, depth=1)
        if isinstance(read.get("grid"), dict) and read.keys() <= set(_SECTIONS):
            raise MelbookError(f"{path} describes a sweep. Give it without -f, as in: melbook sweep {path} --out DIR")
        values = not_overridden(values, read) | read
    return not_overridden(values, flags) | dict(flags)
