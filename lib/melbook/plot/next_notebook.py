"""Lead from one notebook to the next, for someone who has no terminal."""

import os
import re
from html import escape
from pathlib import Path
from urllib.parse import quote

from melbook.files.writing import PathLike, write_json
from melbook.plot.display import html_bundle, publish
from melbook.plot.interactive import has_a_reader
from melbook.runs.notebooks import cell_source, has_tag, read_notebook


def filled_in(name: str, parameters: dict[str, object]) -> dict[str, object]:
    """A course notebook with other values in its parameters cell."""

    def line(found: re.Match[str]) -> str:
        value = parameters.get(found[2])
        typed = f"Path({value.absolute().as_posix()!r})" if isinstance(value, Path) else repr(value)
        return f"{found[1]}{typed}{found[3]}" if found[2] in parameters else found[0]

    content = read_notebook(name).content
    for cell in content["cells"]:
        if has_tag(cell, "parameters"):
            cell["source"] = re.sub(r"(?m)^((\w+): [^=\n]+ = ).*?(  # .*)$", line, cell_source(cell))
    return content


def show_next_notebook(words: str, name: str, folder: PathLike, **parameters: object) -> None:
    """In JupyterLab, show `words` as a link to a copy in `folder` of the notebook `name`, with `parameters` set."""
    if has_a_reader():
        if not (copy := Path(folder, f"{name}.ipynb")).exists():
            write_json(copy, filled_in(name, parameters))
        # JupyterLab follows a link from the folder of the notebook that shows it.
        place = Path(os.path.relpath(copy, Path(os.environ.get("JPY_SESSION_NAME", "here")).parent)).as_posix()
        link = f'<a href="{quote(place)}" style="font-size:1.1em;font-weight:600">{escape(words)}</a>'
        publish(html_bundle(f"<p>{link}, and choose Run All Cells there.</p>", f"{words}: {copy}"))
