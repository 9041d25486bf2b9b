"""The field of a cylindrical permanent magnet, in Derby and Olbert's closed form."""

import numpy as np

from rebarlab.arrays import FloatArray

RADIUS_MM = 27.5
HEIGHT_MM = 20.0
N42_POLARISATION_UT = 1.3e6


def magnet_field_ut(offsets_mm: FloatArray) -> FloatArray:
    """The field of one N42 stack with its north face down, at offsets [..., 3] from its centre."""
    x, y, z = offsets_mm[..., 0], offsets_mm[..., 1], offsets_mm[..., 2]
    radial_mm = np.maximum(np.hypot(x, y), 1e-9)
    from_faces_mm = np.stack([z + HEIGHT_MM / 2, z - HEIGHT_MM / 2])
    to_far_rim_mm = np.hypot(from_faces_mm, RADIUS_MM + radial_mm)
    modulus = np.maximum(np.hypot(from_faces_mm, RADIUS_MM - radial_mm) / to_far_rim_mm, 1e-9)
    gamma = (RADIUS_MM - radial_mm) / (RADIUS_MM + radial_mm)
    # The integral divides by gamma, though the field is smooth above and below the rim.
    gamma = np.where(gamma == 0, 1e-12, gamma)
    outward = RADIUS_MM / to_far_rim_mm * _complete_elliptic(modulus, 1.0, -1.0)
    upward = from_faces_mm / to_far_rim_mm * _complete_elliptic(modulus, np.abs(gamma), gamma)
    outward_per_mm = (outward[0] - outward[1]) / radial_mm
    vertical = (upward[0] - upward[1]) * RADIUS_MM / (RADIUS_MM + radial_mm)
    relative = np.stack([outward_per_mm * x, outward_per_mm * y, vertical], axis=-1)
    return np.asarray(-N42_POLARISATION_UT / np.pi * relative)


def _complete_elliptic(kc: FloatArray, root_p: FloatArray | float, s: FloatArray | float) -> FloatArray:
    """Bulirsch's integral cel(kc, p, 1, s), by the arithmetic-geometric mean. The symbols are his."""
    c, s = np.ones_like(kc), s / root_p
    mean = np.ones_like(kc)
    while True:
        product = kc * mean
        c, s = c + s / root_p, 2 * (s + c * product / root_p)
        root_p = root_p + product / root_p
        unsettled = (np.abs(mean - kc) > 1e-8 * mean).any()
        mean = mean + kc
        if not unsettled:
            return np.pi / 2 * (s + c * mean) / (mean * (mean + root_p))
        kc = 2 * np.sqrt(product)
