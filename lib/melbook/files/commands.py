"""Paths and commands as the user would type them."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path


def quoted(word: str) -> str:
    """One word for a POSIX shell, or on Windows for PowerShell. The first two forms there suit cmd too."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w.:\\/=+-]+", word):
        return word
    if word and not re.search(r'["“”„$`%]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub(r"(['‘’‚‛])", r"\1\1", word) + "'"  # PowerShell takes curly quotes for straight ones


def as_typed(path: Path, *, relative: bool = True) -> str:
    """Quoted, and relative to the working folder if it lies inside it."""
    is_inside = relative and path.is_relative_to(Path.cwd())
    return quoted(str(path.relative_to(Path.cwd()) if is_inside else path))


def _program(name: str) -> str:
    """A program of this environment, by its whole path unless the user's own shell would find it."""
    own = shutil.which(name, path=sysconfig.get_path("scripts"))
    is_on_path = own == shutil.which(name) and "MAKELEVEL" not in os.environ  # make's PATH is not the user's
    return name if own is None or is_on_path else own


def command_line(program: str, *words: object) -> str:
    """A command that works when it is pasted into a shell, in any folder. A `Path` is made absolute."""
    arguments = [str(word.absolute() if isinstance(word, Path) else word) for word in words]
    line = " ".join(map(quoted, [_program(program), *arguments]))
    is_text_to_powershell = sys.platform == "win32" and line[0] in "'\""
    line = f"& {line}" if is_text_to_powershell else line
    if program != "piper":
        return line
    # Piper runs onnxruntime, which reports to its maker unless told not to.
    return f"$env:ORT_DISABLE_TELEMETRY=1; {line}" if sys.platform == "win32" else f"env ORT_DISABLE_TELEMETRY=1 {line}"


def pip_install(*packages: str) -> str:
    """The command that installs into this environment. The shell's own `pip` may belong to another."""
    return command_line(sys.executable, "-m", "pip", "install", *packages)
