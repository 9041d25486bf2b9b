"""A client's sockets: requests with deadlines, and the stream of changes."""

import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
import zmq

from rebarlab import keys
from rebarlab.address import HOST, Address, find_daemon
from rebarlab.errors import NoDaemonError, RefusedError
from rebarlab.messages import MAX_MESSAGE_BYTES, VERSION, Command, Reply, Request, topic

_CHECK_ALIVE_MS = 250
_RESEND_S = 3.0


class Connection:
    """For one thread at a time. `announced_in` is the folder in which the daemon was found."""

    def __init__(self, campaign: Path, announced_in: Path, address: Address, timeout_s: float) -> None:
        self._campaign = str(campaign)
        self._announced_in = announced_in
        self._address = address
        self._timeout_s = timeout_s
        self._commands = _connect(zmq.DEALER, address.command_port)

    def request(self, command: Command, reply_type: Any, frame: bytes = b"") -> tuple[Any, bytes]:
        """The decoded reply, and the raw frame that came with it."""
        if len(frame) > MAX_MESSAGE_BYTES:
            raise RefusedError(f"a scan of more than {MAX_MESSAGE_BYTES // 2**20} MB cannot be sent at once")
        deadline = datetime.now(UTC) + timedelta(seconds=self._timeout_s)
        body = msgspec.Raw(msgspec.msgpack.encode(command))
        request = Request(VERSION, uuid.uuid4().hex, deadline, self._campaign, body)
        frames = [msgspec.msgpack.encode(request), frame]
        started = next_send = time.monotonic()
        while (now := time.monotonic()) < started + self._timeout_s:
            if now >= next_send and self._commands.poll(0, zmq.POLLOUT):
                self._commands.send_multipart(frames)
                next_send = now + _RESEND_S
            if not self._commands.poll(_CHECK_ALIVE_MS):
                if find_daemon(self._announced_in) != self._address:
                    raise NoDaemonError("the daemon has ended: `rebarlab resume` or the app starts it again")
                continue
            header, data = self._commands.recv_multipart()
            reply = msgspec.msgpack.decode(header, type=Reply)
            if reply.id != request.id:  # the late answer to an earlier request
                continue
            if reply.error is not None:
                raise RefusedError(reply.error)
            return msgspec.msgpack.decode(reply.body, type=reply_type), data
        raise NoDaemonError(
            f"the daemon (process id {self._address.pid}) did not answer in {self._timeout_s:g} s: "
            "it is hung, or belongs to another user"
        )

    def subscribe(self) -> zmq.Socket[bytes]:
        socket = _connect(zmq.SUB, self._address.event_port)
        socket.subscribe(topic(self._campaign))
        return socket

    def close(self) -> None:
        self._commands.close()


def _connect(kind: int, port: int) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.curve_publickey, socket.curve_secretkey = keys.client_keys()
    socket.curve_serverkey = keys.daemon_keys().public
    socket.connect(f"tcp://{HOST}:{port}")
    return socket
