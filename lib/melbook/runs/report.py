"""An executed notebook as one page that needs no network."""

import copy
from html import escape
from pathlib import Path
from typing import Any

from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from melbook.files.writing import write_text

# No script may run and nothing may be fetched, whatever a cell displayed.
_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #1d2430; background: #fff }
img { max-width: 100%; height: auto }
pre { font-size: 13px; margin: .4rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
.input_area { background: #f4f6f8; border-radius: 4px; padding: .2rem .7rem; margin: .6rem 0 }
.prompt, .anchor-link { display: none }
table { display: block; overflow-x: auto; border-collapse: collapse; font-size: 14px; margin: .6rem 0; border: 0 }
th, td { padding: .2rem .7rem; border: 0; border-bottom: 1px solid #d8dde3; text-align: left }
header { border-left: 4px solid #2a7f62; padding: .3rem 1rem; background: #f4f6f8 }
header.failed, header.interrupted { border-color: #c2452d }
"""


def _table(title: str, values: dict[str, Any]) -> str:
    shown = {key: f"{value:.4g}" if isinstance(value, float) else str(value) for key, value in values.items()}
    rows = "".join(f"<tr><th>{escape(key)}</th><td>{escape(value)}</td></tr>" for key, value in shown.items())
    return f"<details><summary>{title}</summary><table>{rows}</table></details>" if rows else ""


def write_report(path: Path, node: Any, record: dict[str, Any]) -> None:
    node = copy.deepcopy(node)
    for cell in node.cells:
        for output in cell.get("outputs", []):  # widgets need a live kernel
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    node.metadata.pop("widgets", None)
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(node)
    title, status = escape(record["notebook"]), escape(record["status"])
    error = f"<pre>{escape(record['error'])}</pre>" if record["error"] else ""
    write_text(
        path,
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{_STYLE}{HtmlFormatter().get_style_defs('.highlight')}</style></head><body>"
        f'<header class="{status}"><b>{title}</b>: {status}{error}'
        f"{_table('Parameters', record['parameters'])}{_table('Metrics', record['metrics'])}</header>"
        f"{body}</body></html>\n",
    )
