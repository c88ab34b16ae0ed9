"""Turn Ctrl-C, SIGTERM and a closed terminal into something that a loop can check."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def catching_stop_signals() -> Iterator[list[int]]:
    """Yield a list that gains an item for each SIGINT, SIGTERM or SIGHUP. Off the main thread it stays empty."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if on_main_thread else []
    if numbers and hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # not under nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
