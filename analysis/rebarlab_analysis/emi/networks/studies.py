"""The CNN as a strength model, with the paper's grid search and ablations."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import structs

from rebarlab.archive import Archive
from rebarlab.arrays import BoolArray, FloatArray, IntArray
from rebarlab.errors import InputError
from rebarlab.result import Description, Table
from rebarlab_analysis.emi.evidence import rounded
from rebarlab_analysis.emi.network import Design, Network
from rebarlab_analysis.emi.networks import cnn, sobol
from rebarlab_analysis.emi.sweeps import Sweeps
from rebarlab_analysis.emi.training import MIN_POURS, Fit, Progress, labelled_pours

# The paper's Table 2.
_WIDTHS = (16, 32, 64, 128)
GRID: dict[str, tuple[Any, ...]] = {
    "learning_rate": (1e-5, 5e-5, 1e-4, 1e-3, 1e-2),
    "optimizer": ("Adam", "SGD"),
    "batch_size": _WIDTHS,
    "conv1_channels": _WIDTHS,
    "conv2_channels": _WIDTHS,
    "linear1_features": _WIDTHS,
    "linear2_features": _WIDTHS,
}
GRID_SIZE = math.prod(map(len, GRID.values()))
SEARCH_FOLDS = 3
DESIGNS_SHOWN = 20
ABLATIONS: dict[str, dict[str, Any]] = {
    "10 to 200 kHz": {},
    "200 to 500 kHz": {"band_hz": (200e3, 500e3)},
    "10 to 500 kHz": {"band_hz": (10e3, 500e3)},
    "No baseline": {"uses_baseline": False},
    "No temperature": {"uses_temperature": False},
}
PAPER_TEST_SHARE = 0.3
DEFAULT_DESIGN = Design()


def fitter(design: Design = DEFAULT_DESIGN, *, search: int = 0, sensitivity: bool = True) -> Fit:
    """For `training.train` and `evaluation.evaluate`. `search` points of the grid compete with `design`."""
    designs = [design, *grid_sample(design, search)]

    def fit(
        sweeps: Sweeps, labels_mpa: FloatArray, pours: IntArray, pools: IntArray, progress: Progress
    ) -> tuple[Network, FloatArray]:
        step_done = _counter(progress, bool(search) * len(designs) * SEARCH_FOLDS + int(pours.max()) + 2)
        best, tables = design, []
        if search:
            groups = _folds(pours % SEARCH_FOLDS)
            errors_mpa = [
                _mae_mpa(_unseen_mpa(d, sweeps, labels_mpa, groups, step_done), labels_mpa) for d in designs
            ]
            ranked = sorted(zip(errors_mpa, designs, strict=True), key=lambda pair: pair[0])
            best, tables = ranked[0][1], [_search_table(ranked)]
        unseen_mpa = _unseen_mpa(best, sweeps, labels_mpa, _folds(pours), step_done)
        if not np.isfinite(unseen_mpa).all():
            raise InputError("the network's training diverged: search for other settings")
        inputs = best.inputs(sweeps)
        onnx = cnn.to_onnx(cnn.trained(best, inputs, labels_mpa, np.ones(len(sweeps), dtype=bool)), inputs)
        found = sobol.study(Network(best, onnx), inputs) if sensitivity else Description()
        step_done()
        return Network(best, onnx, Description((*tables, *found.tables), found.charts)), unseen_mpa

    return fit


def grid_sample(design: Design, count: int) -> list[Design]:
    """Different points of the grid, drawn at random. `GRID_SIZE` of them are the whole grid."""
    points = list(itertools.product(*GRID.values()))
    chosen = np.random.default_rng(cnn.SEED).permutation(GRID_SIZE)[:count]
    return [structs.replace(design, **dict(zip(GRID, points[n], strict=True))) for n in chosen]


def ablations(data: Archive, design: Design = DEFAULT_DESIGN, progress: Progress | None = None) -> Table:
    sweeps, labels_mpa, pours = _labelled(data)
    folds = _folds(pours)
    step_done = _counter(progress, len(ABLATIONS) * len(folds))
    rows = []
    for name, changes in ABLATIONS.items():
        unseen_mpa = _unseen_mpa(structs.replace(design, **changes), sweeps, labels_mpa, folds, step_done)
        by_pour = [_mae_mpa(unseen_mpa[fold], labels_mpa[fold]) for fold in folds]
        errors_mpa = (_mae_mpa(unseen_mpa, labels_mpa), float(np.median(by_pour)), max(by_pour))
        rows.append((name, *(rounded(error_mpa, 2) for error_mpa in errors_mpa)))
    columns = ("Inputs", "MAE (MPa)", "Median pour (MPa)", "Worst pour (MPa)")
    return Table("Ablations", columns, tuple(rows), "Single sweeps, with each pour left out in turn.")


def leaky_mae_mpa(data: Archive, design: Design = DEFAULT_DESIGN) -> float:
    """The error under the paper's random 70/30 split of the sweeps, to compare with the paper alone.

    This split leaks: a pour's sensors share their labels, so the test's answers are in the training rows.
    """
    sweeps, labels_mpa, _ = _labelled(data)
    is_test = np.random.default_rng(cnn.SEED).permutation(len(sweeps)) < PAPER_TEST_SHARE * len(sweeps)
    unseen_mpa = _unseen_mpa(design, sweeps, labels_mpa, [is_test], lambda: None)
    return _mae_mpa(unseen_mpa[is_test], labels_mpa[is_test])


def _labelled(data: Archive) -> tuple[Sweeps, FloatArray, IntArray]:
    pours = labelled_pours(data, MIN_POURS)
    owners = np.repeat(np.arange(len(pours)), [len(pour.sweeps) for pour in pours])
    labels_mpa = np.concatenate([pour.labels_mpa for pour in pours])
    return Sweeps.joined([pour.sweeps for pour in pours]), labels_mpa, owners


def _folds(groups: IntArray) -> list[BoolArray]:
    return [groups == group for group in np.unique(groups)]


def _unseen_mpa(
    design: Design,
    sweeps: Sweeps,
    labels_mpa: FloatArray,
    folds: Sequence[BoolArray],
    step_done: Callable[[], None],
) -> FloatArray:
    inputs, unseen_mpa = design.inputs(sweeps), np.full(len(sweeps), np.nan)
    for fold in folds:
        unseen_mpa[fold] = cnn.strengths_mpa(cnn.trained(design, inputs, labels_mpa, ~fold), inputs)[fold]
        step_done()
    return unseen_mpa


def _mae_mpa(estimates_mpa: FloatArray, labels_mpa: FloatArray) -> float:
    """Infinite for a network that diverged, so that it ranks last."""
    error_mpa = float(np.abs(estimates_mpa - labels_mpa)[np.isfinite(labels_mpa)].mean())
    return error_mpa if math.isfinite(error_mpa) else math.inf


def _counter(progress: Progress | None, total: int) -> Callable[[], None]:
    steps = itertools.count(1)
    return lambda: progress(next(steps), total) if progress else None


def _search_table(ranked: Sequence[tuple[float, Design]]) -> Table:
    return Table(
        "Grid search",
        ("MAE (MPa)", "Learning rate", "Optimizer", "Batch", "Conv 1", "Conv 2", "Linear 1", "Linear 2"),
        tuple(
            (rounded(error_mpa, 2), *(getattr(design, name) for name in GRID))
            for error_mpa, design in ranked[:DESIGNS_SHOWN]
        ),
        f"The best of {len(ranked)} designs, each scored with a third of the pours left out in turn. "
        "The first is in use. Being the best of several, it looks a little better here than it is.",
    )
