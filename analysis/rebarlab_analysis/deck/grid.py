"""One-foot cells over a deck, and how a result stores a map of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rebarlab.errors import InputError
from rebarlab.methods.deck import CELL_MM, Array
from rebarlab.result import Assessment, Curve

MAX_CELLS = 150_000
MAPS = "map"

LOSS = "Reflection loss (dB)"
COVER = "Cover (mm)"
CONTRAST_K = "Thermal contrast (K)"
CONTRAST_COUNTS = "Thermal contrast (counts)"
ANOMALY = "Anomaly (1 = threshold)"
PROBABILITY = "Delamination probability"


class Grid(NamedTuple):
    """Its corner is at (`x_mm`, `y_mm`). Maps are [row, column], with rows along +Y."""

    x_mm: float
    y_mm: float
    rows: int
    columns: int

    @classmethod
    def over(cls, places_mm: Iterable[Array]) -> "Grid":
        cells = np.concatenate(list(places_mm)) / CELL_MM
        first, last = np.floor(cells.min(axis=0) + 1e-6), np.floor(cells.max(axis=0) + 1e-6)
        columns, rows = last - first + 1
        if not columns * rows <= MAX_CELLS:
            raise InputError(
                f"The scans spread over {columns * CELL_MM / 1000:.0f} by {rows * CELL_MM / 1000:.0f} m, "
                f"over the limit of {MAX_CELLS:,} cells. Check their places, or split the deck into spans."
            )
        return cls(float(first[0] * CELL_MM), float(first[1] * CELL_MM), int(rows), int(columns))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    def cell_of(self, xy_mm: Array) -> Array:
        """Indices into a flattened map."""
        column, row = np.floor((xy_mm - (self.x_mm, self.y_mm)) / CELL_MM + 1e-6).astype(int).T
        return np.asarray(row.clip(0, self.rows - 1) * self.columns + column.clip(0, self.columns - 1))

    def centres_mm(self, per_cell: int = 1) -> Array:
        """[row, column, (x, y)] of the cells, or of finer pixels."""
        x, y = ((np.arange(count * per_cell) + 0.5) * CELL_MM / per_cell for count in self.shape[::-1])
        return np.stack(np.meshgrid(self.x_mm + x, self.y_mm + y), axis=-1)

    def means(self, xy_mm: Array, values: Array) -> Array:
        """NaN in a cell with no value."""
        cells, size = self.cell_of(xy_mm), self.rows * self.columns
        with np.errstate(invalid="ignore"):
            return (np.bincount(cells, values, size) / np.bincount(cells, minlength=size)).reshape(self.shape)


class Map(NamedTuple):
    grid: Grid
    values: Array


def map_curve(name: str, grid: Grid, values: Array) -> Curve:
    """The grid goes in `x`, and the cells in `y`, row by row."""
    cells = [None if np.isnan(value) else value for value in values.astype(float).round(2).ravel().tolist()]
    return Curve(MAPS, name, tuple(map(float, grid)), tuple(cells))


def maps_of(result: Assessment) -> dict[str, Map]:
    """The map that the findings come from is first."""
    maps = {}
    for curve in (curve for curve in result.curves if curve.group == MAPS):
        grid = Grid(curve.x[0], curve.x[1], int(curve.x[2]), int(curve.x[3]))
        maps[curve.name] = Map(grid, np.array(curve.y, dtype=float).reshape(grid.shape))
    return maps


def trimmed(result: Assessment) -> Assessment:
    """Without the empty rows and columns round its maps."""
    if not (maps := maps_of(result)):
        return result
    grid = next(iter(maps.values())).grid
    rows, columns = np.nonzero(np.isfinite([one.values for one in maps.values()]).any(axis=0))
    low, left, high, right = int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1
    kept = Grid(grid.x_mm + left * CELL_MM, grid.y_mm + low * CELL_MM, high - low, right - left)
    curves = (map_curve(name, kept, one.values[low:high, left:right]) for name, one in maps.items())
    return structs.replace(result, curves=tuple(curves))
