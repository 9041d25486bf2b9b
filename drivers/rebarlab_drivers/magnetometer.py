"""The board with stacked HMC5883L magnetometers."""

import itertools
from threading import Event
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, structs
from numpy.typing import NDArray

from rebarlab import board_wire as wire
from rebarlab import hmc5883l
from rebarlab.arrays import FloatArray
from rebarlab.layout import Quality
from rebarlab.methods.mfl import LAYER_HEIGHTS_MM
from rebarlab_drivers.board import BoardConfig, BoardLink
from rebarlab_drivers.errors import InstrumentError

Height = Annotated[float, Meta(ge=0, le=200)]


class MagnetometerConfig(BoardConfig, frozen=True, tag="rebarlab-magnetometer"):
    layer_heights_mm: Annotated[tuple[Height, ...], Meta(min_length=1, max_length=4)] = LAYER_HEIGHTS_MM

    def __post_init__(self) -> None:
        heights = self.layer_heights_mm
        if heights[0] != 0 or any(upper <= lower for lower, upper in itertools.pairwise(heights)):
            raise ValueError("layer_heights_mm must begin at 0 and rise")

    def open(self) -> "Magnetometer":
        layers = len(self.layer_heights_mm)
        return Magnetometer(self.connect(wire.Board.MAGNETOMETER, layers), layers)


class FieldReading(NamedTuple):
    """Arrays are [layer, component]. An overflowed value is NaN."""

    field_ut: FloatArray
    quality: NDArray[np.uint8]
    range_gauss: float


class Magnetometer:
    def __init__(self, link: BoardLink, layers: int) -> None:
        self._link = link
        self._layers = layers
        self.identity = structs.replace(link.identity, settings={"sample_rate_hz": hmc5883l.SAMPLE_RATE_HZ})

    def close(self) -> None:
        self._link.close()

    def read(self, samples: int, range_gauss: float, halt: Event, *, widen: bool = True) -> FieldReading:
        """The mean of `samples` readings. With `widen`, an overflow is measured again at a wider range."""
        code = hmc5883l.gain_code(range_gauss)
        while True:
            reading = self._read_at(code, samples, halt)
            wider = hmc5883l.wider_gain_code(code)
            if not widen or wider is None or not reading.quality.any():
                return reading
            code = wider

    def _read_at(self, code: int, samples: int, halt: Event) -> FieldReading:
        reply = self._link.request(
            wire.Message.MEASURE,
            wire.MEASURE_REQUEST.pack(code, samples),
            self._link.size * wire.MEASURE_LAYER.size,
            busy_s=(samples + 1) / hmc5883l.SAMPLE_RATE_HZ,  # the board discards a sample after a gain change
            halt=halt,
        )
        rows = np.array(list(wire.MEASURE_LAYER.iter_unpack(reply)))[: self._layers]
        flags, summed, sums = rows[:, :1], rows[:, 1:2], rows[:, 2:]
        silent = (flags & wire.LAYER_SILENT_BIT != 0) | (summed != samples)
        if silent.any():
            raise InstrumentError(
                f"layer {silent.argmax() + 1} of the magnetometer board does not answer: check its wiring"
            )
        overflow = flags & wire.LAYER_OVERFLOW_BITS != 0
        field_ut = sums * (hmc5883l.UT_PER_GAUSS / hmc5883l.COUNTS_PER_GAUSS[code] / samples)
        field_ut[overflow] = np.nan
        quality = (overflow * Quality.OVERFLOW).astype(np.uint8)
        return FieldReading(field_ut, quality, hmc5883l.RANGES_GAUSS[code])
