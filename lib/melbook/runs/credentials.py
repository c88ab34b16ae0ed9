"""People share run folders, so none holds a URL's password or token. A resume or a repeat asks for the URL again."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from melbook.errors import MelbookError
from melbook.files.commands import command_line
from melbook.files.writing import to_json_value
from melbook.runs.notebooks import Notebook, cell_source, has_tag, parameters_source, read_notebook
from melbook.runs.parameters import literal_defaults, parse_parameters
from melbook.runs.record import as_stored
from melbook.secrecy import hide_in_code, hide_in_values, hide_plain_secrets, hide_secrets, lacks_secret

_NOT_TEXT_KINDS = ("image/png", "image/jpeg", "image/gif", "application/pdf", "application/javascript", "_esm")
# Sounds and pictures would be slow to search, and a script's `a?b=1:c` looks like a query.
_NOT_TEXT = re.compile(r"(;base64,[A-Za-z0-9+/=]+|<script\b.*?(?:</script>|\Z))", re.S)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def with_secrets(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the parameters that `run.json` cannot give back."""
    return {key: value for key, value in parameters.items() if as_stored(value) != to_json_value(value)}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


class _Hider:
    """The parameters' own URLs are found letter for letter, since no pattern can tell where one with a space ends."""

    def __init__(self, values: list[Any]) -> None:
        urls = sorted(with_secrets({text: text for text in _texts(to_json_value(values))}), key=len, reverse=True)
        self._known = [(url, hide_in_values(url)) for url in urls]
        self._known += [(repr(url)[1:-1], repr(hidden)[1:-1]) for url, hidden in self._known]

    def _replace_known(self, text: str) -> str:
        for url, hidden in self._known:
            text = text.replace(url, hidden)
        return text

    def source(self, cell: dict[str, Any]) -> str:
        hide = hide_in_code if cell["cell_type"] == "code" else hide_plain_secrets
        return hide(self._replace_known(cell_source(cell)))

    def text(self, text: str) -> str:
        plain = _COLOUR.sub("", text)  # a traceback changes colour in the middle of a URL
        pieces = _NOT_TEXT.split(self._replace_known(plain))
        pieces[::2] = map(hide_secrets, pieces[::2])
        hidden = "".join(pieces)
        return text if hidden == plain else hidden

    def output(self, value: Any, kind: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self.output(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.output(item, kind) for item in value]
        if not isinstance(value, str):
            return value
        return self._replace_known(value) if kind in _NOT_TEXT_KINDS else self.text(value)


def _hider(content: Mapping[str, Any], parameters: Mapping[str, Any]) -> _Hider:
    values = list(parameters.values())
    with suppress(MelbookError):
        values += literal_defaults(parse_parameters(parameters_source(content))).values()
    return _Hider(values)


def shareable(content: Mapping[str, Any], parameters: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A copy of a notebook with no secrets in its cells, outputs or metadata."""
    hider, cells = _hider(content, parameters or {}), []
    for cell in content["cells"]:
        cells.append({**cell, "source": hider.source(cell)})
        if "outputs" in cell:
            cells[-1]["outputs"] = hider.output(cell["outputs"])
    return {**content, "cells": cells, "metadata": hider.output(content.get("metadata", {}))}


def shareable_text(text: str, parameters: Mapping[str, Any]) -> str:
    return _Hider(list(parameters.values())).text(text)


def with_whole_code(copy: Notebook, original: str | None) -> Notebook:
    """A run's copy of its notebook, with each cell that lost a secret taken from the file that was run.

    Only a parameter can be given again, and a URL may be written in any cell.
    """
    cells = list(copy.content["cells"])
    code = [
        index for index, cell in enumerate(cells) if cell["cell_type"] == "code" and not has_tag(cell, "parameters")
    ]
    if not (lacking := [index for index in code if lacks_secret(cell_source(cells[index]))]):
        return copy
    whole = {}
    if original is not None and Path(original).is_file():
        content = read_notebook(original).content
        pairs = zip(shareable(content)["cells"], content["cells"], strict=True)
        whole = {cell_source(hidden).strip(): cell_source(cell) for hidden, cell in pairs}
    for index in lacking:
        if (source := whole.get(cell_source(cells[index]).strip())) is None:
            raise MelbookError(
                f"Cell {index + 1} of {copy.path} has *** where a URL's password or token was. Write the whole URL "
                "there, and take it out again before you share the folder."
            )
        cells[index] = cells[index] | {"source": source}
    return replace(copy, content=copy.content | {"cells": cells})


def check_same_addresses(folder: Path, stored: Mapping[str, Any], again: Mapping[str, Any]) -> None:
    """A resume may be given a URL again, with the same secret or a newer one, and nothing else."""
    for key, value in again.items():
        before = as_stored(stored["parameters"].get(key))
        if not lacks_secret(before):
            raise MelbookError(
                f"A resume keeps the run's parameters, so it cannot set {key}. `melbook run --like` can change one."
            )
        if as_stored(value) != before:
            raise MelbookError(f"{folder} began with {key} as {before}, and not {as_stored(value)}. Give that address.")


def _asking_again(stored: Mapping[str, Any], notebook: Notebook) -> list[str]:
    """The parameters whose secrets neither the record nor the copy of the notebook holds."""
    known = literal_defaults(notebook.parameters) | {key: stored["parameters"][key] for key in stored["given"]}
    return [key for key, value in known.items() if lacks_secret(value)]


def command_to_go_on(flag: str, folder: Path, stored: Mapping[str, Any]) -> str:
    """`melbook run` with `--resume` or `--like`, and a place for each URL that must be given again."""
    keys = [key for key, value in stored["parameters"].items() if lacks_secret(value)]
    return command_line("melbook", "run", flag, folder, *(word for key in keys for word in ("-p", key, "URL")))


def check_given_again(
    flag: str, folder: Path, stored: Mapping[str, Any], notebook: Notebook, given: Mapping[str, Any]
) -> None:
    keys = _asking_again(stored, notebook)
    if lacking := [key for key in keys if key not in given or lacks_secret(to_json_value(given[key]))]:
        raise MelbookError(
            f"{folder} keeps no password or token, so give {lacking[0]} again. It was "
            f"{stored['parameters'][lacking[0]]}\n{command_to_go_on(flag, folder, stored)}"
        )
