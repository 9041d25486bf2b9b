"""What differs between methods in the app: the plots, the subject's record, and the method's own dialogs."""

from rebarlab_gui.methods import emi, mfl

METHODS = {"mfl": mfl.WIDGETS, "emi": emi.WIDGETS}
