"""A run in a live kernel, where people run cells twice and in any order. The rule is one `start_run`, one folder.

Whatever would replace a finished result, or record one under the wrong parameters or code, is refused.
"""

import os
import shutil
from collections.abc import Collection, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nbformat

from melbook.errors import MelbookError, warn
from melbook.files.writing import PathLike, to_json_value, write_json
from melbook.runs import kernel, record
from melbook.runs.credentials import shareable
from melbook.runs.notebooks import has_tag, is_answer, short_name
from melbook.runs.parameters import with_values
from melbook.runs.run import Run, Stage
from melbook.runs.transcript import Cell, Saved, as_notebook, in_order

if TYPE_CHECKING:
    from melbook.runs.session import Session


class Refusal(MelbookError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Run again from the cell that calls start_run, which opens a new folder.")


@dataclass
class _Training:
    setup: object
    metrics: dict[str, Any]
    """Those of the run when it began."""
    is_over: bool = False
    """Its cell has run to its end, and so has saved whatever it saves."""


class LiveRun(Run):
    """Each use checks that the folder still tells the truth."""

    def __init__(
        self, session: "Session", name: str, namespace: MutableMapping[str, Any], out: PathLike | None
    ) -> None:
        self._session, self._transcript = session, session.transcript
        self._notebook = kernel.open_notebook(kernel.notebook_path(namespace), namespace)
        path = self._notebook and self._notebook.path
        if self._notebook and not session.run:
            kernel.move_to_server_root(self._notebook)
        self._has_file, self._notebook = bool(path), self._notebook or kernel.bundled_notebook(name, namespace)
        history = session.shell.history_manager.input_hist_raw
        self.parameters = kernel.KernelParameters(namespace, self._notebook, history)
        values = self.parameters.read()
        self._values = to_json_value({key: namespace[key] for key in self.parameters.declared})
        self._source = with_values(self.parameters.source, values)
        name = short_name(path) if path else name
        super().__init__(record.create_run(name, out, self._values, Path.cwd(), notebook_file=path))
        self._lock = record.kernel_lock(self._folder)
        self._trainings: dict[str, _Training] = {}
        self._stages_of_cell: list[Stage] = []
        self._parts: set[int] = set()
        self._holders: set[str] = set()  # the variables that hold a trained model
        self._code: dict[str, str] = {}  # by id, the cells above a training, as they were when it ran
        self._changed: str | None = None
        self._spoilt: str | None = None  # unlike a change, it cannot be put back
        self._cells: list[Cell] = []  # those that the folder stands for
        self._is_sealed = self._is_report_due = False
        self._outdated = self._below(self._transcript.now)  # they last ran for another folder
        self._note_use()

    @property
    def _saved(self) -> Saved:
        return self._notebook.content["cells"] if self._notebook else []

    @property
    def is_training(self) -> bool:
        return bool(self._stages_of_cell)

    def _read_notebook(self) -> None:
        if self._has_file:
            path = kernel.notebook_path(self.parameters.namespace)
            self._notebook = kernel.open_notebook(path, self.parameters.namespace) or self._notebook

    def _status(self) -> str | None:
        """None if the user has deleted the folder."""
        return record.read_record(self._folder)["status"] if (self._folder / record.RECORD).exists() else None

    def _below(self, cell: Cell | None) -> set[Cell]:
        order = list(in_order(self._transcript.including(cell), self._saved)) if cell else []
        return set(order[order.index(cell) + 1 :]) if cell else set()

    def _change(self) -> str | None:
        """What differs from when the run began, or from when its training did."""
        try:
            values = to_json_value(self.parameters.read())
        except MelbookError as error:
            return str(error)
        for key in values.keys() & self._values.keys():
            if values[key] != self._values[key]:
                return f"{key} is now {values[key]!r}, but {self._folder} was begun with {self._values[key]!r}."
        now = self._transcript.now
        for cell in self._transcript.including(now) if now else self._transcript.cells:
            if cell.id and self._code.get(cell.id, cell.source) != cell.source:
                return f"Since the training in {self._folder} began, {cell} has been edited."
        return None

    def _check(self) -> None:
        if self._session.run is not self:
            raise MelbookError(f"{self._folder} is an earlier run, and stays as it is. Use the latest start_run's.")
        if problem := self._change() or self._spoilt or (self._status() is None and f"{self._folder} is gone."):
            raise Refusal(problem)
        if (now := self._transcript.now) and not now.used_run and not self._is_sealed:
            self._read_notebook()
            self._check_none_skipped(now)
            self._note_use()

    def _check_none_skipped(self, now: Cell) -> None:
        cells, saved = list(in_order(self._transcript.including(now), self._saved)), self._saved
        # Without ids, a cell that is not in the file may be the edited form of one that is.
        are_all_known = all(each.place(saved) is not None for each in cells)
        for cell in cells[: cells.index(now)]:
            if cell in self._outdated and cell.place(saved) is not None and (cell.id or are_all_known):
                raise MelbookError(f"What {cell} made is out of date. Run that cell and those below it again.")

    def _note_use(self) -> None:
        if now := self._transcript.now:
            now.used_run = True
            self._cells = [each for each in self._transcript.including(now) if each not in self._outdated]
            self._write_source()  # now, in case the kernel dies in this cell

    @property
    def folder(self) -> Path:
        if self._session.run is self:
            self._check()
        return self._folder

    def log(self, **row: Any) -> None:
        self._check()
        if self._is_sealed:
            raise Refusal(f"{self._folder} is finished, and stays as it is.")
        super().log(**row)

    def file(self, name: str) -> Path:
        path, now = self._folder / name, self._transcript.now
        if self._is_sealed and path.exists():  # it can be read, whatever has changed
            earlier = now and self._transcript.earlier(now)
            if earlier and earlier in self._cells and path in earlier.files:
                raise Refusal(self._change() or f"{path} is a finished result, and stays as it is.")
            return path
        self._check()
        if now and not path.exists():
            now.files.add(path)
        return super().file(name)

    def record(self, **metrics: Any) -> None:
        self._check()
        before, given = record.read_record(self._folder)["metrics"], record.as_stored(metrics)
        if self._is_sealed and given | before != before | given:
            raise Refusal(f"{self._folder} is finished, and stays as it is.")
        if before | given != before:
            super().record(**metrics)
            self._is_report_due |= self._is_sealed
            if now := self._transcript.now:
                now.has_recorded = True

    def next_stage(self, name: str, *, parts: Collection[object] = (), setup: object = None) -> Stage:
        self._check()
        stage = super().next_stage(name)
        earlier = self._trainings.get(stage.name)
        if self._status() == "completed":
            raise Refusal(f"{self._folder} is finished, and stays as it is.")
        if earlier and earlier.is_over:
            raise Refusal(f"{self._folder} has a finished training named {stage.name!r}, which stays as it is.")
        if earlier and stage.history():
            if earlier.setup != setup:
                raise Refusal(f"The stopped training in {self._folder} had another model, data, length or seed.")
        else:  # one that failed at its first step has nothing to lose
            shutil.rmtree(stage.checkpoint_folder, ignore_errors=True)
        if earlier:  # what was found of the unfinished model no longer holds
            record.update_record(self._folder, metrics=earlier.metrics)
            self._outdated |= self._below(self._transcript.now)
        self._trainings[stage.name] = _Training(setup, record.read_record(self._folder)["metrics"])
        self._stages_of_cell.append(stage)
        self._parts |= set(map(id, parts))
        if self._status() != "running":
            record.reopen_record(self._folder)
        return stage

    def finish(self) -> dict[str, Any]:
        self._check()
        own = {stage.name for stage in self._stages_of_cell if (entry := stage.read_entry()) and entry["finished"]}
        if any(not each.is_over and name not in own for name, each in self._trainings.items()):
            warn("A training's cell did not reach its end, so these results are not final. Run it again to carry on.")
        elif self._status() != "completed":
            record.close_record(self._folder, "completed")
        self._is_report_due |= not self._is_sealed
        return dict(record.read_record(self._folder)["metrics"])

    def end_cell(self, cell: Cell, error: BaseException | None, assigned: set[str]) -> None:
        """`assigned` are the variables to which the cell gave new values."""
        stages, self._stages_of_cell, self._stage_names = self._stages_of_cell, [], []
        earlier = self._transcript.earlier(cell)
        is_again = earlier is not None and not earlier.failed and earlier not in self._outdated
        has_left_result = not is_again and (cell.has_recorded or any(map(Path.exists, cell.files)))
        cell.failed, cell.files = bool(error), cell.files | (earlier.files if earlier else set())
        if not error or stages or has_left_result or self._session.is_batch:
            self._transcript.keep(cell)
        was_changed, self._changed = self._changed, self._change()
        has_made_something = assigned - self.parameters.declared.keys() and not isinstance(error, Refusal)
        if was_changed and self._changed and has_made_something:
            self._spoilt = f"Cells have run with other parameters or code than {self._folder} has."
        if is_again and (lost := assigned & self._holders):
            self._spoilt = f"{min(lost)} no longer holds the model that was trained in {self._folder}."
        self._holders -= assigned
        if self._status() is None:
            return
        if stages:
            self._end_training(cell, stages, error)
        if not self._is_sealed and not self._changed and not self._spoilt:
            self._cells = [each for each in self._transcript.cells if each not in self._outdated]
        elif self._is_sealed and not error and (self._is_report_due or self._gives_first_answer(cell)):
            self._cells, self._is_report_due = [*(each for each in self._cells if not each.is_same(cell)), cell], True
        if error and self._status() == "running":
            self._close_after(error, has_trained=bool(stages))
        if self._is_report_due:
            self._write_notebooks()
        elif cell.used_run and not self._is_sealed:
            self._write_source()
        if self._status() == "completed" and not self._is_sealed:
            self._seal()

    def _gives_first_answer(self, cell: Cell) -> bool:
        return [each for each in (*self._cells, cell) if any(map(is_answer, each.outputs))] == [cell]

    def _close_after(self, error: BaseException, *, has_trained: bool) -> None:
        if isinstance(error, KeyboardInterrupt) and has_trained:
            record.close_record(self._folder, "interrupted")
        elif self._session.is_batch:
            record.close_record(self._folder, "failed", f"{type(error).__name__}: {error}")
        self._is_report_due = self._status() != "running"

    def _end_training(self, cell: Cell, stages: list[Stage], error: BaseException | None) -> None:
        if any(stage.history() for stage in stages):
            fixed = set(self._transcript.cells) - self._below(cell)
            if error and not isinstance(error, KeyboardInterrupt):
                fixed.remove(cell)  # its mistake must be mended
            self._code |= {each.id: each.source for each in fixed if each.id and each.place(self._saved) is not None}
        if not error:
            for stage in stages:
                self._trainings[stage.name].is_over = True
            saved = self._session.written.intersection(map(os.path.realpath, record.result_files(self._folder)))
            self._session.finished.update(saved, map(os.path.realpath, cell.files))
            for name, value in self._session.shell.user_ns.items():
                held = (value, *getattr(value, "__dict__", {}).values())
                if name[0] != "_" and any(id(each) in self._parts for each in held):
                    self._holders.add(name)
        self._parts.clear()

    def _seal(self) -> None:
        self._session.finished.update(map(os.path.realpath, record.result_files(self._folder)))
        self._is_sealed = True
        if self._lock:
            self._lock.release()

    def leave(self) -> None:
        """Close the run, since the kernel is ending or has begun another."""
        if self._status() == "running":
            record.close_record(self._folder, "interrupted")
        if not self._is_sealed:
            self._seal()
            if self._status():
                self._write_notebooks()

    def _as_notebook(self) -> Any:
        sources, is_whole = (self.parameters.source, self._source), self._status() == "completed"
        notebook = as_notebook(self._cells, self._saved, sources, self.parameters.declared, is_whole)
        return nbformat.from_dict(shareable(notebook, self._values))

    def _write_source(self) -> None:
        """A resume needs the cells that are still to come, and only the notebook's file has those."""
        source = self._as_notebook()
        code = [cell for cell in source.cells if cell.cell_type == "code"]
        for cell in code:
            cell.outputs = []
        unknown = [cell for cell in code if Cell(cell.source).place(self._saved) is None]
        is_bundled = self._notebook and all(has_tag(cell, "parameters") for cell in unknown)
        if self._has_file or is_bundled or self._status() == "completed":
            write_json(self._folder / record.SOURCE_COPY, source)
        else:
            (self._folder / record.SOURCE_COPY).unlink(missing_ok=True)

    def _write_notebooks(self) -> None:
        self._write_source()
        write_json(self._folder / record.OUTPUT, output := self._as_notebook())
        from melbook.runs.report import write_report  # slow to import, and a kernel that is closing has little time

        write_report(self._folder / record.REPORT, output, record.read_record(self._folder))
        self._is_report_due = False
