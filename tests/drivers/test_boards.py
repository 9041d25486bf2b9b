from contextlib import ExitStack, closing
from threading import Event

import numpy as np
import pytest

from rebarlab.layout import Quality
from rebarlab_drivers.errors import InstrumentError
from rebarlab_drivers.magnetometer import MagnetometerConfig
from rebarlab_drivers.multiplexer import MultiplexerConfig
from rebarlab_sim.instruments.boards import MultiplexerBoard
from rebarlab_sim.instruments.field_boards import MagnetometerBoard
from rebarlab_sim.instruments.ports import Fault, Port
from tests.benches import StillField, wait_for

NEVER = Event()
QUICK = {"boot_s": 0.5, "timeout_s": 0.2}
FIELD_UT = np.arange(-40.0, 50, 10).reshape(3, 3)


@pytest.fixture
def plug_in():
    with ExitStack() as stack:

        def plug(device, config_type, *, on_socket=False, speed=100, **options):
            port = stack.enter_context(closing(Port(device, speed, on_socket=on_socket)))
            return stack.enter_context(closing(config_type(port.name, **QUICK, **options).open())), port

        yield plug


@pytest.mark.parametrize("on_socket", [False, True])
def test_the_field_arrives_in_microtesla_for_each_layer(plug_in, on_socket):
    driver, _ = plug_in(
        MagnetometerBoard(0xC0DBC0DB, 3, StillField(FIELD_UT)), MagnetometerConfig, on_socket=on_socket
    )
    assert driver.identity.serial == "C0DBC0DB"
    np.testing.assert_allclose(driver.read(7, 1.3, NEVER).field_ut, FIELD_UT, atol=0.05)


def test_an_overflow_is_measured_again_or_flagged_and_never_stored_as_a_value(plug_in):
    field_ut = FIELD_UT.copy()
    field_ut[0, 2] = 400
    driver, _ = plug_in(MagnetometerBoard(1, 3, StillField(field_ut)), MagnetometerConfig)
    widened = driver.read(3, 1.3, NEVER)
    np.testing.assert_allclose(widened.field_ut, field_ut, atol=0.2)
    assert widened.range_gauss == 4.7
    fixed = driver.read(3, 1.3, NEVER, widen=False)
    assert np.argwhere(np.isnan(fixed.field_ut)).tolist() == [[0, 2]]
    assert np.argwhere(fixed.quality == Quality.OVERFLOW).tolist() == [[0, 2]]


def test_a_dead_layer_is_named(plug_in):
    board = MagnetometerBoard(1, 3, StillField(FIELD_UT))
    driver, _ = plug_in(board, MagnetometerConfig)
    board.chips[1] = "none"
    with pytest.raises(InstrumentError, match="layer 2"):
        driver.read(1, 1.3, NEVER)


def test_a_doubled_reply_is_not_taken_for_the_next_reading(plug_in):
    field_ut = FIELD_UT.copy()
    driver, port = plug_in(MagnetometerBoard(1, 3, StillField(field_ut)), MagnetometerConfig)
    port.fault = Fault.DOUBLED
    for _ in range(300):  # past the wrap of the sequence number
        field_ut += 0.25
        np.testing.assert_allclose(driver.read(1, 1.3, NEVER).field_ut, field_ut, atol=0.05)


@pytest.mark.parametrize("fault", [Fault.SILENT, Fault.GARBLED])
def test_a_bad_line_gives_an_error_and_no_value(plug_in, fault):
    driver, port = plug_in(MagnetometerBoard(1, 3, StillField(FIELD_UT)), MagnetometerConfig)
    port.fault = fault
    with pytest.raises(InstrumentError, match=r"magnetometer .* does not answer"):
        driver.read(1, 1.3, NEVER)


def test_unplugging_is_said_plainly(plug_in):
    driver, port = plug_in(MagnetometerBoard(1, 3, StillField(FIELD_UT)), MagnetometerConfig)
    port.close()
    with pytest.raises(InstrumentError, match="disconnected"):
        driver.read(1, 1.3, NEVER)


def test_swapped_ports_are_noticed(plug_in):
    with pytest.raises(InstrumentError, match="another kind of board"):
        plug_in(MultiplexerBoard(1, 16), MagnetometerConfig)


def test_a_channel_is_connected_only_within_the_block(plug_in):
    board = MultiplexerBoard(1, 16, speed=100)
    driver, _ = plug_in(board, MultiplexerConfig)
    with driver.connected(5, hold_s=60):
        assert board.channel == 5
    assert board.channel == 0
    with pytest.raises(ZeroDivisionError), driver.connected(6, hold_s=60):
        raise ZeroDivisionError
    assert board.channel == 0


def test_a_reset_during_a_sweep_voids_it(plug_in):
    board = MultiplexerBoard(1, 16, speed=100)
    driver, _ = plug_in(board, MultiplexerConfig)
    with pytest.raises(InstrumentError, match="dropped channel 5"), driver.connected(5, hold_s=60):
        board.reboot()


def test_the_board_lets_go_when_the_host_is_silent(plug_in):
    board = MultiplexerBoard(1, 16)
    driver, _ = plug_in(board, MultiplexerConfig)
    with pytest.raises(InstrumentError, match="dropped"), driver.connected(5, hold_s=1):
        wait_for(lambda: board.channel == 0)
