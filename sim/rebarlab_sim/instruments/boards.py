"""rebarlab's own boards, as their firmware behaves on the wire."""

import math
import struct
from collections.abc import Callable

import numpy as np

from rebarlab import board_wire as wire
from rebarlab import hmc5883l
from rebarlab.arrays import IntArray
from rebarlab_sim.instruments.device import Outbox

FIRMWARE_VERSION = (1, 0, 0)
POWER_ON_GAIN_CODE = 1


class _RefusalError(Exception):
    pass


class _Board:
    def __init__(self, kind: wire.Board, serial: int, size: int) -> None:
        self._identity = wire.IDENTITY.pack(wire.PROTOCOL_VERSION, kind, *FIRMWARE_VERSION, serial, size)
        self._outbox = Outbox()
        self.reboot()

    def reboot(self) -> None:
        self._decoder = wire.Decoder()
        self._outbox.clear()
        self._outbox.add(wire.encode(wire.Frame(wire.Message.BOOTED, 0)), 0.0)

    @property
    def next_event_s(self) -> float | None:
        return self._outbox.next_event_s

    def step(self, data: bytes, now_s: float) -> bytes:
        for request in self._decoder.feed(data):
            self._outbox.clear()  # a new request ends whatever the board was doing
            try:
                payload, work_s = self._serve(request, now_s)
                reply = wire.Frame(request.type | wire.REPLY, request.sequence, payload)
            except _RefusalError as refusal:
                reply, work_s = wire.Frame(wire.Message.REFUSED, request.sequence, bytes(refusal.args)), 0.0
            self._outbox.add(wire.encode(reply), now_s, work_s)
        return self._outbox.take(now_s)

    def _serve(self, request: wire.Frame, now_s: float) -> tuple[bytes, float]:
        """The reply's payload, and how long it takes."""
        if request.type != wire.Message.IDENTIFY:
            raise _RefusalError(wire.Refusal.UNKNOWN_REQUEST)
        return self._identity, 0.0


class MagnetometerBoard(_Board):
    """`read_counts(gain_code, samples)` gives what the chips would report, [sample, layer, component]."""

    def __init__(self, serial: int, layers: int, read_counts: Callable[[int, int], IntArray]) -> None:
        super().__init__(wire.Board.MAGNETOMETER, serial, layers)
        self.dead_layers: set[int] = set()
        self._read_counts = read_counts

    def reboot(self) -> None:
        super().reboot()
        self._gain_code = POWER_ON_GAIN_CODE

    def _serve(self, request: wire.Frame, now_s: float) -> tuple[bytes, float]:
        if request.type != wire.Message.MEASURE:
            return super()._serve(request, now_s)
        gain_code, samples = _unpack(wire.MEASURE_REQUEST, request)
        if gain_code >= len(hmc5883l.RANGES_GAUSS) or not samples:
            raise _RefusalError(wire.Refusal.BAD_VALUE)
        stale_samples = int(gain_code != self._gain_code)
        self._gain_code = gain_code
        payload = b""
        for layer, counts in enumerate(self._read_counts(gain_code, samples).swapaxes(0, 1)):
            overflow = counts == hmc5883l.OVERFLOW
            flags = int(overflow.any(axis=0) @ wire.LAYER_OVERFLOW_BITS)
            if layer in self.dead_layers:
                payload += wire.MEASURE_LAYER.pack(wire.LAYER_SILENT_BIT, 0, 0, 0, 0)
            else:
                payload += wire.MEASURE_LAYER.pack(flags, samples, *np.where(overflow, 0, counts).sum(axis=0))
        return payload, (samples + stale_samples) / hmc5883l.SAMPLE_RATE_HZ


class MultiplexerBoard(_Board):
    """`speed` stretches the board's patience with a silent host, since the host's own time is not sped up."""

    def __init__(self, serial: int, channels: int, speed: float = 1.0) -> None:
        super().__init__(wire.Board.MULTIPLEXER, serial, channels)
        self._channels = channels
        self._speed = speed

    def reboot(self) -> None:
        super().reboot()
        self.channel = 0
        self._opens_at_s = math.inf
        self._hold_s = 0.0

    def step(self, data: bytes, now_s: float) -> bytes:
        if now_s >= self._opens_at_s:
            self.channel = 0
        return super().step(data, now_s)

    def _serve(self, request: wire.Frame, now_s: float) -> tuple[bytes, float]:
        settle_ms = 0
        if request.type == wire.Message.SELECT:
            channel, settle_ms, hold_s = _unpack(wire.SELECT_REQUEST, request)
            if channel > self._channels or (channel and not hold_s):
                raise _RefusalError(wire.Refusal.BAD_VALUE)
            self.channel, self._hold_s = channel, hold_s * self._speed
        self._opens_at_s = now_s + settle_ms / 1000 + self._hold_s
        if request.type in (wire.Message.SELECT, wire.Message.SELECTED):
            return bytes([self.channel]), settle_ms / 1000
        return super()._serve(request, now_s)


def _unpack(layout: struct.Struct, request: wire.Frame) -> tuple[int, ...]:
    if len(request.payload) != layout.size:
        raise _RefusalError(wire.Refusal.BAD_LENGTH)
    return layout.unpack(request.payload)
