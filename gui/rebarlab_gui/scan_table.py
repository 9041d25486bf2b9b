"""The campaign's scans, newest first."""

from PySide6.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QTableView

from rebarlab.scan import ScanInfo, ScanState
from rebarlab_gui.session import Session
from rebarlab_gui.widgets import Card
from rebarlab_workflows.display import brief_text

COLUMN_WIDTHS_PX = {"Subject": 100, "Scan": 135, "Started": 95, "Data": 75, "Result": 200}
ROOT = QModelIndex()

Index = QModelIndex | QPersistentModelIndex


class ScanModel(QAbstractTableModel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._ids: list[str] = []
        self._numbers: dict[str, int] = {}
        session.scans_changed.connect(self._update)

    def info(self, row: int) -> ScanInfo:
        return self._session.catalogue.scans[self._ids[-1 - row]]

    def row_of(self, scan: str) -> int:
        return len(self._ids) - 1 - self._numbers[scan]

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self._ids)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(COLUMN_WIDTHS_PX)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation is Qt.Orientation.Horizontal
        return list(COLUMN_WIDTHS_PX)[section] if is_title else None

    def data(self, index: Index, role: int = 0) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        info = self.info(index.row())
        started = f"{info.started.astimezone():%d %b %H:%M}" if info.started else ""
        return (info.subject, info.label, started, info.origin.value, self._outcome(info))[index.column()]

    def _outcome(self, info: ScanInfo) -> str:
        if info.state is not ScanState.COMPLETE:
            return f"{info.state}, {info.points} of {info.planned_points} points"
        result = self._session.catalogue.results.get((info.subject, info.id))
        return "analysing…" if result is None else brief_text(result.values, result.flags)

    def _update(self, changed: list[str] | None) -> None:
        if changed is None:
            self.beginResetModel()
            self._ids, self._numbers = [], {}
            self.endResetModel()
            return
        if new := [scan for scan in changed if scan not in self._numbers]:
            self.beginInsertRows(ROOT, 0, len(new) - 1)
            self._numbers |= {scan: number for number, scan in enumerate(new, start=len(self._ids))}
            self._ids += new
            self.endInsertRows()
        rows = list(map(self.row_of, changed))
        self.dataChanged.emit(self.index(min(rows), 0), self.index(max(rows), self.columnCount() - 1))


class ScanTable(Card):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._is_syncing = False
        self._marked: str | None = None
        self.model = ScanModel(session)
        self.view = QTableView(showGrid=False, wordWrap=False)
        self.view.setModel(self.model)
        self.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.view.verticalHeader().hide()
        self.view.verticalHeader().setDefaultSectionSize(22)
        header = self.view.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for column, width_px in enumerate(COLUMN_WIDTHS_PX.values()):
            header.resizeSection(column, width_px)
        self.column.setContentsMargins(8, 4, 8, 4)
        self.column.addWidget(self.view)
        self.view.selectionModel().currentRowChanged.connect(self._pick)
        self.view.clicked.connect(self._pick)
        session.scan_shown.connect(self._mark_shown)

    def selected_scans(self) -> list[ScanInfo]:
        """Oldest first."""
        rows = sorted((index.row() for index in self.view.selectionModel().selectedRows()), reverse=True)
        return list(map(self.model.info, rows))

    def _pick(self, index: QModelIndex) -> None:
        if index.isValid() and not self._is_syncing:
            self._marked = self.model.info(index.row()).id
            self._session.select(self._marked)

    def _mark_shown(self) -> None:
        scan = self._session.wanted_scan
        if scan != self._marked and scan in self._session.catalogue.scans:
            self._marked, self._is_syncing = scan, True
            flags = QItemSelectionModel.SelectionFlag.ClearAndSelect | QItemSelectionModel.SelectionFlag.Rows
            self.view.selectionModel().setCurrentIndex(self.model.index(self.model.row_of(scan), 0), flags)
            self._is_syncing = False
