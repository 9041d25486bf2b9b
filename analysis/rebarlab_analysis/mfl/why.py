"""Why a result is what it is: the rule behind each value, and where the scan lies among the references."""

from collections.abc import Mapping, Sequence

import numpy as np

from rebarlab.result import Cell, Chart, Series, Table, Value
from rebarlab_analysis.mfl.bar_model import BarType, Match
from rebarlab_analysis.mfl.calibrated import Calibrated, Fitted
from rebarlab_analysis.mfl.measurement import Features
from rebarlab_analysis.mfl.paper.attributes import Attributes
from rebarlab_analysis.mfl.validation import holds_cover
from rebarlab_analysis.mfl.zones import CLASS, COVER, DECISIONS, DIAMETER, TITLES

NEAR_COVER_MM = 10.0


def rule_table(
    values: Mapping[str, Value],
    attributes: Attributes,
    features: Features | None,
    match: Match | None,
    calibrated: Calibrated,
) -> Table:
    rows: list[tuple[Cell, ...]] = []
    rules = []
    for name, value in values.items():
        standing = calibrated.settings.standings[name]
        if value.value is None or standing.used is None:
            continue
        if standing.uses_fit and calibrated.fitted and features:
            body, marks = _by_fit(name, value, features, match, calibrated.fitted)
        else:
            body, marks = _by_rule(name, value, attributes, calibrated)
        head = f"{value.low:.1f} to {value.high:.1f} mm" if name == COVER else f"{value.value}"
        support = round(100 * sum(marks) / len(calibrated.records.truths))
        confidence = round(100 * sum(marks) / len(marks)) if marks else None
        rules.append(f"{TITLES[name]}: if {body}, then {head}{' mm' if name == DIAMETER else ''}.\n")
        rows.append((TITLES[name], standing.used.method, support, confidence))
    ratios = ", ".join(f"{ratio:.3f}" for ratio in attributes.ratios)
    shift = f"{attributes.shift_mm:.1f} mm" if np.isfinite(attributes.shift_mm) else "beyond the scan"
    return Table(
        "Why",
        ("Value", "Method", "Support (%)", "Confidence (%)"),
        tuple(rows),
        f"{''.join(rules)}"
        "Confidence is how often the rule was right for reference scans like this one, left out for the "
        "physical fit. Support is those right cases as a share of all. The features of the paper's rules: "
        f"amplitude ratios {ratios}; peak shift {shift}; Bx offset {attributes.offset_ut:.1f} uT.",
    )


def _by_fit(
    name: str, value: Value, features: Features, match: Match | None, fitted: Fitted
) -> tuple[str, list[bool]]:
    """The rule's condition, and whether it held for each reference scan that meets it."""
    if name == COVER or match is None:
        pairs = zip(fitted.settings.references, fitted.settings.trials, strict=True)
        marks = [
            holds_cover(one, trial)
            for one, trial in pairs
            if abs(one.features.depth_mm - features.depth_mm) <= NEAR_COVER_MM
        ]
        return f"the bar's axis lies {features.depth_mm:.1f} mm deep", marks
    landed = [one for one in fitted.zones.landings if one.zone == match.fitting]
    body = f"signal and spread fit {' or '.join(map(str, sorted(match.fitting)))}"
    return body, [DECISIONS[name](one.bar_type) == value.value for one in landed]


def _by_rule(
    name: str, value: Value, attributes: Attributes, calibrated: Calibrated
) -> tuple[str, list[bool]]:
    rules, records = calibrated.settings.rules, calibrated.records
    if name == CLASS:
        classes = rules.classes_at(attributes.offset_ut).elements()
        return f"the Bx offset is {attributes.offset_ut:.1f} uT", [one == value.value for one in classes]
    if name == DIAMETER:
        pairs = zip(records.shifts_mm[:, -1].tolist(), records.diameter_mm.tolist(), strict=True)
        marks = [true == value.value for shift, true in pairs if rules.diameter(shift).value == value.value]
        return f"the Bx peak shifts by {attributes.shift_mm:.1f} mm a layer", marks
    near = (
        np.abs(np.array([one.cover_mm for one in records.truths]) - float(value.value or 0)) <= NEAR_COVER_MM
    )
    found_mm = rules.law.distance_from_ratios(records.ratios[near], records.heights_mm)
    within = np.abs(found_mm - records.distance_mm[near]) <= (value.high or 0) - float(value.value or 0)
    return f"the amplitude ratios are {', '.join(f'{one:.3f}' for one in attributes.ratios)}", within.tolist()


def among_references(
    attributes: Attributes | None, features: Features | None, calibrated: Calibrated
) -> Chart:
    """In the physical fit's features if the calibration has one. Without `attributes` there is no mark."""
    truths, mark = calibrated.records.truths, None
    if calibrated.fitted:
        places = [_place(one.features) for one in calibrated.fitted.settings.references]
        mark = _place(features) if features else None
        titles = "Depth of the bar's axis (mm)", "Signal (uT mm)"
    else:
        places = list(zip(calibrated.records.shifts_mm[:, -1], calibrated.records.offset_ut, strict=True))
        mark = (attributes.shift_mm, attributes.offset_ut) if attributes else None
        titles = "Shift of the Bx peak (mm)", "Offset of Bx (uT)"
    specimens: dict[BarType, dict[str, list[tuple[float, float]]]] = {}
    for truth, place in zip(truths, places, strict=True):
        if np.isfinite(place).all():
            specimens.setdefault(truth.bar_type, {}).setdefault(truth.specimen, []).append(place)
    series = [
        Series(str(bar_type), *_columns([np.mean(one, axis=0).tolist() for one in own.values()]), "points")
        for bar_type, own in sorted(specimens.items())
    ]
    if mark and np.isfinite(mark).all():
        series.append(Series("This bar", *_columns([mark]), "mark"))
    return Chart("Among the references", *titles, tuple(series), "Each point is one reference specimen.")


def _place(features: Features) -> tuple[float, float]:
    return features.depth_mm, float(np.exp(features.strength))


def _columns(places: Sequence[Sequence[float]]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    x, y = np.round(places, 1).T.tolist()
    return tuple(x), tuple(y)
