"""What each method's widgets offer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyqtgraph
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QFormLayout, QWidget

from rebarlab.arrays import FloatArray
from rebarlab.result import Result
from rebarlab.scan import Scan
from rebarlab.subject import Subject
from rebarlab_gui.session import Session

AXIS_WIDTH_PX = 56


class ScanView(QWidget):
    def show_scan(self, scan: Scan) -> None:
        """Called for every new point too."""
        raise NotImplementedError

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

    def fields(self) -> dict[str, object]:
        """What the technician has set, by the record's field names."""
        raise NotImplementedError


class Tool(NamedTuple):
    """A button with this `title` opens the dialog, which is not modal."""

    title: str
    dialog: Callable[[Session, QWidget], QDialog]


class MethodWidgets(NamedTuple):
    """`subject_tools` stand above the plots and work on `session.subject`. `model_tools` make models."""

    view: Callable[[], ScanView]
    subject_form: Callable[[], SubjectForm]
    subject_tools: tuple[Tool, ...] = ()
    model_tools: tuple[Tool, ...] = ()


def add_plot(
    canvas: pyqtgraph.GraphicsLayoutWidget, row: int, left: str, bottom: str = ""
) -> pyqtgraph.PlotItem:
    plot = canvas.addPlot(row=row, col=0)
    plot.setMenuEnabled(False)
    plot.showGrid(x=True, y=True, alpha=0.12)
    plot.setLabel("left", left)
    plot.getAxis("left").setWidth(AXIS_WIDTH_PX)
    if bottom:
        plot.setLabel("bottom", bottom)
    for side in ("left", "bottom"):
        plot.getAxis(side).enableAutoSIPrefix(False)  # the label states the unit, and must stay true
        plot.getAxis(side).setStyle(maxTickLevel=1)
    return plot


def with_gaps(values: Sequence[float | None]) -> FloatArray:
    return np.array(values, dtype=np.float64)
