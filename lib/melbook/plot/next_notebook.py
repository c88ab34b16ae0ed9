"""Lead from one notebook to the next, for someone who has no terminal."""

import os
from html import escape
from pathlib import Path
from urllib.parse import quote

from melbook.files.writing import PathLike, write_json
from melbook.plot.display import html_bundle, publish
from melbook.plot.interactive import has_a_reader
from melbook.runs.notebooks import cell_source, course_notebooks, has_tag, read_notebook
from melbook.runs.parameters import with_values


def show_next_notebook(words: str, name: str, folder: PathLike, **parameters: object) -> None:
    """In JupyterLab, show `words` as a link to a copy in `folder` of the notebook `name`, with `parameters` set."""
    if not has_a_reader():
        return
    if not (copy := Path(folder, f"{name}.ipynb")).exists():
        content = read_notebook(course_notebooks()[name]).content
        values = {key: value.absolute() if isinstance(value, Path) else value for key, value in parameters.items()}
        for cell in (cell for cell in content["cells"] if has_tag(cell, "parameters")):
            cell["source"] = with_values(cell_source(cell), values)
        write_json(copy, content)
    # JupyterLab follows a link from the folder of the notebook that shows it.
    place = Path(os.path.relpath(copy, Path(os.environ.get("JPY_SESSION_NAME", "here")).parent)).as_posix()
    link = f'<a href="{quote(place)}" style="font-size:1.1em;font-weight:600">{escape(words)}</a>'
    publish(html_bundle(f"<p>{link}, and choose Run All Cells there.</p>", f"{words}: {copy}"))
