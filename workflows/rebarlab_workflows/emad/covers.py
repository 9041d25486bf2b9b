"""A mesh's covers from the specimen's own cover map."""

import statistics

from rebarlab.errors import InputError
from rebarlab.methods import mfl
from rebarlab.store import Source, subject_results
from rebarlab.subject.mesh import LineCover, Mesh


def covers_from_map(store: Source, specimen: str, mesh: Mesh) -> tuple[LineCover, ...]:
    """Each line takes the median cover of the crossings within a third of a spacing of it."""
    results = [
        result for (method, _), result in subject_results(store, specimen).items() if method == mfl.METHOD
    ]
    crossings = [
        (finding.xy_mm[0], cover_mm)
        for finding in (results[-1].findings if results else ())
        if finding.xy_mm and isinstance(cover_mm := finding.details.get("cover_mm"), float) and cover_mm > 0
    ]
    if not crossings:
        raise InputError(f"{specimen} has no cover map: run the protocol mfl-area on it first")
    covers = []
    for line in range(1, mesh.lines + 1):
        line_mm = mesh.origin_x_mm + mesh.offset_mm(line)
        if near_mm := [mm for x_mm, mm in crossings if abs(x_mm - line_mm) <= mesh.spacing_mm / 3]:
            covers.append(LineCover(line, round(statistics.median(near_mm), 1)))
    if not covers:
        raise InputError(
            f"no bar of the cover map lies under a line. Its first is at X {crossings[0][0]:g} mm: "
            "check the mesh's origin and spacing"
        )
    return tuple(covers)
