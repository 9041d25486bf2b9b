"""Score the whole analysis on pours that it has not seen."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, structs

from rebarlab.archive import Archive
from rebarlab.arrays import BoolArray, FloatArray
from rebarlab.methods.emi import CRUSH_TEST_AGE_H
from rebarlab.result import Cell, Table
from rebarlab.subject import CrushTest, Location
from rebarlab_analysis.analyzer import Analyzer
from rebarlab_analysis.emi import crush, regression
from rebarlab_analysis.emi.analyzer import CYLINDER_STRENGTH, STRENGTH, load
from rebarlab_analysis.emi.evidence import OWN_STRENGTH, rounded
from rebarlab_analysis.emi.sweeps import gather
from rebarlab_analysis.emi.training import MIN_POURS, Fit, LabelledPour, Progress, labelled_pours, train_on

FIRST_DAY_H = 27.0
ALL_POURS = "All pours"


class Outcome(Struct, frozen=True, eq=False):
    """What a user would be told at each sweep whose true strength is known. NaN where nothing is given."""

    age_h: FloatArray
    truth_mpa: FloatArray
    strength_mpa: FloatArray
    low_mpa: FloatArray
    high_mpa: FloatArray
    own_mpa: FloatArray

    def where(self, rows: BoolArray) -> "Outcome":
        return Outcome(*(column[rows] for column in structs.astuple(self)))


class Scores(Struct, frozen=True):
    """Errors count every sweep that has a strength, flagged or not. Shares are of all sweeps."""

    sweeps: int
    mae_mpa: float
    bias_mpa: float
    one_sensor_mae_mpa: float
    no_bound_percent: float
    too_high_percent: float
    inside_percent: float  # of the intervals that were given
    width_mpa: float


class Trial(Struct, frozen=True, eq=False):
    """One pour, judged by a model of the others: with no crush test, and after one at about 24 h."""

    analyzer: Analyzer
    plain: Outcome
    corrected: Outcome


def evaluate(
    data: Archive, *, progress: Progress | None = None, fit: Fit = regression.fit
) -> tuple[Table, ...]:
    return tables(leave_each_out(data, progress=progress, fit=fit))


def leave_each_out(
    data: Archive, *, progress: Progress | None = None, fit: Fit = regression.fit
) -> dict[str, Trial]:
    """Members, limits and intervals are all chosen again without the pour that they are tried on."""
    pours = labelled_pours(data, MIN_POURS + 1)
    trials = {}
    for done, pour in enumerate(pours, start=1):
        others = [other for other in pours if other is not pour]
        analyzer = load(train_on(others, name=f"without {pour.pour.name}", fit=fit))
        tests = crush.first_day_tests(pour.pour)
        trials[pour.pour.name] = Trial(analyzer, outcome(analyzer, pour), outcome(analyzer, pour, tests))
        if progress:
            progress(done, len(pours))
    return trials


def outcome(analyzer: Analyzer, pour: LabelledPour, tests: Sequence[CrushTest] | None = None) -> Outcome:
    """The analyzer sees no crush test but `tests`. If they are given, only later rounds are scored."""
    subject = structs.replace(pour.pour, crush_tests=tuple(tests or ()))
    assessments = analyzer.assess_scans(subject, pour.scans, pour.scans)
    sweeps = gather(pour.pour, pour.scans)
    truth_mpa = crush.labels_mpa(pour.pour, sweeps)
    scored = np.isfinite(truth_mpa) & ~sweeps.is_baseline
    if tests is not None:
        scored &= crush.later_than(tests, sweeps)
    told = []
    for row in np.flatnonzero(scored).tolist():
        assessment = assessments[sweeps.scan[row]]
        value = assessment.values[STRENGTH]
        if sweeps.location(row) is Location.CYLINDER:
            value = assessment.values.get(CYLINDER_STRENGTH, value)
        sensors = assessment.tables[0]
        line = next(line for line in sensors.rows if line[0] == sweeps.channel[row])
        told.append((value.value, value.low, value.high, line[sensors.columns.index(OWN_STRENGTH)]))
    return Outcome(sweeps.age_h[scored], truth_mpa[scored], *np.array(told, dtype=float).reshape(-1, 4).T)


def score(*outcomes: Outcome) -> Scores:
    told = Outcome(*(np.concatenate(parts) for parts in zip(*map(structs.astuple, outcomes), strict=True)))
    bounded = told.where(np.isfinite(told.low_mpa))
    inside = (bounded.low_mpa <= bounded.truth_mpa) & (bounded.truth_mpa <= bounded.high_mpa)
    return Scores(
        sweeps=len(told.age_h),
        mae_mpa=_mean(np.abs(told.strength_mpa - told.truth_mpa)),
        bias_mpa=_mean(told.strength_mpa - told.truth_mpa),
        one_sensor_mae_mpa=_mean(np.abs(told.own_mpa - told.truth_mpa)),
        no_bound_percent=100 * _mean(np.isnan(told.low_mpa)),
        too_high_percent=100 * _mean(told.low_mpa > told.truth_mpa),
        inside_percent=100 * _mean(inside),
        width_mpa=_mean(bounded.high_mpa - bounded.low_mpa),
    )


def tables(trials: dict[str, Trial]) -> tuple[Table, ...]:
    plain = {name: trial.plain for name, trial in trials.items()}
    return (
        _table(
            "Each pour left out",
            plain,
            "MAE, bias and width are in MPa, and count flagged estimates too. 'One sensor' is the MAE of the "
            "sensors' own, uncorrected estimates. 'Too high' is the share whose lower bound is above "
            "the crush tests. 'Inside' is the share of the intervals that hold them.",
        ),
        _table(
            f"Ages past {FIRST_DAY_H:g} h",
            {name: told.where(told.age_h > FIRST_DAY_H) for name, told in plain.items()},
            "The same estimates without the first day, whose many small strengths flatter the error.",
        ),
        _table(
            "After one crush test",
            {name: trial.corrected for name, trial in trials.items()},
            f"Each location's test nearest {CRUSH_TEST_AGE_H:g} h is entered. Later rounds count.",
        ),
    )


def _table(title: str, outcomes: dict[str, Outcome], caption: str) -> Table:
    def row(name: str, scores: Scores) -> tuple[Cell, ...]:
        count, *figures = structs.astuple(scores)
        return (name, count, *map(rounded, figures, (2, 2, 2, 1, 1, 1, 1)))

    rows = [row(name, score(told)) for name, told in outcomes.items()]
    columns = ("Pour", "Sweeps", "MAE", "Bias", "One sensor", "No bound %", "Too high %", "Inside %", "Width")
    return Table(title, columns, (*rows, row(ALL_POURS, score(*outcomes.values()))), caption)


def _mean(values: FloatArray | BoolArray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan
