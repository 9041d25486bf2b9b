"""`rebarlab calibrate`, `train` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from rebarlab_cli import options

if TYPE_CHECKING:
    from rebarlab.archive import Archive
    from rebarlab_analysis.model_file import ModelFile

Data = Annotated[list[Path], Argument(metavar="DATA...", help="Scan sets, or anything that `import` takes.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Name = Annotated[str | None, Option(help="What results will call it. Without it, the file's name.")]


def calibrate(
    method: Literal["mfl"],
    tables: Annotated[
        list[Path], Argument(metavar="TABLE...", help="Tables or scan sets of specimens with known values.")
    ],
    output: Output,
    name: Name = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a calibration from scans of reference specimens."""
    from rebarlab_analysis.mfl import calibration
    from rebarlab_cli.output import print_table, progress_bar

    options.check_output(output, overwrite)
    with progress_bar("Calibrating") as progress:
        model = calibration.calibrate(_read(tables), name=name or output.stem, progress=progress)
    for table in calibration.describe(model):
        print_table(table)
    _save(model, output)


def train(
    method: Literal["emi"],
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
        model = training.train(_read(data), name=name or output.stem, progress=progress)
    _save(model, output)


def evaluate(method: Literal["emi"], data: Data) -> None:
    """Score the default kind of model, with each pour left out in turn."""
    from rebarlab_analysis.emi import evaluation
    from rebarlab_cli.output import print_table, progress_bar

    with progress_bar("Evaluating") as progress:
        tables = evaluation.evaluate(_read(data), progress=progress)
    for table in tables:
        print_table(table)


def _read(paths: list[Path]) -> "Archive":
    from rebarlab.readers import read
    from rebarlab.transfer import merge_archives

    return merge_archives(map(read, paths))


def _save(model: "ModelFile", path: Path) -> None:
    from rebarlab_analysis.model_file import save_model

    save_model(model, path)
    print(f"Wrote {path}\nData ({model.card.origin}): {model.card.data}\nSplit: {model.card.split}")
    for score, value in model.card.scores.items():
        print(f"    {score}: {value:g}")
