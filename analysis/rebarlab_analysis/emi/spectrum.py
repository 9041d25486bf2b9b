"""What can be read from impedance sweeps alone: change indices and resonances. Frequency is the last axis."""

import numpy as np

from rebarlab.arrays import ComplexArray, FloatArray

STEP_HZ = 5_000.0
FREQUENCIES_HZ = np.arange(10_000.0, 500_001.0, STEP_HZ)
FIRST_RESONANCE_BAND_HZ = (100e3, 300e3)
SECOND_RESONANCE_BAND_HZ = (350e3, 500e3)
_SAME_FREQUENCY_HZ = 1.0
_TINY = 1e-12


def resample(frequencies_hz: FloatArray, impedance_ohm: ComplexArray) -> ComplexArray | None:
    """Sweeps at `FREQUENCIES_HZ`, or None where they are too narrow or too coarse to give them."""
    order = np.argsort(frequencies_hz)
    known_hz = frequencies_hz[order]
    below = np.searchsorted(known_hz, FREQUENCIES_HZ + _SAME_FREQUENCY_HZ) - 1
    above = np.searchsorted(known_hz, FREQUENCIES_HZ - _SAME_FREQUENCY_HZ)
    if below[0] < 0 or above[-1] == len(known_hz):
        return None
    gap_hz = known_hz[above] - known_hz[below]
    if gap_hz.max() > STEP_HZ + _SAME_FREQUENCY_HZ:
        return None
    share = np.divide(FREQUENCIES_HZ - known_hz[below], gap_hz, out=np.zeros_like(gap_hz), where=gap_hz > 0)
    lower, upper = impedance_ohm[..., order[below]], impedance_ohm[..., order[above]]
    return np.asarray(lower * (1 - share) + upper * share)


def rmsd_percent(signal: FloatArray, baseline: FloatArray) -> FloatArray:
    """Root mean square deviation, relative to the baseline's root mean square."""
    return np.asarray(100 * np.linalg.norm(signal - baseline, axis=-1) / np.linalg.norm(baseline, axis=-1))


def mapd_percent(signal: FloatArray, baseline: FloatArray) -> FloatArray:
    """Mean absolute percentage deviation from the baseline."""
    return np.asarray(100 * np.abs((signal - baseline) / baseline).mean(axis=-1))


def correlation_deviation(signal: FloatArray, baseline: FloatArray) -> FloatArray:
    """One minus Pearson's correlation: it sees a change of shape, and ignores gain and offset."""
    signal, baseline = (values - values.mean(axis=-1, keepdims=True) for values in (signal, baseline))
    norms = np.linalg.norm(signal, axis=-1) * np.linalg.norm(baseline, axis=-1)
    return np.asarray(1 - (signal * baseline).sum(axis=-1) / np.maximum(norms, _TINY))


def conductance_s(impedance_ohm: ComplexArray) -> FloatArray:
    return np.asarray(np.maximum(impedance_ohm.real / np.abs(impedance_ohm) ** 2, _TINY))


def capacitance_nf(impedance_ohm: ComplexArray) -> FloatArray:
    """The parallel capacitance at each frequency."""
    return np.asarray(-1e9 * impedance_ohm.imag / np.abs(impedance_ohm) ** 2 / (2 * np.pi * FREQUENCIES_HZ))


def in_band(
    values: FloatArray, band_hz: tuple[float, float], frequencies_hz: FloatArray = FREQUENCIES_HZ
) -> FloatArray:
    return values[..., (band_hz[0] <= frequencies_hz) & (band_hz[1] >= frequencies_hz)]


def resonance_hz(
    conductance: FloatArray, band_hz: tuple[float, float], frequencies_hz: FloatArray = FREQUENCIES_HZ
) -> FloatArray:
    """The centroid of the upper half of the band's conductance.

    A peak splits into several as concrete hardens, and the highest sample would jump between them.
    """
    values = in_band(conductance, band_hz, frequencies_hz)
    halfway = (values.max(axis=-1, keepdims=True) + values.min(axis=-1, keepdims=True)) / 2
    weights = np.maximum(values - halfway, _TINY**2)
    return np.asarray(weights @ in_band(frequencies_hz, band_hz, frequencies_hz) / weights.sum(axis=-1))
