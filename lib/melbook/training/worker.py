"""What torchrun starts on each rank: `python -m melbook.training.worker FOLDER DEVICE`."""

import os
import select
import signal
import sys
import threading
from pathlib import Path

import cloudpickle
import torch
from torch import distributed

from melbook.errors import MelbookError


def _follow_owner(folder: Path) -> None:
    """Pass on a request to stop, and never outlive the notebook that asked for the work, whose end closes stdin."""
    asked = False
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        if not asked and (folder / "stop").exists():
            asked = True
            signal.raise_signal(signal.SIGINT)
    os._exit(1)


def main(folder: Path, device_type: str) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_follow_owner, args=(folder,), daemon=True).start()
    local_rank = int(os.environ["LOCAL_RANK"])
    device = torch.device("cuda", local_rank) if device_type == "cuda" else torch.device("cpu")
    try:
        if device_type == "cuda":
            torch.cuda.set_device(device)
        work = cloudpickle.loads((folder / "work").read_bytes())
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device_type == "cuda" else "gloo")
        result = work(device)
        if local_rank == 0:
            (folder / "result").write_bytes(cloudpickle.dumps(result))
        distributed.barrier()
        distributed.destroy_process_group()
    except KeyboardInterrupt:
        (folder / "interrupted").touch()
    except Exception as error:
        cause = str(error) if isinstance(error, MelbookError) else f"{type(error).__name__}: {error}"
        (folder / f"error-{os.environ['RANK']}").write_text(cause, "utf-8")
        raise


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
