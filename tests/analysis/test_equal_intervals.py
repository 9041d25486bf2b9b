import numpy as np
import pytest

from rebarlab_analysis.equal_intervals import by_amplitude, by_position, normalised_by_position

X = np.linspace(0, 100, 201)
ARCH = 7 + 3 * np.sin(np.pi * X / 100)
ARCH[50] = np.nan


def test_equal_steps_in_position_sample_the_waveform():
    assert by_position(X, ARCH, 5) == pytest.approx(7 + 3 * np.sin(np.pi * np.arange(5) / 4), abs=1e-3)


def test_normalising_leaves_the_shape_alone():
    shape = normalised_by_position(X, 10 * ARCH - 4, 5)
    assert shape == pytest.approx(np.sin(np.pi * np.arange(5) / 4), abs=1e-3)


def test_equal_steps_in_amplitude_give_both_crossings():
    rising = 100 / np.pi * np.arcsin([0.25, 0.5, 0.75])
    assert by_amplitude(X, ARCH, 3) == pytest.approx(np.c_[rising, 100 - rising], abs=0.01)
    assert np.isnan(by_amplitude(X, 0 * X, 3)).all()
