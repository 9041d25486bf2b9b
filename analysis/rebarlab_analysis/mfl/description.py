"""What a technician should see about a calibration."""

import numpy as np

from rebarlab.result import INTERVAL_LEVEL, Cell, Chart, Description, Series, Table
from rebarlab_analysis.mfl import contest
from rebarlab_analysis.mfl.calibrated import Calibrated, Fitted, Settings
from rebarlab_analysis.mfl.field_model import Common, Sensor
from rebarlab_analysis.mfl.next_reference import next_references
from rebarlab_analysis.mfl.paper.study import study
from rebarlab_analysis.mfl.validation import cover_errors_mm, score
from rebarlab_analysis.mfl.why import among_references
from rebarlab_analysis.mfl.zones import COVER, DECISIONS, TITLES
from rebarlab_analysis.model_file import ModelFile
from rebarlab_analysis.rough_sets import quality


def describe(model: ModelFile) -> Description:
    calibrated = Calibrated(model)
    settings, fitted = calibrated.settings, calibrated.fitted
    tables = [_methods(settings), Table("Scans not used", ("Scan", "Why"), tuple(settings.unused.items()))]
    charts = [among_references(None, None, calibrated)]
    if fitted:
        tables += [_errors(fitted), next_references(fitted), _types(fitted), _zones(fitted), _quality(fitted)]
        tables.append(_sensors(fitted, settings))
        charts.append(_error_chart(fitted))
    tables += study(calibrated.records)
    return Description(tuple(table for table in tables if table.rows), tuple(charts))


def _methods(settings: Settings) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for name, standing in settings.standings.items():
        if settings.fit is None:
            rows.append((TITLES[name], contest.FIT, 0, None, None, None, "does not explain the scans"))
        for entry in standing.entries:
            outcome = {True: "holds", False: "fails", None: "too few specimens to tell"}[entry.holds]
            error_mm = None if entry.score is None else round(entry.score, 2)
            scores = (error_mm, None) if name == COVER else (None, _percent(entry.score))
            outcome += ": used" if entry == standing.used else ""
            rows.append((TITLES[name], entry.method, entry.specimens, *scores, _percent(entry.held), outcome))
    return Table(
        "Methods",
        ("Value", "Method", "Specimens", "RMSE (mm)", "Right (%)", "Truth inside (%)", "Outcome"),
        tuple(rows),
        "The physical fit and the paper's rules, on specimens that each had not seen. A method holds with a "
        f"cover RMSE of at most {contest.MAX_COVER_RMSE_MM:g} mm, or with {contest.MIN_RIGHT:.0%} right "
        f"(each true value weighs the same), and with the truth inside {contest.MIN_HELD:.0%} of its "
        "intervals or sets. A rule must also beat guessing. The best that holds is used. "
        "If none does, the value is withheld.",
    )


def _error_chart(fitted: Fitted) -> Chart:
    references = fitted.settings.references
    pairs = list(zip(references, cover_errors_mm(references, fitted.settings.trials), strict=True))
    series = (
        Series(
            str(bar_type), tuple(r.cover_mm for r, _ in own), tuple(round(mm, 2) for _, mm in own), "points"
        )
        for bar_type in fitted.model.types
        for own in [[pair for pair in pairs if pair[0].bar_type == bar_type]]
    )
    caption = "The physical fit's cover less the stated one, for each scan with its specimen left out."
    return Chart("Cover errors", "Stated cover (mm)", "Error (mm)", tuple(series), caption)


def _percent(share: float | None) -> Cell:
    return None if share is None else round(100 * share)


def _errors(fitted: Fitted) -> Table:
    references, trials = fitted.settings.references, fitted.settings.trials
    groups: dict[Cell, list[int]] = {}
    for index in sorted(range(len(references)), key=lambda index: references[index].cover_mm):
        groups.setdefault(5 * round(references[index].cover_mm / 5), []).append(index)
    groups["All"] = list(range(len(references)))
    rows = []
    for cover, members in groups.items():
        scores = score([references[index] for index in members], [trials[index] for index in members])
        shares = (scores.get(key) for key in ("cover_in_interval", "diameter_right", "steel_class_right"))
        errors_mm = round(scores["cover_rmse_mm"], 2), round(scores["cover_worst_mm"], 2)
        rows.append((cover, len(members), *errors_mm, *map(_percent, shares)))
    return Table(
        "Errors by cover",
        ("Cover (mm)", "Scans", "RMSE (mm)", "Worst (mm)", "In interval (%)", "Diameter (%)", "Class (%)"),
        tuple(rows),
        "Each specimen was judged by a calibration made without it. Covers are grouped to 5 mm. A specimen "
        "that is the only one of its type counts for the cover alone, with its true diameter.",
    )


def _types(fitted: Fitted) -> Table:
    model = fitted.model
    rows: list[tuple[Cell, ...]] = []
    for bar_type in model.types:
        specimens = {one.specimen for one in fitted.settings.references if one.bar_type == bar_type}
        forecast = model.strength_forecast(bar_type, model.middle_depth_mm)
        signals = np.exp([forecast.mean, *forecast.interval(INTERVAL_LEVEL)])
        rows.append((str(bar_type), len(specimens), *(round(float(one)) for one in signals)))
    return Table(
        "Bar types",
        ("Type", "Specimens", "Signal (uT mm)", "From", "To"),
        tuple(rows),
        f"The signal of nine in ten new bars, with the axis {model.middle_depth_mm:.0f} mm deep.",
    )


def _zones(fitted: Fitted) -> Table:
    zones = fitted.zones
    rows: list[tuple[Cell, ...]] = []
    for zone in sorted(zones.specimens, key=sorted):
        possible = (" or ".join(map(str, zones.possible(of, zone))) for of in DECISIONS.values())
        scans = sum(one.zone == zone for one in zones.landings)
        rows.append((", ".join(map(str, sorted(zone))), scans, *possible))
    return Table(
        "Rough-set zones",
        ("Types that fit", "Scans", "Diameter (mm)", "Class"),
        tuple(rows),
        "Where the left-out reference scans fell. One value is certain; several make a boundary region.",
    )


def _quality(fitted: Fitted) -> Table:
    landed = [one.zone for one in fitted.zones.landings]
    rows: list[tuple[Cell, ...]] = []
    for name, decision in DECISIONS.items() if landed else ():
        classes = fitted.zones.approximations(decision, landed)
        gamma = round(quality(classes.values()), 2)
        for value, one in sorted(classes.items()):
            counts = (int(part.sum()) for part in (one.lower, one.boundary))
            rows.append((TITLES[name], value, *counts, round(one.accuracy, 2), gamma))
    return Table(
        "Rough-set quality",
        ("Parameter", "Value", "Certain", "Boundary", "Alpha", "Gamma"),
        tuple(rows),
        "Alpha is the share of a value's possible scans that are certain. Gamma is the share of all left-out "
        "scans for which the parameter is certain.",
    )


def _sensors(fitted: Fitted, settings: Settings) -> Table:
    sensors = fitted.rig.sensors[:, : Sensor.LEAK_X].copy()
    sensors[:, [Sensor.GAIN_X, Sensor.GAIN_Z, Sensor.SKEW]] *= 100
    sensors[:, Sensor.ROLL] = np.degrees(sensors[:, Sensor.ROLL])
    # Scans show only how the layers differ: a gain or an offset that all share looks like the field's own.
    sensors -= sensors.mean(axis=0)
    height_mm = fitted.rig.common[Common.HEIGHT]
    stated = "above their stated stand-off" if settings.standoffs_mm else "above the surface"
    return Table(
        "Sensor corrections",
        (
            "Layer",
            "Gain X (%)",
            "Gain Z (%)",
            "Offset X (uT)",
            "Offset Z (uT)",
            "Roll (°)",
            "Skew (%)",
            "X (mm)",
            "Z (mm)",
        ),
        tuple((layer + 1, *(row.round(2) + 0.0).tolist()) for layer, row in enumerate(sensors)),
        f"Each layer against the mean of all, for {settings.board}. "
        f"The sensors read as if {round(height_mm, 1) + 0.0:.1f} mm {stated}.",
    )
