"""`rebarlab train emi` and `evaluate emi`."""

from rebarlab_cli import options
from rebarlab_cli.models import Commands, Data, Name, Output, read_all, save


def train(
    data: Data,
    output: Output,
    name: Name = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model on pours with crush tests."""
    from rebarlab_analysis.emi import training
    from rebarlab_cli.output import progress_bar

    options.check_output(output, overwrite)
    with progress_bar("Training") as progress:
        model = training.train(read_all(data), name=name or output.stem, progress=progress)
    save(model, output)


def evaluate(data: Data) -> None:
    """Score the default kind of model, with each pour left out in turn."""
    from rebarlab_analysis.emi import evaluation
    from rebarlab_cli.output import print_table, progress_bar

    with progress_bar("Evaluating") as progress:
        tables = evaluation.evaluate(read_all(data), progress=progress)
    for table in tables:
        print_table(table)


COMMANDS: Commands = {"train": train, "evaluate": evaluate}
