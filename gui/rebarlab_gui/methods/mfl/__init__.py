"""Flux-leakage scans in the app."""

from rebarlab_gui.methods.base import MethodWidgets, Tool
from rebarlab_gui.methods.mfl.calibration import CalibrationDialog
from rebarlab_gui.methods.mfl.form import SpecimenForm
from rebarlab_gui.methods.mfl.view import WaveformView

WIDGETS = MethodWidgets(
    WaveformView, SpecimenForm, model_tools=(Tool("Calibrate rebar scans…", CalibrationDialog),)
)
