"""Running the daemon as a process."""

import logging
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from rebarlab.address import announce, bench_folder, claim
from rebarlab_daemon.bench import Bench
from rebarlab_daemon.server import Server


def run_daemon(
    campaign: Path,
    bench: Bench,
    bench_file: Path | None,
    *,
    exit_when_idle_s: float | None,
    on_ready: Callable[[], None],
) -> None:
    """Serve until SIGTERM, Ctrl-C or a client's request. Motion is halted, and jobs stay resumable."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    with ExitStack() as stack:
        if bench_file is not None:
            stack.enter_context(claim(bench_folder(bench_file), f"the bench {bench_file}"))
        server = stack.enter_context(closing(Server(bench)))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: server.quit.set())
        server.open_campaign(campaign)
        if bench_file is not None:
            announce(bench_folder(bench_file), server.address)
        on_ready()
        server.serve(exit_when_idle_s)
