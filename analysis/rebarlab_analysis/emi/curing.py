"""From single sweeps to a pour's strength at one place and age, using nothing that came later."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct

from rebarlab.arrays import FloatArray, IntArray
from rebarlab.methods.emi import SAME_ROUND_AGE_RATIO
from rebarlab.subject import CrushTest, Location
from rebarlab_analysis.emi import crush
from rebarlab_analysis.emi.coverage import Limits
from rebarlab_analysis.emi.flags import is_frozen
from rebarlab_analysis.emi.sweeps import Sweeps

# Sensors differ by about as much as the weak Purdue mix differs from the sound ones.
SENSORS_TO_SCREEN_A_MIX = 5
# ACI 306: concrete that freezes before about its second day is harmed for good.
HARMED_BY_FROST_UNTIL_H = 48.0
LOOKS_WEAK = (
    "The resonances are low for this age, as in a weak mix, so the strength may be far below the estimate. "
    "Enter a crush test."
)


class Estimate(Struct, frozen=True):
    """`doubts` say why the training does not cover it. `calibrated_by` is the crush test behind it.

    The strength is that of the weakest `spot`, which has `sensors`. Its interval is for the `fewest_sensors`
    of any spot, so that the lower bound holds for them all.
    """

    location: Location
    age_h: float
    strength_mpa: float
    sensors: int
    doubts: tuple[str, ...]
    calibrated_by: CrushTest | None
    spot: str
    fewest_sensors: int
    uncorrected_mpa: float
    own_range_mpa: tuple[float, float]


class Curing:
    """One pour's usable sweeps. `estimate_sweeps` gives their own estimates, and is asked once a row.

    `estimate_warily` knows weak mixes too. It may lower an uncalibrated pour that the screen finds weak.
    `most_mpa` gives the strongest specimen that is believed beside an estimate.
    """

    def __init__(
        self,
        sweeps: Sweeps,
        estimate_sweeps: Callable[[IntArray], FloatArray],
        limits: Limits,
        tests: Iterable[CrushTest],
        spots: Sequence[str],
        estimate_warily: Callable[[IntArray], FloatArray] | None = None,
        most_mpa: Callable[[float], float] = lambda estimate_mpa: math.inf,
    ) -> None:
        self._spots, self._estimate_warily, self._most_mpa = spots, estimate_warily, most_mpa
        self._sweeps, self._estimate_sweeps, self._limits = sweeps, estimate_sweeps, limits
        self._specimens = [test for test in tests if not test.check_only]
        self._doubted: dict[float, dict[CrushTest, str]] = {}
        self._then_mpa: dict[tuple[Location, float, tuple[int, ...]], float] = {}
        is_young = sweeps.in_place & (sweeps.age_h <= HARMED_BY_FROST_UNTIL_H)
        self._young_frosts_h = sweeps.age_h[is_young & is_frozen(sweeps.temperature_c)]
        self._usable = sweeps.usable
        self._rows = {location: np.flatnonzero(self._usable & sweeps.at(location)) for location in Location}
        self._own_mpa = np.full(len(sweeps), np.nan)
        self._offsets_hz = np.full(len(sweeps), np.nan)
        self._offsets_hz[self._usable] = limits.resonance_offsets_hz(sweeps[self._usable])
        self._estimates: dict[tuple[Location, float, float], Estimate] = {}

    def own_mpa(self, rows: IntArray) -> FloatArray:
        """Each sweep's estimate from itself alone, before any correction. NaN where it is not usable."""
        missing = rows[self._usable[rows] & np.isnan(self._own_mpa[rows])]
        if len(missing):
            self._own_mpa[missing] = self._estimate_sweeps(missing)
        return self._own_mpa[rows]

    def estimate(self, row: int) -> Estimate:
        """The strength at the place and age of a usable sweep."""
        location, age_h = self._sweeps.location(row), float(self._sweeps.age_h[row])
        key = (location, age_h, float(self._sweeps.window_h[row, 0]))
        if key not in self._estimates:
            self._estimates[key] = self._of_pool(self._pool(row), location, age_h)
        return self._estimates[key]

    def _of_pool(self, pool: IntArray, location: Location, age_h: float) -> Estimate:
        names = self._spots if location is Location.IN_PLACE and len(self._spots) > 1 else [""]
        own_mpa = self.own_mpa(pool)
        by_spot = {name: own_mpa[self._sweeps.spot[pool] == number] for number, name in enumerate(names)}
        heard = {name: mpa for name, mpa in by_spot.items() if len(mpa)}
        uncorrected_mpa, weakest = min((float(mpa.mean()), name) for name, mpa in heard.items())
        strength_mpa, test = self.corrected(location, age_h, uncorrected_mpa)
        doubts = self._range_doubts(pool) + (() if test else self._mix_doubts(age_h))
        doubts += self._test_doubts(age_h) + self._frost_doubts(location, age_h)
        if LOOKS_WEAK in doubts and self._estimate_warily:
            strength_mpa = min(strength_mpa, float(self._estimate_warily(pool).mean()))
        if silent := [name or "the unnamed spot" for name in names if name not in heard]:
            doubts += (f"No usable sweep comes from {', '.join(silent)}, which may be the weakest place.",)
        return Estimate(
            location=location,
            age_h=age_h,
            strength_mpa=strength_mpa,
            sensors=len(heard[weakest]),
            doubts=doubts,
            calibrated_by=test,
            spot=weakest,
            fewest_sensors=min(map(len, heard.values())),
            uncorrected_mpa=uncorrected_mpa,
            own_range_mpa=(float(own_mpa.min()), float(own_mpa.max())),
        )

    def history(self, location: Location) -> list[Estimate]:
        """One estimate for each round that has a usable sweep at the location."""
        rows = self._rows[location]
        self.own_mpa(rows)
        last_of_round = dict(zip(self._sweeps[rows].rounds().tolist(), rows.tolist(), strict=True))
        return [self.estimate(row) for row in sorted(last_of_round.values())]

    def _pool(self, row: int) -> IntArray:
        """The latest sweep of each sensor at this sweep's location, in its round so far."""
        sweeps = self._sweeps
        rows = self._rows[sweeps.location(row)]
        ages_h = sweeps.age_h[rows]
        recent = rows[(ages_h >= sweeps.window_h[row, 0]) & (ages_h <= sweeps.age_h[row])][::-1]
        return np.asarray(recent[np.unique(sweeps.channel[recent], return_index=True)[1]])

    def corrected(self, location: Location, age_h: float, now_mpa: float) -> tuple[float, CrushTest | None]:
        """The location's latest test governs. A later one from the other location can only lower it."""
        candidates_mpa: list[float] = []
        calibrated_by = None
        for test in sorted(
            self._believed(age_h), key=lambda t: (t.age_h, t.location is location), reverse=True
        ):
            is_own = test.location is location
            if candidates_mpa and not is_own:
                continue
            then_mpa = self._uncorrected_mpa(test.location, test.age_h, age_h)
            if np.isnan(then_mpa):  # no sensor was there to compare with
                then_mpa = self._uncorrected_mpa(location, test.age_h, age_h)
            if np.isnan(then_mpa):
                continue
            candidates_mpa.append(crush.corrected_mpa(test, then_mpa, now_mpa, age_h))
            calibrated_by = calibrated_by or (test if crush.calibrates(test) else None)
            if is_own:
                return min(candidates_mpa), calibrated_by
        return min([now_mpa, *candidates_mpa]), calibrated_by

    def doubted(self, now_h: float) -> dict[CrushTest, str]:
        """The specimens so far that are too strong to believe, each with what it is far above."""
        if now_h not in self._doubted:
            estimates_mpa = {}
            for test in (test for test in self._specimens if test.age_h <= now_h):
                if there := [at for at in (test.location, *Location) if len(self._rows[at])]:
                    # Concrete is no stronger before its first round than in it.
                    age_h = max(test.age_h, float(self._sweeps.age_h[self._rows[there[0]][0]]))
                    estimates_mpa[test] = self._uncorrected_mpa(there[0], age_h, now_h)
            self._doubted[now_h] = crush.too_strong(estimates_mpa, self._most_mpa)
        return self._doubted[now_h]

    def _believed(self, now_h: float) -> list[CrushTest]:
        doubted = self.doubted(now_h)
        return crush.merged(test for test in self._specimens if test.age_h <= now_h and test not in doubted)

    def _test_doubts(self, age_h: float) -> tuple[str, ...]:
        return tuple(
            f"The crush test of {test.strength_mpa:g} MPa at {test.age_h:g} h is far above {other}, and is "
            "not used. Tests are in MPa and hours: mend it, or else mark the odd one check only."
            for test, other in self.doubted(age_h).items()
        )

    def _frost_doubts(self, location: Location, age_h: float) -> tuple[str, ...]:
        """The model leans on age, and cylinders were not in the frost, so neither would show the harm."""
        frosts_h = self._young_frosts_h[self._young_frosts_h <= age_h]
        if location is not Location.IN_PLACE or not len(frosts_h):
            return ()
        tests = filter(crush.calibrates, self._believed(age_h))
        if any(test.location is location and test.age_h > frosts_h.max() for test in tests):
            return ()
        return (
            f"The concrete froze at {frosts_h.max():.0f} h, which may have weakened it for good. "
            "Enter a crush test of in-place concrete from after the thaw.",
        )

    def _uncorrected_mpa(self, location: Location, test_age_h: float, now_h: float) -> float:
        """The model's estimate at a test's age, from the rounds on either side that are past by `now_h`."""
        rows = self._rows[location]
        rows = rows[self._sweeps.age_h[rows] <= now_h]
        ages_h = self._sweeps.age_h[rows]
        around = rows[ages_h <= test_age_h][-1:].tolist()
        if len(later_h := ages_h[ages_h > test_age_h]):
            around.append(rows[ages_h <= later_h[0] * SAME_ROUND_AGE_RATIO][-1])
        if (key := (location, test_age_h, tuple(around))) not in self._then_mpa:
            strengths_mpa = np.array([self.own_mpa(self._pool(row)).mean() for row in around])
            found_mpa = crush.along_age(np.array([test_age_h]), self._sweeps.age_h[around], strengths_mpa)
            self._then_mpa[key] = float(found_mpa[0])
        return self._then_mpa[key]

    def _range_doubts(self, pool: IntArray) -> tuple[str, ...]:
        sweeps, limits = self._sweeps, self._limits
        return tuple(
            f"The model covers {what} of {low:g} to {high:g} {unit}, not {outside[0]:.1f}. "
            "Rely on a crush test."
            for what, unit, values, (low, high) in (
                ("ages", "h", sweeps.age_h[pool], limits.age_h),
                ("temperatures", "°C", sweeps.temperature_c[pool], limits.temperature_c),
                ("baselines at ages", "h", sweeps.baseline_age_h[pool], limits.baseline_age_h),
            )
            if len(outside := values[(values < low) | (values > high)])
        )

    def _mix_doubts(self, age_h: float) -> tuple[str, ...]:
        """Screen the mix on all its sweeps so far. Both locations share it, so both count."""
        so_far = self._usable & (self._sweeps.age_h <= age_h)
        if np.median(self._offsets_hz[so_far]) < self._limits.lowest_resonance_offset_hz:
            return (LOOKS_WEAK,)
        if len(np.unique(self._sweeps.channel[so_far])) < SENSORS_TO_SCREEN_A_MIX:
            return (
                f"With fewer than {SENSORS_TO_SCREEN_A_MIX} working sensors a weak mix can go unnoticed. "
                "Enter a crush test.",
            )
        return ()
