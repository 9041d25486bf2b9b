"""The few readings of a long scan that are judged. Keeping only those lets a stream fit in memory."""

import functools

import numpy as np
from msgspec import structs

from rebarlab.layout import Layout
from rebarlab.methods import fibre
from rebarlab.scan import Scan

_SAMPLED_GAUGES = 4000
_LARGEST_COUNTED_UE = 10_000


def judged_readings(scan: Scan) -> list[int]:
    """The most strained, the most loaded and the last. Of those three, it picks the same again."""
    strain_ue = scan.points["strain"]
    sampled = strain_ue[:, :: 1 + strain_ue.shape[1] // _SAMPLED_GAUGES]
    totals = np.nansum(np.minimum(np.abs(sampled), _LARGEST_COUNTED_UE), axis=1, dtype=float)
    loads_kn = np.nan_to_num(scan.points["load"], nan=-np.inf)
    last = len(totals) - 1
    return sorted({int(totals.argmax()), last - int(loads_kn[::-1].argmax()), last})


def condense(scan: Scan) -> Scan:
    if fibre.is_load_record(scan) or not len(scan.points):
        return scan
    setup = structs.replace(scan.setup, layout=_shared(scan.setup.layout))
    return Scan(scan.info, setup, scan.points[judged_readings(scan)])


@functools.lru_cache(4)
def _shared(layout: Layout) -> Layout:
    """Its positions take more memory than the readings that are kept."""
    return layout
