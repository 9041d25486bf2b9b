"""Which reference specimen to make next: the one expected to shrink the boundary region most."""

import itertools

import numpy as np
from msgspec import structs

from rebarlab.result import Table
from rebarlab_analysis.mfl.bar_model import MIN_CHANCE, BarModel, BarType, Reference
from rebarlab_analysis.mfl.calibrated import Fitted
from rebarlab_analysis.mfl.measurement import Features, pool

COVERS = 5
SHOWN = 3


def next_references(fitted: Fitted) -> Table:
    """Each candidate joins the references as the calibration expects it to read, and all are judged again."""
    references, radius_mm = _one_each(fitted.settings.references), fitted.settings.nominal_radius_mm
    model = BarModel(references, radius_mm)
    known_mm = [one.cover_mm for one in references]
    covers_mm = np.unique(np.linspace(min(known_mm), max(known_mm), COVERS).round()).tolist()
    candidates = [
        Reference("", bar_type, cover_mm, _expected(model, references, bar_type, cover_mm))
        for bar_type, cover_mm in itertools.product(model.types, covers_mm)
    ]
    before = _boundary(model, candidates)
    after = {one: _boundary(BarModel([*references, one], radius_mm), candidates) for one in candidates}
    return Table(
        "Next reference",
        ("Bar type", "Cover (mm)", "Boundary now (%)", "With it (%)"),
        tuple(
            (str(one.bar_type), one.cover_mm, round(100 * before, 1), round(100 * after[one], 1))
            for one in sorted(after, key=after.__getitem__)[: SHOWN if len(model.types) > 1 else 0]
        ),
        "The specimens that would shrink the boundary region most, best first. The figures are forecasts "
        "for typical bars of the calibrated types, and no further reference parts two types that read alike.",
    )


def _one_each(references: list[Reference]) -> list[Reference]:
    """The first scan of each specimen, with the mean features of all its repeats."""
    repeats: dict[str, list[Reference]] = {}
    for one in references:
        repeats.setdefault(one.specimen, []).append(one)
    merged = []
    for first, *others in repeats.values():
        features = pool([one.features for one in (first, *others)])
        features = structs.replace(features, covariance=first.features.covariance)
        merged.append(structs.replace(first, features=features))
    return merged


def _expected(model: BarModel, references: list[Reference], bar_type: BarType, cover_mm: float) -> Features:
    nearest = min(references, key=lambda one: (abs(one.cover_mm - cover_mm), one.bar_type != bar_type))
    depth_mm = nearest.features.depth_mm + cover_mm - model.cover_mm(nearest.features, bar_type.diameter_mm)
    strength = model.strength_forecast(bar_type, depth_mm).mean
    features = structs.replace(nearest.features, depth_mm=depth_mm, strength=strength)
    return structs.replace(features, spread=model.spread_forecast(features, bar_type.diameter_mm).mean)


def _boundary(model: BarModel, typical: list[Reference]) -> float:
    """The share of typical bars for which another type stays possible, softened about that threshold."""
    doubts = np.array([1 - model.judge(one.features).chances[one.bar_type] for one in typical])
    return float(np.mean(doubts / (doubts + MIN_CHANCE)))
