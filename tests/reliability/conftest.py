import shutil
import subprocess
from contextlib import closing

import pytest

from tests.reliability.rig import Rig


@pytest.fixture(scope="session")
def strace():
    """It stops a process at a chosen system call, which no fault within Python can do to SQLite or HDF5."""
    if not shutil.which("strace") or subprocess.run(["strace", "true"], capture_output=True).returncode:
        pytest.skip("strace is missing, or may not trace here")


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path)) as made:
        yield made
