"""`rebarlab train fibre` and `evaluate fibre`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebarlab.errors import InputError
from rebarlab_cli import options
from rebarlab_cli.models import Commands, Name, Output, save

Beams = Annotated[
    list[Path] | None,
    Argument(metavar="BEAM...", help="Beams' records as TOML files, or scan sets of beams."),
]
Castings = Annotated[int | None, Option(min=100, max=20_000, metavar="N", help="How many beams to simulate.")]


def train(
    output: Output,
    beams: Beams = None,
    name: Name = None,
    castings: Castings = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the rebar model on simulations of these beams, or without any, of laboratory beams at large."""
    from rebarlab_cli.output import progress_bar
    from rebarlab_workflows.fibre import training

    options.check_output(output, overwrite)
    with progress_bar("Training") as progress:
        model = training.train(
            training.beams_in(beams or []), name or output.stem, progress=progress, count=castings
        )
    save(model, output)


def evaluate(
    beams: Beams = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Without it, the shipped model.")] = None,
    paper: Annotated[
        bool, Option("--paper", help="Train and score the paper's network too. It needs the train extra.")
    ] = False,
    castings: Castings = None,
) -> None:
    """Score a model on unseen simulations of these beams, or of the paper's three."""
    from rebarlab_analysis.model_file import load_model
    from rebarlab_cli.output import print_table, progress_bar
    from rebarlab_workflows.fibre import training

    file = load_model(model) if model else None
    if file is not None and file.card.method != "fibre":
        raise InputError(f"{model} is for {file.card.method} scans, not for fibre")
    with progress_bar("Evaluating") as progress:
        records, count = training.beams_in(beams or []), castings or training.SCORED_BEAMS
        tables = training.evaluate(records, file, with_paper=paper, progress=progress, count=count)
    for table in tables:
        print_table(table)


COMMANDS: Commands = {"train": train, "evaluate": evaluate}
