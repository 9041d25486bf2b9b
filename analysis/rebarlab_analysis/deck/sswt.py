"""The synchrosqueezed Morlet wavelet transform (Daubechies, Lu and Wu, 2011) of many short traces."""

import math

import numba
import numpy as np
from scipy import fft

from rebarlab.methods.deck import Array

REACH = 4.6  # of the wavelet's spectrum, in standard deviations
LEAST_SIZE = 10 * float(np.finfo(np.float32).eps)
BLOCK_POINTS = 2**15


def sswt(traces: Array, frequencies: Array, mu: float) -> Array:
    """[trace, frequency, sample]. `frequencies` rise geometrically, in cycles per sample.

    Each wavelet passes a narrow band, so its inverse transform is a small matrix product. That also skips
    the padding, which an inverse FFT would work out only to throw away.
    """
    count, samples = traces.shape
    padded = 2 ** (1 + round(math.log2(samples)))
    left = (padded - samples + 1) // 2
    mirrored = np.pad(traces.astype(np.float32), ((0, 0), (left, padded - samples - left)), "reflect")
    spectra = fft.rfft(mirrored)
    radians = 2 * np.pi * fft.rfftfreq(padded)
    waves = np.exp(1j * np.outer(radians, left + np.arange(samples))) / padded
    waves[-1] /= 2  # the Nyquist term is shared with the negative frequencies
    # Rows take a spectrum's real and imaginary parts in turn. Columns are all real parts, then all imaginary.
    basis = np.stack([np.c_[waves.real, waves.imag], np.c_[-waves.imag, waves.real]], axis=1)
    basis = basis.reshape(-1, 2 * samples).astype(np.float32)
    step = math.log(frequencies[1] / frequencies[0])
    filters = [_filters(radians, mu / (2 * np.pi * frequency), mu) for frequency in frequencies]
    squeezed = np.zeros((count, len(frequencies), samples), np.complex64)
    block = max(1, BLOCK_POINTS // samples)
    for first in range(0, count, block):
        some = spectra[first : first + block]
        logs = np.empty((len(some), samples), np.float32)
        for low, high, pair in filters:
            passed = (some[:, None, low:high] * pair).view(np.float32).reshape(2 * len(some), -1)
            parts = (passed @ basis[2 * low : 2 * high]).reshape(len(some), 4, samples)
            _own_frequency(parts, np.float32(1 / (2 * np.pi * frequencies[0])), logs)
            np.log(logs, out=logs)
            _reassign(parts, logs, np.float32(step), squeezed[first : first + block].view(np.float32))
    return squeezed


def _filters(radians: Array, scale: float, mu: float) -> tuple[int, int, Array]:
    """The wavelet's band, and within it the filters of the transform and of its time derivative."""
    low, high = np.searchsorted(radians * scale, (mu - REACH, mu + REACH))
    low = min(low, high - 1)
    band = radians[low:high]
    size = math.sqrt(2 * math.sqrt(math.pi) / (1 + math.exp(-(mu**2)) - 2 * math.exp(-0.75 * mu**2)))
    wavelet = size * (np.exp(-((band * scale - mu) ** 2) / 2) - np.exp(-((band * scale) ** 2 + mu**2) / 2))
    return int(low), int(high), np.array([wavelet, 1j * band * wavelet], np.complex64)


@numba.njit(cache=True, error_model="numpy", fastmath=True)
def _own_frequency(parts: Array, per_radian: np.float32, ratios: Array) -> None:
    """The rate of turn of the phase, as a multiple of the lowest frequency, and at least 1."""
    for trace in range(parts.shape[0]):
        for at in range(parts.shape[2]):
            real, imaginary = parts[trace, 0, at], parts[trace, 1, at]
            turn = abs(parts[trace, 3, at] * real - parts[trace, 2, at] * imaginary)
            power = real * real + imaginary * imaginary + np.float32(1e-30)
            ratios[trace, at] = max(turn * per_radian / power, np.float32(1))


@numba.njit(cache=True, error_model="numpy", fastmath=True)
def _reassign(parts: Array, logs: Array, step: np.float32, squeezed: Array) -> None:
    last, per_step = np.float32(squeezed.shape[1] - 1), np.float32(1) / step
    for trace in range(parts.shape[0]):
        for at in range(parts.shape[2]):
            real, imaginary = parts[trace, 0, at], parts[trace, 1, at]
            if real * real + imaginary * imaginary > np.float32(LEAST_SIZE**2):
                row = np.uint32(min(logs[trace, at] * per_step + np.float32(0.5), last))
                squeezed[trace, row, np.uint32(2 * at)] += real * step
                squeezed[trace, row, np.uint32(2 * at + 1)] += imaginary * step
