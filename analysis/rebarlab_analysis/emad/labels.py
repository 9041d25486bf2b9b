"""Lines whose breaks are known, for training and scoring."""

from dataclasses import dataclass

import numpy as np

from rebarlab.archive import Archive
from rebarlab.arrays import BoolArray, FloatArray
from rebarlab.errors import InputError
from rebarlab.methods import emad
from rebarlab.scan import Origin
from rebarlab.subject import Specimen
from rebarlab.subject.mesh import SAME_PLACE_MM, Mesh
from rebarlab_analysis.emad.detector import Detector
from rebarlab_analysis.emad.examination import Examined, examine
from rebarlab_analysis.emad.line import line_of


@dataclass(frozen=True, eq=False)
class Labelled:
    """All is clean but `breaks_mm` and `unsure_mm`. Surveys of the same steel share their `mesh`."""

    examined: Examined
    breaks_mm: tuple[float, ...]
    unsure_mm: tuple[float, ...]
    survey: str
    mesh: object
    origin: Origin


def is_near(position_mm: FloatArray, places_mm: tuple[float, ...], within_mm: float) -> BoolArray:
    return np.asarray((np.abs(position_mm[:, None] - np.array(places_mm)) <= within_mm).any(axis=1))


def labelled_lines(archive: Archive, lister: Detector) -> list[Labelled]:
    """The latest scan of each line of the meshes that have marks or known breaks.

    In a survey with marks, a break that `lister` lists and that nobody has broken out is unsure.
    """
    found = []
    for name, subject in archive.subjects.items():
        mesh = subject.mesh if isinstance(subject, Specimen) else None
        if mesh is None or (mesh.known_breaks is None and not mesh.marks):
            continue
        scans = [s for s in archive.scans_of(name) if s.info.method == emad.METHOD and s.info.counts]
        for scan in {emad.LinePlace.of(scan.setup).line: scan for scan in scans}.values():
            if (line := line_of(scan, mesh)) is not None and not (examined := examine(line)).is_too_short:
                steel = frozenset(mesh.known_breaks or mesh.marks) or name
                found.append(
                    Labelled(examined, *_places(examined, mesh, lister), name, steel, scan.info.origin)
                )
    if not any(line.breaks_mm for line in found):
        raise InputError(
            "the data holds no EMAD line with a known break: confirm breaks in the app after break-out, "
            "or list the lines in a table with a column breaks_mm"
        )
    return found


def _places(examined: Examined, mesh: Mesh, lister: Detector) -> tuple[tuple[float, ...], tuple[float, ...]]:
    number = examined.line.place.line
    breaks_mm = [at.position_mm for at in mesh.known_breaks or () if at.line == number]
    for mark in mesh.marks:
        is_new = all(abs(mark.position_mm - mm) > SAME_PLACE_MM for mm in breaks_mm)
        breaks_mm += [mark.position_mm] if mark.line == number and mark.is_broken and is_new else []
    peaks = lister.read([examined])[0].peaks if mesh.known_breaks is None else ()
    listed_mm = (peak.position_mm for peak in peaks if peak.score >= lister.threshold)
    return tuple(breaks_mm), tuple(mm for mm in listed_mm if mesh.mark_at(number, mm) is None)
