"""The hooks in a live kernel, which tell its current run of each cell that ends and each file that is written."""

import atexit
import os
import sys
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

from melbook.files.writing import PathLike
from melbook.runs.live import LiveRun, Refusal
from melbook.runs.run import Run
from melbook.runs.transcript import Cell, Transcript


class Session:
    """Follows a kernel's cells, from its first `start_run` on."""

    def __init__(self, shell: Any) -> None:
        self.shell, self.transcript = shell, Transcript(shell)
        self.run: LiveRun | None = None
        self.finished: set[str] = set()
        self.written: set[str] = set()  # by the cell that is running
        self._depth, self._variables = 1, dict(shell.user_ns)
        # Under plain papermill nobody can mend a cell, so there an error is the end of the run.
        request = (getattr(shell, "parent_header", None) or {}).get("content", {})
        self.is_batch = request.get("allow_stdin") is False and "__session__" not in shell.user_ns
        if not self.is_batch:
            shell.set_custom_exc((KeyboardInterrupt,), self._show_stop)
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)
        sys.addaudithook(self._guard_files)
        atexit.register(lambda: self.run.leave() if self.run else None)

    def start(self, name: str, namespace: MutableMapping[str, Any], out: PathLike | None) -> Run:
        run = LiveRun(self, name, namespace, out)
        if self.run:
            self.run.leave()
        self.run = run
        return run

    def _show_stop(self, shell: Any, kind: Any, stop: KeyboardInterrupt, *_: Any, **__: Any) -> None:
        """The stop button is no fault, so it gets a sentence in place of a traceback."""
        if self.run and self.run.is_training:
            print("The training is stopped and saved. Run this cell again to carry on.")
        else:
            print(*getattr(stop, "__notes__", ["Stopped."]))

    def _guard_files(self, event: str, details: tuple[Any, ...]) -> None:
        """Python tells of each file that is opened or renamed, whichever library does it."""
        is_written = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        path = details[0] if is_written else details[1] if event == "os.rename" else None
        if isinstance(path, str | Path):
            if (real := os.path.realpath(path)) in self.finished and Path(path).exists():
                raise Refusal(f"{path} is a finished result, and stays as it is.")
            self.written.add(real)

    def _begin(self, info: Any) -> None:
        self._depth += 1  # a magic such as %%capture runs a cell within a cell
        if self._depth == 1:
            self.transcript.now, self._variables = Cell(info.raw_cell, info.cell_id), dict(self.shell.user_ns)
            self.written.clear()

    def _end(self, result: Any) -> None:
        self._depth = max(0, self._depth - 1)
        if self._depth or (cell := self.transcript.now) is None:
            return
        sys.stdout.flush()
        sys.stderr.flush()
        self.transcript.now, variables = None, self.shell.user_ns
        error = result and (result.error_before_exec or result.error_in_exec)
        if isinstance(error, Refusal):  # the cell may have put a new model in place of the trained one
            own = self.run.parameters.declared if self.run else ()
            variables.update({key: each for key, each in self._variables.items() if key[0] != "_" and key not in own})
        assigned = {key for key, each in variables.items() if key[0] != "_" and self._variables.get(key) is not each}
        self._variables = {}
        if self.run:
            self.run.end_cell(cell, error, assigned)
        elif not error:
            self.transcript.keep(cell)
