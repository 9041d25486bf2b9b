"""Which scans of an archive can serve as references, and why the others cannot."""

from msgspec import Struct

from rebarlab.archive import Archive
from rebarlab.errors import InputError
from rebarlab.methods import mfl
from rebarlab.scan import Origin, Scan
from rebarlab.subject import Specimen
from rebarlab_analysis.mfl.bar_fit import prepare
from rebarlab_analysis.mfl.bar_model import BarType
from rebarlab_analysis.mfl.calibrated import Board
from rebarlab_analysis.mfl.checks import check_samples
from rebarlab_analysis.mfl.examination import is_magnetised
from rebarlab_analysis.mfl.rig_fit import KnownScan, ideal_rig
from rebarlab_analysis.mfl.waveforms import waveforms_of

MIN_SPECIMENS = 4
MIN_COVER_SPAN_MM = 10.0


class Candidate(Struct, frozen=True, eq=False):
    """A complete scan of a specimen whose three values are known."""

    scan: Scan
    cover_mm: float
    bar_type: BarType
    is_magnetised: bool

    @property
    def specimen(self) -> str:
        return self.scan.info.subject

    @property
    def label(self) -> str:
        return f"{self.specimen} ({self.scan.info.source or self.scan.info.label or self.scan.info.id})"


def find_candidates(archive: Archive) -> list[Candidate]:
    candidates = []
    for scan in archive.scans:
        subject = archive.subjects.get(scan.info.subject)
        if (
            scan.info.method == mfl.METHOD
            and scan.info.counts
            and mfl.Crossing.of(scan.setup) is None  # its bar has neighbours, and a cover of its own
            and isinstance(subject, Specimen)
            and subject.cover_mm
            and subject.diameter_mm
            and subject.steel_class
        ):
            bar_type = BarType(float(subject.diameter_mm), subject.steel_class)
            candidates.append(
                Candidate(scan, float(subject.cover_mm), bar_type, is_magnetised(subject, scan))
            )
    require_enough(candidates, {})
    first = named_first(candidates)
    for one in candidates:
        if not Board.of(one.scan).may_be(Board.of(first.scan)):
            raise InputError(
                f"a calibration is for one instrument, but {first.label} is among {Board.of(first.scan)} and "
                f"{one.label} among {Board.of(one.scan)}: calibrate each by itself"
            )
    unstated = [one for one in candidates if mfl.standoff_mm(one.scan.setup) is None]
    if untouched := [one for one in unstated if one.scan.info.origin != Origin.IMPORTED]:
        raise InputError(f"{untouched[0].label} has no stand-off: touch off the surface and scan it again")
    if 0 < len(unstated) < len(candidates):
        raise InputError(f"{unstated[0].label} states no stand-off and other references do: state it for all")
    return candidates


def named_first(candidates: list[Candidate]) -> Candidate:
    """The first whose board has a serial number, or else the first."""
    return max(candidates, key=lambda one: bool(Board.of(one.scan).serial))


def require_enough(candidates: list[Candidate], unused: dict[str, str]) -> None:
    covers_mm = {one.specimen: one.cover_mm for one in candidates}
    why = "".join(
        f". {len(unused)} scans cannot be used, such as {k}: {v}" for k, v in list(unused.items())[:1]
    )
    if len(covers_mm) < MIN_SPECIMENS:
        raise InputError(
            f"a calibration needs complete scans of at least {MIN_SPECIMENS} specimens whose cover, diameter "
            f"and steel class are all known, and there are {len(covers_mm)}{why}"
        )
    if max(covers_mm.values()) - min(covers_mm.values()) < MIN_COVER_SPAN_MM:
        raise InputError(
            f"the references' covers must span at least {MIN_COVER_SPAN_MM:g} mm: add a specimen with "
            f"another cover{why}"
        )


def screen(candidate: Candidate) -> str | None:
    """What is wrong with the scan, as far as shows before any fit."""
    if candidate.is_magnetised:
        return "The specimen had been magnetised, which changes its signal."
    return next(
        (one.flag.advice for one in check_samples(waveforms_of(candidate.scan)) if one.withholds), None
    )


def known_scan(candidate: Candidate) -> KnownScan:
    waveforms = waveforms_of(candidate.scan)
    rig, radius_mm = ideal_rig(len(waveforms.heights_mm)), candidate.bar_type.diameter_mm / 2
    standoff_mm = mfl.standoff_mm(candidate.scan.setup) or 0.0
    readings, start = prepare(waveforms, rig, standoff_mm, radius_mm)
    return KnownScan(candidate.specimen, readings, start, candidate.cover_mm + radius_mm + standoff_mm)
