"""A job's sense of time. On a measured bench it is the wall clock; elsewhere waits may be cut short."""

import math
from datetime import UTC, datetime, timedelta

from rebarlab_daemon.bench import Bench


class Clock:
    def __init__(self, bench: Bench) -> None:
        self.speed = bench.speed
        self._longest_wait_s = math.inf if bench.longest_wait_s is None else bench.longest_wait_s
        self._skipped = timedelta()

    @property
    def is_time_lapse(self) -> bool:
        return self.speed != 1 or self._longest_wait_s < math.inf

    def now(self) -> datetime:
        return datetime.now(UTC) + self._skipped

    def real_seconds(self, start: datetime, end: datetime) -> float:
        """How long a wait between scheduled scans really takes."""
        return min(max(0.0, (end - start).total_seconds()) / self.speed, self._longest_wait_s)

    def skip_to(self, moment: datetime) -> None:
        self._skipped += max(timedelta(), moment - self.now())
