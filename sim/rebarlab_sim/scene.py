"""What is on the simulated bench. Like a technician, the simulator learns that from the daemon's queue."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock

from rebarlab.address import find_daemon
from rebarlab.client import Client
from rebarlab.errors import RebarlabError
from rebarlab.messages import ActiveJob

Scene = Callable[[], Sequence[ActiveJob]]
"""The jobs that are taking a scan now."""


class CampaignScene:
    def __init__(self, campaign: Path) -> None:
        self._campaign = campaign
        self._client: Client | None = None
        self._lock = Lock()

    def __call__(self) -> Sequence[ActiveJob]:
        with self._lock:
            try:
                self._client = self._client or Client(self._campaign)
                return [active for active in self._client.status().jobs if active.scan is not None]
            except RebarlabError:
                self.close()
                if find_daemon(self._campaign) is None:  # it ended with a reading under way
                    return []
                raise

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None
