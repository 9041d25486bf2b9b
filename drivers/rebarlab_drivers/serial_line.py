"""A serial port on which every wait has a deadline."""

import time
from typing import Protocol

import serial

from rebarlab_drivers.errors import InstrumentError

POLL_S = 0.02
"""The longest that a read blocks, and so the longest that a halt goes unnoticed."""

_WRITE_TIMEOUT_S = 2.0


class Line(Protocol):
    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        """What has arrived, waiting at most POLL_S for the first byte."""

    def close(self) -> None: ...


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._end


class SerialLine:
    """`port` is a device, or a pyserial URL such as `socket://host:port` for a serial server."""

    def __init__(self, instrument: str, port: str, baud: int) -> None:
        self._name = f"the {instrument} on {port}"
        try:
            self._port = serial.serial_for_url(
                port, baud, timeout=POLL_S, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise InstrumentError(
                f"{self._name} cannot be opened ({error}): check its cable, and the port in the bench file"
            ) from error

    def write(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except OSError as error:
            raise self._lost(error) from error

    def read(self) -> bytes:
        try:
            return self._port.read(max(1, self._port.in_waiting))
        except OSError as error:
            raise self._lost(error) from error

    def close(self) -> None:
        self._port.close()

    def _lost(self, error: OSError) -> InstrumentError:
        return InstrumentError(f"{self._name} was disconnected ({error}): plug it in again")
