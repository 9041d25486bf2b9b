"""A specimen's record in the start panel."""

from PySide6.QtWidgets import QLineEdit

from rebarlab.subject import Specimen, Subject
from rebarlab_gui.methods.base import SubjectForm
from rebarlab_gui.protocol_form import number_box


class SpecimenForm(SubjectForm):
    """A reference specimen's true values. They are shown beside its results, and never enter them."""

    def __init__(self) -> None:
        super().__init__()
        self._sizes = {"cover_mm": number_box(0, 1000, "mm"), "diameter_mm": number_box(0, 100, "mm")}
        for (name, box), title in zip(self._sizes.items(), ("Known cover", "Known size"), strict=True):
            box.setObjectName(name)
            box.setSpecialValueText("not known")
            box.valueChanged.connect(self.edited)
            self.form.addRow(title, box)
        self._steel_class = QLineEdit(placeholderText="not known")
        self._steel_class.textEdited.connect(self.edited)
        self.form.addRow("Known class", self._steel_class)

    def load(self, subject: Subject | None) -> None:
        specimen = subject if isinstance(subject, Specimen) else None
        for name, box in self._sizes.items():
            box.setValue(getattr(specimen, name, None) or 0)
        self._steel_class.setText((specimen.steel_class or "") if specimen else "")

    def fields(self) -> dict[str, object]:
        sizes = {name: box.value() or None for name, box in self._sizes.items()}
        return {**sizes, "steel_class": self._steel_class.text().strip() or None}
