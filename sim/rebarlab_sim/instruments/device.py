"""What every simulated instrument is: a function from bytes and simulated time to bytes."""

from collections import deque
from typing import Protocol


class Device(Protocol):
    def step(self, data: bytes, now_s: float) -> bytes:
        """Take in what the host sent, if anything, and give what the instrument has sent by now."""

    @property
    def next_event_s(self) -> float | None:
        """When `step` must next be called even if the host stays silent."""


class Outbox:
    """Replies that leave in order, each after the work on it is done."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, bytes]] = deque()

    def add(self, data: bytes, now_s: float, work_s: float = 0.0) -> None:
        start_s = max(now_s, self._waiting[-1][0]) if self._waiting else now_s
        self._waiting.append((start_s + work_s, data))

    def take(self, now_s: float) -> bytes:
        data = b""
        while self._waiting and self._waiting[0][0] <= now_s:
            data += self._waiting.popleft()[1]
        return data

    def clear(self) -> None:
        self._waiting.clear()

    @property
    def next_event_s(self) -> float | None:
        return self._waiting[0][0] if self._waiting else None
