"""The scanner's half of the simulated bench: where the specimen lies, and what the head reads above it."""

from collections.abc import Callable

import numpy as np

from rebarlab.arrays import IntArray
from rebarlab.geometry import KeepOut, Placement, Travel
from rebarlab_sim.instruments.motion import Point
from rebarlab_sim.mfl.mounting import MAGNET_SPACING_MM
from rebarlab_sim.mfl.scans import BENCH_HEAD
from rebarlab_sim.mfl.specimens import BAR_X_MM
from rebarlab_sim.mfl.table import Table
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
    def __init__(self, scene: Scene, stage_position: Callable[[], Point]) -> None:
        self._table = Table(scene)
        self._stage_position = stage_position

    def read_counts(self, gain_code: int, samples: int) -> IntArray:
        position_mm = np.subtract(self._stage_position(), ORIGIN_MM)
        return BENCH_HEAD.read_counts(self._table.mounted(), position_mm, gain_code, samples, self._table.rng)
