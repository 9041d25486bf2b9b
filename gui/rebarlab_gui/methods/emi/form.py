"""A pour's record in the start panel."""

from PySide6.QtCore import QDateTime, Qt
from PySide6.QtWidgets import QDateTimeEdit

from rebarlab.subject import Pour, Subject
from rebarlab_gui.methods.base import SubjectForm


class PourForm(SubjectForm):
    def __init__(self) -> None:
        super().__init__()
        self._cast_at = QDateTimeEdit(calendarPopup=True, displayFormat="yyyy-MM-dd HH:mm")
        self._cast_at.dateTimeChanged.connect(self.edited)
        self.form.addRow("Cast at", self._cast_at)

    def load(self, subject: Subject | None) -> None:
        known = subject.cast_at if isinstance(subject, Pour) else None
        # Stored ages count from a known pour's casting time, so a second job must not move it.
        self._cast_at.setEnabled(known is None)
        seconds = QDateTime.currentSecsSinceEpoch() if known is None else int(known.timestamp())
        self._cast_at.setDateTime(QDateTime.fromSecsSinceEpoch(seconds))

    def fields(self) -> dict[str, object]:
        if not self._cast_at.isEnabled():
            return {}
        return {"cast_at": self._cast_at.dateTime().toUTC().toString(Qt.DateFormat.ISODate)}
