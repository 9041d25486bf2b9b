"""Which readings follow a higher one. Cracks stay open as the load falls, which the model ignores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rebarlab.arrays import FloatArray
from rebarlab.methods import fibre
from rebarlab.scan import Scan
from rebarlab.subject.beam import Beam, Place
from rebarlab_analysis.fibre.condensing import LARGEST_COUNTED_UE, judged_readings
from rebarlab_analysis.fibre.profile import BONDED_UE_PER_K, LOOSE_UE_PER_K

FALLEN_TO = 0.9
LEAST_CRACKED_UE = 50.0
"""Below this mean strain a beam is elastic, and comes back the way it went."""
_SAMPLES = 1000


class _State(NamedTuple):
    time_s: float
    key: tuple[str, int]
    load_kn: float
    strain_ue: FloatArray


def unloaded_readings(beam: Beam, scans: Sequence[Scan]) -> set[tuple[str, int]]:
    """Each as its scan's id and its index there. With no time, a reading follows only those of its scan."""
    if all(stretch.place is Place.LOOSE for stretch in beam.stretches):
        return set()
    series: dict[str, list[_State]] = {}
    for scan in scans:
        for state in _states(beam, scan):
            series.setdefault("" if np.isfinite(state.time_s) else scan.info.id, []).append(state)
    unloaded = set()
    for states in series.values():
        peak, *later = sorted(states, key=lambda state: np.nan_to_num(state.time_s))
        for state in later:
            share, peak_ue = _against(state, peak)
            if share < FALLEN_TO and peak_ue > LEAST_CRACKED_UE:
                unloaded.add(state.key)
            elif share >= 1 or not peak_ue > LEAST_CRACKED_UE:
                peak = state
    return unloaded


def _against(state: _State, peak: _State) -> tuple[float, float]:
    """Its share of the peak, by load if both are known, and the peak's mean strain.

    Strains are compared where both are good, since gaps at the cracks would look like a fall.
    """
    both = np.isfinite(state.strain_ue) & np.isfinite(peak.strain_ue)
    if not both.any():
        return np.nan, np.inf if np.isfinite(peak.strain_ue).any() else np.nan
    own_ue, peak_ue = float(state.strain_ue[both].mean()), float(peak.strain_ue[both].mean())
    # A mistyped load must not hide a higher strain.
    if own_ue < peak_ue and np.isfinite(state.load_kn) and peak.load_kn > 0:
        return state.load_kn / peak.load_kn, peak_ue
    return own_ue / max(peak_ue, 1), peak_ue


def _states(beam: Beam, scan: Scan) -> list[_State]:
    fibre_mm = scan["position"]
    bonded_mm, loose_mm = (
        np.ravel(
            [
                np.linspace(stretch.fibre_from_mm, stretch.fibre_to_mm, _SAMPLES)
                for stretch in beam.stretches
                if (stretch.place is Place.LOOSE) == is_loose
            ]
        )
        for is_loose in (False, True)
    )
    states = []
    for index in judged_readings(scan):
        point = scan.points[index]
        raw_ue = point["strain"].clip(-LARGEST_COUNTED_UE, LARGEST_COUNTED_UE)
        if scan.has(fibre.QUALITY.name):
            raw_ue[point[fibre.QUALITY.name] <= fibre.LEAST_QUALITY] = np.nan
        bonded_ue, loose_ue = (
            np.interp(at, fibre_mm, raw_ue, np.nan, np.nan) for at in (bonded_mm, loose_mm)
        )
        if np.isfinite(loose_ue).any():
            bonded_ue -= np.nanmedian(loose_ue) * BONDED_UE_PER_K / LOOSE_UE_PER_K
        states.append(
            _State(float(point["time"]), (scan.info.id, index), abs(float(point["load"])), bonded_ue)
        )
    return states
