"""The quick path for fbanks on a CPU: one pass before the FFT and one after, over blocks that stay in cache."""

from collections.abc import Sequence
from functools import lru_cache

import numba
import numpy as np
import torch
from torch import Tensor

from melbook.features.fbank_options import FbankOptions, kaldi_filters, kaldi_window

_BLOCK_SAMPLES = 1 << 19
_LANES = 16  # filters are padded to a multiple of this, so that their sums need no scalar tail
_compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})


@_compiled
def _window_frames(
    signal: np.ndarray, hop: int, window: np.ndarray, emphasis: float, centre: bool, out: np.ndarray
) -> None:
    size, keep = len(window), np.float32(emphasis)
    for row in range(len(out)):
        frame, target = signal[row * hop : row * hop + size], out[row]
        total = np.float32(0)
        if centre:
            for i in range(size):
                total += frame[i]
        # Pre-emphasis is linear, so the mean's share of it is one constant.
        offset = total / np.float32(size) * (np.float32(1) - keep)
        target[0] = (frame[0] - keep * frame[0] - offset) * window[0]
        later, later_window, later_target = frame[1:], window[1:], target[1:]
        for i in range(size - 1):
            later_target[i] = (later[i] - keep * frame[i] - offset) * later_window[i]


@_compiled
def _apply_filters(spectra: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """`spectra` holds real and imaginary parts in turn. `weights` is `(chunks, _LANES)`; see `_sparse_filters`."""
    power = np.zeros(spectra.shape[1] // 2 + _LANES, np.float32)
    for row in range(len(out)):
        parts, target = spectra[row], out[row]
        for k in range(len(parts) // 2):
            power[k] = parts[2 * k] * parts[2 * k] + parts[2 * k + 1] * parts[2 * k + 1]
        target[:] = 0
        for chunk in range(len(weights)):
            first, total = starts[chunk, 1], np.float32(0)
            for k in range(_LANES):
                total += power[first + numba.uint64(k)] * weights[chunk, k]
            target[starts[chunk, 0]] += total


@lru_cache(maxsize=16)
def _sparse_filters(options: FbankOptions) -> tuple[np.ndarray, np.ndarray]:
    """The filters' non-zero stretches in equal chunks: each chunk's (filter, first bin), and its weights."""
    filters = np.pad(kaldi_filters(options).T, ((0, 0), (0, _LANES)))
    spans = ((index, np.flatnonzero(row)) for index, row in enumerate(filters))
    starts = [(index, first) for index, used in spans if len(used) for first in range(used[0], used[-1] + 1, _LANES)]
    weights = [filters[index, first : first + _LANES] for index, first in starts]
    return np.array(starts, np.uint64).reshape(-1, 2), np.array(weights, np.float32).reshape(-1, _LANES)


def filter_energies(
    signals: Sequence[Tensor], counts: Sequence[int], options: FbankOptions, scale: float
) -> list[Tensor]:
    """`(frames, bins)` power sums for each float32 signal. Short clips share blocks, and long ones span them."""
    window, sparse = (kaldi_window(options) * scale).astype(np.float32), _sparse_filters(options)
    block = torch.zeros(min(max(1, _BLOCK_SAMPLES // options.fft_size), sum(counts)), options.fft_size)
    frames, filled = block.numpy(), 0
    outputs = [torch.empty(count, options.num_mel_bins) for count in counts]
    waiting: list[tuple[int, np.ndarray]] = []

    def flush() -> None:
        spectra = torch.fft.rfft(block[:filled]).numpy().view(np.float32)
        for first, target in waiting:
            _apply_filters(spectra[first : first + len(target)], *sparse, target)
        waiting.clear()

    for signal, output in zip(signals, outputs, strict=True):
        samples, target = signal.numpy(), output.numpy()
        while taken := min(len(target), len(frames) - filled):
            rows = frames[filled : filled + taken]
            _window_frames(
                samples,
                options.hop,
                window,
                float(options.preemphasis_coefficient),
                bool(options.remove_dc_offset),
                rows,
            )
            waiting.append((filled, target[:taken]))
            samples, target, filled = samples[taken * options.hop :], target[taken:], filled + taken
            if filled == len(frames):
                flush()
                filled = 0
    if filled:
        flush()
    return outputs
