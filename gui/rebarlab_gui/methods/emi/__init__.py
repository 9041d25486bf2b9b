"""Piezo sweeps and strength in the app."""

from rebarlab_gui.methods.base import MethodWidgets
from rebarlab_gui.methods.emi.form import PourForm
from rebarlab_gui.methods.emi.view import SweepView

WIDGETS = MethodWidgets(SweepView, PourForm)
