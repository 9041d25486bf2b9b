"""Reading the magnetometer board."""

from threading import Event

from rebarlab.steps import ReadField
from rebarlab_daemon.clock import Clock
from rebarlab_daemon.instruments import Instruments
from rebarlab_daemon.measure.base import Measurements, Point


def _read_field(step: ReadField, instruments: Instruments, clock: Clock, halt: Event) -> Point:
    with instruments.magnetometer.use() as board:
        reading = board.read(step.samples, step.range_gauss, halt, widen=step.widen_on_overflow)
    return {
        "position": step.position_mm,
        "field": reading.field_ut,
        "quality": reading.quality,
        "range": reading.range_gauss,
    }


MEASUREMENTS: Measurements = {ReadField: _read_field}
