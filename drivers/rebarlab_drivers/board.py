"""Requests and replies with one of rebarlab's own boards."""

from threading import Event
from typing import Annotated

from msgspec import Meta, Struct

from rebarlab import board_wire as wire
from rebarlab.scan import Instrument
from rebarlab_drivers.errors import HaltedError, InstrumentError
from rebarlab_drivers.serial_line import Deadline, Line, SerialLine

ATTEMPTS = 3
_GREETING_INTERVAL_S = 0.25


class BoardConfig(Struct, frozen=True, forbid_unknown_fields=True, tag_field="driver"):
    """`boot_s` is how long the board may stay in its bootloader after the port opens."""

    port: str
    boot_s: Annotated[float, Meta(ge=0, le=30)] = 2.5
    timeout_s: Annotated[float, Meta(gt=0, le=60)] = 0.5

    def connect(self, board: wire.Board, least_size: int) -> "BoardLink":
        line = SerialLine(_name(board), self.port, wire.BAUD)
        try:
            return BoardLink(line, self, board, least_size)
        except BaseException:
            line.close()
            raise


class BoardLink:
    """Every request is safe to repeat, so one whose reply is lost or garbled is simply sent again."""

    def __init__(self, line: Line, config: BoardConfig, board: wire.Board, least_size: int) -> None:
        self._line = line
        self._config = config
        self._name = f"the {_name(board)} on {config.port}"
        self._decoder = wire.Decoder()
        self._sequence = 0
        reply = None
        booting = Deadline(config.boot_s + ATTEMPTS * config.timeout_s)
        while reply is None and not booting.has_passed:
            reply = self._attempt(wire.Message.IDENTIFY, b"", Deadline(_GREETING_INTERVAL_S), None)
        if reply is None:
            raise self._silence()
        if reply[:1] != bytes([wire.PROTOCOL_VERSION]) or len(reply) < wire.IDENTITY.size:
            raise InstrumentError(f"{self._name} speaks another version of the protocol: flash its firmware")
        _, kind, major, minor, patch, serial, self.size = wire.IDENTITY.unpack_from(reply)
        if kind != board:
            raise InstrumentError(f"{self._name} is another kind of board: check the ports in the bench file")
        if self.size < least_size:
            raise InstrumentError(
                f"{self._name} has {self.size} inputs, not {least_size}: correct the bench file"
            )
        self.identity = Instrument(f"rebarlab {_name(board)}", f"{serial:08X}", f"{major}.{minor}.{patch}")

    def request(
        self,
        message: wire.Message,
        payload: bytes,
        reply_size: int,
        busy_s: float = 0,
        halt: Event | None = None,
    ) -> bytes:
        """The reply's payload. `busy_s` is how long the board needs before it can answer."""
        for _ in range(ATTEMPTS):
            reply = self._attempt(message, payload, Deadline(1.2 * busy_s + self._config.timeout_s), halt)
            if reply is not None and len(reply) == reply_size:
                return reply
        raise self._silence()

    def close(self) -> None:
        self._line.close()

    def _attempt(
        self, message: wire.Message, payload: bytes, deadline: Deadline, halt: Event | None
    ) -> bytes | None:
        # A new number each time, so that a late or doubled reply is never taken for this one.
        self._sequence = self._sequence % 255 + 1
        self._line.write(wire.encode(wire.Frame(message, self._sequence, payload)))
        while not deadline.has_passed:
            if halt is not None and halt.is_set():
                raise HaltedError
            for frame in self._decoder.feed(self._line.read()):
                if frame.sequence != self._sequence:
                    continue
                if frame.type == message | wire.REPLY:
                    return frame.payload
                if frame.type == wire.Message.REFUSED:
                    raise InstrumentError(
                        f"{self._name} refused {message.name} (code {frame.payload.hex()}): flash it again"
                    )
        return None

    def _silence(self) -> InstrumentError:
        return InstrumentError(f"{self._name} does not answer: check its power and cable")


def _name(board: wire.Board) -> str:
    return board.name.lower().replace("_", " ")
