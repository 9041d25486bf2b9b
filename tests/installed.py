"""Run by scripts/check-wheel with the installed package: it ships every data file, and the app opens."""

import subprocess
import sys
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

import rebarlab
from rebarlab.client import Client
from rebarlab_gui.app import Windows
from rebarlab_gui.window import PAGES

ROOT, SITE = Path(__file__).resolve().parents[1], Path(rebarlab.__file__).resolve().parents[1]
PACKAGES = "core", "drivers", "daemon", "analysis", "sim", "workflows", "gui", "cli"


def shipped_name(name):
    folder, _, rest = name.partition("/")
    return rest if folder in PACKAGES else f"rebarlab_{name}"


def main(campaign):
    assert ROOT not in SITE.parents
    listing = ["git", "-C", ROOT, "ls-files", *PACKAGES, "firmware", "udev"]
    names = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [name for name in names if not (SITE / shipped_name(name)).is_file()] == []

    app = QApplication([])
    windows, deadline = Windows(app, campaign, None), time.monotonic() + 120
    try:
        while windows.current.result_panel.scan_page.result is None:
            assert time.monotonic() < deadline, "the app showed no result"
            app.processEvents()
            time.sleep(0.01)
        for title in PAGES:
            assert not windows.current.open_page(title).grab().isNull()
    finally:
        windows.close()
        with Client(campaign) as client:
            client.shut_down()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
