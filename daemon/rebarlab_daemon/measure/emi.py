"""Sweeping a piezo sensor."""

import math
from threading import Event

import numpy as np

from rebarlab.layout import Quality
from rebarlab.steps import ReadSweep
from rebarlab_daemon.clock import Clock
from rebarlab_daemon.instruments import Instruments
from rebarlab_daemon.measure.base import Measurements, Point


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


MEASUREMENTS: Measurements = {ReadSweep: _read_sweep}
