"""A real-coded genetic algorithm's breeding step, for compiled searches to call between evaluations.

The caller keeps the loop, because numba cannot cache a function that is handed a cost function.
Genes lie between 0 and 1. All chance comes from `rng`, so a seed repeats a search exactly.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from rebarlab.arrays import FloatArray


class Settings(NamedTuple):
    """The defaults are those of the flux-leakage paper, which does not state `mutation_sd`."""

    population: int = 100
    generations: int = 200
    tournament: int = 3
    crossover_rate: float = 0.8
    mutation_rate: float = 0.1
    mutation_sd: float = 0.1
    elite_share: float = 0.05


@njit(cache=True, inline="always")
def _select(costs: FloatArray, entrants: int, rng: np.random.Generator) -> int:
    winner = int(rng.random() * len(costs))
    for _ in range(entrants - 1):
        rival = int(rng.random() * len(costs))
        if costs[rival] < costs[winner]:
            winner = rival
    return winner


@njit(cache=True)
def breed(
    parents: FloatArray, costs: FloatArray, settings: Settings, rng: np.random.Generator, children: FloatArray
) -> None:
    """Fill `children`: the elite, best first, then by tournament, arithmetic crossover and mutation."""
    size, genes = parents.shape
    elite = max(1, int(settings.elite_share * size + 0.5))
    last = -1
    for child in range(elite):
        best = -1
        for one in range(size):
            is_later = last < 0 or costs[one] > costs[last] or (costs[one] == costs[last] and one > last)
            if is_later and (best < 0 or costs[one] < costs[best]):
                best = one
        last = best
        for gene in range(genes):
            children[child, gene] = parents[best, gene]
    for child in range(elite, size):
        mother, father = _select(costs, settings.tournament, rng), _select(costs, settings.tournament, rng)
        share = rng.random() if rng.random() < settings.crossover_rate else 1.0
        for gene in range(genes):
            value = share * parents[mother, gene] + (1 - share) * parents[father, gene]
            if rng.random() < settings.mutation_rate:
                value += settings.mutation_sd * rng.standard_normal()
            children[child, gene] = min(max(value, 0.0), 1.0)
