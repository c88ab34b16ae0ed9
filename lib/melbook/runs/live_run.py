"""The run folder of a live kernel. Work that would replace a result, or mislabel one, goes on in a new folder."""

from pathlib import Path
from typing import Any

import nbformat

from melbook.errors import MelbookError, warn
from melbook.files.writing import FINISHED_RESULTS, PathLike, write_json
from melbook.runs import record
from melbook.runs.cell_results import CellResults, result_files
from melbook.runs.credentials import shareable
from melbook.runs.kernel_notebook import open_notebook
from melbook.runs.lineage import Execution, Lineage
from melbook.runs.live_parameters import LiveParameters
from melbook.runs.notebooks import digest
from melbook.runs.transcript import place_of, transcribe


class LiveRun:
    """Keeps `folder` true to the cells that led to its results."""

    def __init__(self, lineage: Lineage, parameters: LiveParameters) -> None:
        self._lineage, self._parameters = lineage, parameters
        self._cells: list[Execution] = []  # those that the folder stands for
        self._name, self._is_started = "", False

    def start(self, name: str, out: PathLike | None = None) -> Path:
        saved = open_notebook(self._parameters.namespace)
        folder = record.create_run(name, out, self._lineage.parameters, Path.cwd(), notebook_file=saved and saved.path)
        self.leave()
        self.folder, self._name, self._cells, self._is_started = folder, name, [], True
        self._recorded = self._lineage.parameters  # whole, where run.json hides secrets
        return folder

    def _status(self) -> str | None:
        """None if the user has deleted the folder."""
        exists = self._is_started and (self.folder / record.RECORD).exists()
        return record.read_record(self.folder)["status"] if exists else None

    def _protect_results(self) -> None:
        FINISHED_RESULTS.update(self.folder.resolve() / path for path in result_files(self.folder))

    def leave(self) -> None:
        """Close the run, since it will get no more results."""
        status = self._status()
        if status == "running":
            record.close_record(self.folder, "interrupted")
        if status and self._cells and (status == "running" or not (self.folder / record.REPORT).exists()):
            self._write_notebooks(self._cells[-1])
        if status:
            self._protect_results()

    def _reason_to_leave(self, now: Execution) -> str | None:
        if self._status() is None:
            return "is gone"
        cells, made = self._lineage.cells(now), [each for each in self._cells if each.results]
        run_again = [each for each in made if each not in self._lineage.latest]
        replaced = [each for each in made if each not in cells]
        replaced += [each for each in run_again if each.results and not each.results.is_copy]
        if made and self._recorded != self._lineage.parameters:
            return "has other parameters, and stays as it is"
        if self._status() == "completed" and (replaced or now in made):
            return "is finished, and stays as it is"
        return "holds another training, and stays as it is" if any(each.trains for each in replaced) else None

    def _branch(self, reason: str) -> None:
        for each in self._cells:
            if each.results is not None and each.results.finishes_run:
                each.outdated = True
        earlier = self.folder
        print(f"{earlier} {reason}. This work goes on in {self.start(self._name)}.")

    def open_for(self, now: Execution) -> None:
        """Before a cell first uses the run."""
        if reason := self._reason_to_leave(now):
            self._branch(reason)
        if now.results is not None:
            now.results.stage_names.clear()  # so that a training which goes on is given the same stages
        self._gather(now)

    def make_room(self, now: Execution | None, path: Path | None = None) -> None:
        """Before a cell replaces the file at `path`, or a metric, or trains once more."""
        is_finished = self._status() == "completed"
        if now is None or now.results is None:  # as in a slider's callback
            if is_finished:
                raise MelbookError(f"{self.folder} is finished, and stays as it is. Use a cell to change a result.")
            return
        trainings = [each.results for each in self._cells if each.trains and each is not now and each.results]
        is_trained = now.cell_id and path and any(each.has_file(path) and not each.is_copy for each in trainings)
        if is_finished or is_trained:
            now.results.collect()
            self._branch(f"{'is finished' if is_finished else 'holds another training'}, and stays as it is")
            self._gather(now)

    def _gather(self, now: Execution) -> None:
        """Bring in the results of the cells that lead to this one, and withdraw the metrics of any others."""
        earlier, self._cells = self._cells, self._lineage.cells(now)
        for each in earlier:
            if each.results and each not in self._cells:
                each.results.withdraw_metrics()
        for each in self._cells:
            if each.results is not None and each.results.folder != self.folder:
                each.results.copy_to(self.folder)
        if self._status() in ("failed", "interrupted"):
            record.reopen_record(self.folder)
        if self._status() == "running":
            parameters = self._recorded = self._lineage.parameters
            record.update_record(self.folder, parameters=parameters, given=list(parameters))
            self._write_source()  # now, in case the kernel dies in this cell
        if now.results is None:
            now.results = CellResults(self.folder)
        now.results.watch()

    def stage_names(self) -> list[str]:
        """Those of the trainings so far."""
        return [name for each in self._cells if each.results is not None for name in each.results.stage_names]

    def finish(self, now: Execution | None) -> None:
        if self._has_stopped_training():
            warn("The training was stopped, so these results are not final. Run its cell again, and it goes on.")
            return
        if now and now.results is not None:
            now.results.finishes_run = True
        if self._status() != "completed":
            record.close_record(self.folder, "completed")

    def _has_stopped_training(self) -> bool:
        return any(each.is_stopped_training for each in self._cells)

    def close_for(self, now: Execution, error: BaseException | None, *, has_used_run: bool) -> None:
        """After each cell. A run that has ended, in whatever way, gets its notebooks and its report."""
        status = self._status()
        if status and has_used_run and now.results is not None:
            now.results.collect()
        if status == "running" and has_used_run:  # the cell may have set one since it first used the run
            record.update_record(self.folder, parameters=self._lineage.parameters)
        if status == "completed" and has_used_run and now.results:
            self._protect_results()
            self._write_notebooks(now)
        elif status == "running" and (error or self._has_stopped_training()):
            outcome = "failed" if error and not isinstance(error, KeyboardInterrupt) else "interrupted"
            record.close_record(
                self.folder, outcome, f"{type(error).__name__}: {error}" if outcome == "failed" else None
            )
            self._write_notebooks(now)
            if isinstance(error, KeyboardInterrupt) and now.trains:
                print("The training is stopped and saved. Run the cells below to try it, or this one again to go on.")

    def scratch_cells(self, cells: list[Execution]) -> list[Execution]:
        """Those that the notebook's file lacks, if the file is known."""
        saved = open_notebook(self._parameters.namespace)
        return [each for each in cells if saved and place_of(saved.content["cells"], each) is None]

    def _as_notebook(self, cells: list[Execution], *, to_come: bool = False) -> Any:
        """Without the scratch cells that led to no result, which a repeat has no need to run."""
        scratch = self.scratch_cells(cells[:-1])
        wanted = [each for each in cells if each.results or each.starts_run or each not in scratch]
        needed = set().union(*(each.ancestry() for each in wanted))
        saved = open_notebook(self._parameters.namespace) or self._parameters.notebook
        cells = [each for each in cells if each in needed]
        whole = transcribe(cells, self._parameters.source, saved.content["cells"] if saved else [], to_come=to_come)
        return nbformat.from_dict(shareable(whole, self._lineage.parameters))

    def _write_source(self) -> None:
        """A resume needs the cells that are still to come, and only the notebook's file has those."""
        is_whole = self._status() == "completed"
        if not (is_whole or open_notebook(self._parameters.namespace)):
            record.update_record(self.folder, cells_run=[digest(each.source) for each in self._cells])
            return
        source = self._as_notebook(self._cells, to_come=not is_whole)
        for cell in source.cells:
            if cell.cell_type == "code":
                cell.outputs = []
        write_json(self.folder / record.SOURCE_COPY, source)

    def _write_notebooks(self, now: Execution) -> None:
        from melbook.runs.report import write_report  # slow to import

        self._write_source()
        output = self._as_notebook(self._cells if now in self._cells else [*self._cells, now])
        write_json(self.folder / record.OUTPUT, output)
        write_report(self.folder / record.REPORT, output, record.read_record(self.folder))
