"""`rebarlab verify` and `backup`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rebarlab.errors import RebarlabError
from rebarlab_cli import options


def verify(
    campaign: options.Campaign = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Replace a lost or damaged catalogue by one made from the scan files.")
    ] = False,
) -> None:
    """Check a campaign's catalogue, and every scan file against its checksum."""
    from rebarlab_cli.output import progress_bar
    from rebarlab_daemon import integrity

    folder = options.campaign_folder(campaign)
    if rebuild:
        with progress_bar("Rebuilding") as progress:
            notes = integrity.rebuild(folder, progress)
        print(*notes, sep="\n")
    with progress_bar("Checking") as progress:
        count, problems = integrity.verify(folder, progress)
    if problems:
        print(*problems, sep="\n")
        raise RebarlabError(f"the campaign {folder} has {len(problems)} problems")
    print(f"The catalogue and all {count} scan files are sound.")


def backup(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The new folder for the copy.")],
    campaign: options.Campaign = None,
) -> None:
    """Copy a campaign, even while it runs. The copy is a campaign, with its jobs paused."""
    from rebarlab_cli.output import progress_bar
    from rebarlab_daemon import integrity

    with progress_bar("Copying") as progress:
        count = integrity.back_up(options.campaign_folder(campaign), output, progress)
    print(f"Backed up {count} scans to {output}")
    verify(output)
