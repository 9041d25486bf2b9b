"""Live connections: opened when first needed, dropped when they fail, used by one job at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Generic, Protocol, TypeVar

from rebarlab.scan import Instrument
from rebarlab_daemon.bench import ROLES, Bench
from rebarlab_drivers.errors import InstrumentError


class _Driver(Protocol):
    identity: Instrument

    def close(self) -> None: ...


Driver_co = TypeVar("Driver_co", bound=_Driver, covariant=True)


class _Config(Protocol[Driver_co]):
    def open(self) -> Driver_co: ...


class Slot(Generic[Driver_co]):
    def __init__(self, config: _Config[Driver_co] | None) -> None:
        self._config = config
        self._driver: Driver_co | None = None
        self._lock = Lock()

    @contextmanager
    def use(self) -> Iterator[Driver_co]:
        """After a failure nothing is known of the instrument's state, so the next use connects afresh."""
        with self._lock:
            assert self._config is not None, "plans are checked against the bench"
            if self._driver is None:
                self._driver = self._config.open()
            try:
                yield self._driver
            except InstrumentError:
                self.close()
                raise

    def close(self) -> None:
        driver, self._driver = self._driver, None
        if driver is not None:
            with suppress(OSError):
                driver.close()


class Instruments:
    def __init__(self, bench: Bench) -> None:
        self.stage = Slot(bench.stage)
        self.magnetometer = Slot(bench.magnetometer)
        self.multiplexer = Slot(bench.multiplexer)
        self.analyser = Slot(bench.analyser)
        self.thermocouples = Slot(bench.thermocouples)

    def identify(self, role: str) -> Instrument:
        slot: Slot[_Driver] = getattr(self, role)
        with slot.use() as driver:
            return driver.identity

    def close(self) -> None:
        for role in ROLES:
            getattr(self, role).close()
