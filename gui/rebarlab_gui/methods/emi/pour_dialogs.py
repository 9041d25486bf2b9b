"""Editing a pour's record, and entering its crush tests."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QVBoxLayout, QWidget

from rebarlab.client import Client
from rebarlab.errors import InputError, RebarlabError
from rebarlab.subject import Pour
from rebarlab.toml_file import changed
from rebarlab_gui.methods.emi.editors import CrushTestRows, SensorRows, optional_strength_box
from rebarlab_gui.protocol_form import number_box
from rebarlab_gui.session import Session
from rebarlab_gui.widgets import label, show_text

SPOTS = (
    "In-place sensors with the same spot, such as “north edge”, are averaged, and the weakest spot governs. "
    "Cylinders are never averaged with them."
)


class RecordDialog(QDialog):
    """Stays open, and says why, until `save` has taken its changes to the pour."""

    refused = Signal(str)

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.problem = label(role="problem")
        self.buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel
        )
        self.save_button = self.buttons.button(QDialogButtonBox.StandardButton.Save)
        self.column = QVBoxLayout()
        outer = QVBoxLayout(self)
        outer.addLayout(self.column, 1)
        outer.addWidget(self.problem)
        outer.addWidget(self.buttons)
        self.problem.hide()
        self.refused.connect(lambda text: show_text(self.problem, text))
        self.buttons.rejected.connect(self.reject)
        self.resize(640, 480)

    def on_save(self, save: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                save()
            except RebarlabError as error:
                self.refused.emit(str(error))

        self.buttons.accepted.connect(guarded)


class _StoredPourDialog(RecordDialog):
    def __init__(self, session: Session, parent: QWidget, title: str) -> None:
        assert isinstance(session.subject, Pour)
        self._session, self.pour = session, session.subject
        super().__init__(parent, f"{self.pour.name}: {title}")

    def _store(self, fields: Mapping[str, object]) -> None:
        """Only what was edited is stored, and never over an edit that was made elsewhere meanwhile."""
        opened, edited = self.pour, changed(self.pour, fields, self.pour.name)
        edits = {name: fields[name] for name in fields if getattr(edited, name) != getattr(opened, name)}

        def work(client: Client) -> bool:
            latest = client.subject(opened.name)
            if latest is None or any(getattr(latest, name) != getattr(opened, name) for name in edits):
                return False
            client.save_subject(changed(latest, edits, opened.name))
            return True

        def done(is_saved: bool) -> None:
            if is_saved:
                self.accept()
            else:
                self.refused.emit("The pour was changed elsewhere meanwhile. Close this, and open it again.")

        self._session.link.call("control", work, done, lambda: self.refused.emit("It could not be saved."))


class PourDialog(_StoredPourDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(session, parent, "mix, target and sensors")
        pour = self.pour
        self.mix, self.notes = QLineEdit(pour.mix), QLineEdit(pour.notes)
        self.target, self.target_age = optional_strength_box("none"), number_box(1, 1e6, "h")
        self.target.setValue(pour.target_strength_mpa or 0)
        self.target_age.setValue(pour.target_age_h)
        self.datum, self.activation = number_box(-20, 20, "°C"), number_box(1000, 12_000, "")
        self.datum.setValue(pour.datum_temperature_c)
        self.activation.setValue(pour.activation_k)
        self.sensors = SensorRows(pour.sensors)
        form = QFormLayout()
        form.addRow("Mix", self.mix)
        form.addRow("Notes", self.notes)
        form.addRow("Target strength", self.target)
        form.addRow("Fails if short of it at", self.target_age)
        form.addRow("Maturity: datum temperature", self.datum)
        form.addRow("Maturity: Q, in kelvin", self.activation)
        self.column.addLayout(form)
        self.column.addWidget(self.sensors, 1)
        wiring = "A job that is under way keeps sweeping the channels and thermocouples that it began with."
        self.column.addWidget(label(f"{SPOTS} {wiring}", "muted"))
        self.on_save(self._save)
        self.resize(640, 600)

    def _save(self) -> None:
        self._store(
            {
                "mix": self.mix.text().strip(),
                "notes": self.notes.text(),
                "target_strength_mpa": self.target.value() or None,
                "target_age_h": self.target_age.value(),
                "datum_temperature_c": self.datum.value(),
                "activation_k": self.activation.value(),
                "sensors": self.sensors.values(),
            }
        )


class CrushTestDialog(_StoredPourDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(session, parent, "crush tests")
        cast_at = self.pour.cast_at
        since = f"Ages count from {cast_at.astimezone():%Y-%m-%d %H:%M}. " if cast_at else ""
        advice = (
            f"{since}Enter each specimen on its own row. A test corrects the curve from its age on, "
            "unless it is check only. “In place” means a core, or a mould that cured in the structure."
        )
        self.tests = CrushTestRows(self.pour.crush_tests)
        self.column.addWidget(label(advice, "muted"))
        self.column.addWidget(self.tests, 1)
        self.tests.add_blank()
        self.on_save(self._save)

    def _save(self) -> None:
        tests = self.tests.values()
        if not all(test["age_h"] and test["strength_mpa"] for test in tests):
            raise InputError("Each specimen needs both an age and a strength.")
        self._store({"crush_tests": tests})
