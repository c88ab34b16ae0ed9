"""Files on a server: read one as a stream, or keep a copy in the cache. It is imported only when a URL is met."""

import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import requests
from filelock import FileLock
from tqdm.auto import tqdm

from melbook.errors import MelbookError, warn
from melbook.files.commands import pip_install
from melbook.files.places import cache_folder
from melbook.files.sources import source_name
from melbook.files.writing import replace_file, write_error, write_text
from melbook.secrecy import lacks_secret, split_login

MAX_DOWNLOAD_BYTES = 64 << 30
_CHUNK_BYTES = 1 << 16
_RETRIES, _MAX_REQUESTS = 3, 200
_TIMEOUT, _LONGEST_WAIT = 30.0, 120  # in seconds


def _check_has_secret(url: str) -> None:
    if lacks_secret(url):  # it was copied from one of our own files or messages
        raise MelbookError(f"{url} has *** where its password or token was. Give the whole address.")


def _get(url: str, headers: Mapping[str, str], timeout: float) -> requests.Response:
    scheme, login, rest = split_login(url)
    user, _, password = map(unquote_to_bytes, login.partition(":"))
    auth: Any = (user, password) if login else lambda request: request  # with None, .netrc would replace a header
    headers = {"User-Agent": "melbook", "Accept-Encoding": "identity", **headers}  # so that ranges count its own bytes
    return requests.get(scheme + rest, headers=headers, auth=auth, timeout=timeout, stream=True)


def _status(error: Exception) -> int:
    return getattr(getattr(error, "response", None), "status_code", 0) or getattr(error, "status", 0)


def _cause(error: Exception, timeout: float) -> str:
    """In our own words, since those of requests quote the URL's path and query."""
    causes = {
        requests.HTTPError: f"the server answered {_status(error)}",
        requests.Timeout: f"it did not answer within {timeout:g} s",
        requests.exceptions.SSLError: "TLS failed. If it has a private certificate, name that in REQUESTS_CA_BUNDLE",
        requests.exceptions.ChunkedEncodingError: "the connection dropped",
        requests.ConnectionError: "the server cannot be reached",
        requests.RequestException: type(error).__name__,
    }
    return next((cause for kind, cause in causes.items() if isinstance(error, kind)), str(error) or repr(error))


def _through_fsspec(scheme: str, path: str, options: dict[str, Any]) -> Iterator[bytes]:
    import fsspec

    try:
        system = fsspec.filesystem(scheme, **options)
    except ImportError as error:
        package = "s3fs" if scheme == "s3" else "aiohttp"
        raise MelbookError(f"Reading {scheme}:// through fsspec needs {package}: {pip_install(package)}") from error
    system.retries = 2
    with system.open(path, "rb") as stream:
        yield from iter(lambda: stream.read(1 << 20), b"")


def remote_chunks(url: str, timeout: float, options: dict[str, Any]) -> Iterator[bytes]:
    """The bytes at an http(s) or s3 address. `timeout` is for each wait, in seconds."""
    _check_has_secret(url)
    name, scheme = source_name(url), url.partition("://")[0].lower()
    try:
        if scheme == "s3":
            limits = {"connect_timeout": timeout, "read_timeout": timeout, "retries": {"max_attempts": 1}}
            _, login, rest = split_login(url)
            keys = dict(zip(("key", "secret"), map(unquote, login.split(":", 1)), strict=False)) if login else {}
            yield from _through_fsspec(scheme, rest, {"config_kwargs": limits, **keys, **options})
        elif scheme not in ("http", "https"):
            raise MelbookError(f"{name}: only http, https, s3, file and data addresses can be read.")
        elif options.keys() - {"headers"}:  # only fsspec knows its other options; with no blocks, it needs no ranges
            yield from _through_fsspec(scheme, url, {"block_size": 0, **options})
        else:
            with _get(url, options.get("headers") or {}, timeout) as response:
                response.raise_for_status()
                yield from response.iter_content(_CHUNK_BYTES)
    except MelbookError:
        raise
    except Exception as error:  # each back end has its own family of errors
        if _status(error) == 404 or isinstance(error, FileNotFoundError):
            raise MelbookError(f"{name} is missing: the server has no such file.") from None
        raise MelbookError(f"Cannot fetch {name}: {_cause(error, timeout).replace(url, name)}.") from None


def cached_path(url: str) -> Path:
    """Where `url` is kept. The folder comes from the whole URL, since releases reuse file names."""
    name = re.sub(r"[^\w.+-]", "_", unquote(urlsplit(source_name(url)).path.rpartition("/")[2])).strip(".")[-100:]
    return cache_folder("downloads") / hashlib.sha256(url.encode()).hexdigest()[:16] / (name or "file")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _seconds_to(headers: Mapping[str, str], header: str) -> float:
    """From now, by the server's clock, to the date in a header. It is 0 where either cannot be read."""
    with suppress(ValueError, TypeError, OverflowError):
        then, now = (parsedate_to_datetime(headers.get(name, "")) for name in (header, "Date"))
        return (then - now).total_seconds()
    return 0.0


def _validator(response: requests.Response) -> str:
    """What vouches for the very same bytes (RFC 9110, 8.8.1), or '' if there is nothing."""
    if tag := response.headers.get("ETag"):
        return "" if tag.startswith("W/") else tag
    is_settled = _seconds_to(response.headers, "Last-Modified") <= -1  # or it could change again within that second
    return response.headers["Last-Modified"] if is_settled else ""


def _update(url: str, target: Path, partial: Path) -> None:
    """Leave a `target` that is still the server's file. Otherwise remove it, and add what is missing to `partial`."""
    version_file = target.with_name(".version")
    version = version_file.read_text("utf-8") if version_file.exists() else ""
    have = _size(partial) if version else 0
    with _get(url, {"Range": f"bytes={have}-", "If-Range": version} if have else {}, _TIMEOUT) as response:
        is_same, is_part = bool(version) and _validator(response) == version, response.status_code == 206
        span = re.fullmatch(rf"bytes {have}-\d+/(\d+)", response.headers.get("Content-Range", ""))
        # Some servers ignore If-Range, and send a part of whatever they now have.
        if response.status_code == 416 or (is_part and not (span and is_same)):
            partial.unlink(missing_ok=True)
            raise requests.exceptions.ChunkedEncodingError
        response.raise_for_status()
        if response.headers.get("Content-Type", "").lower().startswith("text/html"):
            raise MelbookError(f"{source_name(url)} is an HTML page, not a file. Use the direct download link.")
        have, total = (have, int(span[1])) if span and is_part else (0, response.raw.length_remaining)
        if is_same and target.exists() and total in (None, _size(target)):
            partial.unlink(missing_ok=True)
            return
        target.unlink(missing_ok=True)
        bar = tqdm(desc=target.name, total=total, initial=have, unit="B", unit_scale=True)
        with bar, partial.open("ab" if have else "wb") as file:
            write_text(version_file, _validator(response))
            for chunk in response.iter_content(_CHUNK_BYTES):
                if max(total or 0, file.tell()) > MAX_DOWNLOAD_BYTES:
                    raise MelbookError(f"{source_name(url)} is over the limit of {MAX_DOWNLOAD_BYTES >> 30} GiB.")
                bar.update(file.write(chunk))
    if _size(partial) < (total or 0):
        raise requests.exceptions.ChunkedEncodingError


def _update_with_retries(url: str, target: Path, partial: Path) -> None:
    """Only attempts that gain nothing count as retries."""
    name, failures, most = source_name(url), 0, _size(partial)
    for _ in range(_MAX_REQUESTS):
        try:
            return _update(url, target, partial)
        except requests.RequestException as error:
            cause, status, headers = _cause(error, _TIMEOUT), _status(error), getattr(error.response, "headers", {})
        is_refused = 400 <= status < 500 and status not in (408, 429)
        if target.exists() and not (is_refused and target.with_name(".version").exists()):  # or the user put it there
            return warn(f"{name} cannot be checked for changes: {cause}. The copy at {target} is used.")
        asked = headers.get("Retry-After", "0")
        wait = float(asked) if asked.isdecimal() else _seconds_to(headers, "Retry-After")
        failures, most = (0, _size(partial)) if _size(partial) > most else (failures + 1, most)
        if wait > _LONGEST_WAIT:
            cause += f", and asks to be tried again in {wait / 60:.0f} minutes"
        if is_refused or wait > _LONGEST_WAIT or failures > _RETRIES:
            break
        if wait > 5:
            warn(f"{name} is busy, and asks for a wait of {wait:.0f} s.")
        time.sleep(max(wait, 0.2 * (2**failures - 1)))
    raise MelbookError(f"Cannot download {name}: {cause}. You can fetch it yourself and put it at {target}")


def _has_hash(path: Path, sha256: str) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256.lower()


def download(url: str, *, sha256: str | None = None) -> Path:
    """An up-to-date copy of an http(s) URL in the cache. One that has the wanted `sha256` needs no request."""
    if not url.lower().startswith(("http://", "https://")):
        raise MelbookError(f"{source_name(url)}: only http and https addresses can be downloaded.")
    _check_has_secret(url)
    target = cached_path(url)
    partial = target.with_name(".part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(".lock")):
            if sha256 and target.exists():
                if _has_hash(target, sha256):
                    return target
                target.unlink()
            _update_with_retries(url, target, partial)
            if sha256 and not _has_hash(partial, sha256):
                partial.unlink()
                raise MelbookError(f"{source_name(url)} does not have the SHA-256 {sha256}, so it was not kept.")
            if not target.exists():
                replace_file(partial, target)
    except OSError as error:
        raise write_error(target, error) from error
    return target
