import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Measured files and check sets that belong to others, and so are not in the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the folder ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def purdue_file(shared_data):
    return shared_data / "emi" / "purdue_slabs" / "CAI_data.h5"


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep keys and default campaigns out of the developer's own folders."""
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        patch.setenv("REBARLAB_HOME", str(home))
        yield home
