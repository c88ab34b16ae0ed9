"""Choose a device, and set it up for training."""

import os
import random
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from melbook.errors import MelbookError, check_range, first_few, warn

_ASK_THE_DOCTOR = "`melbook doctor` says how to mend it."


def count_devices(kind: str) -> int:
    """How many torch lists. It lists a GPU that it cannot use, too."""
    if kind == "cuda":
        return torch.cuda.device_count()
    return int(kind == "cpu" or torch.backends.mps.is_available())


def device_fault(device: torch.device) -> str | None:
    """Why torch cannot compute on a device that it lists, or None if it can."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's own run to many lines
            # No product of matrices: that would start cuBLAS before `deterministic` has set it up.
            torch.ones(2, device=device).add(1).sum().item()
    except Exception as error:  # the driver, the runtime and torch each have their own
        return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
    return None


def _first_working_device() -> torch.device:
    names = [f"cuda:{index}" if index else "cuda" for index in range(count_devices("cuda"))]
    chosen, faults = "cpu", []
    for name in names + ["mps"] * count_devices("mps"):
        if (fault := device_fault(torch.device(name))) is None:
            chosen = name
            break
        faults.append(f"{name} ({fault})")
    if faults:
        warn(f"torch cannot use {first_few(faults, 2)}, so the work is done on {chosen}. {_ASK_THE_DOCTOR}")
    return torch.device(chosen)


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Return the torch device for `name`, which is `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.

    `auto` takes the first that works of CUDA, MPS (Apple's GPUs) and the CPU. It is an error to name a device that does
    not work.
    """
    if name == "auto":
        return _first_working_device()
    kind, _, index = str(name).partition(":")
    if not re.fullmatch(r"(cpu|cuda|mps)(:(0|[1-9][0-9]*))?", str(name)):
        raise MelbookError(f"device is {name!r}, but must be auto, cpu, cuda, cuda:N or mps.")
    if int(index or 0) >= (count := count_devices(kind)):
        raise MelbookError(f"device is {name!r}, but torch finds {count} {kind} devices here. Use auto or cpu.")
    if kind != "cpu" and (fault := device_fault(torch.device(name))):
        raise MelbookError(f"device is {name!r}, but torch cannot use it ({fault}). Use auto or cpu. {_ASK_THE_DOCTOR}")
    return torch.device(name)


def _as_current(device: torch.device) -> torch.cuda.device:
    """CUDA's random state, pinned memory and abilities are those of its current device, which is at first cuda:0."""
    return torch.cuda.device(device if device.type == "cuda" else -1)


def seed_everything(seed: int) -> None:
    """Seed Python, NumPy and torch. Call it before building a model, whose first weights are random."""
    check_range("seed", seed, 0, 2**32 - 1)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        with _as_current(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def mixed_precision(device: torch.device, on_cpu: bool = False) -> torch.dtype | None:
    """bfloat16 on a GPU that has it, and float16 on an older one. A CPU that has it uses bfloat16 if `on_cpu`."""
    if device.type == "cuda":
        return torch.bfloat16 if has_bfloat16(device) else torch.float16
    return torch.bfloat16 if on_cpu and has_bfloat16(device) else None


@contextmanager
def training_settings(device: torch.device, threads: int, deterministic: bool) -> Iterator[None]:
    """torch's global switches for the length of a training, put back afterwards. A CPU always repeats itself."""
    with ExitStack() as settings:
        settings.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)  # the order of a sum, and so the last digit, depends on this
        settings.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)  # arithmetic on tiny numbers is many times slower on a CPU
        settings.enter_context(_as_current(device))
        if deterministic and device.type != "cpu" and not torch.are_deterministic_algorithms_enabled():
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            settings.callback(torch.use_deterministic_algorithms, False)
            # A layer with no repeatable kernel still trains, and torch warns of it by name.
            torch.use_deterministic_algorithms(True, warn_only=True)
            settings.enter_context(sdpa_kernel(SDPBackend.MATH))  # fused attention would only warn, too
        yield
