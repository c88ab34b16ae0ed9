"""Run a function in several fresh interpreters through torchrun. Forking would break in a kernel that has used CUDA."""

import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import cloudpickle
import torch

from melbook.errors import MelbookError, check_positive
from melbook.files.commands import command_line
from melbook.files.writing import explaining_full_disk
from melbook.runs.record import METRICS_LOG
from melbook.runs.signals import catching_stop_signals
from melbook.training.devices import choose_device
from melbook.training.loop import Job, Loop
from melbook.training.ranks import Ranks


@dataclass(frozen=True)
class Cluster:
    processes: int
    """On this node."""
    nodes: int = 1
    rendezvous: str = ""

    @classmethod
    def from_environment(cls, processes: int) -> "Cluster":
        """Nodes are set outside the notebook, so that the same file and parameters run on each."""
        nodes, rendezvous = os.environ.get("MELBOOK_NODES", "1"), os.environ.get("MELBOOK_RENDEZVOUS", "")
        if not nodes.isdigit() or int(nodes) < 1 or (int(nodes) > 1 and not re.fullmatch(r".+:\d+", rendezvous)):
            raise MelbookError("MELBOOK_NODES is a count, and several nodes need MELBOOK_RENDEZVOUS=HOST:PORT.")
        return cls(processes, int(nodes), rendezvous)

    @property
    def is_shared(self) -> bool:
        return self.processes * self.nodes > 1

    def command(self) -> list[str]:
        endpoint = self.rendezvous if self.nodes > 1 else "127.0.0.1:0"
        command = [sys.executable, "-P", "-m", "torch.distributed.run", f"--nproc-per-node={self.processes}"]
        command += [f"--nnodes={self.nodes}", "--rdzv-id=melbook"]
        command += ["--rdzv-backend=c10d", f"--rdzv-endpoint={endpoint}"]
        return command + (["--local-addr=127.0.0.1"] if _is_loopback(endpoint) else [])

    def environment(self) -> dict[str, str]:
        threads = str(max(1, torch.get_num_threads() // self.processes))
        environment = os.environ | {"OMP_NUM_THREADS": threads, "PYTHONPATH": os.pathsep.join(sys.path)}
        if self.nodes == 1 or _is_loopback(self.rendezvous):  # gloo would look up the host's name, and listen there
            environment.setdefault("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
        return environment


def _is_loopback(endpoint: str) -> bool:
    return endpoint.startswith(("127.", "localhost:"))


class RankError(MelbookError):
    """A process failed. Only a training has a checkpoint to go on from, so the remedy is its caller's to give."""


def _failure(folder: Path, output: str) -> RankError:
    if killed := re.search(r"rank\s*: (\d+) .*\n\s*exitcode\s*: -(?!15\b)(\d+)", output):
        cause = f"Rank {killed[1]} was killed by {signal.Signals(int(killed[2])).name}."
    elif errors := sorted(folder.glob("error-*"), key=lambda path: path.stat().st_mtime_ns):
        cause = f"Rank {errors[0].name.removeprefix('error-')} failed: {errors[0].read_text('utf-8')}"
    else:
        cause = f"torchrun failed: {output.strip()[-600:]}"
    return RankError(f"{cause} The other ranks were stopped.")


def _launch(
    work: Callable[[torch.device], Any], cluster: Cluster, device: torch.device, poll: Callable[[], None]
) -> Any:
    if sys.platform == "win32":  # torchrun's store asks for libuv, which torch is built without there
        raise MelbookError("torchrun does not work on Windows. Set processes to 1, or use WSL.")
    if device.type == "mps" or (device.type == "cuda" and torch.cuda.device_count() < cluster.processes):
        raise MelbookError(
            f"processes is {cluster.processes}, which needs as many CUDA devices. Lower it, or use the CPU."
        )
    # The folder is private, and holds only what this process and its children write.
    with explaining_full_disk(), tempfile.TemporaryDirectory() as name, catching_stop_signals() as stop_signals:
        folder = Path(name)
        try:  # cloudpickle sends classes that were defined in a cell by value
            (folder / "work").write_bytes(cloudpickle.dumps(work))
        except Exception as error:
            raise MelbookError(
                f"The model or its data cannot be sent to other processes ({error}). Set processes to 1."
            ) from error
        command = [*cluster.command(), "-m", "melbook.training.worker", name, device.type]
        with (folder / "output").open("wb") as output:  # the ranks end when their stdin closes
            process = Popen(
                command, stdin=PIPE, stdout=output, stderr=output, env=cluster.environment(), start_new_session=True
            )
        try:
            while process.poll() is None:
                if stop_signals:
                    (folder / "stop").touch()
                poll()
                time.sleep(0.2)
        finally:
            process.terminate()
            process.communicate()
        poll()
        if stop_signals or (folder / "interrupted").exists():
            raise KeyboardInterrupt
        if process.returncode:
            raise _failure(folder, (folder / "output").read_text("utf-8", errors="replace"))
        return cloudpickle.loads((folder / "result").read_bytes())


def run_in_processes(
    work: Callable[[torch.device], Any], *, processes: int = 1, device: str | torch.device = "auto"
) -> Any:
    """Call `work(device)` on every rank of a new process group, and return the first rank's result.

    With one process it is a plain call. `shard` and `gather` divide the work and merge its results.
    """
    check_positive(processes=processes)
    cluster, chosen = Cluster.from_environment(processes), choose_device(device)
    return _launch(work, cluster, chosen, lambda: None) if cluster.is_shared else work(chosen)


def _train(job: Job, device: torch.device) -> None:
    Loop(replace(job, device=device), Ranks.joined(), lambda row: None).train()


def train_in_processes(job: Job, cluster: Cluster, on_row: Callable[[dict[str, Any]], None], is_kept: bool) -> None:
    log = job.stage.folder / METRICS_LOG
    size = log.stat().st_size

    def follow_log() -> None:
        nonlocal size
        if size != (size := log.stat().st_size) and (rows := job.stage.history()):
            on_row(rows[-1])

    job.model.cpu()
    if saved := job.checkpoints.latest():
        print(f"Resuming {job.stage.name} from step {saved.metadata['step']}.")
    try:
        _launch(partial(_train, job), cluster, job.device, follow_log)
    except RankError as error:
        if not is_kept:  # with no run, the checkpoints were in a temporary folder
            raise
        command = command_line("melbook", "run", "--resume", job.stage.folder)
        remedy = f"run the training's cell again in JupyterLab, or for a notebook in a shell: {command}"
        raise MelbookError(f"{error} To go on from the last checkpoint, {remedy}") from None
