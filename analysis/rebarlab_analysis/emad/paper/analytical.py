"""The analytical technique of the paper's Eq. 3."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rebarlab.arrays import FloatArray

SMOOTHING_SAMPLES = 5.0


def analytical_scores(bx: FloatArray, bz: FloatArray) -> FloatArray:
    """|P G(z |dx/dd|)| over its mean. P is Bx's swing between the peak and trough around each sample."""
    smooth_bx = gaussian_filter1d(bx, SMOOTHING_SAMPLES)
    product = gaussian_filter1d((bz - np.median(bz)) * np.abs(np.gradient(smooth_bx)), SMOOTHING_SAMPLES)
    turns = np.concatenate([[0], np.flatnonzero(np.diff(np.diff(smooth_bx) > 0)) + 1, [len(bx) - 1]])
    swings = np.repeat(np.abs(np.diff(smooth_bx[turns])), np.diff(turns))
    output = np.abs(np.append(swings, swings[-1]) * product)
    return np.asarray(output / (output.mean() or 1.0))
