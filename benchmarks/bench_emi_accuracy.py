"""The strength model's accuracy and safety on the measured Purdue slabs, each left out in turn."""

import numpy as np

from benchmarks.targets import Targets, require_shared_data
from rebarlab.readers import read
from rebarlab_analysis.emi.evaluation import FIRST_DAY_H, leave_each_out, score

WEAK_SLAB = "slab 7"
TARGET_STRENGTH_MPA = 27.6


def main() -> None:
    trials = leave_each_out(read(require_shared_data() / "emi" / "purdue_slabs" / "CAI_data.h5"))
    weak = trials[WEAK_SLAB]
    everything = score(*(trial.plain for trial in trials.values()))
    sound = score(*(trial.plain for name, trial in trials.items() if name != WEAK_SLAB))
    targets = Targets()
    report = targets.report

    report("MAE, slabs 1 to 6", sound.mae_mpa, "MPa", at_most=2.1)
    report("MAE, all seven, flagged estimates counted", everything.mae_mpa, "MPa", at_most=3.7)
    report("MAE, slab 7", score(weak.plain).mae_mpa, "MPa")
    report("MAE of single sensors, slabs 1 to 6", sound.one_sensor_mae_mpa, "MPa")
    report("MAE of single sensors, all seven", everything.one_sensor_mae_mpa, "MPa")
    worst = max(score(trial.plain).too_high_percent for trial in trials.values())
    report("Lower bounds too high, worst slab", worst, "%", at_most=10)
    late = score(weak.plain.where(weak.plain.age_h > FIRST_DAY_H))
    report("Lower bounds too high, slab 7 past 27 h", late.too_high_percent, "%", at_most=10)
    report("Sweeps with no lower bound, slabs 1 to 6", sound.no_bound_percent, "%", at_most=15)
    report("Mean interval, slabs 1 to 6", sound.width_mpa, "MPa", at_most=14)
    report("Intervals that hold the truth, slabs 1 to 6", sound.inside_percent, "%", at_least=90)

    corrected = score(*(trial.corrected for trial in trials.values()))
    report("After one crush test: MAE, all seven", corrected.mae_mpa, "MPa", at_most=4)
    report("After one crush test: MAE, slab 7", score(weak.corrected).mae_mpa, "MPa", at_most=2)
    worst = max(score(trial.corrected).too_high_percent for trial in trials.values())
    report("After one crush test: lower bounds too high, worst slab", worst, "%", at_most=10)
    highest_mpa = float(np.nanmax(weak.corrected.low_mpa))
    report(
        "After one crush test: highest lower bound, slab 7", highest_mpa, "MPa", at_most=TARGET_STRENGTH_MPA
    )
    targets.finish()


if __name__ == "__main__":
    main()
