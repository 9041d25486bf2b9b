"""Importing and exporting from the window, with progress in the status bar."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QProgressBar, QWidget

from rebarlab.client import Client
from rebarlab.readers import read
from rebarlab.scan import ScanInfo
from rebarlab.transfer import OnProgress, export_scans, import_archive, merge_archives
from rebarlab_gui.link import Link
from rebarlab_gui.widgets import button, label


class _CancelledError(Exception):
    pass


class Transfers(QWidget):
    """Visible while one runs."""

    finished = Signal(str)
    _advanced = Signal(int, int)

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._cancelled = Event()
        self._title, self._bar, cancel = label(wraps=False), QProgressBar(textVisible=False), button("Cancel")
        self._bar.setFixedWidth(160)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self._title, self._bar, cancel):
            row.addWidget(widget)
        cancel.clicked.connect(self.cancel)
        self._advanced.connect(self._advance)
        self.hide()

    def cancel(self) -> None:
        self._cancelled.set()

    def ask_and_import(self) -> None:
        kinds = "Scans (*.h5 *.hdf5 *.nxs *.csv *.tsv *.txt *.xlsx);;All files (*)"
        paths = [
            Path(name) for name in QFileDialog.getOpenFileNames(self.window(), "Import scans", "", kinds)[0]
        ]

        def work(client: Client, progress: OnProgress) -> str:
            archive = merge_archives(map(read, paths))
            added = import_archive(client, archive, progress)
            return f"Imported {added} new scans of the {len(archive.scans)} in the files."

        if paths:
            self._run("Importing", work, "Import cancelled. The scans imported so far stay.")

    def ask_and_export(self, scans: Sequence[ScanInfo] | None) -> None:
        """The dialog asks before it replaces a file."""
        suggestion = str(Path.home() / f"{self._link.campaign.name}.h5")
        name = QFileDialog.getSaveFileName(self.window(), "Export a scan set", suggestion, "HDF5 (*.h5)")[0]

        def work(client: Client, progress: OnProgress) -> str:
            return f"Exported {export_scans(client, Path(name), scans, progress)} scans to {name}"

        if name:
            self._run("Exporting", work, "Export cancelled. Nothing was written.")

    def _run(self, title: str, work: Callable[[Client, OnProgress], str], if_cancelled: str) -> None:
        cancelled = self._cancelled = Event()

        def progress(done: int, total: int) -> None:
            if cancelled.is_set():
                raise _CancelledError
            self._advanced.emit(done, total)

        def guarded(client: Client) -> str:
            try:
                return work(client, progress)
            except _CancelledError:
                return if_cancelled

        self._title.setText(title)
        self._advance(0, 0)
        self._link.call("transfer", guarded, self._finish, self.hide)

    def _advance(self, done: int, total: int) -> None:
        self._bar.setMaximum(total)
        self._bar.setValue(done)
        self.show()

    def _finish(self, message: str) -> None:
        self.hide()
        self.finished.emit(message)
