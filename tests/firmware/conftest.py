from contextlib import ExitStack, closing

import pytest

from rebarlab_drivers import firmware
from rebarlab_drivers.magnetometer import MagnetometerConfig
from rebarlab_drivers.multiplexer import MultiplexerConfig
from rebarlab_drivers.probe import ProbeConfig
from tests.firmware.rigs import Emulated, Simulated, build_harness

CONFIGS = {"magnetometer": MagnetometerConfig, "probe": ProbeConfig, "multiplexer": MultiplexerConfig}


@pytest.fixture(scope="session")
def emulate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware")
    harness = build_harness(folder)
    images = {board: firmware.build(board, folder) for board in firmware.BOARDS}
    return lambda board: Emulated(harness, board, images[board])


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def emulated(emulate, keep):
    return lambda board: keep(emulate(board))


@pytest.fixture(params=["firmware", "simulator"])
def either(request, keep):
    if request.param == "firmware":
        return request.getfixturevalue("emulated")
    return lambda board: keep(Simulated(board))


@pytest.fixture
def connect(keep):
    """The real driver. It is patient, since on a busy machine the emulator runs slower than life."""
    return lambda board, rig, **options: keep(CONFIGS[board](rig.port, timeout_s=10, **options).open())
