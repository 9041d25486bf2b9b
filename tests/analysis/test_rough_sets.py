import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebarlab_analysis.rough_sets import (
    approximate,
    equal_width_bins,
    granules,
    quality,
    reduct_stability,
    reducts,
)


def test_a_table_worked_on_paper():
    granule = granules(["low", "low", "mid", "mid", "mid", "high"])
    thick = np.array([False, False, False, True, True, True])
    found = approximate(granule, thick)
    assert np.flatnonzero(found.lower).tolist() == [5]
    assert np.flatnonzero(found.boundary).tolist() == [2, 3, 4]
    assert found.accuracy == 1 / 4
    assert quality([found, approximate(granule, ~thick)]) == pytest.approx(3 / 6)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.booleans()), min_size=1))
def test_approximations_follow_their_definitions(table):
    found = approximate(granules(row[:2] for row in table), np.array([row[2] for row in table]))
    for index, row in enumerate(table):
        alike = [other[2] for other in table if other[:2] == row[:2]]
        assert (found.lower[index], found.upper[index]) == (all(alike), any(alike))


def test_bins_are_of_equal_width_and_a_gap_has_its_own():
    assert equal_width_bins(np.array([74, 76.2, 76.4, 97, np.nan]), 10).tolist() == [0, 0, 1, 9, -1]


@given(seed=st.integers(0, 10_000))
def test_reducts_are_the_least_sets_that_keep_the_positive_region(seed):
    rng = np.random.default_rng(seed)
    table, decision = rng.integers(0, 2, (10, 4)), rng.integers(0, 3, 10)

    def certain(subset):
        rows = [tuple(row) for row in table[:, list(subset)]]
        return [
            len({d for other, d in zip(rows, decision, strict=True) if other == row}) == 1 for row in rows
        ]

    subsets = [one for size in range(5) for one in itertools.combinations(range(4), size)]
    enough = [one for one in subsets if certain(one) == certain(range(4))]
    assert reducts(table, decision) == [a for a in enough if not any(set(b) < set(a) for b in enough)]


def test_a_reduct_that_one_group_forces_is_less_stable():
    decision = np.arange(10) % 2
    # The first attribute is the decision. The second is too, but for the last object, which the third marks.
    table = np.c_[decision, np.r_[decision[:-1], 0], np.arange(10) == 9]
    stability = reduct_stability(table, decision, np.arange(10), tables=200)
    assert stability == {(0,): 1, (1, 2): pytest.approx(0.8, abs=0.08)}
