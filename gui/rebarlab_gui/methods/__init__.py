"""What differs between methods in the app: the plots, the subject's record, and the method's own dialogs."""

from rebarlab.subject import Beam, Deck, Pour, Specimen, Subject
from rebarlab_gui.methods import deck, emad, emi, fibre, mfl

METHODS = {
    "mfl": mfl.WIDGETS,
    "emad": emad.WIDGETS,
    "emi": emi.WIDGETS,
    "fibre": fibre.WIDGETS,
    "deck": deck.WIDGETS,
}

SUBJECT_METHODS: dict[type[Subject], str] = {Specimen: "mfl", Pour: "emi", Beam: "fibre", Deck: "deck"}
"""Whose form edits each kind of subject in the register."""
