"""Starting a daemon when none runs, so that nobody has to."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import msgspec

from rebarlab.address import bench_folder, find_daemon
from rebarlab.atomic import write_atomically
from rebarlab.client import Client
from rebarlab.errors import NoDaemonError
from rebarlab.folders import create_campaign, default_bench_file, is_remote

REBARLAB_COMMAND = (sys.executable, "-P", "-m", "rebarlab_cli")  # -P: import nothing from the working folder
ERROR_PREFIX = "rebarlab: "
IDLE_EXIT_S = 600
DETACHED: dict[str, Any] = {"start_new_session": True}
"""For `subprocess.Popen`: Ctrl-C in the terminal, or closing it, must not reach a scan."""
if sys.platform == "win32":
    DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
_START_TIMEOUT_S = 60.0
_CHOICE_FILE = "last-bench.json"


class BenchChoice(msgspec.Struct, frozen=True, omit_defaults=True):
    """A bench file, or the simulator. With neither, a daemon has no instruments and only serves its data."""

    file: str | None = None
    simulated: bool = False
    speed: float = 1.0
    replay: str | None = None
    pour: str | None = None


def daemon_command(campaign: Path, bench: BenchChoice, exit_when_idle_s: float | None) -> list[str]:
    arguments = (msgspec.json.encode(value).decode() for value in (bench, exit_when_idle_s))
    return [sys.executable, "-P", "-m", "rebarlab_cli.serve", str(campaign), *arguments]


def remember_bench(campaign: Path, choice: BenchChoice) -> None:
    write_atomically(campaign / _CHOICE_FILE, msgspec.json.encode(choice))


def usual_bench(campaign: Path) -> BenchChoice:
    """The bench that this campaign last ran on, else the user's default bench file, else none."""
    try:
        choice = msgspec.json.decode((campaign / _CHOICE_FILE).read_bytes(), type=BenchChoice)
    except (FileNotFoundError, msgspec.DecodeError):
        choice = BenchChoice()
    if choice == BenchChoice() and default_bench_file().exists():
        return BenchChoice(file=str(default_bench_file()))
    return choice


def connect(campaign: str | Path, bench: BenchChoice | None = None) -> Client:
    """A client of the campaign's daemon. The campaign is created, and the daemon started, as needed.

    A daemon started here outlives this process. It ends once it has had no job and no client for a while.
    """
    campaign = create_campaign(Path(campaign))
    if not is_remote(campaign) and find_daemon(campaign) is None:
        bench = bench or usual_bench(campaign)
        if bench.file is not None and find_daemon(folder := bench_folder(Path(bench.file))) is not None:
            Client(campaign, via=folder).close()
            remember_bench(campaign, bench)
        else:
            _start_daemon(campaign, bench)
    return Client(campaign)


def _start_daemon(campaign: Path, bench: BenchChoice) -> None:
    log_path = campaign / "daemon.log"
    with log_path.open("ab") as log:
        process = subprocess.Popen(
            daemon_command(campaign, bench, IDLE_EXIT_S),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            **DETACHED,
        )
    deadline = time.monotonic() + _START_TIMEOUT_S
    while True:
        has_ended = process.poll() is not None
        if find_daemon(campaign) is not None:  # ours, or one that another command started at the same time
            return
        if has_ended:
            cause = log_path.read_text(errors="replace").strip().rpartition("\n")[2]
            raise NoDaemonError(f"the daemon could not start: {cause.removeprefix(ERROR_PREFIX)}")
        if time.monotonic() > deadline:
            process.kill()
            raise NoDaemonError(f"the daemon did not start in {_START_TIMEOUT_S:g} s: see {log_path}")
        time.sleep(0.02)
