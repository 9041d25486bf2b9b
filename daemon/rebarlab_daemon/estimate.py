"""How far a job has come, and how long it has left."""

import itertools
import time

from rebarlab.job import Progress
from rebarlab.plan import Plan
from rebarlab_daemon.clock import Clock

# The plan's own figure counts as this many points' worth of evidence about the pace.
_PRIOR_POINTS = 3


class Estimate:
    """Scales the plan's nominal times by the pace at which points have really been arriving."""

    def __init__(self, plan: Plan, clock: Clock) -> None:
        self._left_in_scan_s = list(map(_suffix_sums, plan.step_seconds()))
        self._work_from_s = _suffix_sums([seconds[0] for seconds in self._left_in_scan_s])
        gaps_s = [
            clock.real_seconds(scan.due, later.due) if scan.due and later.due else 0.0
            for scan, later in itertools.pairwise(plan.scans)
        ]
        self._waits_after_s = _suffix_sums(gaps_s)
        self._points_before = [0, *itertools.accumulate(scan.points for scan in plan.scans)]
        self._nominal_s = max(_PRIOR_POINTS * self._work_from_s[0] / self._points_before[-1], 1e-6)
        self._real_s = self._nominal_s / clock.speed
        self._last: tuple[int, float, float] | None = None

    def note_point(self, scan: int, step: int) -> None:
        now, left_s = time.monotonic(), self._left_in_scan_s[scan][step + 1]
        if self._last is not None and self._last[0] == scan:  # not across homing, or a wait between scans
            self._real_s += now - self._last[1]
            self._nominal_s += self._last[2] - left_s
        self._last = scan, now, left_s

    def progress(self, scan: int, next_step: int, points: int) -> Progress:
        work_s = self._left_in_scan_s[scan][next_step] + self._work_from_s[scan + 1]
        seconds_left = work_s * self._real_s / self._nominal_s + self._waits_after_s[scan]
        return Progress(self._points_before[scan] + points, self._points_before[-1], seconds_left)


def _suffix_sums(values: list[float]) -> list[float]:
    return list(itertools.accumulate(reversed(values), initial=0.0))[::-1]
