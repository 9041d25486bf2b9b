"""What the two kinds of delamination model have in common, and what a model file says of them."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from rebarlab.methods.deck import Array
from rebarlab.result import Table
from rebarlab_analysis.deck.cells import Cells
from rebarlab_analysis.deck.selection import Selection

THRESHOLD = 0.5
BRANCHES = ("thermal", "SSWT", "features")

Kind = Literal["compact", "pemmf"]


class Prediction(NamedTuple):
    """`gates` is [cell, branch], for a network with gated fusion."""

    probability: Array
    gates: Array | None


class Fitted(NamedTuple):
    """`arrays` gives what a model file must hold. For a network that is an export, and takes a while."""

    selection: Selection
    predict: Callable[[Cells], Prediction]
    arrays: Callable[[], dict[str, Array]]


class Settings(Struct, frozen=True):
    """`share_errors` are in the delaminated share, in percent, for each bridge when it was left out."""

    kind: Kind
    selection: Selection
    share_errors: tuple[float, ...]
    tables: tuple[Table, ...]
