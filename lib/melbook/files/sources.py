"""Open anything that holds a file's bytes."""

import base64
import binascii
import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote_to_bytes, urlsplit

from melbook.errors import MelbookError, warn
from melbook.files.reading import MAX_TEXT_BYTES, decode_text, open_file, read_text
from melbook.files.writing import PathLike, atomic_path, explaining_full_disk
from melbook.secrecy import hide_secrets, split_login

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

MAX_STREAMED_BYTES = 8 << 30
_HELD_IN_MEMORY = 256 << 20
_DATA_URI = re.compile(r"data:(?:[\w.+-]+/[\w.+-]+)?((?:;[^,;]*)*),", re.I)


def is_url(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[A-Za-z][A-Za-z0-9+]+://", source) is not None


def source_name(source: object) -> str:
    """Return a name for a path, URL or stream, to use in a message. A URL's password and query are left out."""
    if isinstance(source, str) and _DATA_URI.match(source):
        return "the data: URI"
    if is_url(source):
        scheme, _, rest = split_login(str(source))
        return hide_secrets(scheme + rest.partition("?")[0])
    if isinstance(source, str | os.PathLike):
        return str(source)
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else f"the {type(source).__name__} object"


def _path_of(file_url: str) -> str:
    from urllib.request import url2pathname  # slow to import

    return url2pathname(urlsplit(file_url).path)


def _chunks(source: Any, timeout: float, options: dict[str, Any]) -> Iterator[bytes]:
    """The bytes of a URL or a file object, up to the limit."""
    name, size = source_name(source), 0
    if isinstance(source, str):
        from melbook.files.remote import remote_chunks

        chunks = remote_chunks(source, timeout, options)
    else:
        chunks = iter(lambda: source.read(1 << 20) or b"", b"")
    for chunk in chunks:
        if isinstance(chunk, str):
            raise MelbookError(f"{name} was opened as text. Open it with mode 'rb'.")
        if (size := size + len(chunk)) > MAX_STREAMED_BYTES:
            raise MelbookError(f"{name} is over the limit of {MAX_STREAMED_BYTES >> 30} GiB. Give a local copy.")
        yield chunk


def _decode_data_uri(header: re.Match[str]) -> bytes:
    payload = unquote_to_bytes(header.string[header.end() :])
    if not header[1].lower().endswith(";base64"):
        return payload
    try:
        return base64.b64decode(b"".join(payload.split()) + b"==", altchars=b"-_")
    except binascii.Error as error:
        raise MelbookError(f"The data: URI is not valid base64: {error}.") from error


@contextmanager
def open_source(
    source: Source, *, timeout: float = 30.0, storage_options: dict[str, Any] | None = None
) -> Iterator[IO[bytes]]:
    """A seekable binary stream at position 0. A caller's file object is read from where it stands, and left open."""
    if isinstance(source, str) and source.lower().startswith("file://"):
        source = _path_of(source)
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, str) and (header := _DATA_URI.match(source)):
        yield io.BytesIO(_decode_data_uri(header))
    elif isinstance(source, str | os.PathLike) and not is_url(source):
        with open_file(os.path.expanduser(source)) as stream:  # noqa: PTH111
            yield stream
    elif isinstance(source, str) or hasattr(source, "read"):
        with explaining_full_disk(), tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY) as spool:
            for chunk in _chunks(source, timeout, storage_options or {}):
                spool.write(chunk)
            spool.seek(0)
            yield spool
    else:
        raise MelbookError(f"A source is a path, URL, bytes or a binary file, not {type(source).__name__}.")


def local_file(source: PathLike, *, sha256: str | None = None) -> Path:
    """A path as it is, or a copy in the cache of what lies at an address, for readers that cannot use a stream."""
    url = str(source)
    if not is_url(source):
        return Path(source).expanduser()
    if url.lower().startswith("file://"):
        return Path(_path_of(url))
    from melbook.files.remote import cached_path, download

    if url.lower().startswith(("http://", "https://")) or sha256:
        return download(url, sha256=sha256)
    with atomic_path(cached_path(url), durable=False) as partial, partial.open("wb") as copy:
        copy.writelines(_chunks(url, 30.0, {}))
    return cached_path(url)


def fetch_text(source: PathLike) -> str:
    """`read_text` of a path or a URL. A text is fetched each time, since people edit them."""
    if not is_url(source):
        return read_text(source)
    name = source_name(source)
    with open_source(source) as stream:
        if stream.seek(0, os.SEEK_END) > MAX_TEXT_BYTES:
            raise MelbookError(f"{name} is larger than the {MAX_TEXT_BYTES >> 30} GiB limit for a text file.")
        stream.seek(0)
        text, note = decode_text(stream.read(), name)
    if re.match(r"\s*<(!doctype html|html)", text, re.I):  # as a sharing link or a login gives
        raise MelbookError(f"{name} is a web page, not a text file. Use the direct link, or save its text as a file.")
    if note:
        warn(note)
    return text
