"""Calibration from reference specimens whose cover, diameter and steel class are known."""

from collections.abc import Callable, Sequence

import numpy as np

from rebarlab.archive import Archive
from rebarlab.digest import digest
from rebarlab.errors import InputError
from rebarlab.methods import mfl
from rebarlab.result import ModelCard
from rebarlab_analysis.mfl import reference_fit
from rebarlab_analysis.mfl.aco import Template, decompose
from rebarlab_analysis.mfl.calibrated import FORMAT, Board, Settings, to_model_file
from rebarlab_analysis.mfl.contest import hold_contest
from rebarlab_analysis.mfl.description import describe
from rebarlab_analysis.mfl.evidence import from_bar_mm
from rebarlab_analysis.mfl.measurement import Measurement
from rebarlab_analysis.mfl.paper.attributes import BZ, Traces
from rebarlab_analysis.mfl.paper.records import Records, Truth
from rebarlab_analysis.mfl.paper.stages import interval_features, stage_shifts_mm
from rebarlab_analysis.mfl.references import Candidate, find_candidates, named_first, require_enough, screen
from rebarlab_analysis.mfl.rig_fit import ideal_rig
from rebarlab_analysis.mfl.validation import score
from rebarlab_analysis.mfl.waveforms import waveforms_of
from rebarlab_analysis.mfl.zones import COVER, DIAMETER
from rebarlab_analysis.model_file import ModelFile

__all__ = ["calibrate", "describe"]

COVER_MARGIN_MM = 2.5  # beyond the references' covers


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
    faults = {one: screen(one) for one in find_candidates(references)}
    used = [one for one, fault in faults.items() if not fault]
    unused = {one.label: fault for one, fault in faults.items() if fault}
    require_enough(used, unused)
    steps = _Progress((reference_fit.STEPS_PER_SCAN + 1) * len(used), progress)
    fit, unexplained = None, None
    try:
        fit = reference_fit.fit_references(used, steps.step)
        used, unused = list(fit.measured), unused | fit.unused
    except reference_fit.UnexplainedError as error:
        unexplained = error
    template, records = _records(used, fit.measured if fit else {}, steps.step)
    standings, rules = hold_contest(records, fit.settings.trials if fit else None)
    if not any(one.used for one in standings.values()):
        raise unexplained or InputError(
            "neither the physical fit nor the paper's rules give any value of left-out references: check "
            "each specimen's stated cover, diameter and class"
        )

    standoffs_mm = [mm for one in used if (mm := mfl.standoff_mm(one.scan.setup)) is not None]
    settings = Settings(
        format=FORMAT,
        board=Board.of(named_first(used).scan),
        standoffs_mm=(min(standoffs_mm), max(standoffs_mm)) if standoffs_mm else None,
        ranges_gauss=sorted({gauss for one in used if (gauss := mfl.range_gauss(one.scan.setup))}),
        truths=records.truths,
        fit=fit.settings if fit else None,
        rules=rules,
        standings=standings,
        unused=unused,
    )
    rig = fit.rig if fit else ideal_rig(len(records.heights_mm))
    model = to_model_file(_card(name, settings, used), settings, rig, template, records)
    steps.finish()
    return model


def _records(
    used: Sequence[Candidate], measured: dict[Candidate, Measurement], scan_done: Callable[[], None]
) -> tuple[Template, Records]:
    """The paper's database, and its ACO reference: the strongest scan at the middle cover."""
    traces = {one: Traces(waveforms_of(one.scan)) for one in used}
    middle_mm = sorted(one.cover_mm for one in used)[len(used) // 2]
    chosen = max(
        (one for one in used if one.cover_mm == middle_mm),
        key=lambda one: decompose(traces[one].filtered_ut).amplitude_ut[0, BZ],
    )
    places_mm = from_bar_mm(traces[chosen], measured.get(chosen))
    order = np.argsort(places_mm, kind="stable")
    template = Template(places_mm[order], traces[chosen].filtered_ut[order])
    attributes, shifts_mm = [], []
    for one, own in traces.items():
        aco = decompose(own.filtered_ut, template.at(from_bar_mm(own, measured.get(one))))
        attributes.append([aco.amplitude_ut, aco.correlation, aco.offset_ut])
        shifts_mm.append(stage_shifts_mm(own))
        scan_done()
    truths = [Truth(c.specimen, c.bar_type, c.cover_mm, mfl.standoff_mm(c.scan.setup) or 0.0) for c in used]
    snr = np.array([own.snr for own in traces.values()])
    intervals = np.array([interval_features(own) for own in traces.values()])
    heights_mm = traces[chosen].waveforms.heights_mm
    return template, Records(truths, heights_mm, np.array(attributes), snr, np.array(shifts_mm), intervals)


def _scores(settings: Settings) -> dict[str, float]:
    """Each value's, by the method that gives it."""
    by_fit = score(settings.fit.references, settings.fit.trials) if settings.fit else {}
    scores: dict[str, float] = {}
    for name, standing in settings.standings.items():
        label, used = name.removesuffix("_mm"), standing.used
        if standing.uses_fit:
            scores |= {key: value for key, value in by_fit.items() if key.startswith(label)}
        elif used is not None:
            first, second = ("rmse_mm", "in_interval") if name == COVER else ("right", "in_set")
            scores |= {f"{label}_{first}": used.score or 0.0, f"{label}_{second}": used.held or 0.0}
    return scores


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
        scores=_scores(settings),
        valid_range={
            COVER: (max(min(covers_mm) - COVER_MARGIN_MM, 0.0), max(covers_mm) + COVER_MARGIN_MM),
            DIAMETER: (types[0].diameter_mm, types[-1].diameter_mm),
        },
    )
