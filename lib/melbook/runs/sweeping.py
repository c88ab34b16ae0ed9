"""Run a notebook for every combination of a grid. All are checked before any starts, and each has its own process."""

import hashlib
import json
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from melbook.errors import MelbookError, check_positive, first_few, warn
from melbook.files.code import Code, names_code
from melbook.files.writing import PathLike, to_json_value, write_json
from melbook.runs.credentials import shareable, with_secrets
from melbook.runs.notebooks import Notebook, code_digests, read_notebook
from melbook.runs.parameters import check_parameters, check_value, literal_defaults
from melbook.runs.record import METRICS_LOG, RECORD, SOURCE_COPY, VERSION, as_stored, read_record, update_record
from melbook.runs.runner import resume_run, run_notebook
from melbook.runs.signals import ask_to_stop, catching_stop_signals, own_process_group
from melbook.secrecy import hide_plain_secrets

MAX_COMBINATIONS = 10_000
_JOB_VARIABLE = "MELBOOK_JOB"  # and not an argument, which other users could read


@dataclass(frozen=True)
class Combination:
    notebook: Path
    parameters: dict[str, Any]
    folder: Path


def _safe_name(shown: str, identity: str) -> str:
    safe = re.sub(r"[^A-Za-z0-9_=,.+-]+", "-", shown)[:100]
    return shown if safe == shown else f"{safe.rstrip('-')}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def _folder(chosen: Mapping[str, Any], out: Path) -> Path:
    """Its name depends on the values alone, so a grid can grow, or a token be renewed, and still find its runs."""
    exact = ",".join(f"{key}={to_json_value(value)}" for key, value in sorted(chosen.items()))
    shown = ",".join(f"{key}={as_stored(value)}" for key, value in sorted(chosen.items()))
    earlier = out / _safe_name(exact, exact)  # earlier releases hid nothing
    return earlier if earlier.exists() else out / _safe_name(shown, hide_plain_secrets(exact))


def _check_folder(combination: Combination) -> None:
    if (combination.folder / RECORD).exists():
        stored = read_record(combination.folder)
        before = as_stored({key: stored["parameters"][key] for key in stored["given"]})
        now = as_stored(combination.parameters)
        if changed := [key for key in before | now if before.get(key, ...) != now.get(key, ...)]:
            raise MelbookError(
                f"{combination.folder} was run with another {changed[0]}. Give this sweep a folder of its own."
            )


def plan_sweep(
    notebook: Notebook, grid: Mapping[str, Sequence[Any]], fixed: Mapping[str, Any], out: Path
) -> list[Combination]:
    if not grid:
        raise MelbookError(
            "A sweep needs a grid: `melbook sweep NAME -g seed 0,1,2`, or {'seed': [0, 1, 2]} in Python."
        )
    if (out / RECORD).exists() or out.is_file():
        raise MelbookError(f"{out} is a file or a run. A sweep needs a folder for its runs.")
    axes = {}
    for key, values in grid.items():
        if key in fixed or isinstance(values, str) or not len(values):
            raise MelbookError(f"{key} needs a list of values in the grid, and cannot also be a fixed parameter.")
        axes[key] = [check_value(notebook.parameters, key, value) for value in values]
        if len({str(value) for value in axes[key]}) < len(values):
            raise MelbookError(f"The grid repeats a value of {key}.")
    if math.prod(map(len, axes.values())) > MAX_COMBINATIONS:
        raise MelbookError(f"The grid has more than the limit of {MAX_COMBINATIONS:,} combinations.")
    plan = []
    for values in product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        given = check_parameters(notebook.parameters, {**fixed, **chosen})
        plan.append(Combination(notebook.path.absolute(), given, _folder(chosen, out.absolute())))
        _check_folder(plan[-1])
        if not (plan[-1].folder / RECORD).exists():
            for place in filter(names_code, given.values()):
                Code.at(place).sources()  # a missing file or a syntax error is refused now, and nothing is run
    if len({str(each.parameters) for each in plan}) < len(plan):
        raise MelbookError("A dotted key overrides what the grid varies, so some runs would be the same. Leave it out.")
    if len({each.folder for each in plan}) < len(plan):
        raise MelbookError("Some URLs of the grid differ only in a password or a token. Give each its own sweep.")
    return plan


def status_of(combination: Combination) -> str:
    """The run's status, or `not started`."""
    with suppress(MelbookError):
        return str(read_record(combination.folder)["status"])
    return "not started"


def start_job(combination: Combination, environment: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """It hears of a Ctrl-C once, from its parent, through `ask_to_stop`."""
    job = json.dumps(to_json_value([combination.notebook, combination.parameters, combination.folder]))
    command = [sys.executable, "-P", "-c", "from melbook.runs.sweeping import run_job; run_job()"]
    told = {**(environment or os.environ), _JOB_VARIABLE: job}
    return subprocess.Popen(command, env=told, stdin=subprocess.DEVNULL, **own_process_group())


def is_outdated(folder: Path, notebook: PathLike) -> bool:
    """Whether the notebook's code, or a model's file that it was given, has changed since this run began."""
    if not (folder / SOURCE_COPY).exists():
        return False
    for kept in read_record(folder).get("inputs", {}).values():
        with suppress(MelbookError):  # if the file has gone, the run's copy is all that there is
            if names_code(kept["path"]) and Code.at(kept["path"]).sha256() != kept["sha256"]:
                return True
    then, now = (code_digests(shareable(read_notebook(each).content)) for each in (folder / SOURCE_COPY, notebook))
    return then != now


def _set_aside_if_outdated(folder: Path, notebook: str) -> None:
    """A failed run's checkpoints and results do not belong to code that has been changed since."""
    if is_outdated(folder, notebook) and read_record(folder)["status"] == "failed":
        (folder.parent / ".failed").mkdir(exist_ok=True)
        folder.rename(folder.parent / ".failed" / f"{folder.name}-{time.time_ns()}")


def run_job() -> None:
    """Start one combination, or take it up where it stopped."""
    notebook, parameters, name = json.loads(os.environ.pop(_JOB_VARIABLE))
    folder = Path(name)
    try:
        _set_aside_if_outdated(folder, notebook)
        if not (folder / RECORD).exists():
            for leftover in (folder / METRICS_LOG, *folder.glob(f".{RECORD}.*")):
                leftover.unlink(missing_ok=True)  # from a kill as the run was being made
            run_notebook(notebook, parameters, out=folder, quiet=True)
        elif read_record(folder)["status"] != "completed":
            current = read_notebook(notebook)
            if not (folder / SOURCE_COPY).exists():
                write_json(folder / SOURCE_COPY, shareable(current.content))
                update_record(folder, program_version=VERSION)
            resume_run(folder, with_secrets(literal_defaults(current.parameters) | parameters), quiet=True)
    except MelbookError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, check=True, timeout=20).stdout.split()
    return []


def slot_environments(jobs: int, gpus: Sequence[str], cores: int) -> list[dict[str, str]]:
    """What each of `jobs` parallel runs is told: its share of the cores, and of the GPUs if there are any."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(max(1, cores // jobs)))
    shares = [gpus[slot::jobs] or [gpus[slot % len(gpus)]] if gpus else [] for slot in range(jobs)]
    return [
        (threads if jobs > 1 else {}) | ({"CUDA_VISIBLE_DEVICES": ",".join(share)} if share else {}) for share in shares
    ]


def _run_here(waiting: list[Combination], jobs: int | None, report: Callable[[Combination], None]) -> None:
    gpus = _gpus()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    slots = slot_environments(jobs or max(1, len(gpus)), gpus, cores)
    running: dict[int, tuple[Combination, subprocess.Popen[bytes]]] = {}
    with catching_stop_signals() as received:
        passed_on = 0
        while running or (waiting and not received):
            for slot, environment in enumerate(slots):
                if slot in running and running[slot][1].poll() is not None:
                    report(running.pop(slot)[0])
                if slot not in running and waiting and not received:
                    running[slot] = waiting[0], start_job(waiting.pop(0), os.environ | environment)
            if len(received) > passed_on:
                passed_on = len(received)
                for _, process in running.values():
                    ask_to_stop(process)
            time.sleep(0.05)
    if received:
        raise KeyboardInterrupt


def _warn_of_older_runs(plan: list[Combination]) -> None:
    kept = (each for each in plan if status_of(each) not in ("failed", "not started"))
    if older := [each.folder.name for each in kept if is_outdated(each.folder, each.notebook)]:
        places = {value for each in plan for value in each.parameters.values() if names_code(value)}
        files = [plan[0].notebook.name, *sorted({Code.at(place).file.name for place in places})]
        warn(
            f"{len(older)} of the runs came from an older version of {' or '.join(files)}, and stay with it: "
            f"{first_few(older)}. To compare like with like, delete their folders, or give this sweep a new folder."
        )


def sweep(
    name: PathLike,
    grid: Mapping[str, Sequence[Any]],
    parameters: Mapping[str, Any] | None = None,
    *,
    out: PathLike,
    jobs: int | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> dict[Path, str]:
    """Run each combination in a folder under `out`, `jobs` at a time, and return each folder's status.

    Keys may be dotted, as in `{"options.width": [24, 96]}`.
    Completed runs are skipped, and the others resumed. `jobs` defaults to the number of GPUs, or 1.
    `slurm` submits them instead; its keys are `partition`, `minutes`, `gpus` and `cpus`, all optional.
    """
    check_positive(jobs=1 if jobs is None else jobs)
    out = Path(out).expanduser()
    plan = plan_sweep(read_notebook(name), grid, parameters or {}, out)
    waiting, reported = [each for each in plan if status_of(each) != "completed"], []
    print(f"{len(plan)} runs, of which {len(plan) - len(waiting)} are already completed.", file=sys.stderr)
    _warn_of_older_runs(plan)
    count = len(waiting)

    def report(combination: Combination) -> None:
        status = status_of(combination)
        reported.append(status)
        cause = f" {read_record(combination.folder)['error']}" if status == "failed" else ""
        print(f"[{len(reported)}/{count}] {combination.folder.name}: {status}.{cause}", file=sys.stderr)

    try:
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / ".sweep.lock", timeout=0):
            if slurm is None:
                _run_here(waiting, jobs, report)
            elif waiting:
                from melbook.runs.slurm import run_on_slurm

                run_on_slurm(waiting, out / ".slurm", jobs, report, **slurm)
    except Timeout:
        raise MelbookError(f"Another sweep is still running in {out}.") from None
    except OSError as error:
        raise MelbookError(f"Cannot run the sweep in {out}: {error}.") from error
    return {each.folder: status_of(each) for each in plan}
