"""Electromechanical impedance: a scan is one round of sweeps, and a point is one sensor's sweep."""

from collections.abc import Sequence

from rebarlab.layout import Axis, Column, Layout
from rebarlab.scan import Setup

METHOD = "emi"

BASELINE = "baseline"
"""Condition: true for the round that later sweeps of the same channels are compared with."""

PLANNED_AGE = "planned_age_h"
"""Condition: the age for which the round was scheduled. Each sweep's true age is a column."""

SAME_ROUND_AGE_RATIO = 1.03
"""A round takes minutes, so ages within this ratio count as one."""

OWN_BASELINE = (
    Column("baseline_resistance", "ohm", ("frequency",)),
    Column("baseline_reactance", "ohm", ("frequency",)),
)
"""Extra columns of imported sweeps that come with their baseline, and so need no baseline round."""


def layout(frequencies_hz: Sequence[float], extra: Sequence[Column] = ()) -> Layout:
    return Layout(
        along="channel",
        signals=("resistance", "reactance"),
        columns=(
            Column("channel", "", dtype="i4"),
            Column("resistance", "ohm", ("frequency",)),
            Column("reactance", "ohm", ("frequency",)),
            Column("quality", "", ("frequency",), "u1"),
            Column("age", "h"),
            Column("temperature", "degC"),
            Column("temperature_quality", "", dtype="u1"),
            *extra,
        ),
        axes=(Axis("frequency", "Hz", tuple(frequencies_hz)),),
    )


def is_baseline(setup: Setup) -> bool:
    return bool(setup.conditions.get(BASELINE))


def age_in_words(age_h: float) -> str:
    return f"{age_h:.3g} h" if age_h < 48 else f"{age_h / 24:.3g} days"
