"""The cells that a live kernel has run, with their outputs, and those cells as a notebook."""

import ast
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbformat import v4

from melbook.runs.kernel import INJECTED
from melbook.runs.notebooks import cell_source, has_tag

Saved = list[dict[str, Any]]
"""The cells of the notebook's file."""
_OUTPUT_KINDS = ("stream", "display_data", "execute_result", "error")


@dataclass(eq=False)
class Cell:
    """One execution of a cell."""

    source: str
    id: str | None = None
    outputs: list[dict[str, Any]] = field(default_factory=list)
    failed: bool = False
    used_run: bool = False
    has_recorded: bool = False
    files: set[Path] = field(default_factory=set)
    """The paths that it got from `run.file` before they existed."""

    def is_same(self, other: "Cell") -> bool:
        """A front end that gives its cells no ids leaves only their text to go by."""
        return self.id == other.id if self.id and other.id else self.source.strip() == other.source.strip()

    def place(self, saved: Saved) -> int | None:
        code = {index: cell for index, cell in enumerate(saved) if cell["cell_type"] == "code"}
        found = [index for index, cell in code.items() if cell.get("id", "") == self.id]
        found += [index for index, cell in code.items() if cell_source(cell).strip() == self.source.strip()]
        return found[0] if found else None

    def __str__(self) -> str:
        return f"the cell that begins `{self.source.strip().splitlines()[0][:60]}`"


def in_order(cells: list[Cell], saved: Saved) -> dict[Cell, int]:
    """Each cell's place in the notebook, from the top. One that is not saved stays behind the one before it."""
    places, place = {}, -1
    for cell in cells:
        found = cell.place(saved)
        places[cell] = place = place if found is None else found
    return dict(sorted(places.items(), key=lambda item: item[1]))


class Transcript:
    """The latest execution of each cell. `now` is the one that is running."""

    def __init__(self, shell: Any) -> None:
        history = shell.history_manager
        *earlier, running = history.input_hist_raw[1:] or [""]
        self.cells: list[Cell] = []
        self._next = 0
        for number, source in enumerate(earlier, 1):
            if source.strip() and number not in history.exceptions:
                self.keep(Cell(source))
        cell_id = (getattr(shell, "parent_header", None) or {}).get("metadata", {}).get("cellId")
        self.now: Cell | None = Cell(running, cell_id)
        self._displays: dict[str, dict[str, Any]] = {}
        if session := getattr(getattr(shell, "kernel", None), "session", None):  # IPython in a terminal has none
            send = session.send

            def send_and_note(socket: Any, message: Any, content: Any = None, *rest: Any, **named: Any) -> Any:
                is_whole = isinstance(message, dict)
                self._note(*((message["header"]["msg_type"], message["content"]) if is_whole else (message, content)))
                return send(socket, message, content, *rest, **named)

            session.send = send_and_note

    def _note(self, kind: str, content: dict[str, Any]) -> None:
        """Keep a copy of what goes to the front end, since the saved notebook may be minutes behind."""
        if (cell := self.now) is None or not content:
            return
        display_id = (content.get("transient") or {}).get("display_id")
        if kind == "clear_output":
            cell.outputs.clear()
        elif kind == "update_display_data" and display_id in self._displays:
            self._displays[display_id]["data"] = content["data"]
        elif kind in _OUTPUT_KINDS:
            cell.outputs.append(v4.output_from_msg({"header": {"msg_type": kind}, "content": content}))
            if display_id:
                self._displays[display_id] = cell.outputs[-1]

    def earlier(self, cell: Cell) -> Cell | None:
        return next((other for other in self.cells if other.is_same(cell)), None)

    def including(self, cell: Cell) -> list[Cell]:
        """The cells, with `cell` in place of its earlier execution, or else behind the one that ran last."""
        if earlier := self.earlier(cell):
            return [cell if other is earlier else other for other in self.cells]
        return [*self.cells[: self._next], cell, *self.cells[self._next :]]

    def keep(self, cell: Cell) -> None:
        self.cells = self.including(cell)
        self._next = self.cells.index(cell) + 1


def _only_sets(source: str, names: Collection[str]) -> bool:
    """Whether a cell is like `steps = 100`."""
    with suppress(SyntaxError, ValueError, AttributeError):
        lines: Any = ast.parse(source).body
        return bool(lines) and all((getattr(line, "target", None) or line.targets[0]).id in names for line in lines)
    return source.startswith(INJECTED)


def as_notebook(
    cells: list[Cell], saved: Saved, parameters: tuple[str, str], names: Collection[str], whole: bool
) -> Any:
    """`cells` among the prose of the `saved` notebook. Unless the run is `whole`, the cells to come follow.

    `parameters` is the source of the parameters cell, as it ran and with the run's values. The latter takes the place
    of every cell that only sets some of `names`.
    """
    places = in_order(cells, saved)
    tagged = [index for index, cell in enumerate(saved) if has_tag(cell, "parameters")]
    setting = [
        cell
        for cell in places
        if cell.place(saved) in tagged or cell.source == parameters[0] or _only_sets(cell.source, names)
    ]
    own = v4.new_code_cell(parameters[1], metadata={"tags": ["parameters"]})
    entries = [(tagged[0] if tagged else -1, own)] if names and (tagged or not setting) else []
    for cell, place in places.items():
        if cell not in setting:
            tags = {"tags": ["raises-exception"]} if cell.failed and whole else {}  # it may have left a result
            entries.append((place, v4.new_code_cell(cell.source, outputs=cell.outputs, metadata=tags)))
        elif cell is setting[0] and not tagged:
            entries.append((place, own))
    reached = max((place for cell, place in places.items() if cell.used_run), default=-1)
    for index, each in enumerate(saved):
        if each["cell_type"] == "markdown" and not (whole and _has_code(saved[max(places.values()) + 1 : index])):
            entries.append((index, v4.new_markdown_cell(cell_source(each), attachments=each.get("attachments", {}))))
        elif _has_code([each]) and not whole and index > reached and index not in (*places.values(), *tagged):
            entries.append((index, v4.new_code_cell(cell_source(each))))
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    made = [cell for _, cell in sorted(entries, key=lambda entry: entry[0])]
    return v4.new_notebook(cells=made, metadata={"kernelspec": kernel, "language_info": {"name": "python"}})


def _has_code(saved: Saved) -> bool:
    return any(cell["cell_type"] == "code" for cell in saved)
