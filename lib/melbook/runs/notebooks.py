"""Find a notebook, and read it without the cost of importing Jupyter."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from melbook.errors import MelbookError, suggestion, warn
from melbook.files.places import bundled
from melbook.files.reading import read_json
from melbook.files.writing import PathLike
from melbook.runs.parameters import Parameter, parse_parameters


def short_name(path: Path) -> str:
    return re.sub(r"^\d+_", "", path.stem)


def course_notebooks() -> dict[str, Path]:
    """The bundled notebooks by name, without their numbers. Those in a subfolder are `folder/name`."""
    root = bundled("notebooks")
    paths = [*sorted(root.glob("*.ipynb")), *sorted(root.glob("[!.]*/*.ipynb"))]
    return {(path.parent.relative_to(root) / short_name(path)).as_posix(): path for path in paths}


def find_notebook(name: PathLike) -> Path:
    """A path to a notebook, or the name of a bundled one."""
    course, path = course_notebooks(), Path(name)
    if str(name) in course:
        for local in Path().glob(f"*{name}.ipynb") if "/" not in str(name) else ():
            if short_name(local) == str(name) and not local.samefile(course[str(name)]):
                warn(f"{name} is the bundled notebook. For the one in this folder, give its file name, {local}.")
        return course[str(name)]
    for candidate in (path, Path(f"{name}.ipynb"), bundled("notebooks") / f"{name}.ipynb"):
        if candidate.is_file():
            return candidate
    hint = suggestion(path.stem, course) or " `melbook list` shows the names."
    raise MelbookError(f"There is no notebook {str(name)!r}.{hint}")


@dataclass(frozen=True)
class Notebook:
    path: Path
    content: dict[str, Any]
    parameters: dict[str, Parameter]


def cell_source(cell: dict[str, Any]) -> str:
    return "".join(cell.get("source", ""))


def has_tag(cell: dict[str, Any], tag: str) -> bool:
    return tag in cell.get("metadata", {}).get("tags", ())


def parameters_source(content: Mapping[str, Any]) -> str:
    return "\n".join(cell_source(cell) for cell in content["cells"] if has_tag(cell, "parameters"))


def is_answer(output: dict[str, Any]) -> bool:
    """Whether a cell's output comes from `show_answer`."""
    return bool(output.get("metadata", {}).get("melbook") == "answer")


def code_digests(content: dict[str, Any]) -> list[int]:
    """What tells one version of a notebook from another, whatever its prose and outputs."""
    code = (cell_source(cell).strip() for cell in content["cells"] if cell["cell_type"] == "code")
    return [zlib.crc32(source.encode(errors="replace")) for source in code]


def read_notebook(name: PathLike) -> Notebook:
    path = find_notebook(name)
    content = read_json(path)
    cells = content.get("cells") if isinstance(content, dict) else None
    if not isinstance(cells, list) or not all(isinstance(cell, dict) and "cell_type" in cell for cell in cells):
        raise MelbookError(f"{path} is not a Jupyter notebook of format 4.")
    return Notebook(path, content, parse_parameters(parameters_source(content), path))
