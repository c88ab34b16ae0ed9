"""Show a run in the terminal: what the notebook prints, and its training as it goes."""

import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from melbook.runs.credentials import shareable_text
from melbook.runs.record import METRICS_LOG, describe_progress, parse_log

_SECONDS_BETWEEN_LINES = 10  # when the output is a file or a pipe, where a bar cannot redraw
_CONTROL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Terminal:
    """Follows the metrics log, so that the kernel need not print and the saved notebook stays small."""

    def __init__(self, folder: Path, quiet: bool, parameters: dict[str, Any] | None = None) -> None:
        self._log, self._quiet, self._parameters = folder / METRICS_LOG, quiet, parameters or {}
        self._size = self._log.stat().st_size if self._log.exists() else 0
        self._bar: tqdm[Any] | None = None
        self._last_line = -float("inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.refresh()
        self._close_bar()

    def _close_bar(self) -> None:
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

    def refresh(self) -> None:
        size = self._log.stat().st_size if self._log.exists() else 0
        if self._quiet or size == self._size:
            return
        self._size = size
        with self._log.open("rb") as log:
            log.seek(max(0, size - 4096))
            rows = [row for row in parse_log(log.read()) if isinstance(row, dict) and "progress" in row]
        if rows and {"stage", "step", "seconds", "loss"} <= set(rows[-1]):
            self._show(rows[-1])

    def _show(self, row: dict[str, Any]) -> None:
        done = row["progress"] >= 1
        if sys.stderr.isatty():
            if self._bar is None:
                self._bar = tqdm(total=1.0, bar_format="{percentage:3.0f}% |{bar}| {desc}", dynamic_ncols=True)
            self._bar.n = row["progress"]
            self._bar.set_description_str(f"{row['stage']}: {describe_progress(row)}")
            if done:
                self._close_bar()
        elif done or time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.write(f"{row['stage']} {row['progress']:4.0%}: {describe_progress(row)}\n")
