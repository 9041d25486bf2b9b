"""The results of flux-leakage scans, one by one and for a whole specimen."""

import itertools
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from rebarlab.result import OUT_OF_RANGE, Assessment, Description, ModelCard, Table, Value
from rebarlab.scan import Scan
from rebarlab.subject import Subject
from rebarlab_analysis.analyzer import Analyzer
from rebarlab_analysis.mfl import description, evidence
from rebarlab_analysis.mfl.bar_fit import prepare
from rebarlab_analysis.mfl.calibrated import Calibrated, Standoff
from rebarlab_analysis.mfl.checks import TURNED_OVER, Problem, check_bar, check_fit, check_samples, problem
from rebarlab_analysis.mfl.curve_fit import fit_curve
from rebarlab_analysis.mfl.estimate import COVER, estimate, withheld
from rebarlab_analysis.mfl.measurement import Features, Measurement, measure, pool
from rebarlab_analysis.mfl.waveforms import Waveforms, waveforms_of
from rebarlab_analysis.model_file import ModelFile

DISAGREEMENT_SDS = 4.0
SIGNAL_REPEATABILITY = 0.03  # lifting the magnets and setting them down again

NO_CALIBRATION = problem(
    "no_calibration",
    "There is no calibration. Scan reference specimens whose cover, diameter and steel class are known, "
    "and calibrate on them.",
)


class _Examined(Struct, frozen=True, eq=False):
    """A scan as far as it could be taken. It has a `measurement` if it shows a bar."""

    waveforms: Waveforms
    problems: list[Problem]
    measurement: Measurement | None = None
    standoff: Standoff | None = None


def load(model: ModelFile | None) -> Analyzer:
    return MflAnalyzer(None if model is None else Calibrated(model))


def _first_withholding(problems: Sequence[Problem]) -> Problem | None:
    return next((one for one in problems if one.withholds), None)


def _label(scan: Scan) -> str:
    return scan.info.label or scan.info.source or scan.info.id


class MflAnalyzer:
    """The subject is never read, so that a specimen's known values cannot enter its result."""

    def __init__(self, calibrated: Calibrated | None) -> None:
        self._calibrated = calibrated

    @property
    def card(self) -> ModelCard | None:
        return self._calibrated.card if self._calibrated else None

    def warm_up(self) -> None:
        position_mm = np.arange(32.0)
        fit_curve(position_mm, np.sin(position_mm / 10), bipolar=False)

    def assess_scans(
        self, subject: Subject, scans: Sequence[Scan], wanted: Sequence[Scan]
    ) -> list[Assessment]:
        return [self._assess(scan) for scan in wanted]

    def _examine(self, scan: Scan) -> _Examined:
        waveforms, calibrated = waveforms_of(scan), self._calibrated
        unfit = calibrated.mismatch(scan) if calibrated else NO_CALIBRATION
        problems = [*([unfit] if unfit else []), *check_samples(waveforms)]
        if calibrated is None or _first_withholding(problems):
            return _Examined(waveforms, problems)
        settings, standoff = calibrated.settings, calibrated.standoff(scan)
        readings, start = prepare(waveforms, calibrated.rig, standoff.mm, settings.nominal_radius_mm)
        measurement = measure(readings, start, calibrated.rig, standoff.sd_mm)
        unseen = check_bar(measurement, abs(settings.weakest_ut_mm))
        fault = unseen or check_fit(measurement, settings.limits)
        if measurement.signal_ut_mm * settings.weakest_ut_mm < 0 and not unseen:
            fault = problem(OUT_OF_RANGE, TURNED_OVER)
        problems += [one for one in (fault, standoff.problem) if one]
        has_bar = not (unseen and unseen.flag.code == "no_bar")
        return _Examined(waveforms, problems, measurement if has_bar else None, standoff)

    def _assess(self, scan: Scan) -> Assessment:
        found = self._examine(scan)
        template = self._calibrated.template if self._calibrated else None
        aco, curves = evidence.waveform_evidence(found.waveforms, template, found.measurement)
        fault = _first_withholding(found.problems)
        verdict = Assessment(values=withheld(fault.flag.advice if fault else ""))
        tables = [aco]
        if found.measurement and found.standoff:
            if not fault:
                verdict = self._conclude(found.measurement.features, found.standoff)
            tables.append(evidence.fit_table(found.measurement, trusted=not fault))
            curves += evidence.fit_curves(found.measurement)
        return Assessment(
            values=verdict.values,
            flags=(*(one.flag for one in found.problems), *verdict.flags),
            tables=(*tables, *verdict.tables),
            curves=tuple(curves),
        )

    def _conclude(self, features: Features, standoff: Standoff) -> Assessment:
        """The values of a well-fitted bar, if the calibration covers it."""
        calibrated = self._calibrated
        assert calibrated is not None
        verdict = calibrated.model.judge(features)
        found = estimate(features, verdict, calibrated.model, calibrated.zones)
        lowest_mm, highest_mm = calibrated.card.valid_range[COVER]
        tables: tuple[Table, ...] = ()
        if not lowest_mm <= found.cover_mm <= highest_mm:
            advice = (
                f"The bar lies {'shallower' if found.cover_mm < lowest_mm else 'deeper'} than the calibrated "
                f"covers, {lowest_mm:g} to {highest_mm:g} mm. Add a reference specimen with such a cover."
            )
        else:
            tables = (evidence.zone_table(features, verdict, calibrated),)
            if verdict.fitting:
                values = dict(found.values)
                if standoff.problem and not standoff.is_known:
                    values[COVER] = Value.withheld(standoff.problem.flag.advice)
                return Assessment(values=values, tables=tables)
            advice = (
                "The signal matches none of the calibrated bar types. Check the magnets and look for other "
                "steel close by, or add reference specimens with this type of bar."
            )
        return Assessment(values=withheld(advice), flags=(problem(OUT_OF_RANGE, advice).flag,), tables=tables)

    def assess_subject(
        self, subject: Subject, scans: Sequence[Scan], assessments: Sequence[Assessment]
    ) -> Assessment:
        pairs = list(zip(scans, assessments, strict=True))
        if not pairs:
            return Assessment(values=withheld("The specimen has no complete scan."))
        usable = [pair for pair in pairs if pair[1].values[COVER].value is not None] or [
            pair for pair in pairs if any(value.value is not None for value in pair[1].values.values())
        ]
        flags = {flag.code: flag for _, one in usable or pairs for flag in one.flags}
        repeats = _repeats_table(pairs)
        examined = {scan: self._examine(scan) for scan, _ in usable}
        features = {scan: one.measurement.features for scan, one in examined.items() if one.measurement}
        standoffs = [one.standoff for one in examined.values() if one.standoff]
        if not features:
            return Assessment(values=pairs[-1][1].values, flags=tuple(flags.values()), tables=(repeats,))
        if len(usable) < len(pairs):
            advice = f"{len(pairs) - len(usable)} of {len(pairs)} scans were left out. See their own flags."
            flags["scans_left_out"] = problem("scans_left_out", advice).flag
        clash = self._disagreement(features)
        if clash:
            verdict = Assessment(values=withheld(clash.flag.advice), flags=(clash.flag,))
        else:
            verdict = self._conclude(pool(list(features.values())), standoffs[0])
        return Assessment(
            values=verdict.values, flags=(*flags.values(), *verdict.flags), tables=(repeats, *verdict.tables)
        )

    def _disagreement(self, repeats: dict[Scan, Features]) -> Problem | None:
        assert self._calibrated is not None
        depth_sds_mm = {scan: self._calibrated.model.cover_error(one).sd for scan, one in repeats.items()}
        for (scan, one), (other_scan, other) in itertools.combinations(repeats.items(), 2):
            depth_sd_mm = np.hypot(depth_sds_mm[scan], depth_sds_mm[other_scan])
            signal_sd = np.linalg.norm([one.sd(by_strength=1), other.sd(by_strength=1), SIGNAL_REPEATABILITY])
            apart_mm, apart = abs(one.depth_mm - other.depth_mm), abs(one.strength - other.strength)
            if max(apart_mm / depth_sd_mm, apart / signal_sd) > DISAGREEMENT_SDS:
                first, second = _label(scan), _label(other_scan)
                return problem(
                    "repeats_disagree",
                    f"Scans {first} and {second} differ by {apart_mm:.1f} mm in depth and "
                    f"{np.expm1(apart):.0%} in signal. Check that they are of the same specimen, with the "
                    "right stand-off, and scan again under a new specimen name.",
                )
        return None


def _repeats_table(pairs: Sequence[tuple[Scan, Assessment]]) -> Table:
    rows = tuple(
        (
            _label(scan),
            *(value.value for value in one.values.values()),
            ", ".join(flag.code for flag in one.flags),
        )
        for scan, one in pairs
    )
    caption = (
        "Errors that the repeats share do not average out, so more of them narrow the interval only a little."
    )
    return Table("Repeats", ("Scan", "Cover, mm", "Diameter, mm", "Class", "Flags"), rows, caption)


def describe(model: ModelFile) -> Description:
    return Description(description.describe(model))
