"""What a technician should see about a calibration."""

import numpy as np

from rebarlab.result import INTERVAL_LEVEL, Cell, Table
from rebarlab_analysis.mfl.calibrated import Calibrated
from rebarlab_analysis.mfl.field_model import Common, Sensor
from rebarlab_analysis.mfl.validation import score
from rebarlab_analysis.mfl.zones import DECISIONS
from rebarlab_analysis.model_file import ModelFile
from rebarlab_analysis.rough_sets import quality

DECISION_TITLES = {"diameter_mm": "Diameter", "steel_class": "Class"}


def describe(model: ModelFile) -> tuple[Table, ...]:
    calibrated = Calibrated(model)
    unused = Table("Scans not used", ("Scan", "Why"), tuple(calibrated.settings.unused.items()))
    tables = (
        _errors(calibrated),
        _types(calibrated),
        _zones(calibrated),
        _quality(calibrated),
        _sensors(calibrated),
    )
    return tuple(table for table in (*tables, unused) if table.rows)


def _percent(share: float | None) -> Cell:
    return None if share is None else round(100 * share)


def _errors(calibrated: Calibrated) -> Table:
    references, trials = calibrated.settings.references, calibrated.settings.trials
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
        ("Cover, mm", "Scans", "RMSE, mm", "Worst, mm", "In interval, %", "Diameter, %", "Class, %"),
        tuple(rows),
        "Each specimen was judged by a calibration made without it. Covers are grouped to 5 mm. A specimen "
        "that is the only one of its type counts for the cover alone, with its true diameter.",
    )


def _types(calibrated: Calibrated) -> Table:
    model = calibrated.model
    rows: list[tuple[Cell, ...]] = []
    for bar_type in model.types:
        specimens = {one.specimen for one in calibrated.settings.references if one.bar_type == bar_type}
        forecast = model.strength_forecast(bar_type, model.middle_depth_mm)
        signals = np.exp([forecast.mean, *forecast.interval(INTERVAL_LEVEL)])
        rows.append((str(bar_type), len(specimens), *(round(float(one)) for one in signals)))
    return Table(
        "Bar types",
        ("Type", "Specimens", "Signal, uT mm", "From", "To"),
        tuple(rows),
        f"The signal of nine in ten new bars, with the axis {model.middle_depth_mm:.0f} mm deep.",
    )


def _zones(calibrated: Calibrated) -> Table:
    zones = calibrated.zones
    rows: list[tuple[Cell, ...]] = []
    for zone in sorted(zones.specimens, key=sorted):
        possible = (" or ".join(map(str, zones.possible(of, zone))) for of in DECISIONS.values())
        scans = sum(one.zone == zone for one in zones.landings)
        rows.append((", ".join(map(str, sorted(zone))), scans, *possible))
    return Table(
        "Rough-set zones",
        ("Types that fit", "Scans", "Diameter, mm", "Class"),
        tuple(rows),
        "Where the left-out reference scans fell. One value is certain; several make a boundary region.",
    )


def _quality(calibrated: Calibrated) -> Table:
    landed = [one.zone for one in calibrated.zones.landings]
    rows: list[tuple[Cell, ...]] = []
    for name, decision in DECISIONS.items() if landed else ():
        classes = calibrated.zones.approximations(decision, landed)
        gamma = round(quality(classes.values()), 2)
        for value, one in sorted(classes.items()):
            counts = (int(part.sum()) for part in (one.lower, one.boundary))
            rows.append((DECISION_TITLES[name], value, *counts, round(one.accuracy, 2), gamma))
    return Table(
        "Rough-set quality",
        ("Parameter", "Value", "Certain", "Boundary", "Alpha", "Gamma"),
        tuple(rows),
        "Alpha is the share of a value's possible scans that are certain. Gamma is the share of all left-out "
        "scans for which the parameter is certain.",
    )


def _sensors(calibrated: Calibrated) -> Table:
    sensors = calibrated.rig.sensors[:, : Sensor.LEAK_X].copy()
    sensors[:, [Sensor.GAIN_X, Sensor.GAIN_Z, Sensor.SKEW]] *= 100
    sensors[:, Sensor.ROLL] = np.degrees(sensors[:, Sensor.ROLL])
    # Scans show only how the layers differ: a gain or an offset that all share looks like the field's own.
    sensors -= sensors.mean(axis=0)
    height_mm = calibrated.rig.common[Common.HEIGHT]
    stated = "above their stated stand-off" if calibrated.settings.standoffs_mm else "above the surface"
    return Table(
        "Sensor corrections",
        (
            "Layer",
            "Gain X, %",
            "Gain Z, %",
            "Offset X, uT",
            "Offset Z, uT",
            "Roll, °",
            "Skew, %",
            "X, mm",
            "Z, mm",
        ),
        tuple((layer + 1, *(row.round(2) + 0.0).tolist()) for layer, row in enumerate(sensors)),
        f"Each layer against the mean of all, for {calibrated.settings.board}. "
        f"The sensors read as if {round(height_mm, 1) + 0.0:.1f} mm {stated}.",
    )
