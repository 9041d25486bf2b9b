"""What the dialogs that edit a subject's record share."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from rebarlab.client import Client
from rebarlab.errors import RebarlabError
from rebarlab.subject import Subject
from rebarlab.toml_file import changed
from rebarlab_gui.session import Session
from rebarlab_gui.widgets import label, show_text


class RecordDialog(QDialog):
    """Stays open, and says why, until `save` has taken its changes."""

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

    def store(self, session: Session, opened: Subject, fields: Mapping[str, object]) -> None:
        """Only what was edited is stored, and never over an edit that was made elsewhere meanwhile."""
        edited = changed(opened, fields, opened.name)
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
                self.refused.emit(
                    "The record was changed elsewhere meanwhile. Close this, and open it again."
                )

        session.link.call("control", work, done, lambda: self.refused.emit("It could not be saved."))
