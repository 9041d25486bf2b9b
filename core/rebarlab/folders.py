"""Where rebarlab keeps things: the user's own folder, and the layout of a campaign."""

import os
from pathlib import Path

import msgspec
import platformdirs

from rebarlab.atomic import write_atomically
from rebarlab.errors import InputError, require_known_format

CAMPAIGN_FORMAT = 1
CAMPAIGN_MARKER = "campaign.json"
MODELS = "models"
REMOTE_FILE = "remote.json"


class _Marker(msgspec.Struct):
    format: int


def home() -> Path:
    """Holds the keys, the default bench file and the default campaigns. `REBARLAB_HOME` moves it."""
    return Path(os.environ.get("REBARLAB_HOME") or platformdirs.user_data_path("rebarlab", appauthor=False))


def default_campaign() -> Path:
    return home() / "campaigns" / "default"


def default_bench_file() -> Path:
    return home() / "bench.toml"


def protocol_folder() -> Path:
    return home() / "protocols"


def create_campaign(folder: Path) -> Path:
    """Mark `folder` as a campaign, if it is not one yet, and return its full path."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / CAMPAIGN_MARKER).exists():
        write_atomically(folder / CAMPAIGN_MARKER, msgspec.json.encode(_Marker(CAMPAIGN_FORMAT)))
    return existing_campaign(folder)


def is_remote(folder: Path) -> bool:
    """Whether the folder only stands for a campaign on another computer."""
    return (folder / REMOTE_FILE).exists()


def existing_campaign(folder: Path) -> Path:
    """The full path of a campaign that this release can open."""
    try:
        marker = msgspec.json.decode((folder / CAMPAIGN_MARKER).read_bytes(), type=_Marker)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError) as error:
        raise InputError(f"{folder} is not a rebarlab campaign: check the folder's name") from error
    require_known_format(marker.format, CAMPAIGN_FORMAT, f"the campaign {folder}")
    return folder.resolve()
