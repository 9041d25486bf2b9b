"""`rebarlab import` and `export`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebarlab.errors import InputError
from rebarlab_cli import options


def import_files(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Scan sets, or files from other instruments.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="SET.h5", help="Write a scan set.")
    ] = None,
    campaign: Annotated[Path | None, Option(metavar="DIR", help="Add the scans to this campaign.")] = None,
    overwrite: options.Overwrite = False,
    columns: options.Columns = None,
) -> None:
    """Read files into a scan set or a campaign. If one cannot be read, nothing is imported."""
    from rebarlab.address import find_daemon
    from rebarlab.client import Client
    from rebarlab.folders import create_campaign
    from rebarlab.readers import read
    from rebarlab.transfer import import_archive, merge_archives, save_archive
    from rebarlab_cli.output import progress_bar
    from rebarlab_daemon.campaign import Campaign

    if (output is None) == (campaign is None):
        raise InputError("say where the scans should go, with either -o SET.h5 or --campaign DIR")
    if output is not None:
        options.check_output(output, overwrite)
    archive = merge_archives(read(path, options.column_mapping(columns)) for path in files)
    if output is not None:
        save_archive(archive, output)
        print(f"Wrote {len(archive.scans)} scans to {output}")
        return
    folder = create_campaign(options.campaign_folder(campaign))
    store: Client | Campaign = Client(folder) if find_daemon(folder) else Campaign(folder)
    with closing(store), progress_bar("Importing") as progress:
        added = import_archive(store, archive, progress)
    already = len(archive.scans) - added
    print(f"Imported {added} scans into {campaign}" + (f"; it had {already} already" if already else ""))


def export(
    output: Annotated[Path, Option("--output", "-o", metavar="SET.h5", help="The scan set to write.")],
    campaign: options.Campaign = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a campaign's scans and results as one HDF5 scan set. Interrupted scans are marked."""
    from rebarlab.transfer import export_scans
    from rebarlab_cli.output import progress_bar
    from rebarlab_daemon.reader import CampaignReader

    options.check_output(output, overwrite)
    with (
        closing(CampaignReader(options.campaign_folder(campaign))) as reader,
        progress_bar("Exporting") as progress,
    ):
        count = export_scans(reader, output, progress=progress)
    print(f"Exported {count} scans to {output}")
