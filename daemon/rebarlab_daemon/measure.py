"""Carrying out each kind of measuring step: one function for each, which fills in one point."""

import math
from collections.abc import Callable
from threading import Event
from typing import Any

import numpy as np

from rebarlab.layout import Quality
from rebarlab.steps import Measure, ReadField, ReadSweep
from rebarlab_daemon.clock import Clock
from rebarlab_daemon.instruments import Instruments

Point = dict[str, Any]
"""A value for each column of the scan's layout."""


def _read_field(step: ReadField, instruments: Instruments, clock: Clock, halt: Event) -> Point:
    with instruments.magnetometer.use() as board:
        reading = board.read(step.samples, step.range_gauss, halt, widen=step.widen_on_overflow)
    return {
        "position": step.position_mm,
        "field": reading.field_ut,
        "quality": reading.quality,
        "range": reading.range_gauss,
    }


def _read_sweep(step: ReadSweep, instruments: Instruments, clock: Clock, halt: Event) -> Point:
    with (
        instruments.multiplexer.use() as multiplexer,
        instruments.analyser.use() as analyser,
        multiplexer.connected(step.channel, hold_s=2 * analyser.longest_sweep_s(step.sweep)),
    ):
        age_h = (clock.now() - step.cast_at).total_seconds() / 3600
        impedance_ohm = analyser.sweep(step.sweep)
    temperature_c = math.nan
    if step.thermocouple is not None:
        with instruments.thermocouples.use() as module:
            temperature_c = module.temperature_c(step.thermocouple)
    return {
        "channel": step.channel,
        "resistance": impedance_ohm.real,
        "reactance": impedance_ohm.imag,
        "quality": np.isnan(impedance_ohm) * Quality.OVERFLOW,
        "age": age_h,
        "temperature": temperature_c,
        "temperature_quality": Quality.MISSING if math.isnan(temperature_c) else Quality.GOOD,
    }


MEASUREMENTS: dict[type[Measure], Callable[[Any, Instruments, Clock, Event], Point]] = {
    ReadField: _read_field,
    ReadSweep: _read_sweep,
}
