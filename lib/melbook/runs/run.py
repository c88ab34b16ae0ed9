"""A notebook's handle on its run folder."""

import json
import os
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import BaseFileLock

from melbook.errors import MelbookError, MelbookWarning
from melbook.files.code import Code
from melbook.files.commands import as_typed, command_line
from melbook.files.writing import PathLike, write_bytes, write_text
from melbook.runs import record
from melbook.secrecy import hide_in_code

if TYPE_CHECKING:
    from melbook.runs.session import Session


@dataclass(frozen=True)
class Stage:
    """One training within a run, with its own log and checkpoints. `fit` gets one from `Run.next_stage`."""

    folder: Path
    name: str

    @property
    def checkpoint_folder(self) -> Path:
        return self.folder / "checkpoints" / self.name

    def log(self, **row: Any) -> None:
        """Append a row, which must have a `step`, to the metrics log."""
        record.append_log(self.folder, {"stage": self.name} | row)

    def history(self) -> list[dict[str, Any]]:
        """This stage's rows of the metrics log."""
        return [row for row in record.read_log(self.folder) if row.get("stage") == self.name]

    def rewind(self, step: int) -> None:
        """Forget this stage's rows after `step`, which a resumed training will log again."""
        kept = (row for row in record.read_log(self.folder) if row.get("stage") != self.name or row["step"] <= step)
        write_text(self.folder / record.METRICS_LOG, "".join(json.dumps(row) + "\n" for row in kept))

    def read_entry(self) -> dict[str, Any] | None:
        """Return what `run.json` records of this training, or None if it has not begun."""
        return record.read_record(self.folder)["training"].get(self.name)

    def write_entry(self, entry: dict[str, Any]) -> None:
        stages = record.read_record(self.folder)["training"] | {self.name: entry}
        record.update_record(self.folder, training=stages, device=entry["device"])

    def replayed_entry(self) -> dict[str, Any] | None:
        """The same stage's entry in the run that this one repeats, if it repeats one."""
        return record.read_record(self.folder).get("replay", {}).get(self.name)


class Run:
    """Where a notebook puts its metrics and files. `start_run` makes one."""

    def __init__(self, folder: PathLike, *, managed: bool = False) -> None:
        self._folder = Path(folder).absolute()
        self._managed = managed
        self._stage_names: list[str] = []
        self._lock: BaseFileLock | None = None

    def __repr__(self) -> str:
        return f"Run({str(self._folder)!r})"

    @property
    def folder(self) -> Path:
        """The run folder, as an absolute path."""
        return self._folder

    def file(self, name: str) -> Path:
        """Return the path of `name`, such as `figures/mel.png`, in the run folder, and make its parent folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def shown(self, name: str = "") -> str:
        """Return the path of `name` in the run folder as text to paste into a shell: absolute, and quoted."""
        return as_typed(self._folder / name, relative=False)

    def command(self, program: str, *words: object) -> str:
        """Return a command to paste into any shell, as in `run.command("melbook", "speak", run.folder, "Hello")`."""
        return command_line(program, *words)

    def record(self, **metrics: Any) -> None:
        """Add results to `metrics` in `run.json`."""
        record.update_record(self.folder, metrics=record.read_record(self.folder)["metrics"] | metrics)

    def note_input(self, name: str, path: str, sha256: str) -> None:
        """Record, under `inputs`, a file on which the result depends. A resume or a repeat must find it unchanged."""
        stored = record.read_record(self.folder)
        inputs = stored.get("inputs", {})
        if inputs.get(name, {}).get("sha256", sha256) != sha256 and (stored["resumed"] or stored.get("like")):
            remedy = "start a new run" if stored["resumed"] else f"give {name} again with -p to use this one"
            raise MelbookError(
                f"{name} ({path}) is not the file that the run began with, whose SHA-256 is {inputs[name]['sha256']}. "
                f"Put that one back, or {remedy}."
            )
        record.update_record(self.folder, inputs=inputs | {name: {"path": path, "sha256": sha256}})

    def keep_code(self, name: str, place: str) -> str:
        """Copy the code that the parameter `name` gives as `FILE.py:Class` into `code/`, and return the copy's place.

        A resume or a repeat gets the code that the run began with, whatever has become of the file since.
        """
        code, stored = Code.at(place), record.read_record(self.folder)
        copy = Code(self.folder / record.CODE_COPIES / code.file.name, code.name)
        if kept := stored.get("inputs", {}).get(name):
            if kept["path"] != place:
                raise MelbookError(f"{name} is {place}, but {self.folder} began with {kept['path']}. Start a new run.")
            earlier = self.folder if copy.file.exists() else Path(stored.get("like", self.folder))
            code = Code(earlier / record.CODE_COPIES / code.file.name, code.name)
        sources = code.sources()
        for path, source in sources.items():
            if hide_in_code(text := source.decode(errors="replace")) != text and not kept:
                raise MelbookError(
                    f"{code.file.parent / path} has a URL with a password or a token, which the run's copy would give "
                    "away. Read it from an environment variable."
                )
        if code != copy:
            for path, source in sources.items():
                write_bytes(copy.file.parent / path, source)
        self.note_input(name, place, copy.sha256())
        return str(copy)

    def log(self, **row: Any) -> None:
        """Append a row to `metrics.jsonl`."""
        record.append_log(self.folder, row)

    def finish(self) -> dict[str, Any]:
        """Mark the run completed, and return its metrics. Under `melbook run`, the runner does the marking."""
        if not self._managed:
            record.close_record(self.folder, "completed")
        return dict(record.read_record(self.folder)["metrics"])

    def next_stage(self, name: str, *, parts: Collection[object] = (), setup: object = None) -> Stage:
        """A handle on one more training: `name`, then `name-2`. A notebook run again from the top gets the same.

        A live kernel needs the `parts` that the training alters, and a `setup` that is equal when it can carry on.
        """
        self._stage_names.append(name)
        number = self._stage_names.count(name)
        return Stage(self.folder, name if number == 1 else f"{name}-{number}")


def _show_warnings_plainly() -> None:
    usual = warnings.formatwarning

    def plain(message: Any, category: type[Warning], *rest: Any, **named: Any) -> str:
        return (
            f"Note: {message}\n" if issubclass(category, MelbookWarning) else usual(message, category, *rest, **named)
        )

    warnings.formatwarning = plain  # type: ignore[assignment]


_current: Run | None = None  # the runner's
_session: "Session | None" = None


def start_run(name: str, namespace: MutableMapping[str, Any] | None = None, *, out: PathLike | None = None) -> Run:
    """The run that the notebook `name` belongs to. Call it just after the parameters cell, with `globals()`.

    Under `melbook run` it is the runner's folder. In JupyterLab or plain papermill it is the new folder `out`, by
    default under `runs/`, and the parameters are checked and converted here, as the runner would have done.
    In JupyterLab the run takes the name of the notebook's file, and paths start where JupyterLab was started. There,
    whatever would replace a finished result or follow a changed parameter is refused until this is called again.

    >>> run = start_run("trial", globals())
    >>> run.record(accuracy=0.9)
    >>> run.finish()
    {'accuracy': 0.9}
    """
    global _current, _session
    _show_warnings_plainly()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if folder := os.environ.pop(record.RUN_VARIABLE, None):
        _current = Run(folder, managed=True)
        _current._lock = record.kernel_lock(_current.folder)
    if _current and out is None:
        return _current
    if shell is None or _current:
        return Run(record.create_run(name, out, {}, Path.cwd()))
    from melbook.runs.session import Session

    _session = _session or Session(shell)
    return _session.start(name, {} if namespace is None else namespace, out)


def _carry_on(folder: Path, name: str, parameters: dict[str, Any]) -> None:
    """Reopen a run that `new_run` began. One that has made nothing yet takes any parameters."""
    stored, remedy = record.read_record(folder), "Name a new folder with out."
    if stored["status"] == "completed":
        raise MelbookError(f"{folder} holds a finished result, which stays as it is. {remedy}")
    if not stored.get("from_python") or stored["notebook"] != name:
        command = command_line("melbook", "run", "--resume", folder)
        raise MelbookError(f"{folder} holds a stopped run of {stored['notebook']}. {remedy} To finish it: {command}")
    before, now = stored["parameters"], record.as_stored(parameters)
    changed = [key for key in before | now if before.get(key) != now.get(key)]
    if changed and (stored["metrics"] or record.result_files(folder)):
        raise MelbookError(
            f"{folder} holds a stopped run in which {changed[0]} is {before.get(changed[0])!r}, and not "
            f"{now.get(changed[0])!r}. Give the same to carry on with it. Or name a new folder with out."
        )
    if changed:
        record.update_record(folder, parameters=now, given=list(now), inputs={})
    record.reopen_record(folder)


@contextmanager
def new_run(name: str, out: PathLike | None, parameters: Mapping[str, Any]) -> Iterator[Run]:
    """A run for one call of a function, which has nothing to do with the run of any notebook that makes the call.

    It is marked completed, failed or interrupted when the block ends. `out` is its folder, by default under `runs/`.
    If that holds a stopped run with the same `parameters`, a training carries on from its checkpoint.
    """
    is_new = out is None or not (Path(out).expanduser() / record.RECORD).exists()
    made = record.create_run(name, out, dict(parameters), Path.cwd(), from_python=True) if is_new else None
    run = Run(made or Path(str(out)).expanduser(), managed=True)
    with ExitStack() as stack:
        stack.callback(record.kernel_lock(run.folder).release)
        if not is_new:
            _carry_on(run.folder, name, dict(parameters))
        try:
            yield run
        except KeyboardInterrupt as stop:
            record.close_record(run.folder, "interrupted")
            note = f"Stopped and saved. To carry on, make the same call with out={str(run.folder)!r}."
            stop.add_note(note)
            stop._render_traceback_ = lambda: [note]  # type: ignore[attr-defined]  # IPython shows only this
            raise
        except BaseException as error:
            record.close_record(run.folder, "failed", f"{type(error).__name__}: {error}")
            raise
        record.close_record(run.folder, "completed")
