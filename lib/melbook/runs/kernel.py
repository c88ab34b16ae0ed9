"""What a kernel can learn of the notebook that it serves: its file, its parameters and where JupyterLab was started."""

import inspect
import json
import os
import re
import sys
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from itertools import pairwise
from numbers import Number
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from jupyter_core.paths import jupyter_runtime_dir

from melbook.errors import MelbookError
from melbook.files.reading import read_json
from melbook.runs.notebooks import Notebook, course_notebooks, parameters_source, read_notebook
from melbook.runs.parameters import Parameter, check_parameters, parse_parameters

INJECTED = "# Parameters\n"
"""How the cell begins that papermill puts straight after the parameters cell."""
_PLAIN = str | Number | Path | list | tuple | dict | None


def server_info() -> dict[str, Any] | None:
    """The address and the root folder of the Jupyter server that started this kernel, if one did."""
    files = (Path(jupyter_runtime_dir(), f"jpserver-{parent.pid}.json") for parent in psutil.Process().parents())
    return next((read_json(file) for file in files if file.is_file()), None)


def _path_from_server() -> Path | None:
    """A kernel is told its notebook's name once, as it starts. Only the server knows of a later renaming."""
    from ipykernel import get_connection_file

    with suppress(OSError, RuntimeError, ValueError):
        if server := server_info():
            request = Request(f"{server['url']}api/sessions", headers={"Authorization": f"token {server['token']}"})
            with build_opener(ProxyHandler({})).open(request, timeout=5) as reply:
                own = [each for each in json.load(reply) if each["kernel"]["id"] in get_connection_file()]
            return next((Path(server["root_dir"], each["path"]) for each in own if each["type"] == "notebook"), None)
    return None


def notebook_path(namespace: Mapping[str, Any]) -> Path | None:
    """The file that JupyterLab or VS Code has open. papermill tells the kernel of none."""
    name = namespace.get("__session__") or namespace.get("__vsc_ipynb_file__")
    return name and (_path_from_server() or (Path(name) if Path(name).is_absolute() else None))


def open_notebook(path: Path | None, namespace: Mapping[str, Any]) -> Notebook | None:
    """As it was last saved. A child process inherits its parent's notebook's name, so the parameters must agree."""
    with suppress(MelbookError):
        notebook = read_notebook(path) if path else None
        if notebook and (not notebook.parameters or notebook.parameters.keys() & namespace.keys()):
            return notebook
    return None


def bundled_notebook(name: str, namespace: Mapping[str, Any]) -> Notebook | None:
    """The course's notebook of this name, if the kernel has all of its parameters."""
    notebook = open_notebook(course_notebooks().get(name), namespace)
    return notebook if notebook and notebook.parameters.keys() <= namespace.keys() else None


def move_to_server_root(notebook: Notebook) -> None:
    """JupyterLab starts a kernel beside its notebook. Work instead where the user typed the command to start it."""
    if (server := server_info()) and Path.cwd().samefile(notebook.path.parent):
        sys.path.append(str(notebook.path.parent))  # a module beside the notebook can still be imported
        os.chdir(server["root_dir"])


def _assignments(source: str) -> dict[str, Parameter]:
    with suppress(MelbookError):
        return parse_parameters(source)
    return {}


def _found_beside(folder: Path, value: Any) -> Any:
    """`value`, unless it is a relative path that leads somewhere only from `folder`, where JupyterLab puts uploads."""
    if isinstance(value, list):
        return [_found_beside(folder, item) for item in value]
    is_path = isinstance(value, Path) or (isinstance(value, str) and ("/" in value or bool(Path(value).suffix)))
    if not is_path or os.path.exists(value) or not os.path.exists(beside := folder / value):  # noqa: PTH110 (Path's own raises for a long text)
        return value
    return beside if isinstance(value, Path) else str(beside)


class KernelParameters:
    """The variables of the cell tagged `parameters`. If no file shows that cell, they are those that have a type."""

    def __init__(self, namespace: MutableMapping[str, Any], notebook: Notebook | None, history: list[str]) -> None:
        self.namespace, self._folder = namespace, notebook and notebook.path.parent
        self.source = parameters_source(notebook.content) if notebook else ""
        for before, source in pairwise(history):
            if source.startswith(INJECTED) and not re.search(r"(?m)^\w+ *:", source):
                self.source, given = before, (name for name in _assignments(source) if "PAPERMILL_" not in name)
                check_parameters(_assignments(before), {name: namespace[name] for name in given})
        self.source = self.source or "\n".join(
            f"{name}: {kind if isinstance(kind, str) else inspect.formatannotation(kind)} = None"
            for name, kind in namespace.get("__annotations__", {}).items()
        )
        names = _assignments(self.source).keys()
        for source in history:  # the cell may have been edited since it was saved
            if names and re.search(r"(?m)^\w+ *:", source) and names <= _assignments(source).keys():
                self.source = source
        self.declared = {name: each for name, each in _assignments(self.source).items() if name in namespace}

    def read(self) -> dict[str, Any]:
        """Check the variables, give them their declared types, and return their values.

        One is left out if the notebook has used its name for something else, such as the corpus that it named.
        """
        values = {}
        for name, parameter in self.declared.items():
            if name in self.namespace and isinstance(held := self.namespace[name], _PLAIN):
                value = parameter.convert(held)
                value = _found_beside(self._folder, value) if self._folder else value
                values[name] = self.namespace[name] = held if repr(held) == repr(value) else value
        return values
