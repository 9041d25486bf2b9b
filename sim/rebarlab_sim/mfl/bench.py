"""The scanner's half of the simulated bench: where the specimen lies, and what the head reads above it."""

from collections.abc import Callable

import numpy as np

from rebarlab.arrays import IntArray
from rebarlab.digest import digest
from rebarlab.geometry import KeepOut, Placement, Travel
from rebarlab.subject import Specimen
from rebarlab_sim.instruments.motion import Point
from rebarlab_sim.mfl.mounting import MAGNET_SPACING_MM, Mounted, mount
from rebarlab_sim.mfl.scans import BENCH_HEAD
from rebarlab_sim.mfl.specimens import BAR_X_MM, Block, block_for
from rebarlab_sim.scene import Scene

TRAVEL = Travel((-300.0, -1.0), (-700.0, -1.0), (-100.0, -1.0))
ORIGIN_MM = (-160.0, -40.0, -40.0)
_MAGNET_MARGIN_MM = 50.0
_MAGNET_X_MM, _MAGNET_Y_MM = ORIGIN_MM[0] + BAR_X_MM, ORIGIN_MM[1] - MAGNET_SPACING_MM / 2

PLACEMENT = Placement(
    origin_x_mm=ORIGIN_MM[0],
    origin_y_mm=ORIGIN_MM[1],
    surface_z_mm=ORIGIN_MM[2],
    clearance_z_mm=ORIGIN_MM[2] + 30,
    keep_out=(
        KeepOut(
            "magnet",  # the other one stands beyond the stage's travel
            (_MAGNET_X_MM - _MAGNET_MARGIN_MM, _MAGNET_X_MM + _MAGNET_MARGIN_MM),
            (_MAGNET_Y_MM - _MAGNET_MARGIN_MM, _MAGNET_Y_MM + _MAGNET_MARGIN_MM),
            top_z_mm=ORIGIN_MM[2] + 25,
        ),
    ),
)
GRBL_SETTINGS = {
    **{20: 1, 22: 1, 25: 3000.0},
    **{110 + axis: 3000.0 for axis in range(3)},
    **{120 + axis: 300.0 for axis in range(3)},
    **{130 + axis: -low for axis, (low, _) in enumerate(TRAVEL.spans)},
}


class HeadOverSpecimen:
    """Lays each scan's specimen down afresh, so that repeats differ as real ones do."""

    def __init__(self, scene: Scene, stage_position: Callable[[], Point]) -> None:
        self._scene = scene
        self._stage_position = stage_position
        self._rng = np.random.default_rng(0)
        self._laid_down: tuple[int, Mounted] | None = None

    def read_counts(self, gain_code: int, samples: int) -> IntArray:
        position_mm = np.subtract(self._stage_position(), ORIGIN_MM)
        return BENCH_HEAD.read_counts(self._mounted(), position_mm, gain_code, samples, self._rng)

    def _mounted(self) -> Mounted:
        active = next((active for active in self._scene() if active.job.moves_stage), None)
        scan = active.scan if active else None
        # From facts that survive a restart, so that a resumed scan finds its specimen unmoved.
        seed = int(digest(scan.subject, scan.job, scan.label), 16) if scan else 0
        if self._laid_down is None or self._laid_down[0] != seed:
            specimen = active.subject if active else None
            block = block_for(specimen) if isinstance(specimen, Specimen) else Block()
            self._laid_down, self._rng = (seed, mount(block, seed)), np.random.default_rng(seed)
        return self._laid_down[1]
