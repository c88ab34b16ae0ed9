"""Event files for TensorBoard. `metrics.jsonl` stays the record, and these are only a view of it."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboardX import summary
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import RecordWriter

from melbook.errors import MelbookError
from melbook.files.writing import PathLike
from melbook.media.audio import Audio
from melbook.runs.comparing import read_history, run_rows
from melbook.runs.record import read_record

_FILES = "events.out.tfevents.*.melbook"


class EventFile:
    """The next event file in `folder`. TensorBoard forgets what earlier ones hold from `first_step` on.

    There is no thread or queue behind it: what is added can be read at once, and survives a kill.
    """

    def __init__(self, folder: Path, first_step: int = 0) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # TensorBoard reads files in the order of their names, and a clock can give two the same.
        number = 1 + max((int(path.name.split(".")[3]) for path in folder.glob(_FILES)), default=0)
        self._records = RecordWriter(str(folder.absolute() / _FILES.replace("*", f"{number:06d}")))
        self._write(0, file_version="brain.Event:2")
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def _write(self, step: int, **content: Any) -> None:
        self._records.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())

    def add(self, stage: str, step: int, values: Mapping[str, Any]) -> None:
        """Numbers become curves, an `Audio` a player, and a 2-D array in 0..1 a picture. Text is passed over."""
        for name, value in values.items():
            tag = f"{stage}/{name}"
            if isinstance(value, Audio):
                self._write(step, summary=summary.audio(tag, value.mono().clip(-1, 1), value.sample_rate))
            elif isinstance(value, np.ndarray):
                self._write(step, summary=summary.image(tag, value.clip(0, 1), dataformats="HW"))
            elif isinstance(value, int | float) and name != "step":
                self._write(step, summary=summary.scalar(tag, value))
        self._records.flush()

    def close(self) -> None:
        self._records.close()


def write_tensorboard(folder: PathLike, out: PathLike) -> None:
    """An event file for each run under `folder`, with its curves and its final metrics."""
    if Path(out).is_file():
        raise MelbookError(f"{out} is a file, but TensorBoard needs a folder.")
    for row in run_rows(folder)[0]:
        target = Path(out) / row["run"]
        for earlier in target.glob(_FILES):  # or a second export would draw every curve twice
            earlier.unlink()
        events = EventFile(target)
        for index, entry in enumerate(read_history(row["folder"])):
            events.add(entry.get("stage", "log"), int(entry.get("step", index)), entry)
        events.add("final", 0, read_record(row["folder"])["metrics"])
        events.close()
