import math

import numpy as np
import pytest
from scipy.special import ndtr

from rebarlab_analysis.separation import mann_whitney_p, overlap, trend


@pytest.mark.parametrize("apart", [0, 1, 3, 20])
def test_the_overlap_of_two_normals_is_the_closed_form(apart):
    first, second = np.random.default_rng(0).standard_normal((2, 2000))
    assert overlap(first, second + apart) == pytest.approx(2 * ndtr(-apart / 2), abs=0.04)


def test_samples_of_equal_values_overlap_wholly_or_not_at_all():
    assert overlap(np.ones(3), np.ones(5)) == 1
    assert overlap(np.ones(3), np.zeros(1)) < 1e-9


def test_samples_with_no_rank_in_common_have_the_least_p():
    assert mann_whitney_p(np.arange(5.0), np.arange(5.0) + 10) == pytest.approx(2 / math.comb(10, 5))


def test_a_trend_is_by_rank_and_steps_over_gaps():
    distance = np.arange(1.0, 9.0)
    assert trend(distance, np.r_[1 / distance[:-1] ** 3, np.nan])[0] == pytest.approx(-1)
    assert trend(distance, np.ones(8)) is None
