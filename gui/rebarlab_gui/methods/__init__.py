"""What differs between methods in the app: the plots, and the fields of the subject's record."""

from collections.abc import Callable
from typing import NamedTuple

from rebarlab_gui.methods.base import ScanView, SubjectForm
from rebarlab_gui.methods.emi import PourForm, SweepView
from rebarlab_gui.methods.mfl import SpecimenForm, WaveformView


class MethodWidgets(NamedTuple):
    view: Callable[[], ScanView]
    subject_form: Callable[[], SubjectForm]


METHODS = {
    "mfl": MethodWidgets(WaveformView, SpecimenForm),
    "emi": MethodWidgets(SweepView, PourForm),
}
