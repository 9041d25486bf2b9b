"""A specimen on the bench with the magnets on it, and the field above it.

X is across the bar, Y along it and Z up. The surface is at z = 0, and the scan line at y = 0.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from rebarlab.arrays import FloatArray
from rebarlab_sim.mfl import magnet
from rebarlab_sim.mfl.chain import Chain
from rebarlab_sim.mfl.rotation import rotation
from rebarlab_sim.mfl.solver import ELEMENTS, Rod, magnetise
from rebarlab_sim.mfl.specimens import BAR_X_MM, Block

MAGNET_SPACING_MM = 1000.0
EARTH_FIELD_UT = (9.0, 17.0, -46.0)
"""Central Europe, with the bar 28 degrees from magnetic north."""


class Frame(Struct, frozen=True, eq=False):
    """A part's own origin and axes (the matrix's columns), as seen from the bench."""

    origin_mm: FloatArray
    axes: FloatArray

    def from_bench(self, points_mm: FloatArray) -> FloatArray:
        return (points_mm - self.origin_mm) @ self.axes

    def to_bench(self, points_mm: FloatArray) -> FloatArray:
        return points_mm @ self.axes.T + self.origin_mm


class Excitation(Struct, frozen=True, eq=False):
    """The Earth and the two magnets. `surface` has its origin midway between the magnets' lower faces."""

    surface: Frame
    strengths: FloatArray
    earth_ut: FloatArray

    def field_ut(self, points_mm: FloatArray) -> FloatArray:
        centres_mm = np.array([(0, side * MAGNET_SPACING_MM, magnet.HEIGHT_MM) for side in (-1, 1)]) / 2
        each_ut = magnet.magnet_field_ut(self.surface.from_bench(points_mm)[..., None, :] - centres_mm)
        return self.strengths @ each_ut @ self.surface.axes.T + self.earth_ut


class Mounted(Struct, frozen=True, eq=False):
    """A solved specimen, as it lies for one scan. The chains are given in `bar_frame`."""

    excitation: Excitation
    bar_frame: Frame
    chains: tuple[Chain, ...]

    def field_ut(self, points_mm: ArrayLike) -> FloatArray:
        """The flux density at points [..., 3] outside the steel."""
        points_mm = np.asarray(points_mm, dtype=np.float64)
        field_ut = self.excitation.field_ut(points_mm)
        for chain in self.chains:
            field_ut += chain.field_ut(self.bar_frame.from_bench(points_mm)) @ self.bar_frame.axes.T
        return field_ut


def mount(
    block: Block,
    seed: int,
    *,
    over_bar: int = 0,
    y_mm: float = 0.0,
    placement_mm: float = 0.3,
    tilt_deg: float = 1.0,
    imbalance: float = 0.02,
    magnet_strength: float = 1.0,
    earth_ut: tuple[float, float, float] = EARTH_FIELD_UT,
    elements: int = ELEMENTS,
) -> Mounted:
    """Lay the block down, stand the magnets above the bar numbered `over_bar` (from 0), and solve.

    Their midpoint is at `y_mm`.
    The errors are standard deviations: the block's shift along each axis, its turn about each axis, and each
    magnet's relative strength. A `magnet_strength` of 0 takes the magnets away, and -1 turns them over.
    """
    shift, turn, unevenness = np.split(np.random.default_rng(seed).standard_normal(8), (3, 6))
    x_mm = block.bars[over_bar].x_mm if block.bars else BAR_X_MM
    depth_mm = block.bars[over_bar].axis_depth_mm if block.bars else 0.0
    surface = Frame(
        np.array([x_mm, y_mm, 0]) + placement_mm * shift,
        rotation(tilt_deg * turn) @ rotation((0, 0, block.yaw_deg)),
    )
    excitation = Excitation(surface, magnet_strength * (1 + imbalance * unevenness), np.array(earth_ut))
    bar_frame = Frame(
        surface.to_bench(np.array([0, 0, -depth_mm])), surface.axes @ rotation((block.tilt_deg, 0, 0))
    )
    # A bar's x_mm is where it crosses the scan line, so yawed bars are closer together than that.
    squeeze = float(np.cos(np.radians(block.yaw_deg)))
    rods = [
        Rod((bar.x_mm - x_mm) * squeeze, depth_mm - bar.axis_depth_mm, bar.diameter_mm / 2, bar.steel)
        for bar in block.bars
    ]

    def applied_field_ut(nodes_mm: FloatArray) -> FloatArray:
        return excitation.field_ut(bar_frame.to_bench(nodes_mm)) @ bar_frame.axes

    return Mounted(excitation, bar_frame, magnetise(rods, applied_field_ut, block.length_mm, elements))
