"""The magnetisation of parallel steel bars in an applied field, with their own and each other's fields."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from rebarlab.arrays import FloatArray
from rebarlab_sim.mfl.chain import Chain, node_positions_mm
from rebarlab_sim.mfl.steel import Steel

ELEMENTS = 150
TRANSVERSE_DEMAGNETISATION = 0.5
TOLERANCE = 1e-8
MAX_ITERATIONS = 200
STEP_FRACTIONS = 0.5 ** np.arange(8)
GAUSS_POINTS, GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(8)


class Rod(Struct, frozen=True):
    """A bar along Y, centred on y = 0, with its axis at (`x_mm`, `z_mm`)."""

    x_mm: float
    z_mm: float
    radius_mm: float
    steel: Steel

    @property
    def centre_mm(self) -> FloatArray:
        return np.array([self.x_mm, 0.0, self.z_mm])


def magnetise(
    rods: Sequence[Rod],
    applied_field_ut: Callable[[FloatArray], FloatArray],
    length_mm: float,
    elements: int = ELEMENTS,
) -> tuple[Chain, ...]:
    """Find the field inside the steel that equals the applied field plus the field of what it magnetises."""
    if not rods:
        return ()
    step_mm = length_mm / elements
    along_mm = node_positions_mm(elements - 1, step_mm)
    nodes_mm = np.array([rod.centre_mm + np.outer(along_mm, (0, 1, 0)) for rod in rods])
    applied_ut = applied_field_ut(nodes_mm)
    remanence_ut = np.array([np.outer(rod.steel.remanence_ut(along_mm), (0, 1, 0)) for rod in rods])
    coupling = _Coupling(rods, len(along_mm), step_mm)

    def magnetisation_ut(inside_ut: FloatArray) -> FloatArray:
        return _susceptibility(rods, inside_ut)[..., None] * inside_ut + remanence_ut

    def mismatch_ut(inside_ut: FloatArray) -> FloatArray:
        return applied_ut + coupling.field_ut(magnetisation_ut(inside_ut)) - inside_ut

    inside_ut = np.zeros_like(applied_ut)
    error_ut = mismatch_ut(inside_ut)
    tolerance_ut = TOLERANCE * np.linalg.norm(error_ut)
    for _ in range(MAX_ITERATIONS):
        size_ut = np.linalg.norm(error_ut)
        if size_ut <= tolerance_ut:
            solved = zip(rods, magnetisation_ut(inside_ut), strict=True)
            return tuple(Chain(rod.centre_mm, rod.radius_mm, step_mm, values) for rod, values in solved)
        step_ut = coupling.newton_step_ut(_slopes(rods, inside_ut), error_ut)
        # A full step can overshoot where the steel's curve steepens.
        for fraction in STEP_FRACTIONS:
            trial_ut = inside_ut + fraction * step_ut
            error_ut = mismatch_ut(trial_ut)
            if np.linalg.norm(error_ut) < size_ut:
                break
        inside_ut = trial_ut
    raise ArithmeticError(f"the bars' magnetisation did not settle in {MAX_ITERATIONS} iterations")


def _susceptibility(rods: Sequence[Rod], inside_ut: FloatArray) -> FloatArray:
    sizes_ut = np.linalg.norm(inside_ut, axis=-1)
    return np.array([rod.steel.secant_susceptibility(h) for rod, h in zip(rods, sizes_ut, strict=True)])


def _slopes(rods: Sequence[Rod], inside_ut: FloatArray) -> FloatArray:
    """dM/dH, [rod, node, 3, 3]: the curve's slope along the field, and its secant across it."""
    nudge = 1e-6
    secant = _susceptibility(rods, inside_ut)[..., None, None]
    excess = (_susceptibility(rods, inside_ut * (1 + nudge))[..., None, None] - secant) / nudge
    direction = inside_ut / np.maximum(np.linalg.norm(inside_ut, axis=-1, keepdims=True), 1e-12)
    return np.asarray(secant * np.eye(3) + excess * direction[..., :, None] * direction[..., None, :])


class _Coupling:
    """The mean field around each node, per unit of each node's magnetisation. Arrays are [rod, node, 3].

    Between two rods it depends only on how many steps apart the nodes are, which makes it a convolution.
    """

    def __init__(self, rods: Sequence[Rod], nodes: int, step_mm: float) -> None:
        lags_mm = node_positions_mm(2 * nodes - 1, step_mm)[:, None] + GAUSS_POINTS * step_mm / 2
        points_mm = np.array([rod.centre_mm + lags_mm[..., None] * (0, 1, 0) for rod in rods])
        kernel = np.empty((len(rods), 2 * nodes - 1, 3, len(rods), 3))
        for index, rod in enumerate(rods):
            for component, unit in enumerate(np.eye(3)):
                element = Chain(rod.centre_mm, rod.radius_mm, step_mm, unit[None])
                kernel[..., index, component] = GAUSS_WEIGHTS / 2 @ element.field_ut(points_mm)
            # Across a slender bar, each section demagnetises itself as an endless cylinder would.
            kernel[index, :, :, index, ::2] = 0
            kernel[index, nodes - 1, ::2, index, ::2] = -TRANSVERSE_DEMAGNETISATION * np.eye(2)
        self._nodes = nodes
        self._spectrum = np.fft.rfft(kernel, 2 * nodes, axis=1)
        lag = np.subtract.outer(np.arange(nodes), np.arange(nodes)) + nodes - 1
        self._axial = kernel[:, :, 1, :, 1][:, lag].swapaxes(2, 3).reshape(len(rods) * nodes, -1)

    def field_ut(self, magnetisation_ut: FloatArray) -> FloatArray:
        sources = np.fft.rfft(magnetisation_ut, 2 * self._nodes, axis=1)
        fields = np.fft.irfft(np.einsum("ifajb,jfb->ifa", self._spectrum, sources), axis=1)
        return fields[:, self._nodes - 1 : -1]

    def newton_step_ut(self, slopes: FloatArray, error_ut: FloatArray) -> FloatArray:
        """Newton's step, less the weak transverse coupling between rods, which the iteration makes up.

        The transverse unknowns are then local, and eliminating them leaves one dense axial system.
        """
        local = np.linalg.inv(np.eye(2) + TRANSVERSE_DEMAGNETISATION * slopes[..., ::2, ::2])
        cross = slopes[..., 1, ::2]
        transverse_ut = np.einsum("...ab,...b", local, error_ut[..., ::2])
        per_axial = -TRANSVERSE_DEMAGNETISATION * np.einsum("...ab,...b", local, cross)
        axial_slopes = slopes[..., 1, 1] + (cross * per_axial).sum(axis=-1)
        matrix = np.eye(len(self._axial)) - self._axial * axial_slopes.ravel()
        drive_ut = error_ut[..., 1].ravel() + self._axial @ (cross * transverse_ut).sum(axis=-1).ravel()
        step_ut = np.empty_like(error_ut)
        step_ut[..., 1] = np.linalg.solve(matrix, drive_ut).reshape(axial_slopes.shape)
        step_ut[..., ::2] = transverse_ut + per_axial * step_ut[..., 1:2]
        return step_ut
