"""The daemon's two sockets: on loopback, encrypted with CURVE, and open only to keys on the allow-list."""

import os
from threading import Lock

import msgspec
import zmq
from zmq.utils import z85

from rebarlab import keys
from rebarlab.address import HOST, Address
from rebarlab.messages import MAX_MESSAGE_BYTES, Change

# What a frozen client may have waiting. Beyond it, that client's copies are dropped and it catches up later.
MAX_WAITING_MESSAGES = 1000
_DOMAIN = "rebarlab"


class Sockets:
    def __init__(self) -> None:
        self._context = zmq.Context()
        # Answered here, since pyzmq's authenticator brings in asyncio and ssl, 8 MB in all.
        self.handshakes: zmq.Socket[bytes] = self._context.socket(zmq.REP)
        self.handshakes.bind("inproc://zeromq.zap.01")
        self._publishing = Lock()
        self.commands, command_port = self._listen(zmq.ROUTER)
        self._events, event_port = self._listen(zmq.PUB)
        self.address = Address(os.getpid(), command_port, event_port)

    def admit(self) -> None:
        """Answer the request in `handshakes` (ZeroMQ RFC 27). Until then, that peer can do nothing."""
        version, request, _, _, _, mechanism, *credentials = self.handshakes.recv_multipart()
        is_allowed = mechanism == b"CURVE" and keys.is_allowed(z85.encode(credentials[0]))
        self.handshakes.send_multipart([version, request, b"200" if is_allowed else b"400", b"", b"", b""])

    def publish(self, topic: bytes, change: Change, frame: bytes) -> None:
        """Safe from any thread, and never blocks."""
        with self._publishing:
            self._events.send_multipart([topic, msgspec.msgpack.encode(change), frame])

    def close(self) -> None:
        with self._publishing:
            self._events.close()
        self.commands.close()
        self.handshakes.close(linger=0)
        self._context.term()

    def _listen(self, kind: int) -> tuple[zmq.Socket[bytes], int]:
        socket: zmq.Socket[bytes] = self._context.socket(kind)
        socket.linger = 500
        socket.sndhwm = MAX_WAITING_MESSAGES
        socket.maxmsgsize = MAX_MESSAGE_BYTES + 1024  # encryption adds a little
        socket.zap_domain = _DOMAIN.encode()
        socket.curve_secretkey = keys.daemon_keys().secret
        socket.curve_server = True
        return socket, socket.bind_to_random_port(f"tcp://{HOST}")
