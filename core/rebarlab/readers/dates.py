"""Dates in users' tables."""

import re
from datetime import datetime

from dateutil import parser

from rebarlab.readers.table import Table

_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\d./:-])(\d\d?)[./-]\d\d?[./-]")


def moments(table: Table, column: str) -> list[datetime | None]:
    """A column's dates, in local time unless they state a zone. Empty cells are None.

    Whether the day or the month comes first must follow from the column as a whole: it is never guessed.
    """
    cells = table.texts(column)
    readings = [[_moment(cell, day_first) for cell in cells] for day_first in (False, True)]
    for row, cell in enumerate(cells):
        if cell and not any(reading[row] for reading in readings):
            raise table.error(row, column, f"holds {cell!r}, which is no full date: write 2027-03-04 08:30")
    whole = [reading for reading in readings if list(map(bool, reading)) == list(map(bool, cells))]
    if not whole or whole[0] != whole[-1]:
        row = next(row for row, (one, other) in enumerate(zip(*readings, strict=True)) if one != other)
        raise table.error(
            row, column, f"holds {cells[row]!r}, where day and month are in doubt: write 2027-03-04"
        )
    return whole[0]


def _moment(text: str, day_first: bool) -> datetime | None:
    first = _DAY_OR_MONTH_FIRST.search(text)
    try:
        # What the text leaves out comes from the default, so two defaults show whether it is whole.
        one, other = (
            parser.parse(text, default=datetime(year, month, month), dayfirst=day_first and bool(first))  # noqa: DTZ001
            for year, month in ((2000, 1), (2004, 3))
        )
    except (ValueError, OverflowError):
        return None
    # dateutil swaps day and month when it must, which would let one column use both orders.
    if one != other or (first and int(first[1]) != (one.day if day_first else one.month)):
        return None
    return one.astimezone()
