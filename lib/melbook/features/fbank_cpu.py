"""The quick path for fbanks on a CPU.

A library FFT takes one short frame at a time, and costs more than everything else together. Here a block of frames
lies side by side in memory instead, so that each step of the FFT, and each filter, is one vector operation over all.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numba
import numpy as np
import torch
from torch import Tensor

from melbook.features.fbank_options import FbankOptions, kaldi_filters, kaldi_window

_LANES = 64  # frames per block: 128 KB for the usual FFT of 512
_FRAMES_PER_THREAD = 4000  # fewer are not worth starting a thread for
_compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})


@_compiled
def _window_frame(frame: np.ndarray, window: np.ndarray, emphasis: float, centre: bool, out: np.ndarray) -> None:
    keep, total = np.float32(emphasis), np.float32(0)
    if centre:
        for i in range(len(frame)):
            total += frame[i]
    # Pre-emphasis is linear, so the mean's share of it is one constant.
    offset = total / np.float32(len(frame)) * (np.float32(1) - keep)
    out[0] = (frame[0] - keep * frame[0] - offset) * window[0]
    later, later_window, later_out = frame[1:], window[1:], out[1:]
    for i in range(len(later)):
        later_out[i] = (later[i] - keep * frame[i] - offset) * later_window[i]


@numba.njit(inline="always")
def _butterfly(ur: np.ndarray, ui: np.ndarray, lr: np.ndarray, li: np.ndarray, c: float, s: float) -> None:
    """On the real and imaginary rows of an upper and a lower point. As four arrays, the compiler can vectorise them."""
    for lane in range(len(ur)):
        real, imaginary = c * lr[lane] + s * li[lane], c * li[lane] - s * lr[lane]
        upper_real, upper_imaginary = ur[lane], ui[lane]
        ur[lane], ui[lane] = upper_real + real, upper_imaginary + imaginary
        lr[lane], li[lane] = upper_real - real, upper_imaginary - imaginary


@_compiled
def _transform(block: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> None:
    """A radix-2 FFT down the rows of `(size, real and imaginary, lanes)`, in place, from bit-reversed order."""
    size, span = len(block), 1
    while span < size:
        for pair in range(size // 2):
            k = pair & (span - 1)
            upper, turn = 2 * pair - k, k * (size // span)
            lower = upper + span
            _butterfly(block[upper, 0], block[upper, 1], block[lower, 0], block[lower, 1], cos[turn], sin[turn])
        span += span


@_compiled
def _unpack_power(block: np.ndarray, cos: np.ndarray, sin: np.ndarray, power: np.ndarray) -> None:
    """Four times the power of the real frames whose even and odd samples went in as real and imaginary parts."""
    for k in range(len(block)):
        own, mirror, target, c, s = block[k], block[-k], power[k], cos[k], sin[k]
        for lane in range(_LANES):
            odd_real, odd_imaginary = own[1, lane] + mirror[1, lane], mirror[0, lane] - own[0, lane]
            real = own[0, lane] + mirror[0, lane] + c * odd_real + s * odd_imaginary
            imaginary = own[1, lane] - mirror[1, lane] + c * odd_imaginary - s * odd_real
            target[lane] = real * real + imaginary * imaginary


@_compiled
def _energies(signal: np.ndarray, hop: int, emphasis: float, centre: bool, tables: tuple, out: np.ndarray) -> None:
    window, order, cos, sin, taps, weights = tables
    size, bins = len(order), out.shape[1]
    frames, block = np.zeros((_LANES, 2 * size + 16), np.float32), np.empty((size, 2, _LANES), np.float32)
    power, sums = np.empty((size, _LANES), np.float32), np.empty((bins, _LANES), np.float32)
    for first in range(0, len(out), _LANES):
        count = min(_LANES, len(out) - first)
        for lane in range(count):
            start = (first + lane) * hop
            _window_frame(signal[start : start + len(window)], window, emphasis, centre, frames[lane])
        for k in range(size):
            row = order[k]
            for lane in range(_LANES):
                block[row, 0, lane], block[row, 1, lane] = frames[lane, 2 * k], frames[lane, 2 * k + 1]
        _transform(block, cos, sin)
        _unpack_power(block, cos, sin, power)
        sums[:] = 0
        for tap in range(len(taps)):
            source, target, weight = taps[tap, 0], taps[tap, 1], weights[tap]
            for lane in range(_LANES):
                sums[target, lane] += weight * power[source, lane]
        for lane in range(count):
            result = out[first + lane]
            for band in range(bins):
                result[band] = sums[band, lane]


@lru_cache(maxsize=16)
def _tables(options: FbankOptions, scale: float) -> tuple[np.ndarray, ...]:
    size, filters = options.fft_size // 2, kaldi_filters(options)
    reversed_bits = [int(f"{k:0{size.bit_length() - 1}b}"[::-1], 2) for k in range(size)]
    angles, taps = np.pi * np.arange(size) / size, np.argwhere(filters)
    floats = (kaldi_window(options) * scale, np.cos(angles), np.sin(angles), filters[tuple(taps.T)] / 4)
    window, cos, sin, weights = (each.astype(np.float32) for each in floats)
    return window, np.array(reversed_bits, np.uint64), cos, sin, np.ascontiguousarray(taps, np.uint64), weights


def quick_features(
    signals: Sequence[Tensor], counts: Sequence[int], options: FbankOptions, scale: float, floor: float
) -> list[Tensor]:
    """`(frames, bins)` for each float32 signal. The FFT's size must be a power of two."""
    outputs, tables = [torch.empty(count, options.num_mel_bins) for count in counts], _tables(options, scale)
    pieces = [
        (signal.numpy()[first * options.hop :], output.numpy()[first : first + _FRAMES_PER_THREAD])
        for signal, output in zip(signals, outputs, strict=True)
        for first in range(0, len(output), _FRAMES_PER_THREAD)
    ]

    def work(share: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for samples, out in share:
            _energies(
                samples,
                options.hop,
                float(options.preemphasis_coefficient),
                bool(options.remove_dc_offset),
                tables,
                out,
            )
            if options.use_log_fbank:
                np.log(np.maximum(out, floor, out=out), out=out)

    threads = min(torch.get_num_threads(), sum(counts) // _FRAMES_PER_THREAD)
    if threads < 2:
        work(pieces)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, (pieces[index::threads] for index in range(threads))))
    return outputs
