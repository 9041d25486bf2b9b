"""The specimens that could serve as references, with their true values to fill in."""

from collections.abc import Sequence

from msgspec import structs
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem

from rebarlab.subject import Specimen
from rebarlab_gui.methods.mfl.form import optional_mm
from rebarlab_workflows.mfl.calibrating import Offer

COLUMNS = ("", "Specimen", "Scans", "Cover", "Diameter", "Class")
ROW_HEIGHT_PX = 28


class ReferenceRow:
    def __init__(self, offer: Offer) -> None:
        self.stored = offer.specimen
        self.tick = QCheckBox()
        self.tick.setChecked(offer.is_suggested)
        self.tick.setAccessibleName(f"Use {offer.specimen.name}")
        self.cover, self.diameter = optional_mm(1000, "not known"), optional_mm(100, "not known")
        self.cover.setValue(offer.specimen.cover_mm or 0)
        self.diameter.setValue(offer.specimen.diameter_mm or 0)
        self.steel_class = QLineEdit(offer.specimen.steel_class or "", placeholderText="not known")
        self._shown = self._values()

    def _values(self) -> dict[str, float | str | None]:
        return {
            "cover_mm": self.cover.value() or None,
            "diameter_mm": self.diameter.value() or None,
            "steel_class": self.steel_class.text().strip() or None,
        }

    def specimen(self) -> Specimen:
        """Untouched values keep every digit of the record."""
        edits = {name: value for name, value in self._values().items() if value != self._shown[name]}
        return structs.replace(self.stored, **edits)


class ReferenceTable(QTableWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__(0, len(COLUMNS))
        self.rows: dict[str, ReferenceRow] = {}
        self.setHorizontalHeaderLabels(COLUMNS)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT_PX)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for column in (0, 2):
            self.horizontalHeader().setSectionResizeMode(column, QHeaderView.ResizeMode.ResizeToContents)

    def show_offers(self, offers: Sequence[Offer]) -> None:
        """What the technician has ticked or typed stays."""
        for name in self.rows.keys() - {offer.specimen.name for offer in offers}:
            self.removeRow(list(self.rows).index(name))
            del self.rows[name]
        for offer in offers:
            name = offer.specimen.name
            if name not in self.rows:
                self.insertRow(len(self.rows))
            row, own = self.rows.get(name), offer.specimen
            if row is None or (row.specimen() == row.stored != own):
                self._fill(name, ReferenceRow(offer))
            self.rows[name].stored = own
            self.setItem(list(self.rows).index(name), 2, QTableWidgetItem(f"{offer.scans} {offer.origin}"))

    def _fill(self, name: str, row: ReferenceRow) -> None:
        self.rows[name] = row
        number = list(self.rows).index(name)
        self.setItem(number, 1, QTableWidgetItem(name))
        for column, widget in {0: row.tick, 3: row.cover, 4: row.diameter, 5: row.steel_class}.items():
            self.setCellWidget(number, column, widget)
        row.tick.toggled.connect(self.edited)
        for changed in (row.cover.valueChanged, row.diameter.valueChanged, row.steel_class.textEdited):
            changed.connect(lambda _, tick=row.tick: tick.setChecked(True))
            changed.connect(self.edited)

    def ticked(self) -> list[Specimen]:
        return [row.specimen() for row in self.rows.values() if row.tick.isChecked()]
