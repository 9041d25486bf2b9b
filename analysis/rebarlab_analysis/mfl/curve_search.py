"""The compiled search for the paper's two-component curves: genetic, with an optional polish.

Positions run from 0 to 1 and values span 1. The parameters are the amplitude, centre and width of two
components, then the offset. A component is a Gaussian, or its derivative where `bipolar`.
"""

import numpy as np
from numba import njit

from rebarlab.arrays import FloatArray
from rebarlab_analysis.genetic import Settings, breed

LOWEST = np.array([-3.0, -0.5, 0.03, -3.0, -0.5, 0.03, -3.0])
HIGHEST = np.array([3.0, 1.5, 1.5, 3.0, 1.5, 1.5, 3.0])
PARAMETERS = len(LOWEST)
_BIPOLAR_SCALE = np.sqrt(np.e)  # makes the derivative's peak 1, like the Gaussian's


@njit(cache=True, fastmath=True)
def _bell(distance: float) -> float:
    """exp(-distance**2 / 2) to 1e-8, in plain arithmetic, which the compiler can vectorise."""
    small = min(distance * distance, 64.0) * (-0.5 / 64)
    value = 1 + small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24 + small * (1 / 120)))))
    for _ in range(6):
        value *= value
    return value


@njit(cache=True, fastmath=True)
def evaluate(parameters: FloatArray, x: FloatArray, bipolar: bool, curve: FloatArray) -> None:
    for point in range(len(x)):
        curve[point] = parameters[6]
    for first in (0, 3):
        amplitude, centre, sharpness = parameters[first], parameters[first + 1], 1 / parameters[first + 2]
        odd, even = (amplitude * _BIPOLAR_SCALE, 0.0) if bipolar else (0.0, amplitude)
        for point in range(len(x)):
            distance = (x[point] - centre) * sharpness
            curve[point] += (odd * distance + even) * _bell(distance)


@njit(cache=True, fastmath=True)
def _cost(parameters: FloatArray, x: FloatArray, y: FloatArray, bipolar: bool, curve: FloatArray) -> float:
    evaluate(parameters, x, bipolar, curve)
    total = 0.0
    for point in range(len(x)):
        total += (curve[point] - y[point]) ** 2
    return total / len(x)


@njit(cache=True)
def evolve(
    x: FloatArray,
    y: FloatArray,
    bipolar: bool,
    settings: Settings,
    rng: np.random.Generator,
    found: FloatArray,
) -> None:
    """Run one GA for each row of `found`, and leave its fittest parameters there."""
    parents, children = (
        np.empty((settings.population, PARAMETERS)),
        np.empty((settings.population, PARAMETERS)),
    )
    costs, curve = np.empty(settings.population), np.empty(len(x))
    for run in range(len(found)):
        parameters = found[run]
        for one in range(settings.population):
            for gene in range(PARAMETERS):
                parents[one, gene] = rng.random()
        for _ in range(settings.generations + 1):
            for one in range(settings.population):
                for gene in range(PARAMETERS):
                    parameters[gene] = LOWEST[gene] + parents[one, gene] * (HIGHEST[gene] - LOWEST[gene])
                costs[one] = _cost(parameters, x, y, bipolar, curve)
            breed(parents, costs, settings, rng, children)
            parents, children = children, parents
        for gene in range(PARAMETERS):
            parameters[gene] = LOWEST[gene] + parents[0, gene] * (HIGHEST[gene] - LOWEST[gene])


@njit(cache=True, fastmath=True)
def _normal_equations(
    parameters: FloatArray, x: FloatArray, y: FloatArray, bipolar: bool, rows: FloatArray, normal: FloatArray
) -> None:
    """Fill `normal` [parameter, parameter + 1], whose last column is the right-hand side."""
    evaluate(parameters, x, bipolar, rows[PARAMETERS])
    for point in range(len(x)):
        rows[PARAMETERS, point] = y[point] - rows[PARAMETERS, point]
        rows[6, point] = 1.0
    odd, even = (_BIPOLAR_SCALE, 0.0) if bipolar else (0.0, 1.0)
    for first in (0, 3):
        amplitude, centre, sharpness = parameters[first], parameters[first + 1], 1 / parameters[first + 2]
        for point in range(len(x)):
            distance = (x[point] - centre) * sharpness
            bell, factor = _bell(distance), odd * distance + even
            by_centre = amplitude * sharpness * (factor * distance - odd) * bell
            rows[first, point] = factor * bell
            rows[first + 1, point] = by_centre
            rows[first + 2, point] = by_centre * distance
    for row in range(PARAMETERS):
        for column in range(row, PARAMETERS + 1):
            total = 0.0
            for point in range(len(x)):
                total += rows[row, point] * rows[column, point]
            normal[row, column] = total
    for row in range(PARAMETERS):
        pull = normal[row, PARAMETERS]
        if (parameters[row] <= LOWEST[row] and pull < 0) or (parameters[row] >= HIGHEST[row] and pull > 0):
            normal[row, row] = 1e30  # held at its bound, so that the others step as if it were fixed


@njit(cache=True, fastmath=True)
def _damped_step(normal: FloatArray, damping: float, work: FloatArray, step: FloatArray) -> None:
    """Elimination on the upper triangle. numba's `linalg.solve` takes seconds to compile."""
    for row in range(PARAMETERS):
        for column in range(row, PARAMETERS + 1):
            work[row, column] = normal[row, column]
        work[row, row] += damping * (normal[row, row] + 1e-3)
    for pivot in range(PARAMETERS):
        for row in range(pivot + 1, PARAMETERS):
            factor = work[pivot, row] / work[pivot, pivot]
            for column in range(row, PARAMETERS + 1):
                work[row, column] -= factor * work[pivot, column]
    for row in range(PARAMETERS - 1, -1, -1):
        total = work[row, PARAMETERS]
        for column in range(row + 1, PARAMETERS):
            total -= work[row, column] * step[column]
        step[row] = total / work[row, row]


@njit(cache=True)
def polish(
    x: FloatArray, y: FloatArray, bipolar: bool, steps: int, found: FloatArray, costs: FloatArray
) -> None:
    """Improve each row of `found` by Levenberg-Marquardt, and leave its mean squared error in `costs`."""
    rows, curve, trial = np.empty((PARAMETERS + 1, len(x))), np.empty(len(x)), np.empty(PARAMETERS)
    normal, work = np.empty((PARAMETERS, PARAMETERS + 1)), np.empty((PARAMETERS, PARAMETERS + 1))
    for run in range(len(found)):
        parameters = found[run]
        cost, damping, moved = _cost(parameters, x, y, bipolar, curve), 1e-2, True
        for _ in range(steps):
            if moved:
                _normal_equations(parameters, x, y, bipolar, rows, normal)
            _damped_step(normal, damping, work, trial)
            for gene in range(PARAMETERS):
                trial[gene] = min(max(parameters[gene] + trial[gene], LOWEST[gene]), HIGHEST[gene])
            gain = cost - _cost(trial, x, y, bipolar, curve)
            moved = gain > 0
            damping = max(damping / 5, 1e-10) if moved else damping * 4
            if moved:
                cost -= gain
                for gene in range(PARAMETERS):
                    parameters[gene] = trial[gene]
            if damping > 1e6 or 0 < gain < 1e-5 * cost:
                break
        costs[run] = cost
