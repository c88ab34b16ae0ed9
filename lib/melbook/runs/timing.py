"""Measure time and memory for the benchmarks."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import cloudpickle
import psutil


def median_seconds(rivals: Mapping[str, Callable[[], Any]], repeats: int = 5) -> dict[str, float]:
    """Each function's median time, after one call to warm up. They take turns, so that drift falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(repeats + 1):
        for name, work in rivals.items():
            began = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def _measure(pickled: bytes) -> tuple[int, int]:
    prepare, work = cloudpickle.loads(pickled)
    if prepare is not None:
        prepare()
    before = psutil.Process().memory_info().rss
    work()
    with open("/proc/self/status") as status:  # noqa: PTH123
        return before, 1024 * int(next(line for line in status if line.startswith("VmHWM")).split()[1])


def peak_bytes(work: Callable[[], Any], prepare: Callable[[], Any] | None = None) -> tuple[int, int]:
    """In a fresh Linux process: the memory in use after the imports and `prepare`, and the most ever in use."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, cloudpickle.dumps((prepare, work))).result()
