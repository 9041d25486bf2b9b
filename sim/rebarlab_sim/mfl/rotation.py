"""Rotation matrices, without SciPy's import time."""

import numpy as np
from numpy.typing import ArrayLike

from rebarlab.arrays import FloatArray


def rotation(vector_deg: ArrayLike) -> FloatArray:
    """The right-handed turn about a vector by its length in degrees (Rodrigues' formula)."""
    vector = np.radians(np.asarray(vector_deg, dtype=np.float64))
    half_turns = np.linalg.norm(vector) / np.pi
    skew = np.cross(np.eye(3), vector)
    return np.asarray(np.eye(3) + np.sinc(half_turns) * skew + np.sinc(half_turns / 2) ** 2 / 2 * skew @ skew)
