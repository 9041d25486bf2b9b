"""Scores on left-out specimens: each is judged by a calibration made from the others."""

from collections.abc import Callable, Sequence

import numpy as np

from rebarlab.result import INTERVAL_LEVEL, Value
from rebarlab_analysis.mfl.bar_model import BarModel, Reference, shares_of
from rebarlab_analysis.mfl.calibrated import Trial
from rebarlab_analysis.mfl.estimate import estimate
from rebarlab_analysis.mfl.zones import COVER, DECISIONS, Landing, Zones


def cross_validate(
    references: Sequence[Reference], nominal_radius_mm: float, scan_done: Callable[[], None]
) -> tuple[list[Trial], list[Landing]]:
    """A trial for each reference, and a landing for each whose type another specimen also has."""
    specimens = dict.fromkeys(one.specimen for one in references)
    models = {
        name: BarModel([one for one in references if one.specimen != name], nominal_radius_mm)
        for name in specimens
    }
    matches = [models[one.specimen].judge(one.features) for one in references]
    landings = [
        Landing(one.specimen, one.bar_type, match.fitting, float(share))
        for one, match, share in zip(references, matches, shares_of(references), strict=True)
        if one.bar_type in match.chances
    ]
    zones = {name: Zones([one for one in landings if one.specimen != name]) for name in specimens}
    trials = []
    for one, match in zip(references, matches, strict=True):
        model = models[one.specimen]
        if one.bar_type in match.chances:
            values = estimate(one.features, match, model, zones[one.specimen]).values
            trials.append({name: Value(v.value, v.low, v.high, v.possible) for name, v in values.items()})
        else:
            cover_mm = model.cover_mm(one.features, one.bar_type.diameter_mm)
            below_mm, above_mm = model.cover_error(one.features).interval(INTERVAL_LEVEL)
            trials.append({COVER: Value(cover_mm, cover_mm + below_mm, cover_mm + above_mm)})
        scan_done()
    return trials, landings


def cover_errors_mm(references: Sequence[Reference], trials: Sequence[Trial]) -> list[float]:
    return [
        float(trial[COVER].value or 0) - one.cover_mm for one, trial in zip(references, trials, strict=True)
    ]


def holds_cover(reference: Reference, trial: Trial) -> bool:
    return (trial[COVER].low or 0) <= reference.cover_mm <= (trial[COVER].high or 0)


def score(references: Sequence[Reference], trials: Sequence[Trial]) -> dict[str, float]:
    """Shares run from 0 to 1. Those for diameter and class are absent if no type has two specimens."""
    errors_mm = np.array(cover_errors_mm(references, trials))
    scores = {
        "cover_rmse_mm": np.sqrt(np.mean(errors_mm**2)),
        "cover_worst_mm": np.abs(errors_mm).max(),
        "cover_in_interval": np.mean(list(map(holds_cover, references, trials))),
    }
    for name, of in DECISIONS.items():
        pairs = [(of(one.bar_type), t[name]) for one, t in zip(references, trials, strict=True) if name in t]
        if pairs:
            label = name.removesuffix("_mm")
            scores[f"{label}_right"] = np.mean([true == found.value for true, found in pairs])
            scores[f"{label}_in_set"] = np.mean([true in found.possible for true, found in pairs])
    return {name: round(float(value), 3) for name, value in scores.items()}
