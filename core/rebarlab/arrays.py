"""Names for the array types that cross module boundaries."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
ComplexArray = NDArray[np.complex128]

Points = NDArray[np.void]
"""One record per point of a scan, with the fields of its `Layout`."""
