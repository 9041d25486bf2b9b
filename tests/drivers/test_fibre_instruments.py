from contextlib import closing

import numpy as np
import pytest
from fastcrc import crc16

from rebarlab_drivers.load_cell import LoadCellConfig
from rebarlab_drivers.obr import parse_array
from rebarlab_drivers.odisi import parse_frame
from rebarlab_sim.instruments.load_cell import LoadCellAmplifier
from rebarlab_sim.instruments.ports import Port

METADATA = (
    b'{"message type":"metadata","measurement rate":10,"sensors":[{"channel":1,"gage pitch (mm)":2.6,'
    b'"gages":[{"gage name":"G","location (mm)":900,"index":0}],'
    b'"segments":[{"segment name":"S","location (mm)":100,"index":1,"size":2}]}]}'
)


def test_an_obr_array_ends_in_slashes_and_has_windows_nans():
    np.testing.assert_array_equal(parse_array("1.500000000E+000\r-1.#IND00000E+000\r///"), [1.5, np.nan])
    with pytest.raises(ValueError, match="no data"):
        parse_array("Trace A contains no data.")


@pytest.mark.parametrize("summed", [METADATA, METADATA + b"\r\n"])
def test_an_odisi_frame_is_checked_and_lists_gauges_before_segments(summed):
    assert crc16.arc(b"123456789") == 0xBB3D  # the catalogue's check value
    frame = METADATA + b"\r\n" + b"%04X" % crc16.arc(summed)
    assert parse_frame(frame, checksum=True).sensors[0].positions_mm(3, 80).tolist() == [900, 100, 102.6]
    spoilt = frame.replace(b"900", b"901")
    with pytest.raises(ValueError, match="checksum"):
        parse_frame(spoilt, checksum=True)
    assert parse_frame(spoilt, checksum=False).measurement_rate == 10


@pytest.mark.parametrize("load_kn", [-1.5, 123.456])
def test_a_load_spans_two_registers(load_kn):
    with (
        closing(Port(LoadCellAmplifier(lambda: load_kn), 10)) as port,
        closing(LoadCellConfig(port.name, kn_per_count=0.001, zero_counts=500).open()) as cell,
    ):
        assert cell.load_kn() == pytest.approx(load_kn - 0.5)
