"""A live kernel, driven as JupyterLab drives one."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from jupyter_client import KernelManager

from melbook.runs import read_record
from melbook.runs.execution import _ThisPython
from melbook.runs.notebooks import cell_source, has_tag, read_notebook
from melbook.runs.parameters import with_values


class Kernel:
    """`cells` are the notebook's code cells. With `as_lab` false, the kernel is told of no file and no cell ids."""

    def __init__(self, manager, path, as_lab):
        self.manager, self.client, self.as_lab = manager, manager.client(), as_lab
        self.client.start_channels()
        self.client.wait_for_ready(120)
        cells = [cell for cell in json.loads(Path(path).read_text())["cells"] if cell["cell_type"] == "code"]
        self.cells, self.ids = [cell_source(cell) for cell in cells], [cell["id"] for cell in cells]

    def place(self, text):
        (index,) = [index for index, source in enumerate(self.cells) if text in source]
        return index

    def edit(self, old, new):
        index = self.place(old)
        self.cells[index] = self.cells[index].replace(old, new)
        return index

    def execute(self, source, cell_id=None, stop_when=None):
        """What the cell printed, followed by any error."""
        metadata = {"cellId": cell_id or os.urandom(4).hex()} if self.as_lab else {}
        content = {"code": source, "silent": False, "stop_on_error": False, "allow_stdin": True}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        printed = ""
        while True:
            message = self.client.get_iopub_msg(timeout=300)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if content.get("execution_state") == "idle":
                return printed
            printed += content.get("text", "") + content.get("data", {}).get("text/plain", "")
            printed += f"ERROR {content['ename']}: {content['evalue']}" if "ename" in content else ""
            if stop_when and stop_when in printed:
                self.manager.interrupt_kernel()
                stop_when = None

    def cell(self, index, **options):
        return self.execute(self.cells[index], self.ids[index], **options)

    def run(self, *indices):
        """Cells that must succeed."""
        printed = "".join(self.cell(index) for index in indices)
        assert "ERROR" not in printed and "Error in callback" not in printed, printed
        return printed

    def run_from(self, first=0):
        return self.run(*range(first, len(self.cells)))


@contextmanager
def live_kernel(path, *, as_lab=True):
    manager = KernelManager(kernel_spec_manager=_ThisPython())
    told = {"JPY_SESSION_NAME": str(Path(path).absolute())} if as_lab else {}
    manager.start_kernel(env=os.environ | told | {"IPYTHONDIR": str(Path(".ipython").absolute())})
    try:
        kernel = Kernel(manager, path, as_lab)
        yield kernel
        kernel.client.stop_channels()
    finally:
        manager.shutdown_kernel()


def copy_with(name, parameters, path):
    """A copy of a bundled notebook, with `parameters` typed into its cell."""
    notebook = read_notebook(name)
    assert parameters.keys() <= notebook.parameters.keys()
    (cell,) = [cell for cell in notebook.content["cells"] if has_tag(cell, "parameters")]
    cell["source"] = with_values(cell_source(cell), parameters)
    Path(path).write_text(json.dumps(notebook.content))
    return Path(path)


def runs():
    """The run folders, oldest first."""
    return sorted(Path("runs").iterdir(), key=lambda folder: read_record(folder)["started"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
