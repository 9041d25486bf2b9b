"""The commands that take a method as their first word, each with that method's own options."""

from collections.abc import Callable, Mapping

from rebarlab_cli.methods import deck, emad, emi, fibre, mfl

VERBS = {
    "calibrate": "Make a calibration from reference specimens.",
    "train": "Train a model.",
    "evaluate": "Score models on data that they have not seen.",
}
METHODS: Mapping[str, Mapping[str, Callable[..., None]]] = {
    "mfl": mfl.COMMANDS,
    "emad": emad.COMMANDS,
    "emi": emi.COMMANDS,
    "fibre": fibre.COMMANDS,
    "deck": deck.COMMANDS,
}
