"""Whole simulated surveys, as scans with their known breaks."""

import numpy as np

from rebarlab.archive import Archive
from rebarlab.digest import digest
from rebarlab.methods import emad
from rebarlab.scan import Origin, Scan, ScanInfo, Setup
from rebarlab.subject import Specimen
from rebarlab.subject.mesh import Mesh, Place
from rebarlab_sim.emad.mesh import MagnetisedMesh
from rebarlab_sim.emad.probe import SimulatedProbe

PAPER_COVERS_MM = (42.5, 85.0, 124.0, 165.0, 205.0, 251.0, 289.0)
COVERMETER_NOISE_MM = 1.0


def survey(
    name: str, mesh: MagnetisedMesh, probe: SimulatedProbe, cover_mm: float, *, alternate: bool = False
) -> Archive:
    """A line over every bar, with a covermeter's reading at each sample."""
    rng = np.random.default_rng(int(digest(name, mesh.seed, cover_mm), 16))
    layout, scans = emad.layout(with_cover=True), []
    for bar in range(mesh.bars):
        is_reversed, offset_mm = alternate and bar % 2 == 1, bar * mesh.spacing_mm
        positions_mm = np.arange(0, mesh.length_mm, emad.PITCH_MM, dtype=np.float64)
        positions_mm = positions_mm[:: -1 if is_reversed else 1]
        points = layout.blank(len(positions_mm))
        points["position"] = positions_mm
        points["field"] = probe.read_ut(mesh, offset_mm, cover_mm, positions_mm, rng, is_reversed=is_reversed)
        points["cover"] = rng.normal(cover_mm, COVERMETER_NOISE_MM, len(points))
        place = emad.LinePlace(bar + 1, offset_mm, mesh.spacing_mm, mesh.length_mm, is_reversed)
        info = ScanInfo.complete(
            digest(name, points.tobytes()),
            name,
            emad.METHOD,
            Origin.SIMULATED,
            len(points),
            label=f"line {bar + 1} of {mesh.bars}",
        )
        scans.append(Scan(info, Setup(layout, place.conditions), points))
    breaks = tuple(Place(flaw.bar + 1, float(flaw.position_mm)) for flaw in mesh.flaws if flaw.is_break)
    record = Mesh(lines=mesh.bars, spacing_mm=mesh.spacing_mm, length_mm=mesh.length_mm, known_breaks=breaks)
    return Archive({name: Specimen(name=name, mesh=record)}, scans)
