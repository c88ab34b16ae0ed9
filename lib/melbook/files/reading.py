"""The one way to read text that people typed or saved."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

from melbook.errors import MelbookError
from melbook.files.writing import PathLike

MAX_TEXT_BYTES = 2 << 30
MAX_NESTING = 100

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_JSON_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xc5\xce-\xd1][\x80-\xbf]|[\xe2-\xe8][\x80-\xbf]{2}")


@contextmanager
def open_file(path: PathLike) -> Iterator[BinaryIO]:
    """Open a local file for reading, or say in plain words why not."""
    try:
        stream = Path(path).open("rb")  # noqa: SIM115
    except FileNotFoundError:
        raise MelbookError(f"{path} is missing: there is no such file.") from None
    except IsADirectoryError:
        raise MelbookError(f"{path} is a folder, not a file.") from None
    except (OSError, ValueError) as error:
        raise MelbookError(f"Cannot read {str(path)[:200]}: {getattr(error, 'strerror', error)}.") from error
    with stream:
        yield stream


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    head = content[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) // 32, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _decode(content: bytes, name: object) -> str:
    encoding = _encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    # Western text has an accent here and there. Long runs of high bytes are some other script.
    is_western = not re.search(rb"[\xc0-\xff][\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", content)
    if encoding == "utf-8" and is_western and not _UTF8_SEQUENCE.search(content):
        return content.removeprefix(codecs.BOM_UTF8).decode("cp1252")
    raise MelbookError(f"{name}, line {line}: this is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def read_text(path: PathLike) -> str:
    """A file in UTF-8, UTF-16, UTF-32 or Windows-1252, with byte-order marks gone and `\\n` for line ends."""
    with open_file(path) as stream:
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise MelbookError(f"{path} is larger than the {MAX_TEXT_BYTES >> 30} GiB limit for a text file.")
        text = _decode(stream.read(), path)
    if "\0" in text:
        raise MelbookError(f"{path} is not a text file. Save it as plain text or CSV.")
    return re.sub(r"\r+\n|\r", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))


def parse_json(text: str, name: object, *, first_line: int = 1, comments: bool = False) -> Any:
    """JSON, optionally with `//` and `/* */` comments and trailing commas. Errors name the line."""
    if comments:
        for noise in (r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)", r",(?=\s*[}\]])"):
            text = re.sub(f"({_JSON_STRING})|{noise}", lambda m: m[1] or "\n" * m[0].count("\n"), text)
    if text.count("[") + text.count("{") > MAX_NESTING:
        brackets = re.sub(_JSON_STRING + r'|[^\[\]{}"]+', "", text)
        if any(depth > MAX_NESTING for depth in accumulate(1 if b in "[{" else -1 for b in brackets)):
            raise MelbookError(f"{name} nests deeper than the limit of {MAX_NESTING} levels.")
    try:
        return json.loads(text)
    except ValueError as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise MelbookError(f"{name}, line {line}: not valid JSON ({getattr(error, 'msg', error)}).") from None


def read_json(path: PathLike, *, comments: bool = False) -> Any:
    return parse_json(read_text(path), path, comments=comments)
