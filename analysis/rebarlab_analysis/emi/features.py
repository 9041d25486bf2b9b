"""The model's inputs. They come from a sweep, its baseline, its age and its temperature, and nothing else."""

import numpy as np

from rebarlab.arrays import ComplexArray, FloatArray
from rebarlab_analysis.emi import spectrum
from rebarlab_analysis.emi.sweeps import Sweeps

SAMPLES_PER_BIN = 3
BELOW_RESONANCE_HZ = (50e3, 100e3)
BETWEEN_RESONANCES_HZ = (250e3, 350e3)
# Fresh concrete conducts, and shows as a leak across the sensor at the lowest frequencies.
LEAKAGE_BAND_HZ = (10e3, 30e3)


def views(sweeps: Sweeps) -> list[FloatArray]:
    """Two descriptions of each sweep, each with its change since the baseline."""
    described = [
        (describe(sweeps.impedance_ohm), describe(sweeps.baseline_ohm)) for describe in (landmarks, outline)
    ]
    return [np.hstack([now, now - baseline]) for now, baseline in described]


def conditions(sweeps: Sweeps) -> FloatArray:
    return np.column_stack([np.log(sweeps.age_h), sweeps.temperature_c])


def landmarks(impedance_ohm: ComplexArray) -> FloatArray:
    """Place and sharpness of both resonances, and capacitance and loss away from them."""
    conductance, capacitance = spectrum.conductance_s(impedance_ohm), spectrum.capacitance_nf(impedance_ohm)
    columns = []
    for band in (spectrum.FIRST_RESONANCE_BAND_HZ, spectrum.SECOND_RESONANCE_BAND_HZ):
        columns.append(spectrum.resonance_hz(conductance, band))
        columns.append(np.ptp(np.log(spectrum.in_band(conductance, band)), axis=1))
    for band in (BELOW_RESONANCE_HZ, BETWEEN_RESONANCES_HZ):
        columns.append(spectrum.in_band(capacitance, band).mean(axis=1))
    for band in (LEAKAGE_BAND_HZ, BETWEEN_RESONANCES_HZ):
        columns.append(np.log(spectrum.in_band(conductance, band).mean(axis=1)))
    return np.column_stack(columns)


def outline(impedance_ohm: ComplexArray) -> FloatArray:
    """Log conductance and capacitance in 15 kHz bins."""
    conductance = binned(spectrum.conductance_s(impedance_ohm), SAMPLES_PER_BIN)
    return np.hstack([np.log(conductance), binned(spectrum.capacitance_nf(impedance_ohm), SAMPLES_PER_BIN)])


def binned(values: FloatArray, samples: int) -> FloatArray:
    return np.asarray(values.reshape(len(values), values.shape[1] // samples, samples).mean(axis=2))
