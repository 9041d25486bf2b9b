"""A TCP connection to one of Luna's programs, whose messages end in a NUL byte."""

import socket
from collections import deque

from rebarlab_drivers.errors import InstrumentError
from rebarlab_drivers.serial_line import Deadline

MAX_MESSAGE_BYTES = 64 * 2**20
_POLL_S = 0.05


class TcpLine:
    def __init__(self, role: str, host: str, port: int, timeout_s: float) -> None:
        self.name = f"the {role} at {host}:{port}"
        self._messages: deque[bytes] = deque()
        self._unfinished = bytearray()
        try:
            self._socket = socket.create_connection((host, port), timeout_s)
        except OSError as error:
            raise InstrumentError(
                f"{self.name} cannot be reached ({error}): start Luna's program, with remote access on"
            ) from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(_POLL_S)

    def close(self) -> None:
        self._socket.close()

    def send(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError as error:
            raise self._lost() from error

    def receive(self, timeout_s: float) -> bytes | None:
        """The next message, without its NUL. None if it has not come in time."""
        deadline = Deadline(timeout_s)
        while not self._messages and not deadline.has_passed:
            try:
                data = self._socket.recv(2**20)
            except TimeoutError:
                continue
            except OSError as error:
                raise self._lost() from error
            if not data or len(self._unfinished) > MAX_MESSAGE_BYTES:
                raise self._lost()
            *ends, rest = data.split(b"\0")
            for end in ends:
                self._messages.append(bytes(self._unfinished + end))
                self._unfinished.clear()
            self._unfinished += rest
        return self._messages.popleft() if self._messages else None

    def _lost(self) -> InstrumentError:
        return InstrumentError(f"{self.name} broke the connection: check Luna's program and the network")
