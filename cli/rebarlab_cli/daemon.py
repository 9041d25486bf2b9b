"""`rebarlab daemon`."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from rebarlab.errors import InputError
from rebarlab_cli import options

if TYPE_CHECKING:
    from rebarlab.launch import BenchChoice
    from rebarlab_daemon.bench import Bench


def daemon(
    campaign: options.Campaign = None,
    bench: options.BenchFile = None,
    sim: options.Simulated = False,
    speed: options.Speed = 1.0,
    replay: options.Replay = None,
    pour: options.PourName = None,
    exit_when_idle: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="End after so long with no job and no client.")
    ] = None,
) -> None:
    """Run the daemon in the foreground. The other commands start it when they need it."""
    from rebarlab.folders import create_campaign
    from rebarlab.launch import remember_bench, usual_bench
    from rebarlab_daemon.bench import Bench, load_bench
    from rebarlab_daemon.service import run_daemon

    folder = options.campaign_folder(campaign)
    choice = options.bench_choice(bench, sim, speed, replay, pour) or usual_bench(folder)
    bench_file = Path(choice.file) if choice.file else None
    with ExitStack() as stack:
        if choice.simulated:
            description = stack.enter_context(_simulator(folder.resolve(), choice))
        else:
            description = load_bench(bench_file) if bench_file else Bench(name="no instruments")
        folder = create_campaign(folder)

        def on_ready() -> None:
            remember_bench(folder, choice)
            print(f"Ready: campaign {folder}, {description.name} ({description.origin})", flush=True)

        run_daemon(folder, description, bench_file, exit_when_idle_s=exit_when_idle, on_ready=on_ready)


@contextmanager
def _simulator(campaign: Path, choice: "BenchChoice") -> Iterator["Bench"]:
    """Start the simulator's process. The daemon knows it only through the bench file that it prints."""
    import msgspec

    from rebarlab_daemon.bench import bench_from

    command = [
        sys.executable,
        "-P",
        "-m",
        "rebarlab_sim",
        str(campaign),
        msgspec.json.encode(choice).decode(),
    ]
    # In a session of its own: on Ctrl-C, the daemon still needs a stage to halt.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        assert process.stdout is not None
        document = msgspec.json.decode(
            process.stdout.readline() or '{"error": "the simulator did not start"}'
        )
        if "error" in document:
            raise InputError(document["error"])
        yield bench_from(document, "the simulator's bench file")
