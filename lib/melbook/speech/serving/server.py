"""Open the ports, and answer on them until stopped."""

import asyncio
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets

from melbook.errors import MelbookError
from melbook.speech.serving import web, wyoming
from melbook.speech.serving.access import Access
from melbook.speech.serving.service import MAX_REQUESTS, PATIENCE_SECONDS, Service

MAX_BODY_BYTES = 2 << 20


def listen(host: str, port: int, option: str) -> list[socket.socket]:
    """A socket for each address of `host`. `option` is the one that gave the port."""
    try:
        return bind_sockets(port, host)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise MelbookError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another {option} or host."
        ) from None


async def serve(
    service: Service,
    access: Access,
    phrases: Path,
    http_sockets: Sequence[socket.socket],
    wyoming_sockets: Sequence[socket.socket],
) -> None:
    """Run until cancelled."""
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_REQUESTS))  # a request's thread waits for most of its life
    http = HTTPServer(
        web.application(service, access, phrases),
        max_body_size=MAX_BODY_BYTES,
        idle_connection_timeout=PATIENCE_SECONDS,
        body_timeout=PATIENCE_SECONDS,
    )
    http.add_sockets(http_sockets)
    servers = [await loop.create_server(partial(wyoming.protocol, service), sock=each) for each in wyoming_sockets]
    try:
        await loop.create_future()
    finally:
        for server in servers:
            server.close()
        http.stop()
        await http.close_all_connections()
