"""The monitoring half of the simulated bench: what each channel and thermocouple reads as a pour ages."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from rebarlab.arrays import ComplexArray, FloatArray
from rebarlab.digest import digest
from rebarlab.subject import Location, Pour, Sensor
from rebarlab_sim.emi import piezo
from rebarlab_sim.scene import Scene

CHANNELS = 16
SENSORS = (
    *(Sensor(channel, 1, Location.IN_PLACE) for channel in range(1, 5)),
    *(Sensor(channel, 2, Location.CYLINDER) for channel in range(5, 7)),
)
CABLE_F = 100e-12
RELATIVE_NOISE = 1e-3


class Concrete(Protocol):
    def impedance_ohm(
        self, pour: Pour, sensor: Sensor, age_h: float, frequencies_hz: FloatArray
    ) -> ComplexArray: ...

    def temperature_c(self, sensor: Sensor, age_h: float) -> float: ...


class ModelledConcrete:
    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)

    def impedance_ohm(
        self, pour: Pour, sensor: Sensor, age_h: float, frequencies_hz: FloatArray
    ) -> ComplexArray:
        seed, in_place = int(digest(pour.name, sensor.channel), 16), sensor.location is Location.IN_PLACE
        exact = piezo.impedance_ohm(frequencies_hz, age_h, self.temperature_c(sensor, age_h), seed, in_place)
        real, imaginary = self._rng.normal(0, RELATIVE_NOISE, (2, len(exact)))
        return np.asarray(exact * (1 + real + 1j * imaginary))

    def temperature_c(self, sensor: Sensor, age_h: float) -> float:
        return float(piezo.temperature_c(age_h, sensor.location is Location.IN_PLACE))


class Wiring:
    """Joins the sensors of the pours that are being swept to the multiplexer and the thermocouple module."""

    def __init__(self, scene: Scene, concrete: Concrete, closed_channel: Callable[[], int]) -> None:
        self._scene = scene
        self._concrete = concrete
        self._closed_channel = closed_channel

    def impedance_ohm(self, frequencies_hz: FloatArray) -> ComplexArray:
        for pour, sensor, age_h in self._sensors():
            if sensor.channel == self._closed_channel():
                return self._concrete.impedance_ohm(pour, sensor, age_h, frequencies_hz)
        return np.asarray(1 / (2j * np.pi * frequencies_hz * CABLE_F))

    def temperature_c(self, thermocouple: int) -> float:
        for _, sensor, age_h in self._sensors():
            if sensor.thermocouple == thermocouple:
                return self._concrete.temperature_c(sensor, age_h)
        return math.nan

    def _sensors(self) -> Iterator[tuple[Pour, Sensor, float]]:
        for active in self._scene():
            pour = active.subject
            if isinstance(pour, Pour) and pour.cast_at is not None:
                age_h = (active.now - pour.cast_at).total_seconds() / 3600
                yield from ((pour, sensor, age_h) for sensor in pour.sensors)
