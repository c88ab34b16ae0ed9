"""A class that the user names as `FILE.py:Class`. This is the only way in which melbook runs a file of Python."""

import ast
import hashlib
import importlib.util
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from melbook.errors import MelbookError, missing, suggestion

FORM = "FILE.py:Class"


def names_code(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(r".+\.py:\w+", value) is not None


def _imported_names(source: bytes, path: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError) as error:
        raise MelbookError(f"{path} is not valid Python: {type(error).__name__}: {error}") from None
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names} - {"melbook"}


def _is_plain_folder(path: Path) -> bool:
    """Python imports a folder with no `__init__.py` too, unless something else has that name."""
    if not path.is_dir() or path.with_suffix(".py").exists():
        return False
    return not getattr(importlib.util.find_spec(path.name), "origin", None)


@dataclass(frozen=True)
class Code:
    """The class `name` in `file`. Nothing is run until `load` is called."""

    file: Path
    name: str

    @classmethod
    def at(cls, place: str) -> "Code":
        if not names_code(place):
            raise MelbookError(f"{place!r} must be a Python file and a class in it, as in mine.py:Mine.")
        file, _, name = place.rpartition(":")
        return cls(Path(file).expanduser(), name)

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    def sources(self) -> dict[Path, bytes]:
        """The file, and then the modules and packages beside it that it imports, by their paths within its folder."""
        if not self.file.is_file():
            raise missing(self.file, "Python file")
        folder, found, waiting = self.file.parent, {}, [self.file]
        for path in waiting:
            if (within := path.relative_to(folder)) not in found:
                found[within] = path.read_bytes()
                for name in sorted(_imported_names(found[within], path)):
                    is_package = (folder / name / "__init__.py").is_file() or _is_plain_folder(folder / name)
                    waiting += sorted(folder.glob(f"{name}/**/*.py" if is_package else f"{name}.py"))
        return found

    def sha256(self) -> str:
        return hashlib.sha256(b"".join(self.sources().values())).hexdigest()

    def load(self) -> Any:
        """Run the file, and return its class. It finds its neighbours as a script does."""
        sources = self.sources()
        # Neighbours of these names may have been imported before an edit, or from another run's copy.
        neighbours = {path.parts[0].removesuffix(".py") for path in list(sources)[1:]}
        for name in [name for name in sys.modules if name.partition(".")[0] in neighbours]:
            del sys.modules[name]
        if neighbours:
            sys.path.insert(0, str(self.file.parent.absolute()))
            importlib.invalidate_caches()
        module = ModuleType(f"own_code_{self.sha256()[:12]}")
        module.__file__, sys.modules[module.__name__] = str(self.file.absolute()), module
        try:
            exec(compile(sources[Path(self.file.name)], module.__file__, "exec"), vars(module))
        except Exception as error:
            raise MelbookError(f"{self.file} could not be run: {type(error).__name__}: {error}") from error
        if not callable(found := getattr(module, self.name, None)):
            raise MelbookError(f"{self.file} defines no class {self.name!r}.{suggestion(self.name, vars(module))}")
        import cloudpickle

        cloudpickle.register_pickle_by_value(module)  # the processes of a training could not import it by this name
        return found
