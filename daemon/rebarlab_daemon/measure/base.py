"""What carries out a measuring step."""

from collections.abc import Callable
from threading import Event
from typing import Any

from rebarlab.steps import Measure
from rebarlab_daemon.clock import Clock
from rebarlab_daemon.instruments import Instruments

Point = dict[str, Any]
"""A value for each column of the scan's layout."""


Measurements = dict[type[Measure], Callable[[Any, Instruments, Clock, Event], Point]]
