"""Scores on left-out specimens: each is judged by a calibration made from the others."""

from collections.abc import Callable, Sequence

import numpy as np

from rebarlab.result import INTERVAL_LEVEL
from rebarlab_analysis.mfl.bar_model import BarModel, Reference, shares_of
from rebarlab_analysis.mfl.calibrated import Trial
from rebarlab_analysis.mfl.estimate import COVER, estimate
from rebarlab_analysis.mfl.zones import DECISIONS, Landing, Zones


def cross_validate(
    references: Sequence[Reference], nominal_radius_mm: float, scan_done: Callable[[], None]
) -> tuple[list[Trial], list[Landing]]:
    """A trial for each reference, and a landing for each whose type another specimen also has."""
    specimens = dict.fromkeys(one.specimen for one in references)
    models = {
        name: BarModel([one for one in references if one.specimen != name], nominal_radius_mm)
        for name in specimens
    }
    verdicts = [models[one.specimen].judge(one.features) for one in references]
    landings = [
        Landing(one.specimen, one.bar_type, verdict.fitting, float(share))
        for one, verdict, share in zip(references, verdicts, shares_of(references), strict=True)
        if one.bar_type in verdict.chances
    ]
    zones = {name: Zones([one for one in landings if one.specimen != name]) for name in specimens}
    trials = []
    for one, verdict in zip(references, verdicts, strict=True):
        model = models[one.specimen]
        if one.bar_type in verdict.chances:
            found = estimate(one.features, verdict, model, zones[one.specimen])
            cover = found.values[COVER]
            held = {name: of(one.bar_type) in found.values[name].possible for name, of in DECISIONS.items()}
            cover_held = (cover.low or 0) <= one.cover_mm <= (cover.high or 0)
            trials.append(Trial(found.cover_mm, cover_held, verdict.best, held))
        else:
            cover_mm = model.cover_mm(one.features, one.bar_type.diameter_mm)
            below_mm, above_mm = model.cover_error(one.features).interval(INTERVAL_LEVEL)
            trials.append(Trial(cover_mm, below_mm <= one.cover_mm - cover_mm <= above_mm, None, {}))
        scan_done()
    return trials, landings


def score(references: Sequence[Reference], trials: Sequence[Trial]) -> dict[str, float]:
    """Shares run from 0 to 1. Those for diameter and class are absent if no type has two specimens."""
    pairs = list(zip(references, trials, strict=True))
    errors_mm = np.array([trial.cover_mm - one.cover_mm for one, trial in pairs])
    scores = {
        "cover_rmse_mm": np.sqrt(np.mean(errors_mm**2)),
        "cover_worst_mm": np.abs(errors_mm).max(),
        "cover_in_interval": np.mean([trial.cover_held for trial in trials]),
    }
    typed = [(one.bar_type, trial.bar_type, trial.held) for one, trial in pairs if trial.bar_type]
    for name, of in DECISIONS.items() if typed else ():
        label = name.removesuffix("_mm")
        scores[f"{label}_right"] = np.mean([of(true) == of(found) for true, found, _ in typed])
        scores[f"{label}_in_set"] = np.mean([held[name] for _, _, held in typed])
    return {name: round(float(value), 3) for name, value in scores.items()}
