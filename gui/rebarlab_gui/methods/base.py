"""What each method's widgets offer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QFormLayout, QWidget

from rebarlab.result import Result
from rebarlab.scan import Scan
from rebarlab.subject import Subject
from rebarlab_gui.plots import add_plot, with_gaps
from rebarlab_gui.session import Session

__all__ = ["MethodWidgets", "ScanView", "SubjectForm", "Tool", "add_plot", "with_gaps"]


class ScanView(QWidget):
    def show_scan(self, scan: Scan) -> None:
        """Called for every new point too."""
        raise NotImplementedError

    def show_earlier(self, scans: Sequence[Scan]) -> None:
        """The subject's scans just before the one in view, for a method that draws them behind it."""

    def show_results(self, subject: Subject, result: Result | None, overall: Result | None) -> None:
        """`result` may be of the scan before the one in view."""
        raise NotImplementedError


class SubjectForm(QWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.form = QFormLayout(self)
        self.form.setContentsMargins(0, 0, 0, 0)

    def load(self, subject: Subject | None) -> None:
        """Show a known subject's record, or what a new one starts with."""
        raise NotImplementedError

    def suggest(self, subject: Subject) -> None:
        """Take note of what the chosen protocol and the bench give a new subject."""

    def fields(self) -> dict[str, object]:
        """What the technician has set, by the record's field names."""
        raise NotImplementedError


class Tool(NamedTuple):
    """A button with this `title` opens the dialog, which is not modal."""

    title: str
    dialog: Callable[[Session, QWidget], QDialog]

    def open(self, session: Session, parent: QWidget) -> None:
        self.dialog(session, parent).show()


class MethodWidgets(NamedTuple):
    """`subject_tools` stand above the plots and work on `session.subject`. `model_tools` make models."""

    view: Callable[[], ScanView]
    subject_form: Callable[[], SubjectForm]
    subject_tools: tuple[Tool, ...] = ()
    model_tools: tuple[Tool, ...] = ()
