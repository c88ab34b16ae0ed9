"""A server on loopback in this process, and a count of the sentences that it has spoken."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from melbook.speech.serving.access import Access
from melbook.speech.serving.server import listen, serve
from melbook.speech.serving.service import Service


@contextmanager
def served(voices, access=None):
    """Whatever `access` says of its host, the sockets are on loopback."""
    service, started = Service(voices), Future()
    http, wyoming = (listen("127.0.0.1", 0, "port") for _ in range(2))
    port, wyoming_port = (each[0].getsockname()[1] for each in (http, wyoming))

    async def run():
        started.set_result((asyncio.get_running_loop(), asyncio.current_task()))
        with suppress(asyncio.CancelledError):
            await serve(service, access or Access(), Path("phrases.txt"), http, wyoming)

    thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
    thread.start()
    loop, task = started.result(60)
    try:
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", port=port, wyoming_port=wyoming_port, service=service)
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join(60)
    assert not thread.is_alive(), "the server did not stop"


class Gate:
    """Lets a voice speak only as many sentences as it has been allowed, and notes the length of each."""

    def __init__(self, voice, monkeypatch):
        self.begun, self._permits, synthesise = [], threading.Semaphore(0), voice.model.synthesise

        def gated(sentences, **options):
            self.begun.append(len(sentences[0]))
            assert self._permits.acquire(timeout=60)
            return synthesise(sentences, **options)

        monkeypatch.setattr(voice.model, "synthesise", gated)

    def allow(self, sentences=1000):
        self._permits.release(sentences)
