"""Start, repeat and resume runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from melbook.errors import MelbookError, warn
from melbook.files.commands import command_line
from melbook.files.places import bundled
from melbook.files.writing import PathLike, write_json
from melbook.runs import record
from melbook.runs.credentials import (
    check_given_again,
    check_same_addresses,
    command_to_go_on,
    shareable,
    with_secrets,
    with_whole_code,
)
from melbook.runs.notebooks import Notebook, code_digests, read_notebook, short_name
from melbook.runs.option_checks import check_options, library_calls
from melbook.runs.parameters import check_parameters
from melbook.runs.signals import catching_stop_signals

RUNNER_LOCK = ".runner.lock"


def _execute(notebook: Notebook, given: dict[str, Any], folder: Path, quiet: bool) -> Path:
    try:
        with catching_stop_signals() as stop_signals:
            from melbook.runs.execution import execute  # slow, so bad parameters are refused first

            execute(notebook, given, folder, stop_signals, quiet=quiet)
    except BaseException as error:
        status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        record.close_record(folder, status, f"{type(error).__name__}: {error}")
        raise
    return folder


def start_checked(
    notebook: Notebook, name: str, given: Mapping[str, Any], out: PathLike | None, quiet: bool, **fields: Any
) -> Path:
    """Start a run whose options have been checked, as a sweep's all are before its first."""
    given = check_parameters(notebook.parameters, given)
    defaults = {key: parameter.default_value() for key, parameter in notebook.parameters.items()}
    fields.setdefault("notebook_file", notebook.path.absolute())
    folder = record.create_run(name, out, defaults | given, notebook.path.parent, given=list(given), **fields)
    with FileLock(folder / RUNNER_LOCK):
        write_json(folder / record.SOURCE_COPY, shareable(notebook.content))
        return _execute(notebook, given, folder, quiet)


def run_notebook(
    name: PathLike,
    parameters: Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    quiet: bool = False,
) -> Path:
    """Execute a notebook in a new run folder, and return the folder. Its `run.json` tells how it ended.

    A key of `parameters` may be dotted, as in `{"options.width": 64}`.
    """
    notebook = read_notebook(name)
    given = check_parameters(notebook.parameters, parameters or {})
    check_options(notebook, library_calls(notebook), given)
    return start_checked(notebook, short_name(notebook.path), given, out, quiet)


def _notebook_that_ran(folder: Path, stored: dict[str, Any]) -> Notebook:
    """The notebook of that name, or its form in an earlier release, whichever has the cells that the run noted."""
    current = read_notebook(stored["notebook"])
    earlier = sorted(bundled("data/earlier_notebooks").glob("*/*.ipynb"), reverse=True)
    candidates = [current, *(read_notebook(path) for path in earlier if path.stem == stored["notebook"])]
    if stored["program_version"] == 1:  # the run is older than the current notebook, whose first cells may be the same
        candidates.reverse()
    for notebook in candidates:
        if set(stored.get("cells_run", ())) <= set(code_digests(notebook.content)):
            return notebook
    raise MelbookError(
        f"{folder} began in JupyterLab or papermill, and ran cells that are not in {current.path.name}. "
        f"Copy the notebook that you used to {folder / record.SOURCE_COPY}, and try again."
    )


def _stored(folder: Path) -> tuple[dict[str, Any], Notebook, dict[str, Any]]:
    """A run's record, notebook and given parameters."""
    stored = record.read_record(folder)
    copy = (
        folder / record.SOURCE_COPY
    )  # an unfinished run of plain papermill has none, nor has an early one of JupyterLab
    notebook = read_notebook(copy) if copy.exists() else _notebook_that_ran(folder, stored)
    notebook = with_whole_code(notebook, stored.get("notebook_file"))
    current = record.versions()
    changed = [
        f"{key} {was} is now {current.get(key)}" for key, was in stored["versions"].items() if current.get(key) != was
    ]
    if changed:
        warn(f"The results may differ in the last digits, because {'; '.join(changed)}.")
    return stored, notebook, {key: stored["parameters"][key] for key in stored["given"]}


def repeat_run(
    like: PathLike,
    parameters: Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    quiet: bool = False,
) -> Path:
    """Run an earlier run's notebook again, with its parameters and the very steps that its clock allowed.

    `parameters` override the stored ones. A new `minutes` or `steps` sets the stored steps aside.
    """
    stored, notebook, given = _stored(Path(like))
    parameters = parameters or {}
    finished = {stage: entry for stage, entry in stored["training"].items() if entry["finished"]}
    if len(finished) < len(stored["training"]):
        command = command_line("melbook", "run", "--resume", Path(like))
        remedy = "Run its notebook afresh." if stored["status"] == "completed" else f"Finish it first: {command}"
        raise MelbookError(f"A training in {like} was stopped part-way, so it cannot be repeated. {remedy}")
    if "minutes" in parameters:
        given.pop("steps", None)  # which would override it
    replay = {} if {"minutes", "steps"} & set(parameters) else finished
    fields = {"like": Path(like).absolute(), "replay": replay, "working_folder": stored["working_folder"]}
    fields |= {"program_version": stored["program_version"], "notebook_file": stored.get("notebook_file")}
    urls = record.as_stored(with_secrets(parameters))
    changed = parameters.keys() - {key for key, url in urls.items() if url == stored["parameters"].get(key)}
    fields["inputs"] = {name: entry for name, entry in stored.get("inputs", {}).items() if name not in changed}
    # The kernel works where the first one did, so that the stored relative paths hold; new ones are pinned.
    added = check_parameters(notebook.parameters, parameters, earlier=given)
    added = {key: value.absolute() if isinstance(value, Path) else value for key, value in added.items()}
    check_given_again("--like", Path(like), stored, notebook, added)
    if added:
        check_options(notebook, library_calls(notebook), given | added)
    return start_checked(notebook, stored["notebook"], given | added, out, quiet, **fields)


def resume_run(folder: PathLike, parameters: Mapping[str, Any] | None = None, *, quiet: bool = False) -> Path:
    """Run a stopped run's notebook again from the top. Training goes on from its last good checkpoint.

    `parameters` gives again each URL that had a password or a token, since a run folder keeps none.
    """
    folder = Path(folder).absolute()
    stored, notebook, given = _stored(folder)
    if stored["status"] == "completed":
        command = command_to_go_on("--like", folder, stored)
        raise MelbookError(f"{folder} has completed, so there is nothing to resume. To repeat it: {command}")
    again = check_parameters(notebook.parameters, parameters or {}, earlier=given)
    check_same_addresses(folder, stored, again)
    check_given_again("--resume", folder, stored, notebook, again)
    given = check_parameters(notebook.parameters, given | again)
    try:
        with FileLock(folder / RUNNER_LOCK, timeout=0):
            record.reopen_record(folder)
            return _execute(notebook, given, folder, quiet)
    except Timeout:
        raise MelbookError(f"{folder} is still running. Stop it before resuming it.") from None
