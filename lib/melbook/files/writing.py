"""The one way to write a file: whole, or not at all."""

import errno
import json
import math
import os
import re
import secrets
import socket
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from melbook.errors import MelbookError, WriteError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"
_WINDOWS_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)
_NO_ROOM = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "your share of the disk is full",
    errno.EFBIG: "the file has reached the largest size that this disk or account allows",
}
_MACHINE = f"{zlib.crc32(socket.gethostname().encode(errors='replace')):08x}"
_PARTIAL_NAME = re.compile(r"\..*\.(?:(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-)?[0-9a-f]{8}\.partial", re.S)
_DAY = 24 * 3600


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(source: Path, target: Path) -> None:
    """Windows cannot replace a file that is open. A reader or a virus scanner soon lets go, so wait a little."""
    for pause in _WINDOWS_PAUSES if sys.platform == "win32" else ():
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    source.replace(target)


def write_error(path: PathLike, error: OSError) -> WriteError:
    """Say in plain words why `path` could not be written, and what to do."""
    if error.errno in _NO_ROOM:
        return WriteError(f"Cannot write {path}: {_NO_ROOM[error.errno]}. Free some space, or write to another disk.")
    may_be_open = sys.platform == "win32" and isinstance(error, PermissionError)
    remedy = " If a program has it open, close it there." if may_be_open else ""
    return WriteError(f"Cannot write {path}: {error.strerror or error}.{remedy}")


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    """For work that writes other than through `atomic_path`, which it does mostly in the temporary folder."""
    try:
        yield
    except OSError as error:
        # tempfile passes over each folder that it cannot write a few bytes to, and raises this if none is left.
        if error.errno not in _NO_ROOM and "No usable temporary directory" not in str(error):
            raise
        folder = os.fsdecode(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")
        if error.filename and not Path(str(error.filename)).is_relative_to(folder):
            raise write_error(error.filename, error) from error
        raise WriteError(
            f"Cannot write a working file: {_NO_ROOM.get(error.errno or 0, 'there is no room')}. Free some space, or "
            f"set TMPDIR to a folder with more room than the temporary folder, {folder}."
        ) from error


def _check_disk_has_room(partial: Path) -> None:
    """Some encoders ignore a write that fails, and others hide its cause. One more byte then fails as theirs did."""
    with suppress(FileNotFoundError, PermissionError), partial.open("r+b", buffering=0) as file:
        before = partial.stat()
        file.seek(before.st_size)
        file.write(b"\0")
        file.truncate(before.st_size)
        file.close()
        os.utime(partial, ns=(before.st_atime_ns, before.st_mtime_ns))


@lru_cache(maxsize=64)
def _remove_abandoned(folder: Path, second: int) -> None:
    """Remove the partial files of killed processes. The cache keeps a large folder from being listed for each file."""
    for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
        if not (name := _PARTIAL_NAME.fullmatch(partial.name)):
            continue
        import psutil  # slow to import, and there is seldom anything to remove

        with suppress(OSError):
            has_ended = name["machine"] == _MACHINE and not psutil.pid_exists(int(name["process"]))
            if has_ended or partial.stat().st_mtime < time.time() - _DAY:  # another machine's process cannot be asked
                partial.unlink()


@contextmanager
def atomic_path(path: PathLike, *, durable: bool = True) -> Iterator[Path]:
    """Give a `with` block a temporary path to write to, which becomes `path` only if the block succeeds.

    If the block fails or the disk fills, the temporary file is removed, and any old file at `path` stays as it was. One
    that a killed process left is removed by a later write to its folder. `durable=False` skips waiting for the disk,
    which suits files that can be made again.

    >>> with atomic_path("note.txt") as partial:
    ...     _ = partial.write_text("Hello")
    >>> read_text("note.txt")
    'Hello'
    """
    target = Path(path)
    partial = target.parent / f".{target.name[:48]}.{_MACHINE}-{os.getpid()}-{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent.absolute(), int(time.monotonic()))
        try:
            yield partial
        except Exception:
            _check_disk_has_room(partial)
            raise
        _check_disk_has_room(partial)
        if durable:
            _sync(partial, os.O_RDWR)
        replace_file(partial, target)
        if durable:
            with suppress(OSError):  # Windows and some network drives cannot sync a folder
                _sync(target.parent, os.O_RDONLY)
    except OSError as error:
        raise write_error(target, error) from error
    finally:
        with suppress(OSError):
            partial.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode("utf-8", errors="backslashreplace"))


def to_json_value(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinities become text, which strict readers accept."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(to_json_value(value), indent=1, ensure_ascii=False) + "\n")


def protect_inputs(output: PathLike, *inputs: PathLike) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    for source in inputs:
        with suppress(OSError):
            if Path(output).samefile(source):
                raise MelbookError(f"The output {output} would overwrite the input {source}. Name another.")
