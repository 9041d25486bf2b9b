"""The daemon's own process: `python -m rebarlab_cli.serve CAMPAIGN CHOICE IDLE`, the last two as JSON.

It stands apart from the commands because their parser takes 13 MB, and the daemon runs for months.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import json

from rebarlab.errors import InputError, RebarlabError
from rebarlab.folders import create_campaign
from rebarlab.launch import DETACHED, ERROR_PREFIX, BenchChoice, remember_bench
from rebarlab_daemon.bench import Bench, bench_from, load_bench
from rebarlab_daemon.service import run_daemon


def serve(folder: Path, choice: BenchChoice, exit_when_idle_s: float | None) -> None:
    bench_file = Path(choice.file) if choice.file else None
    with ExitStack() as stack:
        if choice.simulated:
            bench = stack.enter_context(_simulator(folder.resolve(), choice))
        else:
            bench = load_bench(bench_file) if bench_file else bench_from({"name": "no instruments"}, "")
        folder = create_campaign(folder)

        def on_ready() -> None:
            remember_bench(folder, choice)
            print(f"Ready: campaign {folder}, {bench.name} ({bench.origin})", flush=True)

        run_daemon(folder, bench, bench_file, exit_when_idle_s=exit_when_idle_s, on_ready=on_ready)


@contextmanager
def _simulator(campaign: Path, choice: BenchChoice) -> Iterator[Bench]:
    """Start the simulator's process. The daemon knows it only through the bench file that it prints."""
    command = [sys.executable, "-P", "-m", "rebarlab_sim", str(campaign), json.encode(choice).decode()]
    # In a session of its own: on Ctrl-C, the daemon still needs a stage to halt.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **DETACHED) as process:
        assert process.stdout is not None
        document = json.decode(process.stdout.readline() or '{"error": "the simulator did not start"}')
        if "error" in document:
            raise InputError(document["error"])
        yield bench_from(document, "the simulator's bench file")


if __name__ == "__main__":
    try:
        serve(Path(sys.argv[1]), json.decode(sys.argv[2], type=BenchChoice), json.decode(sys.argv[3]))
    except (RebarlabError, OSError) as error:
        sys.exit(ERROR_PREFIX + " ".join(str(error).splitlines()))
