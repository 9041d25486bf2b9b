"""A straight move that speeds up, cruises and slows down."""

import math
from dataclasses import dataclass, replace

Point = tuple[float, ...]


@dataclass(frozen=True)
class Stroke:
    start: Point
    end: Point
    speed_mm_s: float
    acceleration_mm_s2: float
    started_s: float = 0.0

    @property
    def length_mm(self) -> float:
        return math.dist(self.start, self.end)

    @property
    def ends_s(self) -> float:
        peak = self._peak_mm_s
        return self.started_s + (self.length_mm / peak + peak / self.acceleration_mm_s2 if peak else 0.0)

    def speed_at(self, now_s: float) -> float:
        nearest_end_s = min(now_s - self.started_s, self.ends_s - now_s)
        return max(0.0, min(self._peak_mm_s, self.acceleration_mm_s2 * nearest_end_s))

    def position_at(self, now_s: float) -> Point:
        return self._along(self._distance_at(now_s))

    def braked_at(self, now_s: float) -> "Stroke":
        """The same move if it begins to slow down now."""
        return replace(self, end=self._along(self._distance_at(now_s) + self._ramp_mm(self.speed_at(now_s))))

    @property
    def _peak_mm_s(self) -> float:
        return min(self.speed_mm_s, math.sqrt(self.acceleration_mm_s2 * self.length_mm))

    def _ramp_mm(self, speed_mm_s: float) -> float:
        return speed_mm_s**2 / (2 * self.acceleration_mm_s2)

    def _distance_at(self, now_s: float) -> float:
        speed, ramp_s = self.speed_at(now_s), self._peak_mm_s / self.acceleration_mm_s2
        if now_s < self.started_s + ramp_s:
            return self._ramp_mm(speed)
        if now_s > self.ends_s - ramp_s:
            return self.length_mm - self._ramp_mm(speed)
        return speed * (now_s - self.started_s - ramp_s / 2)

    def _along(self, distance_mm: float) -> Point:
        share = distance_mm / self.length_mm if self.length_mm else 0.0
        return tuple(a + share * (b - a) for a, b in zip(self.start, self.end, strict=True))
