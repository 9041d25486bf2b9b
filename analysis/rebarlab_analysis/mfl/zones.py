"""Rough sets over the bar types.

Scans are indiscernible when the same types fit them, and such a granule is a zone. A table of the
references alone would call a zone certain just because few of them fell in it, so each zone holds every
type that fits it. It also holds any other type whose left-out references really landed there.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from rebarlab_analysis.mfl.bar_model import BarType
from rebarlab_analysis.rough_sets import Approximation, approximate, granules

STRAY_SHARE = 0.1  # a type with less of a zone's references than this is noise, as in variable precision

Zone = frozenset[BarType]
Decision = Callable[[BarType], float | str]


def diameter_of(bar_type: BarType) -> float:
    return (
        int(bar_type.diameter_mm)
        if bar_type.diameter_mm == int(bar_type.diameter_mm)
        else bar_type.diameter_mm
    )


def class_of(bar_type: BarType) -> str:
    return bar_type.steel_class


COVER, DIAMETER, CLASS = "cover_mm", "diameter_mm", "steel_class"
TITLES = {COVER: "Cover", DIAMETER: "Diameter", CLASS: "Class"}
DECISIONS: dict[str, Decision] = {DIAMETER: diameter_of, CLASS: class_of}


class Landing(Struct, frozen=True):
    """Where a left-out reference scan fell. Its `share` is one over its specimen's repeats."""

    specimen: str
    bar_type: BarType
    zone: Zone
    share: float


class Zones:
    def __init__(self, landings: Sequence[Landing]) -> None:
        self.landings = [one for one in landings if one.zone]
        self.specimens: dict[Zone, dict[BarType, float]] = defaultdict(lambda: defaultdict(float))
        for one in self.landings:
            self.specimens[one.zone][one.bar_type] += one.share

    def types_in(self, zone: Zone) -> list[BarType]:
        found = self.specimens.get(zone, {})
        return sorted(zone | {one for one in found if found[one] >= STRAY_SHARE * sum(found.values())})

    def approximations(self, decision: Decision, zones: Sequence[Zone]) -> dict[float | str, Approximation]:
        """Each decision class, approximated over objects that lie in these zones."""
        table = [(zone, decision(one)) for zone in Counter(zones) for one in self.types_in(zone)]
        granule = granules(zone for zone, _ in table)
        row_of = {zone: row for row, (zone, _) in enumerate(table)}
        objects = np.array([row_of[zone] for zone in zones], dtype=np.int64)
        return {
            value: approximate(granule, np.array([decided == value for _, decided in table])).of(objects)
            for value in dict.fromkeys(decided for _, decided in table)
        }

    def possible(self, decision: Decision, zone: Zone) -> tuple[float | str, ...]:
        """The classes whose upper approximation holds the zone. If there is one, so does its lower."""
        return tuple(
            sorted(value for value, one in self.approximations(decision, [zone]).items() if one.upper[0])
        )
