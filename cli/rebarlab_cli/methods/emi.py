"""`rebarlab train emi` and `evaluate emi`."""

import enum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from rebarlab.errors import InputError
from rebarlab_cli import options
from rebarlab_cli.models import Commands, Data, Name, Output, read_all, save

if TYPE_CHECKING:
    from rebarlab_analysis.emi.training import Fit


class Kind(enum.StrEnum):
    GP = "gp"
    CNN = "cnn"


KindOption = Annotated[
    Kind, Option(help="The Gaussian process ensemble, or the paper's CNN, which needs the train extra.")
]
Search = Annotated[
    int, Option(min=0, max=10_240, metavar="N", help="For the CNN: also try N points of the paper's grid.")
]


def train(
    data: Data,
    output: Output,
    name: Name = None,
    overwrite: options.Overwrite = False,
    kind: KindOption = Kind.GP,
    search: Search = 0,
) -> None:
    """Train a model on pours with crush tests."""
    from rebarlab_analysis.emi import analyzer, training
    from rebarlab_cli.output import print_table, progress_bar

    options.check_output(output, overwrite)
    fit = _fit(kind, search, sensitivity=True)
    with progress_bar("Training") as progress:
        model = training.train(read_all(data), name=name or output.stem, progress=progress, fit=fit)
    save(model, output)
    if kind is Kind.CNN:
        for table in analyzer.describe(model).tables:
            print_table(table)


def evaluate(
    data: Data,
    kind: KindOption = Kind.GP,
    search: Search = 0,
    ablations: Annotated[
        bool,
        Option("--ablations", help="Score the CNN on other bands, without baseline and without temperature."),
    ] = False,
) -> None:
    """Score a kind of model, with each pour left out in turn."""
    from rebarlab_analysis.emi import evaluation, training
    from rebarlab_cli.output import print_table, progress_bar

    if ablations and search:
        raise InputError("give either --ablations or --search, not both")
    with progress_bar("Evaluating") as progress:
        if ablations:
            tables = [training.network_studies().ablations(read_all(data), progress=progress)]
        else:
            fit = _fit(kind, search, sensitivity=False)
            tables = list(evaluation.evaluate(read_all(data), progress=progress, fit=fit))
    for table in tables:
        print_table(table)


def _fit(kind: Kind, search: int, *, sensitivity: bool) -> "Fit":
    from rebarlab_analysis.emi import regression, training

    if kind is Kind.CNN:
        fit: Fit = training.network_studies().fitter(search=search, sensitivity=sensitivity)
        return fit
    if search:
        raise InputError("--search goes with --kind cnn")
    return regression.fit


COMMANDS: Commands = {"train": train, "evaluate": evaluate}
