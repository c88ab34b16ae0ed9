"""One combination of a sweep, in a process of its own: start it, or take it up where it stopped."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from melbook.errors import MelbookError
from melbook.files.writing import PathLike, to_json_value, write_json
from melbook.runs.credentials import shareable, with_secrets
from melbook.runs.grid import Combination
from melbook.runs.notebooks import code_digests, read_notebook, short_name
from melbook.runs.record import METRICS_LOG, RECORD, SOURCE_COPY, read_record
from melbook.runs.runner import resume_run, start_checked
from melbook.runs.signals import own_process_group

_JOB_VARIABLE = "MELBOOK_JOB"  # and not an argument, which other users could read


def status_of(combination: Combination) -> str:
    """The run's status, or `not started`."""
    with suppress(MelbookError):
        return str(read_record(combination.folder)["status"])
    return "not started"


def start_job(combination: Combination, environment: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """It hears of a Ctrl-C once, from its parent, through `ask_to_stop`."""
    job = json.dumps(to_json_value([combination.notebook, combination.parameters, combination.folder]))
    command = [sys.executable, "-P", "-c", "from melbook.runs.sweep_job import main; main()"]
    told = {**(environment or os.environ), _JOB_VARIABLE: job}
    return subprocess.Popen(command, env=told, stdin=subprocess.DEVNULL, **own_process_group())


def is_outdated(folder: Path, notebook: PathLike) -> bool:
    """Whether the notebook's code has changed since this run began."""
    if not (folder / SOURCE_COPY).exists():
        return False
    then, now = (code_digests(shareable(read_notebook(each).content)) for each in (folder / SOURCE_COPY, notebook))
    return then != now


def _set_aside_if_outdated(folder: Path, notebook: str) -> None:
    """A failed run's checkpoints and results do not belong to a notebook that has been changed since."""
    if is_outdated(folder, notebook) and read_record(folder)["status"] == "failed":
        (folder.parent / ".failed").mkdir(exist_ok=True)
        folder.rename(folder.parent / ".failed" / f"{folder.name}-{time.time_ns()}")


def main() -> None:
    notebook, parameters, name = json.loads(os.environ.pop(_JOB_VARIABLE))
    folder = Path(name)
    try:
        _set_aside_if_outdated(folder, notebook)
        if not (folder / RECORD).exists():
            for leftover in (folder / METRICS_LOG, *folder.glob(f".{RECORD}.*")):
                leftover.unlink(missing_ok=True)  # from a kill as the run was being made
            start_checked(read_notebook(notebook), short_name(Path(notebook)), parameters, folder, quiet=True)
        elif read_record(folder)["status"] != "completed":
            current = read_notebook(notebook)
            if not (folder / SOURCE_COPY).exists():
                write_json(folder / SOURCE_COPY, shareable(current.content))
            defaults = {key: each.default_value() for key, each in current.parameters.items() if each.is_literal()}
            resume_run(folder, with_secrets(defaults | parameters), quiet=True)
    except MelbookError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
