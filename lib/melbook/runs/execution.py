"""Execute a notebook with papermill, in a kernel of this very environment, and show it in the terminal."""

import os
import re
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import nbformat
import zmq
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager
from tqdm import tqdm

from melbook.files.writing import explaining_full_disk, write_text
from melbook.runs import record
from melbook.runs.credentials import shareable, shareable_text
from melbook.runs.notebooks import Notebook, cell_source, has_tag, is_answer
from melbook.runs.parameters import as_source
from melbook.runs.signals import own_process_group

_SECONDS_BETWEEN_LINES = 10  # when the output is a file or a pipe, where a bar cannot redraw
_CONTROL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Terminal:
    """Shows what the kernel prints, and the progress bars that it displays."""

    def __init__(self, quiet: bool, parameters: dict[str, Any]) -> None:
        self._quiet, self._parameters = quiet, parameters
        self._bar: tqdm[Any] | None = None
        self._last_line = -float("inf")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def write(self, text: str) -> None:
        if not self._quiet:
            with suppress(OSError, UnicodeError):  # a closed pipe must not end the training
                tqdm.write(shareable_text(_CONTROL_CODES.sub("", text), self._parameters), file=sys.stderr, end="")

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()

    def progress(self, share: float, text: str) -> None:
        if sys.stderr.isatty() and not self._quiet:
            if self._bar is None:
                self._bar = tqdm(total=1.0, bar_format="{percentage:3.0f}% |{bar}| {desc}", dynamic_ncols=True)
            self._bar.n = share
            self._bar.set_description_str(shareable_text(_CONTROL_CODES.sub("", text), self._parameters))
            if share >= 1:
                self.close()
        elif share >= 1 or time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.write(f"{share:4.0%} {text}\n")


class _ThisPython(KernelSpecManager):
    """Ignores the user's kernel specs, which may point at another environment."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        launch = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        quiet = ["--IPKernelApp.log_level=CRITICAL"]
        return KernelSpec(argv=launch + quiet, language="python", display_name="Python 3")


class _Progress(NotebookExecutionManager):
    """papermill's bookkeeping, with atomic saves and a way to stop between cells."""

    def __init__(self, node: Any, path: Path, given: dict[str, Any]) -> None:
        super().__init__(node, progress_bar=False)
        self.path, self.given = path, given
        self.stopping = threading.Event()
        self.current = 0

    def to_share(self) -> Any:
        return nbformat.from_dict(shareable(self.nb, self.given))

    def save(self, **_: Any) -> None:
        write_text(self.path, nbformat.v4.writes(self.to_share()))

    def cell_start(self, cell: Any, cell_index: int = 0, **named: Any) -> None:
        if self.stopping.is_set():
            raise InterruptedError
        self.current = cell_index
        super().cell_start(cell, cell_index, **named)


class _Client(PapermillNotebookClient):
    def process_message(self, message: Any, *rest: Any, **named: Any) -> Any:
        output, content = super().process_message(message, *rest, **named), message["content"]
        if (share := content.get("metadata", {}).get("melbook_progress")) is not None:
            self.stdout_file.progress(share, content["data"]["text/plain"])
        # nbclient answers a widget on the socket where it awaits the cell's reply. That can swallow the reply's
        # wake-up call, and the run would hang (jupyter/nbclient#312). Asking for the socket's events renews the call.
        self.kc.shell_channel.socket.get(zmq.EVENTS)
        if output and output.get("ename") == "KeyboardInterrupt":
            output.traceback = ["Stopped here."]
        return output


def _with_parameters(notebook: Notebook, given: dict[str, Any]) -> Any:
    node = nbformat.v4.upgrade(nbformat.v4.to_notebook(notebook.content))
    node.cells = [cell for cell in node.cells if not has_tag(cell, "injected-parameters")]
    if given:
        lines = "".join(f"\n{name} = {as_source(value)}" for name, value in given.items())
        injected = nbformat.v4.new_code_cell(f"# Parameters{lines}", metadata={"tags": ["injected-parameters"]})
        last = max(index for index, cell in enumerate(node.cells) if has_tag(cell, "parameters"))
        node.cells.insert(last + 1, injected)
    node.metadata["papermill"] = {}
    for cell in node.cells:
        cell.metadata.setdefault("tags", [])
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return node


def _outcome(progress: _Progress, crash: BaseException | None) -> tuple[str, str | None]:
    """The run's status and, if it failed, in which cell, counting from 1, and why."""
    if crash is None and not progress.nb.metadata.papermill["exception"]:
        return "completed", None
    cell = progress.to_share().cells[progress.current] if progress.nb.cells else {}
    errors = [output for output in cell.get("outputs", []) if output.output_type == "error"]
    if progress.stopping.is_set() or (errors and errors[-1].ename == "KeyboardInterrupt"):
        return "interrupted", None
    if isinstance(crash, DeadKernelError):
        cause = "the kernel died, perhaps for lack of memory"
    elif crash is not None:
        cause = shareable_text(f"{type(crash).__name__}: {crash}", progress.given)
    else:
        cause = f"{errors[-1].ename}: {errors[-1].evalue}" if errors else "an error"
    first_line = cell_source(cell).strip().partition("\n")[0][:70]
    return "failed", f"Cell {progress.current + 1} (`{first_line}`): {cause}"


def _signal_kernel(manager: AsyncKernelManager, *, kill: bool) -> None:
    process = getattr(manager.provisioner, "process", None)
    with suppress(OSError):
        if process is None:
            return
        if kill:
            process.kill()
        elif sys.platform == "win32":
            from jupyter_client.win_interrupt import send_interrupt

            send_interrupt(process.win32_interrupt_event)
        else:
            process.send_signal(signal.SIGINT)


def _watch(
    job: Future[Any], manager: AsyncKernelManager, progress: _Progress, terminal: Terminal, received: list[int]
) -> None:
    """Wait for the job to end. One stop signal asks the kernel to save; a third kills it."""
    answered = 0
    while not wait([job], timeout=0.2).done:
        if len(received) > answered:
            is_first, answered = not answered, len(received)
            progress.stopping.set()
            if is_first or answered > 2 or not progress.current:  # `timeout` and some shells send everything twice
                _signal_kernel(manager, kill=answered > 2)
            if is_first:
                terminal.write("Stopping and saving. Press Ctrl-C twice more to quit at once.\n")


def execute(notebook: Notebook, given: dict[str, Any], folder: Path, stop_signals: list[int], *, quiet: bool) -> None:
    """Write `output.ipynb` and `report.html` into `folder`, and record how the run ended."""
    progress = _Progress(_with_parameters(notebook, given), folder / record.OUTPUT, given)
    working = Path(record.read_record(folder)["working_folder"])
    defaults = {key: each.default_value() for key, each in notebook.parameters.items()}
    with (
        explaining_full_disk(),
        tempfile.TemporaryDirectory() as sockets,
        closing(Terminal(quiet, defaults | given)) as terminal,
        ThreadPoolExecutor(1) as pool,
    ):
        # Sockets in a private folder: parallel runs cannot race for ports, and other users cannot connect.
        short_enough = sys.platform != "win32" and len(sockets) < 90
        address = {"transport": "ipc", "ip": f"{sockets}/k"} if short_enough else {}
        manager = AsyncKernelManager(kernel_spec_manager=_ThisPython(), **address)
        client = _Client(
            progress,
            km=manager,
            timeout=None,
            startup_timeout=300,
            iopub_timeout=300,  # on a busy machine, a cell's outputs can arrive long after it has ended
            stdout_file=terminal,
            stderr_file=terminal,
        )
        environment = os.environ | {record.RUN_VARIABLE: str(folder), "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
        progress.notebook_start()
        # In a thread of its own, nbclient cannot install its signal handlers, which kill the kernel unsaved.
        launch = {"env": environment, "cwd": working if working.is_dir() else None, **own_process_group()}
        job = pool.submit(client.execute, cleanup_kc=True, **launch)
        reporting = threading.Thread(target=__import__, args=["melbook.runs.report"])  # while the kernel starts
        reporting.start()
        _watch(job, manager, progress, terminal, stop_signals)
        progress.notebook_complete()
        answers = [each for cell in progress.nb.cells for each in cell.get("outputs", []) if is_answer(each)]
        for answer in answers[-1:]:
            terminal.write(f"\n{answer.data['text/plain']}\n")
    reporting.join()
    from melbook.runs.report import write_report

    status, error = _outcome(progress, job.exception())
    ended = record.read_record(folder) | {"status": status, "error": error}
    write_report(folder / record.REPORT, progress.to_share(), ended)
    record.close_record(folder, status, error)
