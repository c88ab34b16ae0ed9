"""The errors and warnings that are meant for users."""

import difflib
import math
import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

from melbook.secrecy import hide_secrets

__all__ = ["MelbookError", "MelbookWarning"]


class MelbookError(Exception):
    """A mistake that the user can mend. The message names the file, line or parameter."""

    def __init__(self, *details: object) -> None:
        super().__init__(*(hide_secrets(each) if isinstance(each, str) else each for each in details))

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through the library.
        return [f"{type(self).__name__}: {self}"]


class WriteError(MelbookError):
    """A file could not be written. The fault lies with the disk or the folder, not with the input."""


class MelbookWarning(UserWarning):
    """Something was left out or replaced, and the work went on."""


def warn(message: str) -> None:
    warnings.warn(hide_secrets(message), MelbookWarning, stacklevel=3)


def suggestion(name: object, known: Iterable[object]) -> str:
    """' Did you mean ...?' when a known name is close, else ''."""
    nearest = difflib.get_close_matches(str(name), [str(item) for item in known], n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        listed = ", ".join(str(choice) for choice in choices)
        raise MelbookError(f"{name} is {value!r}, but must be one of: {listed}.{suggestion(value, choices)}")


def _fits_type(value: object, declared: object) -> bool:
    origin = get_origin(declared)
    if origin is tuple:
        return isinstance(value, list | tuple) and all(_fits_type(item, get_args(declared)[0]) for item in value)
    if origin is not None:
        return any(_fits_type(value, member) for member in get_args(declared))
    return type(value) is declared or (declared is float and (type(value) is int or isinstance(value, float)))


def check_fields(owner: str, options_class: type, values: Mapping[str, object]) -> None:
    """Refuse a name that the dataclass lacks, and a value that is not of its field's type."""
    declared = get_type_hints(options_class)
    for key, value in values.items():
        if key not in declared:
            raise MelbookError(f"{owner} has no option {key!r}.{suggestion(key, declared)}")
        if get_origin(declared[key]) is Literal:
            check_choice(key, value, get_args(declared[key]))
        elif not _fits_type(value, declared[key]):
            kind = declared[key] if get_origin(declared[key]) else declared[key].__name__
            raise MelbookError(f"Option {key} must be {kind}, not {value!r}.")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not (value > 0 and math.isfinite(value)):
            raise MelbookError(f"{name} must be a number above zero, not {value!r}.")


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise MelbookError(f"{name} must be from {low} to {high}, not {value!r}.")


def check_version(path: object, version: object, newest: int) -> None:
    """Refuse a stored format version that no chain of migrations leads from."""
    if type(version) is not int or version < 1:
        raise MelbookError(f"{path} has the invalid format version {version!r}. Restore it from a copy.")
    if version > newest:
        raise MelbookError(f"{path} has format version {version}. Upgrade melbook to open it.")


def missing(path: object, kind: str = "file") -> MelbookError:
    """The error for a path that leads nowhere. It says where a relative one was looked for."""
    where = "" if Path(str(path)).is_absolute() else f" in {Path.cwd()}"
    return MelbookError(f"{path} is missing: there is no such {kind}{where}.")


def first_few(names: Iterable[object], limit: int = 5) -> str:
    """'a, b, c and 7 more', to keep a message short."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 clip', '1,200 clips'. Give `plural` where an s does not make it."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
