"""From a bar's features to its cover, diameter and steel class."""

import math

from msgspec import Struct

from rebarlab.result import INTERVAL_LEVEL, Value
from rebarlab_analysis.mfl.bar_model import BarModel, Verdict
from rebarlab_analysis.mfl.measurement import Features
from rebarlab_analysis.mfl.zones import DECISIONS, Zones

COVER = "cover_mm"


class Estimate(Struct, frozen=True):
    """If no type fits, the values are those of the least unlikely one, and must not be shown."""

    verdict: Verdict
    cover_mm: float
    values: dict[str, Value]


def estimate(features: Features, verdict: Verdict, model: BarModel, zones: Zones) -> Estimate:
    zone = verdict.fitting or frozenset([verdict.best])
    covers_mm = {one: model.cover_mm(features, one.diameter_mm) for one in zones.types_in(zone)}
    chances = {one: verdict.chances.get(one, 0.0) + 1e-12 for one in covers_mm}
    cover_mm = sum(chances[one] * covers_mm[one] for one in covers_mm) / sum(chances.values())
    below_mm, above_mm = model.cover_error(features).interval(INTERVAL_LEVEL)
    sizes = " or ".join(f"{mm:g}" for mm in sorted({one.diameter_mm for one in covers_mm}))
    values = {
        COVER: Value(
            round(cover_mm, 2),
            low=math.floor(100 * (min(covers_mm.values()) + below_mm)) / 100,
            high=math.ceil(100 * (max(covers_mm.values()) + above_mm)) / 100,
            note=f"For a bar of {sizes} mm. One that is 2 mm thicker would have up to 1 mm less cover.",
        )
    }
    among = f"Among the calibrated bar types: {', '.join(map(str, model.types))}."
    for name, decision in DECISIONS.items():
        values[name] = Value(decision(verdict.best), possible=zones.possible(decision, zone), note=among)
    return Estimate(verdict, cover_mm, values)


def withheld(reason: str) -> dict[str, Value]:
    return {name: Value.withheld(reason) for name in (COVER, *DECISIONS)}
