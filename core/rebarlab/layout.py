"""What each point of a scan holds. The journal, the wire and scan sets all work from this alone."""

import enum
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from rebarlab.arrays import Points

# These become HDF5 dataset names.
Identifier = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]*\Z", max_length=64)]


class Quality(enum.IntFlag):
    """Why a sample is NaN. Stored in a column beside it."""

    GOOD = 0
    OVERFLOW = 1
    MISSING = 2


class Axis(Struct, frozen=True, omit_defaults=True):
    """A dimension that is the same at every point, such as frequency or sensor layer."""

    name: Identifier
    units: str
    values: tuple[float, ...]
    labels: tuple[str, ...] = ()


class Column(Struct, frozen=True, omit_defaults=True):
    """A number, or an array over `axes`, that is recorded at every point."""

    name: Identifier
    units: str
    axes: tuple[str, ...] = ()
    dtype: Literal["f8", "f4", "i4", "i2", "u2", "u1"] = "f8"


class Layout(Struct, frozen=True, dict=True):
    """The columns of a scan. `signals` are plotted against the column `along`, the first by default."""

    along: str
    signals: tuple[str, ...]
    columns: tuple[Column, ...]
    axes: tuple[Axis, ...] = ()

    def __post_init__(self) -> None:
        columns = {column.name for column in self.columns}
        axes = {axis.name for axis in self.axes}
        if not self.signals or len(columns | axes) != len(self.columns) + len(self.axes):
            raise ValueError("a layout needs a signal, and a different name for each column and axis")
        unknown = {self.along, *self.signals} - columns
        unknown |= {name for column in self.columns for name in column.axes} - axes
        if unknown:
            raise ValueError(f"the layout does not define {', '.join(sorted(unknown))}")

    def axis(self, name: str) -> Axis:
        return {axis.name: axis for axis in self.axes}[name]

    def column(self, name: str) -> Column:
        return {column.name: column for column in self.columns}[name]

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        """A point as a packed little-endian record, which is also its form on the wire and in the journal."""
        sizes = {axis.name: len(axis.values) for axis in self.axes}
        return np.dtype([(c.name, "<" + c.dtype, tuple(sizes[a] for a in c.axes)) for c in self.columns])

    def blank(self, count: int) -> Points:
        """Points to fill in. Whatever is left unfilled reads as NaN, not as a measured zero."""
        points = np.zeros(count, self.dtype)
        for column in self.columns:
            if column.dtype.startswith("f"):
                points[column.name] = np.nan
        return points
