"""The analysis worker: a process of its own, so that a window never stalls and a crash there harms nothing.

It talks to the daemon itself, and ends when the process that started it does.
"""

import os
import subprocess
import sys
import threading
from pathlib import Path
from types import TracebackType
from typing import Self

from rebarlab.errors import RebarlabError

LOG_NAME = "analysis.log"
MAX_RESTARTS = 3


class AnalysisWorker:
    def __init__(self, campaign: Path) -> None:
        self._campaign = campaign
        self._restarts = 0
        self._process = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def keep_alive(self) -> None:
        """Start it again if it has died. Raises if it keeps dying."""
        if self._process.poll() is None:
            return
        if self._restarts == MAX_RESTARTS:
            raise RebarlabError(
                f"the analysis keeps failing: see {self._campaign / LOG_NAME}. Scans are safe"
            )
        self.close()
        self._restarts += 1
        self._process = self._start()

    def close(self) -> None:
        self._process.kill()  # it writes nothing itself, so there is nothing to finish
        self._process.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        with (self._campaign / LOG_NAME).open("ab") as log:
            command = [sys.executable, "-P", "-m", "rebarlab_workflows.worker", str(self._campaign)]
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from rebarlab_workflows.analyst import watch

    watch(Path(sys.argv[1]), lambda result: None)
