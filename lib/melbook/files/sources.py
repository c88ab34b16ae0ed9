"""Open anything that holds a file's bytes."""

import base64
import binascii
import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import unquote_to_bytes, urlsplit

from melbook.errors import MelbookError
from melbook.files.reading import open_file

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

MAX_STREAMED_BYTES = 8 << 30
_HELD_IN_MEMORY = 256 << 20
_DATA_URI = re.compile(r"data:(?:[\w.+-]+/[\w.+-]+)?((?:;[^,;]*)*),", re.I)


def is_url(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[A-Za-z][A-Za-z0-9+]+://", source) is not None


def source_name(source: object) -> str:
    """What to call a source in a message. A URL loses its password and query, which may be secrets."""
    if isinstance(source, str) and _DATA_URI.match(source):
        return "the data: URI"
    if is_url(source):
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", str(source))
    if isinstance(source, str | os.PathLike):
        return str(source)
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else f"the {type(source).__name__} object"


def _open_remote(url: str, timeout: float, storage_options: dict[str, Any]) -> Any:
    import fsspec

    scheme, rest = url.split("://", 1)
    scheme = scheme.lower()
    if scheme in ("http", "https"):
        import aiohttp

        patience = aiohttp.ClientTimeout(total=None, sock_connect=timeout, sock_read=timeout)
        options = {"client_kwargs": {"timeout": patience, "trust_env": True}, **storage_options}
        return fsspec.filesystem(scheme, **options), f"{scheme}://{rest}"
    if scheme == "s3":
        limits = {"connect_timeout": timeout, "read_timeout": timeout, "retries": {"max_attempts": 1}}
        try:
            system = fsspec.filesystem("s3", **{"config_kwargs": limits, **storage_options})
        except ImportError as error:
            raise MelbookError("Reading s3:// needs s3fs: pip install s3fs") from error
        system.retries = 2
        return system, rest
    raise MelbookError(f"{source_name(url)}: only http, https, s3, file and data addresses can be read.")


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    """Memory first, then the system's temporary folder, up to a limit."""

    def __init__(self, label: str) -> None:
        super().__init__(_HELD_IN_MEMORY)
        self.label = label

    def write(self, chunk: Any) -> int:
        if self.tell() + len(chunk) > MAX_STREAMED_BYTES:
            raise MelbookError(f"{self.label} is over the limit of {MAX_STREAMED_BYTES >> 30} GiB. Download it.")
        return super().write(chunk)

    def fill_from(self, stream: Any) -> None:
        while chunk := stream.read(1 << 20):
            if isinstance(chunk, str):
                raise MelbookError(f"{self.label} was opened as text. Open it with mode 'rb'.")
            self.write(chunk)

    def fetch(self, url: str, timeout: float, storage_options: dict[str, Any]) -> None:
        try:
            system, path = _open_remote(url, timeout, storage_options)
            if url.lower().startswith("s3"):
                with system.open(path, "rb") as stream:
                    self.fill_from(stream)
            else:
                system.get_file(path, self)
        except MelbookError:
            raise
        except FileNotFoundError:
            raise MelbookError(f"{self.label} is missing: the server has no such file.") from None
        except TimeoutError:
            raise MelbookError(f"{self.label} did not answer within {timeout:g} s.") from None
        except Exception as error:  # each back end has its own family of errors
            status = getattr(error, "status", None)
            cause = f"the server answered {status}" if status else f"{type(error).__name__}: {error}"
            raise MelbookError(f"Cannot fetch {self.label}: {cause.replace(url, self.label)}") from error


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
        from urllib.request import url2pathname

        source = url2pathname(urlsplit(source).path)
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, str) and (header := _DATA_URI.match(source)):
        yield io.BytesIO(_decode_data_uri(header))
    elif isinstance(source, str | os.PathLike) and not is_url(source):
        with open_file(os.path.expanduser(source)) as stream:  # noqa: PTH111
            yield stream
    elif isinstance(source, str) or hasattr(source, "read"):
        with _Spool(source_name(source)) as spool:
            if isinstance(source, str):
                spool.fetch(source, timeout, storage_options or {})
            else:
                spool.fill_from(source)
            spool.seek(0)
            yield spool
    else:
        raise MelbookError(f"A source is a path, URL, bytes or a binary file, not {type(source).__name__}.")
