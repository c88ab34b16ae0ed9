"""Start, repeat and resume runs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from melbook.errors import MelbookError, warn
from melbook.files.code import Code, names_code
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
from melbook.runs.notebooks import Notebook, cell_source, code_digests, read_notebook, short_name
from melbook.runs.old_notebooks import upgraded
from melbook.runs.parameters import check_parameters
from melbook.runs.signals import catching_stop_signals

RUNNER_LOCK = ".runner.lock"
_ORPHAN_PATIENCE = 20  # seconds for the kernel of a killed runner to notice, and leave


def _for_this_release(notebook: Notebook, version: int) -> Notebook:
    """Only what is executed is upgraded. A folder's copy stays as its release wrote it, and so does a repeat's."""
    cells = [
        cell | {"source": upgraded(cell_source(cell), version)} if cell["cell_type"] == "code" else cell
        for cell in notebook.content["cells"]
    ]
    return replace(notebook, content=notebook.content | {"cells": cells})


def _execute(notebook: Notebook, given: dict[str, Any], folder: Path, quiet: bool) -> Path:
    try:
        with catching_stop_signals() as stop_signals:
            from melbook.runs.execution import execute  # slow, so bad parameters are refused first

            if (version := record.read_record(folder)["program_version"]) < record.VERSION:
                notebook = _for_this_release(notebook, version)
            execute(notebook, given, folder, stop_signals, quiet=quiet)
    except BaseException as error:
        status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        record.close_record(folder, status, f"{type(error).__name__}: {error}")
        raise
    return folder


def _start(
    notebook: Notebook, name: str, given: Mapping[str, Any], out: PathLike | None, quiet: bool, **fields: Any
) -> Path:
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
    return _start(notebook, short_name(notebook.path), parameters or {}, out, quiet)


def _notebook_that_ran(folder: Path, stored: dict[str, Any]) -> Notebook:
    """The folder's copy. Earlier releases did not always make one, but noted the cells that ran."""
    copy = folder / record.SOURCE_COPY
    if copy.exists():
        return read_notebook(copy)
    if stored.get("from_python"):
        raise MelbookError(f"{folder} was made by a call of {stored['notebook']} in Python. Make that call again.")
    for path in sorted(bundled("data/earlier_notebooks").glob(f"{stored['program_version']}/*.ipynb")):
        notebook = read_notebook(path) if path.stem == stored["notebook"] else None
        if notebook and set(stored.get("cells_run", ())) <= set(code_digests(notebook.content)):
            return notebook
    raise MelbookError(
        f"{folder} has no copy of its notebook, and did not run a bundled one as it came. "
        f"Copy the notebook that you used to {copy}, and try again."
    )


def _stored(folder: Path) -> tuple[dict[str, Any], Notebook, dict[str, Any]]:
    """A run's record, notebook and given parameters."""
    stored = record.read_record(folder)
    notebook = with_whole_code(_notebook_that_ran(folder, stored), stored.get("notebook_file"))
    current = record.versions()
    changed = [
        f"{key} {was} is now {current.get(key)}" for key, was in stored["versions"].items() if current.get(key) != was
    ]
    if changed:
        warn(f"The results may differ in the last digits, because {'; '.join(changed)}.")
    return stored, notebook, {key: stored["parameters"][key] for key in stored["given"]}


def _pinned(value: Any) -> Any:
    if names_code(value):
        return str(replace(code := Code.at(value), file=code.file.absolute()))
    return value.absolute() if isinstance(value, Path) else value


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
    added = {key: _pinned(value) for key, value in added.items()}
    check_given_again("--like", Path(like), stored, notebook, added)
    return _start(notebook, stored["notebook"], given | added, out, quiet, **fields)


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
            record.kernel_lock(folder, _ORPHAN_PATIENCE).release()
            record.reopen_record(folder)
            return _execute(notebook, given, folder, quiet)
    except Timeout:
        raise MelbookError(f"{folder} is still running. Stop it before resuming it.") from None
