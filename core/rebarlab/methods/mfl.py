"""Magnetic flux leakage: the field across a magnetised bar, in several sensor layers.

X is across the bar, Y along it and Z up. Layer heights count from the lowest layer.
"""

from collections.abc import Sequence

from rebarlab.layout import Axis, Column, Layout
from rebarlab.scan import Setup

METHOD = "mfl"
COMPONENTS = ("x", "y", "z")
LAYER_HEIGHTS_MM = (0.0, 5.0, 10.0)

STANDOFF = "standoff_mm"
"""Condition: the lowest layer's height above the concrete. Absent where it is unknown."""


def layout(layer_heights_mm: Sequence[float] = LAYER_HEIGHTS_MM, extra: Sequence[Column] = ()) -> Layout:
    layers = tuple(str(number + 1) for number in range(len(layer_heights_mm)))
    return Layout(
        along="position",
        signals=("field",),
        columns=(
            Column("position", "mm"),
            Column("field", "uT", ("layer", "component")),
            Column("quality", "", ("layer", "component"), "u1"),
            *extra,
        ),
        axes=(
            Axis("layer", "mm", tuple(layer_heights_mm), layers),
            Axis("component", "", (0, 1, 2), COMPONENTS),
        ),
    )


def waveform_name(layer: int, component: int) -> str:
    """`Bx1` to `Bz3`, from indices that count from 0."""
    return f"B{COMPONENTS[component]}{layer + 1}"


def standoff_mm(setup: Setup) -> float | None:
    value = setup.conditions.get(STANDOFF)
    return None if value is None else float(value)
