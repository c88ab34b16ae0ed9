"""An executed notebook as one page that needs no network: the answer first, then the lesson, with its code folded."""

import copy
import re
import sys
from html import escape
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert as latex_to_mathml
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat.v4 import new_output
from pygments.formatters import HtmlFormatter

from melbook.files.rounding import rounded
from melbook.files.writing import write_text
from melbook.runs.notebooks import cell_source, is_answer

# No script may run and nothing may be fetched, whatever a cell displayed.
_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 1rem auto; padding: 0 .8rem;
       color: #1d2430; background: #fff; overflow-wrap: break-word }
h1 { font-size: 1.35rem; line-height: 1.25; margin: .5rem 0 }
img { max-width: 100%; height: auto }
pre { font-size: 13px; margin: .4rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
math[display=block] { padding: .4rem 0; font-size: 1.1rem }
audio { height: 2em; width: 15em; max-width: 100% }
summary { color: #55606e; cursor: pointer; font-size: 14px }
.input_area { background: #f4f6f8; border-radius: 4px; padding: .2rem .7rem; margin: .6rem 0 }
.prompt, .anchor-link { display: none }
table { display: block; border-collapse: collapse; font-size: 14px; margin: .6rem 0; border: 0 }
th, td { padding: .2rem .7rem .2rem 0; border: 0; border-bottom: 1px solid #d8dde3; text-align: left }
header { border-bottom: 2px solid #d8dde3; padding-bottom: .8rem; margin-bottom: 1.5rem }
.status { color: #55606e; font-size: 14px }
.failed .status, .error { color: #b3361d; font-weight: 600 }
.notes { background: #fff6e0; margin: .6rem 0; padding: .4rem .6rem .4rem 1.6rem; font-size: 14px }
math { max-width: 100% }
/* A shadow marks the side on which more is hidden. White patches scroll with the content, and cover it at each end. */
math, table { overflow: auto hidden; background: linear-gradient(90deg, #fff 50%, #fff0) 0 / 3em 100% no-repeat local,
  linear-gradient(270deg, #fff 50%, #fff0) 100% / 3em 100% no-repeat local,
  linear-gradient(90deg, #55606e99, #fff0) 0 / 1.2em 100% no-repeat,
  linear-gradient(270deg, #55606e99, #fff0) 100% / 1.2em 100% no-repeat }
@media (max-width: 50rem) {
  table:has(audio) thead { display: none }
  table:has(audio) :is(tbody, tr, td) { display: block; border: 0 }
  table:has(audio) tr { border-bottom: 1px solid #d8dde3; padding: .3rem 0 }
  table:has(audio) td[data-name]::before { content: attr(data-name); color: #55606e }
}
"""
_TEMPLATE = """{%- extends 'basic/index.html.j2' -%}
{% block input_group %}<details><summary>Code</summary>{{ super() }}</details>{% endblock input_group %}"""
_NOTE, _NOTES_SHOWN = "Note: ", 4
_ANSWERS_NOTES = "<!--notes-->"  # the place in an answer, above its next steps, for the run's notes


class _MathRenderer(IPythonRenderer):
    """Browsers typeset MathML with no script."""

    def block_math(self, body: str) -> str:
        return self._typeset(body, "block")

    def inline_math(self, body: str) -> str:
        return self._typeset(body, "inline")

    def _typeset(self, latex: str, display: str) -> str:
        try:
            return latex_to_mathml(latex, display=display)
        except Exception:  # each kind of mistake has an error of its own, and none should cost the report
            return f"<code>{escape(latex)}</code>"


class _Exporter(HTMLExporter):
    def markdown2html(self, source: str) -> str:  # type: ignore[override]
        return str(MarkdownWithMath(renderer=_MathRenderer(escape=False)).render(source))


def _table(title: str, values: dict[str, Any]) -> str:
    rows = "".join(f"<tr><th>{escape(key)}</th><td>{escape(str(value))}</td></tr>" for key, value in values.items())
    return f"<details><summary>{title}</summary><table>{rows}</table></details>" if rows else ""


def _notes(outputs: list[Any]) -> str:
    """The library's warnings, from wherever in the notebook they appeared."""
    printed = "".join(each["text"] for each in outputs if each.get("name") == "stderr")
    notes = dict.fromkeys(line.partition(_NOTE)[2] for line in printed.splitlines() if _NOTE in line)
    items = [f"<li>{escape(note)}</li>" for note in notes]
    if len(items) > _NOTES_SHOWN:
        rest = f"<details><summary>{len(items) - _NOTES_SHOWN} more</summary><ul>{''.join(items[_NOTES_SHOWN:])}</ul>"
        items[_NOTES_SHOWN:] = [f"<li>{rest}</details></li>"]
    return f'<ul class="notes">{"".join(items)}</ul>' if items else ""


def _take_title(node: Any) -> str | None:
    """Remove the notebook's opening heading, and return it."""
    first = node.cells[0] if node.cells else {}
    heading, _, rest = cell_source(first).partition("\n")
    if first.get("cell_type") != "markdown" or not heading.startswith("# "):
        return None
    first["source"] = rest
    return heading.removeprefix("# ")


def _lasting(outputs: list[Any]) -> list[Any]:
    """A cell's outputs without the answer, and without what only means something while it runs."""
    kept: list[Any] = []
    for output in outputs:
        data = output.get("data", {})
        if data.pop("application/vnd.jupyter.widget-view+json", None) and data.keys() <= {"text/plain"}:
            continue
        if "<progress" in data.get("text/html", ""):
            data["text/html"] = re.sub(r"<progress.*?</progress>", "", data["text/html"])
        if output.get("ename") == "KeyboardInterrupt":
            output = new_output("stream", text="Stopped here.")
        if output.get("name") == "stderr":  # a bar draws itself again after each carriage return
            output.text = re.sub(rf"\r(?:(?!{_NOTE})[^\r\n])*", "", output.text).lstrip("\n")
        if not is_answer(output) and output.get("text", "shown").strip():
            kept.append(output)
    return kept


def _without_home(page: str) -> str:
    """A home folder bears its owner's name. A shell takes `~` for it, but only outside quotes."""
    home, short = str(Path.home()), "$HOME" if sys.platform == "win32" else "~"
    if len(Path.home().parts) < 2:
        return page
    spellings = "|".join(map(re.escape, {home, escape(home), repr(home)[1:-1], Path.home().as_posix()}))
    page = re.sub(rf"(?<![\w+.])(?:{spellings})(?![\w+=-]|\.\w)", short, page)
    commands = r'(?<=<code style="user-select:all)(.*?</code>)'
    return re.sub(
        commands, lambda code: code[0].replace("&#x27;~/", "~/&#x27;").replace(">$HOME", ">&amp; $HOME"), page
    )


def write_report(path: Path, node: Any, record: dict[str, Any]) -> None:
    node = copy.deepcopy(node)
    node.metadata.pop("widgets", None)
    outputs = [output for cell in node.cells for output in cell.get("outputs", [])]
    for cell in node.cells:
        if cell.cell_type == "code":
            cell.outputs = _lasting(cell.outputs)
    answers = [output["data"]["text/html"] for output in outputs if is_answer(output)]
    answer = (answers[-1] if answers else _ANSWERS_NOTES).replace(_ANSWERS_NOTES, _notes(outputs), 1)
    name, status = escape(record["notebook"]), escape(record["status"])
    title = escape(_take_title(node) or record["notebook"])
    error = f'<pre class="error">{escape(record["error"])}</pre>' if record["error"] else ""
    body, _ = _Exporter(template_name="basic", raw_template=_TEMPLATE).from_notebook_node(node)
    metrics = {key: rounded(value, 2) for key, value in record["metrics"].items() if value is not None}
    page = (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{name}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{_STYLE}{HtmlFormatter().get_style_defs('.highlight')}</style></head><body>"
        f'<header class="{status}"><div class="status">{name}: {status}</div><h1>{title}</h1>{error}{answer}'
        f"{_table('Parameters', record['parameters'])}{_table('Metrics', metrics)}</header>"
        f"{body}</body></html>\n"
    )
    write_text(path, _without_home(page))
