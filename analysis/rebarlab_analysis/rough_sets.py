"""Pawlak's rough sets: what a table of discrete attributes says for certain, and what only possibly."""

from collections.abc import Hashable, Iterable

import numpy as np
from msgspec import Struct

from rebarlab.arrays import BoolArray, IntArray


class Approximation(Struct, frozen=True, eq=False):
    """Which objects certainly belong to a set (`lower`), and which possibly do (`upper`)."""

    lower: BoolArray
    upper: BoolArray

    @property
    def boundary(self) -> BoolArray:
        return self.upper & ~self.lower

    @property
    def accuracy(self) -> float:
        """Alpha: 1 for a set that the attributes define exactly, the empty set included."""
        return float(self.lower.sum() / self.upper.sum()) if self.upper.any() else 1.0

    def of(self, objects: IntArray) -> "Approximation":
        """The same approximation, counted over these objects, which may repeat."""
        return Approximation(self.lower[objects], self.upper[objects])


def granules(rows: Iterable[Hashable]) -> IntArray:
    """A number for each object, shared by those that have the same attributes."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(row, len(numbers)) for row in rows], dtype=np.int64)


def approximate(granule: IntArray, member: BoolArray) -> Approximation:
    """The lower and upper approximations of the set `member`, given each object's granule."""
    inside = np.bincount(granule, weights=member)
    return Approximation(lower=(inside == np.bincount(granule))[granule], upper=(inside > 0)[granule])


def quality(classes: Iterable[Approximation]) -> float:
    """Gamma: the share of objects in the lower approximation of one of the decision classes."""
    return float(np.mean(np.any([one.lower for one in classes], axis=0)))
