"""A notebook's answer: the part that its report shows first."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from melbook.media.audio import Audio
from melbook.plot.display import html_bundle, jpeg_uri, player, publish, render, table_html

Exhibit = Audio | np.ndarray | Figure | Axes
_LONGEST_SIDE = 900


def _exhibit(caption: str, exhibit: Exhibit) -> str:
    if isinstance(exhibit, Audio):
        content = player(exhibit)
    else:
        image = Image.fromarray(exhibit) if isinstance(exhibit, np.ndarray) else render(exhibit)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        content = f'<img alt="{escape(caption)}" style="max-width:100%;max-height:17em" src="{jpeg_uri(image)}">'
    width = "flex:0 1 15em" if isinstance(exhibit, Audio) else "flex:1 1 9em;max-width:max-content"
    return f'<div style="{width};min-width:0"><div style="font-size:14px">{escape(caption)}</div>{content}</div>'


def show_answer(
    verdict: str,
    *,
    exhibits: Mapping[str, Exhibit | None] | None = None,
    measures: Sequence[Mapping[str, Any]] = (),
    warnings: Sequence[str] = (),
    next_steps: Mapping[str, str] | None = None,
) -> None:
    """Display what a notebook found. Its report opens with this, and `melbook run` prints its words.

    `exhibits` are sounds, RGB arrays or figures, by their captions. `measures` are the rows of a table, in which
    each figure should stand beside its reference. A float is shown to two digits, and a row with only its label is
    left out. `next_steps` gives a command, or "", for each thing to do next.

    >>> show_answer("It works.", measures=[{"measure": "errors", "ours": 5.2, "recordings": 4.1}])
    """
    shown = "".join(_exhibit(caption, each) for caption, each in (exhibits or {}).items() if each is not None)
    cautions = "".join(f"<li>{escape(warning)}</li>" for warning in warnings)
    measured = [row for row in measures if any(each is not None for each in [*row.values()][len(row) > 1 :])]
    steps = (next_steps or {}).items()
    parts = [
        f'<p style="font-size:1.1em;font-weight:600;margin:.4em 0">{escape(verdict)}</p>',
        f'<div style="display:flex;flex-wrap:wrap;gap:.4em .8em">{shown}</div>',
        table_html(measured, digits=2) if measured else "",
        f'<ul class="notes">{cautions}</ul>' if cautions else "",
        "<!--notes-->",  # where the report puts the library's warnings
        *(
            f'<div style="margin:.3em 0">{escape(step)}{": " if command else ""}'
            f'<code style="user-select:all;overflow-wrap:anywhere;font-size:12px">{escape(command)}</code></div>'
            for step, command in steps
        ),
    ]
    lines = [verdict, *warnings, *(f"{step}: {command}" if command else step for step, command in steps)]
    publish(html_bundle("".join(parts), "\n".join(lines)), metadata={"melbook": "answer"})
