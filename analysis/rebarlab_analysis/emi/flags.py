"""The flags of a strength result."""

import numpy as np

from rebarlab.arrays import BoolArray, FloatArray
from rebarlab.methods.emi import CRUSH_TEST_AGE_H, EARLIEST_CALIBRATION_AGE_H
from rebarlab.result import Flag
from rebarlab_analysis.emi.health import ADVICE, State, has_temperature
from rebarlab_analysis.emi.sweeps import Sweeps

CYLINDER_OUT_OF_RANGE = "cylinder_out_of_range"
CONTRADICTED = "contradicted"
FROST = "frost"
FREEZING_C = 0.0

BASELINE = Flag("baseline", "This is the baseline round. Strengths begin with the next one.")
UNCALIBRATED = Flag(
    "uncalibrated",
    "The model can overrate a weak mix by a factor of two or more, so pass nothing on this estimate. "
    f"Enter a crush test of this pour at about {CRUSH_TEST_AGE_H:g} h: "
    f"it counts from {EARLIEST_CALIBRATION_AGE_H:g} h on, once there are rounds on both sides of it.",
)
TRAINED_ON_POUR = Flag(
    "trained_on_pour",
    "The model was trained on this very pour, so it looks better here than it is. "
    "To judge the model, train it without this pour.",
)
NOT_A_POUR = Flag("not_a_pour", "Strength is worked out for pours only. Record these scans under a pour.")

NOT_IN_OHMS = Flag(
    "not_in_ohms",
    "The instrument was not calibrated, so these values are not in ohms. Calibrate it on a resistor.",
)

# Advice for `out_of_range`, where no strength is given at all.
OTHER_SENSORS = (
    "These spectra are unlike those of the sensors that the model was trained on. "
    "Train a model on pours with this kind of sensor."
)
OTHER_ORIGIN = (
    "A model of measured concrete cannot judge simulated sweeps, nor the other way round. "
    "Choose a model that was trained on sweeps of this origin."
)
OTHER_FREQUENCIES = "Sweep from 10 to 500 kHz, in steps of 5 kHz or less, as the model needs."


def is_frozen(temperatures_c: FloatArray) -> BoolArray:
    return has_temperature(temperatures_c) & (temperatures_c <= FREEZING_C)


def frost_flags(sweeps: Sweeps) -> list[Flag]:
    frozen = is_frozen(sweeps.temperature_c)
    if not frozen.any():
        return []
    coldest = int(np.where(frozen, sweeps.temperature_c, np.inf).argmin())
    found = f"The {sweeps.location(coldest).value} concrete is at {sweeps.temperature_c[coldest]:.1f} °C."
    return [Flag(FROST, f"{found} Frost harms it while it is young: protect it.")]


def sensor_flags(sweeps: Sweeps) -> list[Flag]:
    """One flag for each kind of fault, naming its channels."""
    flags = []
    for state in map(State, np.unique(sweeps.state[sweeps.state != State.GOOD])):
        channels = np.unique(sweeps.channel[sweeps.state == state])
        named = f"Channel{'s' * (len(channels) > 1)} {', '.join(map(str, channels))}"
        flags.append(Flag(state.name.lower(), f"{named} left out: {ADVICE[state]}"))
    return flags
