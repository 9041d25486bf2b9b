"""Calibration from reference specimens whose cover, diameter and steel class are known."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import structs

from rebarlab.archive import Archive
from rebarlab.digest import digest
from rebarlab.errors import InputError
from rebarlab.methods import mfl
from rebarlab.result import ModelCard
from rebarlab_analysis.mfl import rig_fit
from rebarlab_analysis.mfl.aco import Template
from rebarlab_analysis.mfl.bar_fit import Diagnosis, prepare
from rebarlab_analysis.mfl.bar_model import Reference
from rebarlab_analysis.mfl.calibrated import FORMAT, Board, Settings, Trial, to_model_file
from rebarlab_analysis.mfl.checks import TURNED_OVER, USUAL_LIMITS, check_bar, check_fit
from rebarlab_analysis.mfl.description import describe
from rebarlab_analysis.mfl.field_model import Bar, Rig
from rebarlab_analysis.mfl.measurement import Measurement, measure
from rebarlab_analysis.mfl.references import Candidate, find_candidates, require_enough, screen
from rebarlab_analysis.mfl.validation import cross_validate, score
from rebarlab_analysis.mfl.waveforms import filter_all, waveforms_of
from rebarlab_analysis.model_file import ModelFile

__all__ = ["calibrate", "describe"]

COVER_MARGIN_MM = 2.5  # beyond the references' covers
GROSS_ERROR_MM = 3.0
GROSS_ERROR_MEDIANS = 6.0
WORST_MISFIT = 10.0
STEPS_PER_SCAN = rig_fit.ROUNDS + 2


class _Progress:
    """Counts steps. It waits just short of the end if the references have to be fitted again."""

    def __init__(self, total: int, report: Callable[[int, int], None] | None) -> None:
        self._total, self._report = total, report or (lambda done, total: None)
        self._done = 0

    def step(self) -> None:
        self._done = min(self._done + 1, self._total - 1)
        self._report(self._done, self._total)

    def finish(self) -> None:
        self._report(self._total, self._total)


def calibrate(
    references: Archive, *, name: str, progress: Callable[[int, int], None] | None = None
) -> ModelFile:
    """Scans that cannot be used are left out and listed. `progress` gets the steps done and their total."""
    candidates = find_candidates(references)
    steps = _Progress(STEPS_PER_SCAN * len(candidates), progress)
    radius_mm = float(np.mean([one.diameter_mm / 2 for one in sorted({c.bar_type for c in candidates})]))
    rig, measured, unused = _fit_references(candidates, radius_mm, steps.step)
    known = [Reference(c.specimen, c.bar_type, c.cover_mm, m.features) for c, m in measured.items()]
    trials, landings = cross_validate(known, radius_mm, steps.step)
    _require_credible_covers(known, trials)

    standoffs_mm = [mm for one in measured if (mm := mfl.standoff_mm(one.scan.setup)) is not None]
    settings = Settings(
        format=FORMAT,
        board=Board.of(candidates[0].scan),
        standoffs_mm=(min(standoffs_mm), max(standoffs_mm)) if standoffs_mm else None,
        nominal_radius_mm=radius_mm,
        weakest_ut_mm=min((one.signal_ut_mm for one in measured.values()), key=abs),
        limits=_limits(list(measured.values()), percentile=90, margin=1.0),
        references=known,
        trials=trials,
        landings=landings,
        unused=unused,
    )
    model = to_model_file(_card(name, settings, list(measured)), settings, rig, _template(measured))
    steps.finish()
    return model


def _fit_references(
    candidates: list[Candidate], radius_mm: float, scan_done: Callable[[], None]
) -> tuple[Rig, dict[Candidate, Measurement], dict[str, str]]:
    """Fit the rig, measure each scan as a stranger, and fit again without those that prove unusable."""
    screened = {one: screen(one) for one in candidates}
    while True:
        scans = {one: scan for one, scan in screened.items() if not isinstance(scan, str)}
        unused = {one.label: why for one, why in screened.items() if isinstance(why, str)}
        require_enough(list(scans), unused)
        fitted = rig_fit.fit_rig(list(scans.values()), scan_done)
        measured = {}
        for one, scan in scans.items():
            rig, standoff_mm = fitted.without[one.specimen], scan.readings.geometry.standoff_mm
            measured[one] = measure(*prepare(waveforms_of(one.scan), rig, standoff_mm, radius_mm), rig)
            scan_done()
        faults = _faults(measured)
        if not faults:
            return fitted.rig, measured, unused
        screened.update(faults)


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
    errors_mm = np.abs([trial.cover_mm - one.cover_mm for one, trial in zip(references, trials, strict=True)])
    worst = int(np.argmax(errors_mm))
    if errors_mm[worst] > max(GROSS_ERROR_MM, GROSS_ERROR_MEDIANS * np.median(errors_mm)):
        raise InputError(
            f"specimen {references[worst].specimen} is stated to have {references[worst].cover_mm:g} mm of "
            f"cover, but the other references put it at {trials[worst].cover_mm:.1f} mm: check its cover, "
            "diameter and stand-off, or leave it out"
        )


def _template(measured: dict[Candidate, Measurement]) -> Template:
    """The ACO reference: the strongest scan at the middle cover."""
    middle_mm = sorted(one.cover_mm for one in measured)[len(measured) // 2]
    chosen = max(
        (one for one in measured if one.cover_mm == middle_mm), key=lambda c: measured[c].features.strength
    )
    waveforms, direction = waveforms_of(chosen.scan), measured[chosen].readings.direction
    from_bar_mm = direction * waveforms.position_mm - measured[chosen].fit.bar[Bar.POSITION]
    return Template(from_bar_mm[::direction], filter_all(waveforms.field_ut)[::direction])


def _card(name: str, settings: Settings, used: Sequence[Candidate]) -> ModelCard:
    covers_mm = [one.cover_mm for one in used]
    types = sorted({one.bar_type for one in used})
    left_out = f" {len(settings.unused)} more could not be used." if settings.unused else ""
    return ModelCard(
        id=digest(name, FORMAT, [(one.scan.info.id, one.cover_mm, one.bar_type) for one in used], settings),
        method=mfl.METHOD,
        name=name,
        origin=settings.board.origin,
        data=(
            f"{len(used)} {settings.board.origin} scans of {len({one.specimen for one in used})} specimens: "
            f"{', '.join(map(str, types))}.{left_out}"
        ),
        split="each specimen left out in turn",
        scores=score(settings.references, settings.trials),
        valid_range={
            "cover_mm": (max(min(covers_mm) - COVER_MARGIN_MM, 0.0), max(covers_mm) + COVER_MARGIN_MM),
            "diameter_mm": (types[0].diameter_mm, types[-1].diameter_mm),
        },
    )
