"""What holds for a whole deck."""

from PySide6.QtWidgets import QCheckBox, QComboBox

from rebarlab.subject import Deck, Subject
from rebarlab_gui.methods.base import SubjectForm
from rebarlab_gui.protocol_form import number_box

_TIMES = {"not stated": None, "day (cracks are warm)": "day", "night (cracks are cool)": "night"}


class DeckForm(SubjectForm):
    def __init__(self) -> None:
        super().__init__()
        self.spacing, self.permittivity = number_box(0, 10_000, "mm"), number_box(0, 25, "")
        self.first_y = number_box(-1e6, 1e6, "mm")
        self.zigzag, self.imaged_by = QCheckBox("Every other line runs back"), QComboBox()
        self.spacing.setSpecialValueText("not side by side")
        self.spacing.setToolTip(
            "Lines with no place of their own lie this far apart, in the order of their names."
        )
        self.permittivity.setSpecialValueText("from the hyperbolas")
        self.imaged_by.addItems(list(_TIMES))
        self.form.addRow("Line spacing", self.spacing)
        self.form.addRow("First line at Y", self.first_y)
        self.form.addRow(self.zigzag)
        self.form.addRow("Permittivity", self.permittivity)
        self.form.addRow("Imaged by", self.imaged_by)
        for signal in (
            self.spacing.valueChanged,
            self.first_y.valueChanged,
            self.permittivity.valueChanged,
            self.zigzag.toggled,
            self.imaged_by.currentIndexChanged,
        ):
            signal.connect(self.edited)

    def load(self, subject: Subject | None) -> None:
        deck = subject if isinstance(subject, Deck) else Deck(name="Deck")
        self.spacing.setValue(deck.line_spacing_mm or 0)
        self.first_y.setValue(deck.first_line_y_mm)
        self.zigzag.setChecked(deck.is_zigzag)
        self.permittivity.setValue(deck.permittivity or 0)
        self.imaged_by.setCurrentIndex(list(_TIMES.values()).index(deck.imaged_by))

    def fields(self) -> dict[str, object]:
        return {
            "line_spacing_mm": self.spacing.value() or None,
            "first_line_y_mm": self.first_y.value(),
            "is_zigzag": self.zigzag.isChecked(),
            "permittivity": self.permittivity.value() or None,
            "imaged_by": _TIMES[self.imaged_by.currentText()],
        }
