"""A notebook's typed parameters cell, read without being executed, and values converted to its types.

A dotted key, such as `options.width`, reaches into a parameter that is a dict.
"""

import ast
import io
import math
import os
import re
import tokenize
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from melbook.errors import MelbookError, suggestion
from melbook.files.code import FORM, names_code
from melbook.files.reading import parse_json
from melbook.files.writing import to_json_value

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)


@dataclass(frozen=True)
class Parameter:
    """`type` and `default` are source text, as written in the cell."""

    name: str
    type: str
    default: str
    help: str = ""

    def convert(self, value: Any) -> Any:
        """`value`, which may be text from a command line, as the declared type."""
        declared = ast.parse(self.type, mode="eval").body
        try:
            return _convert(value, declared)
        except _NOT_A_LITERAL:
            hint = suggestion(value, _choices(declared))
            raise MelbookError(f"Parameter {self.name} must be {self.type}, not {value!r}.{hint}") from None

    def convert_entry(self, key: str, value: Any) -> Any:
        """`value` as an entry of this dict, under the dotted `key`. With no declared type, `64` is a number."""
        members = _members(ast.parse(self.type, mode="eval").body)
        dicts = [member for member in members if _name(member).lower() in ("dict", "mapping", "any")]
        if not dicts:
            raise MelbookError(f"{key} cannot be set, because {self.name} is {self.type} and not a dict.")
        types = _arguments(dicts[0]) if key.count(".") == 1 else []
        return Parameter(key, ast.unparse(types[1]) if len(types) == 2 else "Any", "").convert(value)

    def is_literal(self) -> bool:
        """Whether the default is a plain value, which needs no running."""
        with suppress(*_NOT_A_LITERAL):
            _literal(ast.parse(self.default, mode="eval").body)
            return True
        return False

    def default_value(self) -> Any:
        """The default, or its source text when only running it would tell."""
        try:
            return _convert(_literal(ast.parse(self.default, mode="eval").body), ast.parse(self.type, mode="eval").body)
        except _NOT_A_LITERAL:
            return self.default


def _name(node: ast.expr) -> str:
    node = node.value if isinstance(node, ast.Subscript) else node
    return ast.unparse(node).rpartition(".")[2]


def _arguments(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.Subscript):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _members(node: ast.expr) -> list[ast.expr]:
    """The alternatives of a union, however it is written."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return _members(ast.parse(node.value, mode="eval").body)
    if isinstance(node, ast.BinOp):
        return _members(node.left) + _members(node.right)
    if _name(node) in ("Optional", "Union"):
        extra: list[ast.expr] = [ast.Constant(None)] if _name(node) == "Optional" else []
        return [member for argument in _arguments(node) for member in _members(argument)] + extra
    return [node]


def _choices(node: ast.expr) -> list[Any]:
    literals = (member for member in _members(node) if _name(member) == "Literal")
    return [ast.literal_eval(choice) for literal in literals for choice in _arguments(literal)]


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and _name(node.func) == "Path":
        return Path(*map(ast.literal_eval, node.args))
    return [_literal(item) for item in node.elts] if isinstance(node, ast.List) else ast.literal_eval(node)


def _untyped(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(*_NOT_A_LITERAL):
            return ast.literal_eval(value.strip())
        with suppress(MelbookError):
            return parse_json(value, "")
    return value


def _items(value: Any) -> list[Any]:
    """A list from a list, from its Python or JSON spelling, or from `a,b,c`."""
    if isinstance(value, str):
        text = value.strip()
        if text[:1] + text[-1:] in ("[]", "()"):
            parsed = _untyped(text)
            if isinstance(parsed, list | tuple):
                return list(parsed)
            text = text[1:-1]
        elif text.startswith("["):
            raise ValueError
        return [item.strip() for item in text.split(",")] if text else []
    return list(value) if isinstance(value, list | tuple) else [value]


def _convert(value: Any, node: ast.expr) -> Any:
    members = _members(node)
    if len(members) > 1:
        # Text fits anything, so str and Path come last; None comes first.
        order = {"None": 0, "str": 2, "Path": 2}
        for member in sorted(members, key=lambda member: order.get(_name(member), 1)):
            with suppress(*_NOT_A_LITERAL):
                return _convert(value, member)
        raise ValueError
    node, text = members[0], str(value).strip()
    kind, arguments = _name(node), _arguments(node)
    is_scalar = value is not None and not isinstance(value, list | tuple | dict)
    if kind == "None" and text.lower() in ("none", "null"):
        return None
    if kind == "bool" and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if kind == "int":
        with suppress(ValueError):
            return int(text)
        if float(text).is_integer():
            return int(float(text))
    if kind == "float" and not math.isnan(float(text)):
        return float(text)
    if kind == "str" and is_scalar:
        return str(value)
    if kind == "Path" and is_scalar and text:
        return Path(os.path.expanduser(str(value)))  # noqa: PTH111 (Path's own raises for an unknown user)
    if kind == "Literal":
        if FORM in _choices(node) and names_code(value):
            return value
        for choice in _choices(node):
            with suppress(*_NOT_A_LITERAL):
                if _convert(value, ast.Name("None" if choice is None else type(choice).__name__)) == choice:
                    return choice
    if kind.lower() in ("list", "sequence", "tuple") and value is not None:
        items = _items(value)
        is_fixed = kind.lower() == "tuple" and arguments and _name(arguments[-1]) not in ("", "Ellipsis")
        types = arguments if is_fixed else (arguments or [ast.Name("Any")])[:1] * len(items)
        converted = [_convert(item, item_type) for item, item_type in zip(items, types, strict=True)]
        return tuple(converted) if kind.lower() == "tuple" else converted
    if kind.lower() in ("dict", "mapping") and isinstance(mapping := _untyped(value), dict):
        if len(arguments) != 2:
            return mapping
        return {_convert(key, arguments[0]): _convert(item, arguments[1]) for key, item in mapping.items()}
    if kind in ("Any", "object"):
        return _untyped(value)
    raise ValueError


def _type_of_default(node: ast.expr) -> str:
    try:
        default = _literal(node)
    except _NOT_A_LITERAL:
        return "Any"
    return "Any" if default is None else "Path" if isinstance(default, Path) else type(default).__name__


def _listed_choices(comment: str, default: ast.expr) -> str | None:
    """The type that a comment such as `one of small, paper: the size` gives. papermill cannot read a `Literal`."""
    if not (listed := re.match(r"one of ([\w.-]+(?:, [\w.:-]+)+):(?!\S)", comment)):
        return None
    choices = [_untyped(choice) for choice in listed[1].split(", ")]
    return f"Literal{choices}" if isinstance(default, ast.Constant) and default.value in choices else None


def _without_magics(source: str) -> str:
    return "\n".join("" if line.startswith(("%", "!")) else line for line in source.split("\n"))


def parse_parameters(source: str, name: object = "The notebook") -> dict[str, Parameter]:
    """The assignments of a parameters cell. One without a type takes the type of its default."""
    source = _without_magics(source)
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise MelbookError(f"{name}: line {error.lineno} of the parameters cell: {error.msg}.") from None
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {token.start[0]: token.string.lstrip("# ") for token in tokens if token.type == tokenize.COMMENT}
    parameters = {}
    for statement in statements:
        if isinstance(statement, ast.AnnAssign) and statement.value is not None:
            target, declared = statement.target, ast.unparse(statement.annotation)
        elif isinstance(statement, ast.Assign):
            target, declared = statement.targets[0], _type_of_default(statement.value)  # type: ignore[assignment]
        else:
            continue
        if isinstance(target, ast.Name) and statement.value is not None:
            comment = comments.get(statement.end_lineno or 0, "")
            declared = _listed_choices(comment, statement.value) or declared
            parameters[target.id] = Parameter(target.id, declared, ast.unparse(statement.value), comment)
    return parameters


def literal_defaults(declared: Mapping[str, Parameter]) -> dict[str, Any]:
    return {name: each.default_value() for name, each in declared.items() if each.is_literal()}


def with_values(source: str, values: Mapping[str, Any]) -> str:
    """A parameters cell, with `values` written in place of the defaults that differ from them."""
    defaults, lines = literal_defaults(parse_parameters(source)), source.encode().split(b"\n")
    for statement in reversed(ast.parse(_without_magics(source)).body):
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            name = ast.unparse(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)
            if name in values and defaults.get(name, ...) != values[name]:
                old, new = statement.value, repr(to_json_value(values[name])).encode()
                first, last = old.lineno - 1, (old.end_lineno or 0) - 1
                lines[first : last + 1] = [lines[first][: old.col_offset] + new + lines[last][old.end_col_offset :]]
    return b"\n".join(lines).decode()


def check_value(declared: Mapping[str, Parameter], key: str, value: Any) -> Any:
    """`value` in the type declared for `key`, which may be dotted. An unknown name is refused."""
    name = top_name(key)
    if name not in declared:
        known = f" The parameters are: {', '.join(declared)}." if declared else " The notebook declares none."
        raise MelbookError(f"There is no parameter {name!r}.{suggestion(name, declared) or known}")
    return declared[name].convert(value) if key == name else declared[name].convert_entry(key, value)


def check_parameters(
    declared: Mapping[str, Parameter], given: Mapping[str, Any], earlier: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """`given` in the declared types. A dotted key changes the dict given, else `earlier`'s, else the default."""
    values = {key: check_value(declared, key, value) for key, value in given.items()}
    checked = {key: value for key, value in values.items() if "." not in key}
    entries: dict[str, dict[str, Any]] = {}
    for key in sorted(values.keys() - checked.keys()):  # sorted, so that options.a comes before options.a.b
        if (name := top_name(key)) not in entries:
            known = {**(earlier or {}), **checked}
            if name not in known and not declared[name].is_literal():
                raise MelbookError(f"{key} cannot be set, as the default is computed. Give all of {name}.")
            whole = known.get(name, declared[name].default_value())
            if not isinstance(whole, dict | str | None):
                raise MelbookError(f"{key} cannot be set, because {name} is {whole!r} and not a dict.")
            # A text names a preset, as in: -p mel hifigan -p mel.fmax 11025
            entries[name] = {"preset": whole} if whole and isinstance(whole, str) else deepcopy(dict(whole or {}))
        _set_entry(entries[name], key, deepcopy(values[key]))
    return checked | {name: declared[name].convert(whole) for name, whole in entries.items()}


def as_source(value: Any) -> str:
    """Python source that rebuilds a converted value. Text always stays inside a string literal."""
    if isinstance(value, Path):
        return f'__import__("pathlib").Path({str(value)!r})'
    if isinstance(value, list):
        return f"[{', '.join(map(as_source, value))}]"
    if isinstance(value, tuple):
        return f"({''.join(as_source(item) + ', ' for item in value)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_source(key)}: {as_source(item)}" for key, item in value.items()) + "}"
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def top_name(key: str) -> str:
    return key.partition(".")[0]


def _set_entry(inner: dict[str, Any], key: str, value: Any) -> None:
    """The first part of the dotted `key` is the name of `inner` itself."""
    name, *path = key.split(".")
    if not all(path):
        raise MelbookError(f"{key!r} lacks a name beside one of its dots. Write it like {name}.width.")
    for part in path[:-1]:
        if not isinstance(inner := inner.setdefault(part, {}), dict):
            raise MelbookError(f"{key} cannot be set, because {part} is {inner!r} and not a dict.")
    inner[path[-1]] = value


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, with each dict among them replaced by its entries under dotted keys.

    >>> flattened({"options": {"width": 24}, "seed": 0})
    {'options.width': 24, 'seed': 0}
    """
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": item for inner, item in flattened(value).items()}
        else:
            flat[key] = value
    return flat


def differing_keys(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that are not in all of `settings` with one value."""
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({repr(each.get(key, ...)) for each in settings}) > 1]
