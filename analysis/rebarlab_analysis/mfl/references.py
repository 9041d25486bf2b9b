"""Which scans of an archive can serve as references, and why the others cannot."""

from msgspec import Struct

from rebarlab.archive import Archive
from rebarlab.errors import InputError
from rebarlab.methods import mfl
from rebarlab.scan import Origin, Scan, ScanState
from rebarlab.subject import Specimen
from rebarlab_analysis.mfl.bar_fit import prepare
from rebarlab_analysis.mfl.bar_model import BarType
from rebarlab_analysis.mfl.calibrated import Board
from rebarlab_analysis.mfl.checks import check_samples
from rebarlab_analysis.mfl.rig_fit import KnownScan, ideal_rig
from rebarlab_analysis.mfl.waveforms import waveforms_of

MIN_SPECIMENS = 4
MIN_COVER_SPAN_MM = 10.0


class Candidate(Struct, frozen=True, eq=False):
    """A complete scan of a specimen whose three values are known."""

    scan: Scan
    cover_mm: float
    bar_type: BarType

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
            and scan.info.state == ScanState.COMPLETE
            and isinstance(subject, Specimen)
            and subject.cover_mm
            and subject.diameter_mm
            and subject.steel_class
        ):
            bar_type = BarType(float(subject.diameter_mm), subject.steel_class)
            candidates.append(Candidate(scan, float(subject.cover_mm), bar_type))
    require_enough(candidates, {})
    first = candidates[0]
    for one in candidates:
        if Board.of(one.scan) != Board.of(first.scan):
            raise InputError(
                f"a calibration is for one instrument, but {first.label} is among {Board.of(first.scan)} and "
                f"{one.label} among {Board.of(one.scan)}: calibrate each by itself"
            )
    unstated = [one for one in candidates if mfl.standoff_mm(one.scan.setup) is None]
    if unstated and first.scan.info.origin != Origin.IMPORTED:
        raise InputError(f"{unstated[0].label} has no stand-off: touch off the surface and scan it again")
    if 0 < len(unstated) < len(candidates):
        raise InputError(f"{unstated[0].label} states no stand-off and other references do: state it for all")
    return candidates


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


def screen(candidate: Candidate) -> KnownScan | str:
    """The scan ready for the joint fit, or what is wrong with it."""
    waveforms = waveforms_of(candidate.scan)
    for found in check_samples(waveforms):
        if found.withholds:
            return found.flag.advice
    rig, radius_mm = ideal_rig(len(waveforms.heights_mm)), candidate.bar_type.diameter_mm / 2
    standoff_mm = mfl.standoff_mm(candidate.scan.setup) or 0.0
    readings, start = prepare(waveforms, rig, standoff_mm, radius_mm)
    return KnownScan(candidate.specimen, readings, start, candidate.cover_mm + radius_mm + standoff_mm)
