"""Starting the app."""

import os
import signal
import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication

from rebarlab.errors import RebarlabError
from rebarlab.folders import CAMPAIGN_MARKER
from rebarlab.launch import BenchChoice, usual_bench
from rebarlab_gui.theme import apply_theme
from rebarlab_gui.window import MainWindow


class Windows:
    """Holds the one open window, and replaces it when another campaign is chosen."""

    def __init__(self, campaign: Path, bench: BenchChoice | None) -> None:
        self.current = self._open(campaign, bench)

    def _open(self, campaign: Path, bench: BenchChoice | None) -> MainWindow:
        window = MainWindow(campaign.resolve(), bench)
        window.campaign_chosen.connect(self._switch)
        window.show()
        return window

    def _switch(self, folder: Path) -> None:
        old = self.current
        is_campaign = (folder / CAMPAIGN_MARKER).exists()
        if not is_campaign and any(folder.iterdir()):
            old.problem.show_problem(f"{folder} holds other files. Choose a campaign, or an empty folder.")
            return
        self.current = self._open(folder, None if is_campaign else usual_bench(old.link.campaign))
        self.current.setGeometry(old.geometry())
        old.close()
        old.deleteLater()


def run_app(campaign: Path, bench: BenchChoice | None) -> None:
    # Without a screen, Qt would abort with a page of advice about plug-ins.
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise RebarlabError("there is no screen to open the app on: try `rebarlab demo --headless`")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the app; the daemon goes on
    app = QApplication(["rebarlab"])
    apply_theme(app)
    windows = Windows(campaign, bench)
    app.exec()
    windows.current.close()
