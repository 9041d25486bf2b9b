"""A new scan of a reference specimen against its scans in the calibration."""

import numpy as np

from rebarlab.result import Table
from rebarlab.subject import Specimen
from rebarlab_analysis.mfl.bar_model import BarType
from rebarlab_analysis.mfl.calibrated import Fitted
from rebarlab_analysis.mfl.checks import Problem, problem
from rebarlab_analysis.mfl.measurement import Features, pool

DRIFT_SDS = 3.5
SIGNAL_REPEATABILITY = 0.02  # lifting the magnets and setting them down again
_MEND = (
    "Realign and scan it again. If that stays so, the sensors or the magnets have drifted: calibrate again, "
    "and doubt the results since the last good check."
)
UNEXPLAINED = problem("drift", f"This reference specimen no longer fits. {_MEND}", withholds=False)


def scans_in_calibration(specimen: Specimen, fitted: Fitted) -> list[Features]:
    """Empty unless the specimen is one of the references, by its name and its known values."""
    known = specimen.name, specimen.cover_mm, BarType(specimen.diameter_mm or 0, specimen.steel_class or "")
    return [r.features for r in fitted.settings.references if (r.specimen, r.cover_mm, r.bar_type) == known]


def check_drift(now: Features, before: list[Features], fitted: Fitted) -> tuple[Table, Problem | None]:
    then, both = pool(before), np.sqrt(1 + 1 / len(before))
    depth_mm, signal = now.depth_mm - then.depth_mm, now.strength - then.strength
    depth_limit_mm = DRIFT_SDS * both * fitted.model.cover_error(now).sd
    signal_limit = DRIFT_SDS * both * np.hypot(now.sd(by_strength=1), SIGNAL_REPEATABILITY)
    table = Table(
        "Drift check",
        ("", "Depth (mm)", "Signal (%)"),
        (
            ("Change", round(depth_mm, 2), round(100 * float(np.expm1(signal)), 1)),
            ("Limit", round(float(depth_limit_mm), 2), round(100 * float(signal_limit), 1)),
        ),
        "This reference specimen against its own scans in the calibration.",
    )
    if abs(depth_mm) <= depth_limit_mm and abs(signal) <= signal_limit:
        return table, None
    advice = (
        f"Since the calibration, this reference specimen's depth has changed by {depth_mm:+.1f} mm and its "
        f"signal by {np.expm1(signal):+.0%}. {_MEND}"
    )
    return table, problem("drift", advice, withholds=False)
