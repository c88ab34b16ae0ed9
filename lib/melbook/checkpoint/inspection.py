"""Say what a checkpoint is, and whether it is whole."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from melbook.checkpoint.contents import Checkpoint, training_state
from melbook.checkpoint.keys import SEPARATOR
from melbook.checkpoint.pickle_values import Placeholder
from melbook.checkpoint.reader import read_checkpoint
from melbook.checkpoint.stored import StoredTensor, stored_tensors
from melbook.checkpoint.text_report import TextReport, columns, printable, size_text
from melbook.errors import check_positive, counted, first_few
from melbook.files.sources import is_url, source_name
from melbook.files.writing import PathLike, to_json_value

_MOST_ITEMS = 40


def _brief(value: Any, depth: int = 0) -> Any:
    """A value for JSON, with tensors and large collections described rather than listed."""
    if isinstance(value, StoredTensor) or (hasattr(value, "ndim") and value.ndim > 0):
        return f"<{_dtype(value)} {list(value.shape)}>"
    if isinstance(value, dict | list | tuple | set):
        if isinstance(value, Placeholder):
            return repr(value)
        if depth > 3 or len(value) > _MOST_ITEMS * (3 if isinstance(value, dict) else 1):
            return f"<{counted(len(value), 'item')}>"
        if isinstance(value, dict):
            return {printable(key): _brief(item, depth + 1) for key, item in value.items()}
        return [_brief(item, depth + 1) for item in value]
    is_long = isinstance(value, str | bytes) or (isinstance(value, int) and abs(value) > 2**64)
    return printable(value, 2000) if is_long else to_json_value(value)


def _name(source: PathLike | Checkpoint, checkpoint: Checkpoint) -> str:
    return source_name(source) if is_url(source) else str(checkpoint.path)


def _dtype(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _count_non_finite(tensor: Tensor) -> int:
    if not (tensor.is_floating_point() or tensor.is_complex()):
        return 0
    return int((~(tensor.float() if tensor.element_size() == 1 else tensor).isfinite()).sum())


def _scan(checkpoint: Checkpoint) -> dict[str, int]:
    """Reads every tensor, and so checks every checksum. A lone number, such as a best score, may be infinite."""
    counts = {name: _count_non_finite(tensor.load()) for name, tensor in checkpoint.tensors.items()}
    for name, tensor in stored_tensors(checkpoint.fields):
        count = _count_non_finite(tensor.load())
        counts[name] = count if tensor.shape or name.startswith("optimizer") else counts.get(name, 0)
    return {name: count for name, count in counts.items() if count}


def _non_finite_line(counts: dict[str, int]) -> str:
    listed = printable(first_few(f"{name} ({count})" for name, count in counts.items()), 500)
    return f"NaN or infinite values: {listed}" if counts else "Every value is finite."


@dataclass(frozen=True, repr=False)
class Inspection(TextReport):
    """`tensors`, `elements` and `bytes` count the model's state dict: buffers included, optimiser left out."""

    path: str
    format: str
    container: str
    tensors: int
    elements: int
    bytes: int
    dtypes: dict[str, int]
    modules: list[dict[str, Any]]
    metadata: dict[str, Any]
    training_state: list[str]
    placeholders: list[str]
    checksummed: bool
    non_finite: dict[str, int] | None
    """None unless scanned."""
    shards: int = 0
    """The number of files that an index joins."""

    def lines(self) -> list[str]:
        lines = [
            f"{self.path}: {self.format} ({self.container})"
            + (f", in {counted(self.shards, 'file')}" if self.shards else ""),
            f"{counted(self.tensors, 'tensor')}, {counted(self.elements, 'element')}, {size_text(self.bytes)}; "
            + ", ".join(f"{count} {dtype}" for dtype, count in self.dtypes.items()),
            f"Training state: {', '.join(self.training_state) or 'none'}. Checksums: "
            f"{'yes' if self.checksummed else 'none'}.",
        ]
        if self.placeholders:
            lines.append(f"Not imported, and kept as placeholders: {printable(', '.join(self.placeholders), 2000)}")
        if shown := [(key, value) for key, value in self.metadata.items() if value not in (None, {})]:
            lines += ["Metadata:", *columns(shown)]
        tree = [
            ("  " * each["level"] + each["part"], f"{each['elements']:>13,}", each["detail"]) for each in self.modules
        ]
        lines += ["Modules:", *columns(tree)]
        return lines if self.non_finite is None else [*lines, _non_finite_line(self.non_finite)]


def _module_tree(
    tensors: dict[str, StoredTensor], depth: int, prefix: str = "", level: int = 0
) -> list[dict[str, Any]]:
    groups: dict[str, dict[str, StoredTensor]] = defaultdict(dict)
    for name, tensor in tensors.items():
        mark = SEPARATOR.search(name, len(prefix))
        groups[name[len(prefix) : mark.end() if mark else None]][name] = tensor
    rows = []
    for part, members in groups.items():
        is_leaf, first = prefix + part in members, next(iter(members.values()))
        kinds = ", ".join(dict.fromkeys(map(_dtype, members.values())))
        detail = f"{kinds} {list(first.shape)}" if is_leaf else f"{kinds}, {counted(len(members), 'tensor')}"
        elements = sum(tensor.numel() for tensor in members.values())
        names = {"name": (prefix + part).rstrip("./"), "part": part.rstrip("./")}
        rows.append(names | {"level": level, "elements": elements, "detail": detail})
        remaining = depth - (len(groups) > 1)  # a lone wrapper costs no depth
        if not is_leaf and remaining > 0 and level < 50:
            rows += _module_tree(members, remaining, prefix + part, level + 1)
    return rows


def inspect_checkpoint(
    source: PathLike | Checkpoint,
    *,
    scan: bool = False,
    depth: int = 2,
    key: str | None = None,
    prefix: str | None = None,
) -> Inspection:
    """Describe a checkpoint: its format, its numbers of tensors and elements, its metadata and its modules.

    Print the result, which is a dataclass. Modules are listed down to `depth` levels. The tensors' data is read only
    with `scan`, which looks for NaN and infinite values. `key` and `prefix` are as in `read_checkpoint`.
    """
    check_positive(depth=depth)
    checkpoint = read_checkpoint(source, key=key, prefix=prefix)
    tensors, fields, training = checkpoint.tensors.values(), checkpoint.fields, training_state(checkpoint)
    return Inspection(
        path=_name(source, checkpoint),
        format=checkpoint.format,
        container=checkpoint.container,
        tensors=len(tensors),
        elements=sum(tensor.numel() for tensor in tensors),
        bytes=sum(tensor.nbytes for tensor in tensors),
        dtypes=dict(Counter(map(_dtype, tensors))),
        modules=_module_tree(checkpoint.tensors, depth),
        metadata={printable(name): _brief(value) for name, value in fields.items() if name not in training},
        training_state=[printable(name) for name in training if isinstance(fields[name], dict | list | tuple)],
        placeholders=list(checkpoint.placeholders),
        checksummed=checkpoint.checksummed,
        non_finite=_scan(checkpoint) if scan else None,
        shards=len(checkpoint.shards),
    )


@dataclass(frozen=True, repr=False)
class Verification(TextReport):
    path: str
    checksummed: bool
    non_finite: dict[str, int]

    @property
    def ok(self) -> bool:
        return not self.non_finite

    def lines(self) -> list[str]:
        caveat = "it reads to the end, but its format has no checksums, so a flipped bit would go unnoticed"
        return [
            f"{self.path}: {'every checksum matches' if self.checksummed else caveat}.",
            _non_finite_line(self.non_finite),
        ]


def verify_checkpoint(source: PathLike | Checkpoint) -> Verification:
    """Read the whole of a checkpoint, one tensor at a time, to check it.

    A damaged file raises an error. If any value is NaN or infinite, the result's `ok` is false.
    """
    checkpoint = read_checkpoint(source)
    return Verification(_name(source, checkpoint), checkpoint.checksummed, _scan(checkpoint))
