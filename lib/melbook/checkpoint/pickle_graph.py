"""Parse a pickle into inert nodes. Nothing is imported, called or even hashed."""

import pickletools
from dataclasses import dataclass, field
from typing import Any

from melbook.checkpoint.stored import damaged, truncated
from melbook.errors import MelbookError

MAX_OPERATIONS = 5_000_000


@dataclass(frozen=True)
class Name:
    """A class or function that the pickle refers to."""

    dotted: str


@dataclass(eq=False, slots=True)
class Node:
    """A call of `maker`, and whatever the pickle then put into its result. Containers are nodes too."""

    maker: Any
    arguments: Any = None
    items: list[Any] = field(default_factory=list)
    pairs: list[Any] = field(default_factory=list)
    """Keys and values in turn."""
    state: Any = None


_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERAL_ENDINGS = (
    "INT", "INT1", "INT2", "LONG", "LONG1", "LONG4", "FLOAT", "STRING", "UNICODE", "UNICODE8", "BYTES", "BYTES8",
    "BYTEARRAY8",
)  # fmt: skip
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "TUPLE": None}
_MAKERS = {
    "EMPTY_LIST", "EMPTY_DICT", "EMPTY_SET", "LIST", "FROZENSET", "DICT", "GLOBAL", "STACK_GLOBAL", "REDUCE", "NEWOBJ",
    "NEWOBJ_EX", "INST", "OBJ", "BINPERSID", "PERSID", "DUP",
}  # fmt: skip


def _family(name: str) -> str:
    if name.endswith(_LITERAL_ENDINGS):
        return "LITERAL"
    return "PUT" if name.endswith("PUT") or name == "MEMOIZE" else "GET" if name.endswith("GET") else name


_OPERATIONS = {
    each.code.encode("latin-1"): (_family(each.name), each.arg and each.arg.reader) for each in pickletools.opcodes
}


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[Any, Any] = {}

    def take(self, count: int | None = None) -> list[Any]:
        """Pop `count` values, or all since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise IndexError
        taken = self.stack[start:]
        del self.stack[start:]
        return taken

    def do(self, code: str, argument: Any) -> None:
        stack = self.stack
        if code in _MAKERS:
            stack.append(self.make(code, argument))
        elif code in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self.take(1 if code == "APPEND" else None)
            stack[-1].items += items
        elif code in ("SETITEM", "SETITEMS"):
            pairs = self.take(2 if code == "SETITEM" else None)
            stack[-1].pairs += pairs
        elif code == "BUILD":
            state = stack.pop()
            if not isinstance(stack[-1], Node):
                raise TypeError
            stack[-1].state = state
        elif code in ("POP", "POP_MARK"):
            self.take(1 if code == "POP" and self.marks[-1:] != [len(stack)] else None)
        elif code not in ("PROTO", "FRAME", "READONLY_BUFFER"):
            raise ValueError(code)

    def make(self, code: str, argument: Any) -> Any:
        if code in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            maker, arguments = self.take(3 if code == "NEWOBJ_EX" else 2)[:2]
            return Node(maker if isinstance(maker, (Name, Node)) else None, arguments)
        if code in ("BINPERSID", "PERSID"):
            return Node("persistent", self.stack.pop() if code == "BINPERSID" else argument)
        if code in ("EMPTY_LIST", "EMPTY_DICT", "EMPTY_SET"):
            return Node(code.removeprefix("EMPTY_").lower())
        if code in ("LIST", "FROZENSET"):
            return Node(code.lower(), items=self.take())
        if code == "DICT":
            return Node("dict", pairs=self.take())
        if code in ("GLOBAL", "STACK_GLOBAL"):
            return Name(".".join(argument.split(" ") if code == "GLOBAL" else self.take(2)))
        if code in ("INST", "OBJ"):
            parts = ([Name(argument.replace(" ", "."))] if code == "INST" else []) + self.take()
            return Node(parts[0] if isinstance(parts[0], Name) else None, Node("tuple", items=parts[1:]))
        return self.stack[-1]  # DUP


def parse_pickle(stream: Any, path: object) -> Any:
    """One pickle from `stream`, whose `read` must stop at its end without reserving what was asked for."""
    machine = _Machine()
    stack, memo, read = machine.stack, machine.memo, stream.read
    try:
        for _ in range(MAX_OPERATIONS):  # the commonest operations are here, where they cost no call
            code, read_argument = _OPERATIONS[read(1)]
            argument = read_argument(stream) if read_argument else None
            if code == "PUT":
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif code == "LITERAL":
                stack.append(argument)
            elif code == "GET":
                stack.append(memo[argument])
            elif code == "MARK":
                machine.marks.append(len(stack))
            elif code in _TUPLE_SIZES:
                items = machine.take(_TUPLE_SIZES[code])
                is_shape = len(items) <= 4 and set(map(type, items)) <= {int}  # too small to need watching
                stack.append(tuple(items) if is_shape else Node("tuple", None, items))
            elif code in _CONSTANTS:
                stack.append(_CONSTANTS[code])
            elif code == "STOP":
                return stack.pop()
            else:
                machine.do(code, argument)
        raise MelbookError(f"{path} has more than the limit of {MAX_OPERATIONS:,} pickle operations.")
    except (ValueError, IndexError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise (damaged(path, "its pickle makes no sense") if stream.read(1) else truncated(path)) from error
