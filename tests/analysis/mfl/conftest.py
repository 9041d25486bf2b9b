import numpy as np
import pytest

from rebarlab.archive import Archive
from rebarlab.subject import Specimen
from rebarlab_analysis.mfl.analyzer import load
from rebarlab_analysis.mfl.calibration import calibrate
from rebarlab_sim.mfl.scans import simulate_scan
from rebarlab_sim.mfl.specimens import BAR_TYPES, reference_specimens


@pytest.fixture(scope="session")
def mfl_references():
    specimens = reference_specimens()
    scans = [simulate_scan(specimen, seed=seed) for specimen in specimens for seed in range(2)]
    return Archive({specimen.name: specimen for specimen in specimens}, scans)


@pytest.fixture(scope="session")
def mfl_model(mfl_references):
    return calibrate(mfl_references, name="bench")


@pytest.fixture(scope="session")
def mfl_analyzer(mfl_model):
    return load(mfl_model)


@pytest.fixture(scope="session")
def new_scans():
    covers_mm = np.random.default_rng(5).uniform(20, 60, 60).tolist()
    specimens = [
        Specimen(name=f"T{n}", cover_mm=mm, diameter_mm=BAR_TYPES[n % 4][0], steel_class=BAR_TYPES[n % 4][1])
        for n, mm in enumerate(covers_mm)
    ]
    return [(specimen, simulate_scan(specimen, seed=0)) for specimen in specimens]
