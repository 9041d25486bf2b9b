"""One scan, taken as far as it can be: its checks and its physical fit."""

from msgspec import Struct

from rebarlab.methods import mfl
from rebarlab.result import OUT_OF_RANGE
from rebarlab.scan import Scan
from rebarlab.subject import Specimen
from rebarlab_analysis.mfl.bar_fit import prepare
from rebarlab_analysis.mfl.calibrated import Calibrated, Fitted, Standoff
from rebarlab_analysis.mfl.checks import (
    TURNED_OVER,
    Problem,
    check_bar,
    check_fit,
    check_neighbours,
    check_samples,
    check_traces,
    problem,
)
from rebarlab_analysis.mfl.measurement import Measurement, measure
from rebarlab_analysis.mfl.neighbours import DISTANCES_MM
from rebarlab_analysis.mfl.paper.attributes import Traces
from rebarlab_analysis.mfl.waveforms import waveforms_of

NO_CALIBRATION = problem(
    "no_calibration",
    "There is no calibration. Scan reference specimens whose cover, diameter and steel class are known, "
    "and calibrate on them.",
)


class Examined(Struct, frozen=True, eq=False):
    """It has a `measurement` if the calibration has a physical fit and the scan shows a bar."""

    traces: Traces
    problems: list[Problem]
    standoff: Standoff | None = None
    measurement: Measurement | None = None

    @property
    def fault(self) -> Problem | None:
        return next((one for one in self.problems if one.withholds), None)

    @property
    def may_be_tied(self) -> bool:
        return any(one.flag.code == "second_bar" for one in self.problems)


def is_magnetised(specimen: Specimen, scan: Scan) -> bool:
    """A scan that does not say when it was taken may have come after."""
    since, taken = specimen.magnetised_at, scan.info.ended or scan.info.started
    return since is not None and (taken is None or taken >= since)


def examine(scan: Scan, calibrated: Calibrated | None) -> Examined:
    traces = Traces(waveforms_of(scan))
    found = Examined(traces, [*(calibrated.doubts(scan) if calibrated else [NO_CALIBRATION])])
    found.problems.extend(check_samples(traces.waveforms))
    if calibrated is None or found.fault:
        return found
    standoff = calibrated.standoff(scan)
    if calibrated.fitted is None:
        measurement, trouble = None, check_traces(traces)
    else:
        measurement, trouble = _fit(scan, traces, calibrated.fitted, standoff)
    return Examined(
        traces, [*found.problems, *filter(None, (trouble, standoff.problem))], standoff, measurement
    )


def _fit(
    scan: Scan, traces: Traces, fitted: Fitted, standoff: Standoff
) -> tuple[Measurement | None, Problem | None]:
    settings, crossing = fitted.settings, mfl.Crossing.of(scan.setup)
    beside = False, False
    if crossing and crossing.spacing_mm <= DISTANCES_MM[-1]:
        beside = crossing.bar > 1, crossing.bar < crossing.bars
    readings, start = prepare(traces.waveforms, fitted.rig, standoff.mm, settings.nominal_radius_mm)
    measurement = measure(readings, start, fitted.rig, standoff.sd_mm, beside)
    if measurement.neighbours and measurement.signal_ut_mm * settings.weakest_ut_mm < 0:
        measurement = measure(readings, start, fitted.rig, standoff.sd_mm)  # no neighbour explains that
    if unseen := check_bar(measurement, abs(settings.weakest_ut_mm)):
        return None if unseen.flag.code == "no_bar" else measurement, unseen
    if measurement.signal_ut_mm * settings.weakest_ut_mm < 0:
        return measurement, problem(OUT_OF_RANGE, TURNED_OVER)
    return measurement, check_fit(measurement, settings.limits) or check_neighbours(measurement, any(beside))
