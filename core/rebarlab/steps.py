"""The steps that protocols expand to. They describe and do no I/O; the daemon carries them out."""

import math

from msgspec import Struct

from rebarlab.geometry import Position
from rebarlab.hmc5883l import SAMPLE_RATE_HZ
from rebarlab.scan import Moment


class Move(Struct, frozen=True):
    """Go to `target`: straight from `start`, or by way of the clearance height from anywhere else."""

    target: Position
    start: Position | None
    clearance_z_mm: float
    speed_mm_s: float
    travel_speed_mm_s: float

    def legs(self, position: Position, tolerance_mm: float = 0.0) -> list[tuple[Position, float]]:
        """The straight moves from `position`, each with its speed."""
        if position.distance_to(self.target) <= tolerance_mm:
            return []
        if self.start is not None and position.distance_to(self.start) <= tolerance_mm:
            return [(self.target, self.speed_mm_s)]
        height_mm = max(self.clearance_z_mm, position.z_mm, self.target.z_mm)
        return [
            (position.at_height(height_mm), self.travel_speed_mm_s),
            (self.target.at_height(height_mm), self.travel_speed_mm_s),
            (self.target, self.speed_mm_s),
        ]


class Wait(Struct, frozen=True):
    seconds: float


class Prompt(Struct, frozen=True):
    """Wait until the operator has read `text` and says to go on."""

    text: str


class Measure(Struct, frozen=True):
    """A step that gives exactly one point."""

    @property
    def seconds(self) -> float:
        raise NotImplementedError


class ReadField(Measure, frozen=True):
    """Average `samples` readings of every magnetometer layer."""

    position_mm: float
    samples: int
    range_gauss: float
    widen_on_overflow: bool

    @property
    def seconds(self) -> float:
        return self.samples / SAMPLE_RATE_HZ


class Sweep(Struct, frozen=True):
    """A linear frequency sweep. `aperture` runs from 1 (fast) to 5 (precise)."""

    start_hz: float
    stop_hz: float
    points: int
    drive_v: float
    aperture: int

    @property
    def frequencies_hz(self) -> tuple[float, ...]:
        step_hz = (self.stop_hz - self.start_hz) / (self.points - 1)
        return tuple(self.start_hz + index * step_hz for index in range(self.points))

    @property
    def seconds(self) -> float:
        """A rough figure, for estimates and deadlines."""
        return self.points * 0.003 * math.pow(3, self.aperture - 1)


class ReadSweep(Measure, frozen=True):
    """Connect one piezo sensor, sweep it, and read its thermocouple."""

    channel: int
    thermocouple: int | None
    sweep: Sweep
    cast_at: Moment

    @property
    def seconds(self) -> float:
        return self.sweep.seconds


Step = Move | Wait | Prompt | Measure
