"""What differs between methods in the app: the plots, the subject's record, and the method's own dialogs."""

from rebarlab.subject import Pour, Specimen, Subject
from rebarlab_gui.methods import emad, emi, mfl

METHODS = {"mfl": mfl.WIDGETS, "emad": emad.WIDGETS, "emi": emi.WIDGETS}

SUBJECT_METHODS: dict[type[Subject], str] = {Specimen: "mfl", Pour: "emi"}
"""Whose form edits each kind of subject in the register."""
