from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rebarlab_drivers.errors import InstrumentError
from rebarlab_drivers.thermocouples import ThermocoupleConfig
from rebarlab_sim.instruments.ports import Port
from rebarlab_sim.instruments.thermocouples import Bus, ThermocoupleModule


@pytest.fixture
def port():
    modules = [ThermocoupleModule(lambda _, number=number: 10.0 * number, number) for number in (1, 2)]
    with closing(Port(Bus(modules), 10)) as served:
        yield served.name


def test_devices_share_a_bus_and_a_dead_one_takes_none_of_them_down(port):
    first, second, dead = (ThermocoupleConfig(port, device_id=n, timeout_s=0.2).open() for n in (1, 2, 3))

    def fail_often():
        with closing(dead):
            for _ in range(5):  # pymodbus hangs up after a few silences in a row
                with pytest.raises(InstrumentError, match=r"module 3 .* does not answer"):
                    dead.temperature_c(1)

    with closing(first), closing(second), ThreadPoolExecutor(1) as thread:
        failing, rounds = thread.submit(fail_often), 0
        while not failing.done():
            assert (first.temperature_c(1), second.temperature_c(1)) == (10, 20)
            rounds += 1
        failing.result()
        assert rounds > 1
        assert first.temperature_c(1) == 10


def test_one_bus_has_one_baud_rate(port):
    with closing(ThermocoupleConfig(port).open()), pytest.raises(InstrumentError, match="one baud rate"):
        ThermocoupleConfig(port, device_id=2, baud=9600).open()
