"""Send a sweep to Slurm, through submitit."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import submitit

from melbook.errors import MelbookError
from melbook.files.writing import to_json_value
from melbook.runs.credentials import with_secrets
from melbook.runs.signals import catching_stop_signals
from melbook.runs.sweeping import Combination, start_job, status_of

_SECONDS_TO_SAVE = 60
_MOST_REQUEUES = 20
_SECRETS_VARIABLE = "MELBOOK_SWEEP_SECRETS"  # submitit writes a job's arguments to a file, but not its environment


def _take_secrets(combination: Combination, secrets: list[Any]) -> tuple[Combination, dict[str, int]]:
    """The combination without its secret values, and the place of each in `secrets`, to which they are added."""
    places = {}
    for key, value in to_json_value(with_secrets(combination.parameters)).items():
        if value not in secrets:
            secrets.append(value)
        places[key] = secrets.index(value)
    return replace(combination, parameters=combination.parameters | dict.fromkeys(places)), places


class _Task:
    """The same job as on a laptop. Since that resumes by itself, being requeued needs no state."""

    _process: subprocess.Popen[bytes] | None = None

    def __call__(self, combination: Combination, places: dict[str, int]) -> None:
        secrets = {key: json.loads(os.environ[_SECRETS_VARIABLE])[place] for key, place in places.items()}
        self._process = start_job(replace(combination, parameters=combination.parameters | secrets))
        while self._process.poll() is None:  # not wait(), whose lock `checkpoint` would need, from a signal handler
            time.sleep(0.2)
        if status_of(combination) in ("interrupted", "running"):
            time.sleep(_SECONDS_TO_SAVE)  # Slurm is taking the node: a result now would mark the job as finished

    def checkpoint(self, combination: Combination, places: dict[str, int]) -> Any:
        """submitit calls this on pre-emption, and shortly before the time limit."""
        if self._process is not None:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_SAVE)
        return submitit.helpers.DelayedSubmission(_Task(), combination, places)


def run_on_slurm(
    waiting: list[Combination],
    logs: Path,
    jobs: int | None,
    report: Callable[[Combination], None],
    *,
    partition: str | None = None,
    minutes: int = 60,
    gpus: int = 0,
    cpus: int = 2,
    cluster: str = "slurm",
) -> None:
    """Submit one job array and wait for it. Ctrl-C cancels it. `cluster="local"` is submitit's stand-in, for tests."""
    if cluster == "slurm" and not shutil.which("sbatch"):
        raise MelbookError("Slurm needs sbatch on PATH. Run this on the cluster's login node.")
    executor = submitit.AutoExecutor(logs, cluster, slurm_max_num_timeout=_MOST_REQUEUES)
    wishes = {"gpus_per_node": gpus, "slurm_partition": partition, "slurm_array_parallelism": jobs}
    executor.update_parameters(
        name="melbook",
        timeout_min=minutes,
        cpus_per_task=cpus,
        **{key: value for key, value in wishes.items() if value},
    )
    secrets: list[Any] = []
    combinations, places = zip(*(_take_secrets(each, secrets) for each in waiting), strict=True)
    os.environ[_SECRETS_VARIABLE] = json.dumps(secrets)
    try:
        submitted = dict(zip(executor.map_array(_Task(), combinations, places), waiting, strict=True))
    except submitit.core.utils.FailedJobError as error:
        raise MelbookError(f"Slurm refused the sweep: {error}") from error
    finally:
        del os.environ[_SECRETS_VARIABLE]
    with catching_stop_signals() as received:
        while submitted and not received:
            for job in [job for job in submitted if job.done()]:
                report(submitted.pop(job))
            time.sleep(1)
    for job in submitted:
        job.cancel(check=False)
    if received:
        raise KeyboardInterrupt
