"""The paper's CNN on the measured Purdue slabs. It needs the `train` extra, and minutes for the ablations."""

import sys

from msgspec import structs

from benchmarks.targets import Targets, require_shared_data
from rebarlab.readers import read


def main() -> None:
    try:
        from rebarlab_analysis.emi.networks import studies
    except ModuleNotFoundError:
        print("skipped: the train extra is not installed")
        sys.exit(0)
    data = read(require_shared_data() / "emi" / "purdue_slabs" / "CAI_data.h5")
    targets = Targets()
    for name, changes in studies.ABLATIONS.items():
        error_mpa = studies.leaky_mae_mpa(data, structs.replace(studies.DEFAULT_DESIGN, **changes))
        limit = None if changes else 2.2
        targets.report(f"MAE, the paper's split, which leaks: {name}", error_mpa, "MPa", at_most=limit)
    for inputs, error, *_ in studies.ablations(data).rows:
        assert isinstance(error, float)
        targets.report(f"MAE of single sweeps, each slab left out: {inputs}", error, "MPa")
    targets.finish()


if __name__ == "__main__":
    main()
