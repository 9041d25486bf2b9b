import pytest

from rebarlab.archive import Archive
from rebarlab_analysis.mfl.analyzer import load
from rebarlab_analysis.mfl.calibration import calibrate
from rebarlab_sim.mfl.scans import simulate_scan
from rebarlab_sim.mfl.specimens import reference_specimens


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
