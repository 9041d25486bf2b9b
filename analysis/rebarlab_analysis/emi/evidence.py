"""The tables and curves that stand behind a strength."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rebarlab.arrays import FloatArray
from rebarlab.result import Cell, Curve, Table, Value
from rebarlab.subject import CrushTest, Location
from rebarlab_analysis.emi import crush, spectrum
from rebarlab_analysis.emi.health import State
from rebarlab_analysis.emi.sweeps import Sweeps

Row = tuple[Cell, ...]


def rounded(number: float, digits: int) -> float | None:
    return round(float(number), digits) if math.isfinite(number) else None


def sensor_rows(sweeps: Sweeps, own_mpa: FloatArray) -> list[Row]:
    resistance, baseline = sweeps.impedance_ohm.real, sweeps.baseline_ohm.real
    with np.errstate(all="ignore"):  # a dead sensor's row is shown too, with blanks
        conductance = spectrum.conductance_s(sweeps.impedance_ohm)
        conductance[np.isin(sweeps.state, (State.SHORTED, State.OPEN))] = np.nan
        numbers = (
            (sweeps.temperature_c, 1),
            (spectrum.rmsd_percent(resistance, baseline), 1),
            (spectrum.mapd_percent(resistance, baseline), 1),
            (spectrum.correlation_deviation(resistance, baseline), 3),
            (spectrum.resonance_hz(conductance, spectrum.FIRST_RESONANCE_BAND_HZ) / 1e3, 1),
            (spectrum.resonance_hz(conductance, spectrum.SECOND_RESONANCE_BAND_HZ) / 1e3, 1),
            (own_mpa, 1),
        )
    return [
        (
            int(sweeps.channel[row]),
            None if sweeps.state[row] == State.UNLISTED else sweeps.location(row).value,
            *(rounded(column[row], digits) for column, digits in numbers),
            State(sweeps.state[row]).label,
        )
        for row in range(len(sweeps))
    ]


def sensor_table(rows: Iterable[Row]) -> Table:
    return Table(
        "Sensors",
        ("Channel", "Location", "°C", "RMSD %", "MAPD %", "CCD", "f1 kHz", "f2 kHz", "MPa", "State"),
        tuple(sorted(rows, key=lambda row: int(row[0] or 0))),
        "RMSD, MAPD and correlation deviation (CCD) compare the resistance with the baseline's. "
        "f1 and f2 are the resonances. MPa is the sensor's own estimate, before any crush test corrects it.",
    )


def strength_curve(location: Location, ages_h: Sequence[float], values: Sequence[Value]) -> Curve:
    return Curve(
        group="strength",
        name=location.value,
        x=tuple(round(age_h, 3) for age_h in ages_h),
        y=tuple(value.value if isinstance(value.value, float) else None for value in values),
        low=tuple(value.low for value in values),
        high=tuple(value.high for value in values),
    )


def crush_table(tests: Iterable[CrushTest], curves: Mapping[Location, Curve]) -> Table:
    rows = []
    for test in crush.merged(tests):
        estimate = low = high = math.nan
        if curve := curves.get(test.location):
            estimate, low, high = (_read_off(curve, y, test.age_h) for y in (curve.y, curve.low, curve.high))
        numbers = (test.strength_mpa, estimate, low, high, estimate - test.strength_mpa)
        use = "check only" if test.check_only else "corrects"
        rows.append((round(test.age_h, 2), test.location.value, *(rounded(n, 1) for n in numbers), use))
    return Table(
        "Crush tests",
        ("Age h", "Location", "Crushed MPa", "Estimate MPa", "Low", "High", "Error", "Use"),
        tuple(rows),
        "The estimate is read off the strength curve. A test that corrects it cannot also check it, "
        "so only the check-only tests show its accuracy.",
    )


def _read_off(curve: Curve, values: Sequence[float | None], age_h: float) -> float:
    return float(crush.along_age(np.array([age_h]), np.array(curve.x), np.array(values, dtype=float))[0])
