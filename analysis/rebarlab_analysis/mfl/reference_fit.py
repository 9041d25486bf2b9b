"""The physical fit of the references: the rig, each scan as a stranger, and the left-out trials."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct, structs

from rebarlab.errors import InputError
from rebarlab_analysis.mfl import rig_fit
from rebarlab_analysis.mfl.bar_fit import Diagnosis, prepare
from rebarlab_analysis.mfl.bar_model import Reference
from rebarlab_analysis.mfl.calibrated import FitSettings, Trial
from rebarlab_analysis.mfl.checks import TURNED_OVER, USUAL_LIMITS, check_bar, check_fit
from rebarlab_analysis.mfl.field_model import Rig
from rebarlab_analysis.mfl.measurement import Measurement, measure
from rebarlab_analysis.mfl.references import Candidate, known_scan, require_enough
from rebarlab_analysis.mfl.validation import cover_errors_mm, cross_validate
from rebarlab_analysis.mfl.waveforms import waveforms_of
from rebarlab_analysis.mfl.zones import COVER

GROSS_ERROR_MM = 3.0
GROSS_ERROR_MEDIANS = 6.0
WORST_MISFIT = 10.0
STEPS_PER_SCAN = rig_fit.ROUNDS + 2


class UnexplainedError(InputError):
    """The physical model explains too few of the references."""


class ReferenceFit(Struct, frozen=True, eq=False):
    rig: Rig
    settings: FitSettings
    measured: dict[Candidate, Measurement]
    unused: dict[str, str]


def fit_references(candidates: list[Candidate], scan_done: Callable[[], None]) -> ReferenceFit:
    radius_mm = float(np.mean([one.diameter_mm / 2 for one in sorted({c.bar_type for c in candidates})]))
    rig, measured, unused = _fit_until_sound(candidates, radius_mm, scan_done)
    known = [Reference(c.specimen, c.bar_type, c.cover_mm, m.features) for c, m in measured.items()]
    trials, landings = cross_validate(known, radius_mm, scan_done)
    _require_credible_covers(known, trials)
    settings = FitSettings(
        nominal_radius_mm=radius_mm,
        weakest_ut_mm=min((one.signal_ut_mm for one in measured.values()), key=abs),
        limits=_limits(list(measured.values()), percentile=90, margin=1.0),
        references=known,
        trials=trials,
        landings=landings,
    )
    return ReferenceFit(rig, settings, measured, unused)


def _fit_until_sound(
    candidates: list[Candidate], radius_mm: float, scan_done: Callable[[], None]
) -> tuple[Rig, dict[Candidate, Measurement], dict[str, str]]:
    """Fit the rig, measure each scan as a stranger, and fit again without those that prove unusable."""
    scans, unused = {one: known_scan(one) for one in candidates}, dict[str, str]()
    while True:
        fitted = rig_fit.fit_rig(list(scans.values()), scan_done)
        measured = {}
        for one, scan in scans.items():
            rig, standoff_mm = fitted.without[one.specimen], scan.readings.geometry.standoff_mm
            measured[one] = measure(*prepare(waveforms_of(one.scan), rig, standoff_mm, radius_mm), rig)
            scan_done()
        faults = _faults(measured)
        if not faults:
            return fitted.rig, measured, unused
        unused |= {one.label: why for one, why in faults.items()}
        scans = {one: scan for one, scan in scans.items() if one not in faults}
        try:
            require_enough(list(scans), unused)
        except InputError as error:
            raise UnexplainedError(str(error)) from None
        if 2 * len(scans) < len(candidates):
            label, why = next(iter(unused.items()))
            raise UnexplainedError(f"over half of the reference scans cannot be used, such as {label}: {why}")


def _faults(measured: dict[Candidate, Measurement]) -> dict[Candidate, str]:
    """Scans with no usable bar. Failing those, the worst fit's specimen, since one bad scan strains all."""
    usual_ut_mm = float(np.median([abs(one.signal_ut_mm) for one in measured.values()]))
    faults = {
        one: found.flag.advice for one, m in measured.items() if (found := check_bar(m, usual_ut_mm / 10))
    }
    pole = 1 if sum(np.sign(one.signal_ut_mm) for one in measured.values()) >= 0 else -1
    faults = {one: TURNED_OVER for one, found in measured.items() if pole * found.signal_ut_mm < 0} | faults
    if faults:
        return faults
    limits = _limits(list(measured.values()), percentile=50, margin=2.0)
    limits = structs.replace(limits, misfit=min(limits.misfit, WORST_MISFIT))
    faults = {one: found.flag.advice for one, m in measured.items() if (found := check_fit(m, limits))}
    worst = max(faults, key=lambda one: measured[one].diagnosis.misfit, default=None)
    return {one: why for one, why in faults.items() if worst and one.specimen == worst.specimen}


def _limits(measured: Sequence[Measurement], percentile: float, margin: float) -> Diagnosis:
    """A real rig departs from the model more than noise does, so its references set what is normal."""
    rows = [structs.astuple(one.diagnosis) for one in measured]
    usual = np.percentile(rows, percentile, axis=0) * (1.3, 2.0, 3.0)
    return Diagnosis(
        *(margin ** np.array([1, 1, 3]) * np.maximum(usual, structs.astuple(USUAL_LIMITS))).tolist()
    )


def _require_credible_covers(references: Sequence[Reference], trials: Sequence[Trial]) -> None:
    errors_mm = np.abs(cover_errors_mm(references, trials))
    worst = int(np.argmax(errors_mm))
    if errors_mm[worst] > max(GROSS_ERROR_MM, GROSS_ERROR_MEDIANS * np.median(errors_mm)):
        raise InputError(
            f"specimen {references[worst].specimen} is stated to have {references[worst].cover_mm:g} mm of "
            f"cover, but the other references put it at {trials[worst][COVER].value:.1f} mm: check its "
            "cover, diameter and stand-off, or leave it out"
        )
