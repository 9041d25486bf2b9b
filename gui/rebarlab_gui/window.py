"""The main window: it lays the panels out, and turns their signals into commands."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QMainWindow,
    QMessageBox,
    QSizePolicy,
    QSplitter,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from rebarlab.bench_info import STAGE
from rebarlab.client import Client
from rebarlab.job import Job
from rebarlab.launch import BenchChoice
from rebarlab.protocols import Protocol
from rebarlab.subject import Subject
from rebarlab_gui.job_panel import JobPanel
from rebarlab_gui.link import Link
from rebarlab_gui.plot_panel import PlotPanel
from rebarlab_gui.result_panel import ResultPanel
from rebarlab_gui.scan_table import ScanTable
from rebarlab_gui.session import Session
from rebarlab_gui.start_panel import StartPanel
from rebarlab_gui.transfers import Transfers
from rebarlab_gui.widgets import button, label, show_origin

GAP_PX = 8


class Banner(QWidget):
    """A problem that stays until it is dealt with."""

    def __init__(self, button_text: str) -> None:
        super().__init__()
        self.text, self.button = label(role="problem"), button(button_text)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.text, 1)
        row.addWidget(self.button)
        self.hide()

    def show_problem(self, text: str) -> None:
        self.text.setText(text)
        self.show()


class MainWindow(QMainWindow):
    campaign_chosen = Signal(object)

    def __init__(self, campaign: Path, bench: BenchChoice | None) -> None:
        super().__init__()
        self.setWindowTitle(f"{campaign.name} – rebarlab")
        self.link = Link(campaign, bench)
        self.session = Session(self.link)
        self.start_panel, self.job_panel = StartPanel(self.session), JobPanel(self.session)
        self.scan_table, self.plot_panel = ScanTable(self.session), PlotPanel(self.session)
        self.result_panel, self.transfers = ResultPanel(self.session), Transfers(self.link)
        self.offline, self.problem = Banner("Start the daemon"), Banner("Dismiss")
        self._add_toolbar()
        self._arrange()
        self.start_panel.start_requested.connect(self._submit)
        self.start_panel.failed.connect(self.problem.show_problem)
        self.job_panel.commanded.connect(self._command)
        self.transfers.finished.connect(self.statusBar().showMessage)
        self.link.failed.connect(self.problem.show_problem)
        self.link.disconnected.connect(self.offline.show_problem)
        self.link.connected.connect(self.offline.hide)
        self.offline.button.clicked.connect(self.link.start_daemon)
        self.problem.button.clicked.connect(self.problem.hide)
        self.session.bench_changed.connect(self._show_bench)
        self.link.open()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.transfers.cancel()
        self.link.close()
        super().closeEvent(event)

    def _add_toolbar(self) -> None:
        bar = QToolBar(movable=False)
        bar.toggleViewAction().setVisible(False)  # Stop lives here, so it cannot be hidden
        self.addToolBar(bar)

        def action(text: str, keys: str, slot: Callable[[], None]) -> QAction:
            added = bar.addAction(text, slot)
            added.setShortcut(QKeySequence(keys))
            added.setIconText(text)
            added.setToolTip(keys)
            return added

        action("Open campaign…", "Ctrl+O", self._choose_campaign)
        self.import_action = action("Import…", "Ctrl+I", self.transfers.ask_and_import)
        self.export_action = action("Export all…", "Ctrl+E", lambda: self.transfers.ask_and_export(None))
        self.export_selected_action = action(
            "Export selected…",
            "Ctrl+Shift+E",
            lambda: self.transfers.ask_and_export(self.scan_table.selected_scans()),
        )
        self._bench_name, self._bench_origin = label(role="muted", wraps=False), label(wraps=False)
        self._bench_name.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._bench_name.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.halt_button = button("Stop stage (Esc)", "danger")
        self.halt_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.halt_button.clicked.connect(self._stop_motion)
        QShortcut(QKeySequence("Esc"), self, self._stop_motion)
        for widget in (self._bench_name, self._bench_origin, self.halt_button):
            bar.addWidget(widget)

    def _arrange(self) -> None:
        plots_and_scans = _splitter(Qt.Orientation.Vertical, {self.plot_panel: 520, self.scan_table: 130})
        plots_and_scans.setStretchFactor(0, 1)
        panels = {
            self.start_panel: 250,
            _stacked(0, self.job_panel, plots_and_scans): 690,
            self.result_panel: 395,
        }
        columns = _splitter(Qt.Orientation.Horizontal, panels)
        columns.setStretchFactor(1, 1)
        self.setCentralWidget(_stacked(GAP_PX, self.offline, self.problem, columns))
        self.statusBar().addPermanentWidget(self.transfers)
        self.statusBar().addPermanentWidget(label(f"Campaign: {self.link.campaign}", "muted", wraps=False))
        self.resize(1366, 740)

    def _show_bench(self) -> None:
        bench = self.session.bench
        pace = f", {bench.speed:g}× speed" if bench and bench.speed != 1 else ""
        self.halt_button.setEnabled(bench is None or STAGE in bench.instruments)
        self._bench_name.setText(f"Bench: {bench.name}{pace}" if bench else "Not connected")
        show_origin(self._bench_origin, bench.origin if bench and bench.instruments else None)

    def _submit(self, protocol: Protocol, subject: Subject) -> None:
        self.problem.hide()
        self.link.call("control", lambda client: client.submit(protocol, subject).id, self.session.follow)

    def _command(self, job: Job, command: str) -> None:
        # Stopping the stage cannot wait for a dialog. A year's monitoring must not end by a slip.
        if command == "stop" and not job.moves_stage and not self._confirms_stop(job):
            return
        self.link.call("control", lambda client: getattr(client, command)(job.id))
        if command in ("resume", "answer"):
            self.session.follow(job.id)

    def _confirms_stop(self, job: Job) -> bool:
        buttons = QMessageBox.StandardButton
        text = f"End the job on {job.subject} for good? Its scans so far are kept, and no more will be taken."
        box = QMessageBox(QMessageBox.Icon.Question, "Stop the job", text, buttons.Yes | buttons.No, self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDefaultButton(buttons.No)
        return box.exec() == buttons.Yes

    def _stop_motion(self) -> None:
        def report(stopped: list[Job]) -> None:
            message = (
                f"Stopped the stage, and the job on {stopped[0].subject}."
                if stopped
                else "The stage is at rest."
            )
            self.statusBar().showMessage(message)

        self.link.call("control", Client.stop_motion, report)

    def _choose_campaign(self) -> None:
        title = "Choose a campaign, or an empty folder for a new one"
        if name := QFileDialog.getExistingDirectory(self, title, str(self.link.campaign.parent)):
            self.campaign_chosen.emit(Path(name))


def _splitter(direction: Qt.Orientation, sizes_px: dict[QWidget, int]) -> QSplitter:
    splitter = QSplitter(direction, childrenCollapsible=False, handleWidth=GAP_PX)
    for widget in sizes_px:
        splitter.addWidget(widget)
    splitter.setSizes(list(sizes_px.values()))
    return splitter


def _stacked(margin_px: int, *widgets: QWidget) -> QWidget:
    """One above another. The last takes the spare room."""
    holder = QWidget()
    column = QVBoxLayout(holder)
    column.setContentsMargins(margin_px, margin_px, margin_px, 0)
    column.setSpacing(GAP_PX)
    for widget in widgets:
        column.addWidget(widget, int(widget is widgets[-1]))
    return holder
