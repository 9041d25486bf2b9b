import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebarlab_analysis.rough_sets import approximate, granules, quality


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
