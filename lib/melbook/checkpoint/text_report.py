"""Results that read the same in a terminal and in a notebook."""

from collections.abc import Sequence
from html import escape


def printable(value: object, limit: int = 100) -> str:
    """One short line. A file's text must not reach a terminal as control codes."""
    try:
        text = str(value)
    except ValueError:  # an integer with thousands of digits
        text = "(too long)"
    text = "".join(char if char.isprintable() else " " for char in text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells
    ]


def size_text(count: float) -> str:
    scale, unit = next((pair for pair in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if count >= pair[0]), (1, "B"))
    return f"{count / scale:.3g} {unit}"


class TextReport:
    def lines(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        first, *rest = self.lines()
        body = "".join(f"\n{escape(line)}" for line in rest)
        return f'<pre class="tex2jax_ignore" style="max-height:32em;overflow:auto"><b>{escape(first)}</b>{body}</pre>'
