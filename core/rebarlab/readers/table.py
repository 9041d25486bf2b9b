"""The one reader of users' tables: CSV with any usual separator, or XLSX."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

import numpy as np

from rebarlab.arrays import FloatArray
from rebarlab.errors import InputError
from rebarlab.text_file import read_text

MAX_BYTES = 200 * 2**20
MAX_ROWS = 2_000_000
MAX_ROWS_ABOVE_HEADER = 100
SEPARATORS = (",", ";", "\t", "|", " ")
MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "—"})

# A number that can be read only with that decimal mark. 1,234 and 1.234 match neither.
_PROVES_MARK = {
    mark: re.compile(
        rf"[+-]?(\d*[{mark}](\d{{1,2}}|\d{{4,}}|\d+e[+-]?\d+)|(0|\d{{4,}})?[{mark}]\d+"
        rf"|\d{{1,3}}([{group}]\d{{3}})+[{mark}]\d+|\d{{1,3}}([{group}]\d{{3}}){{2,}})"
    )
    for mark, group in (".,", ",.")
}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., ']\d{3})+")

_UNITS = {"mm", "cm", "m", "in", "ft", "h", "s", "c", "f"}
_UNITS |= {"ut", "nt", "mt", "t", "mg", "g", "gauss", "mpa", "psi", "kn", "n", "kip", "lbf"}

_SPELT_OUT = {"inch": "in", "inches": "in", "feet": "ft"} | {
    f"{prefix}{word}": f"{prefix[:1]}m" for prefix in ("milli", "centi", "") for word in ("metres", "meters")
}

Row = tuple[int, list[str]]

_renames: ContextVar[Mapping[str, str] | None] = ContextVar("renames", default=None)


class HeaderNotFoundError(InputError):
    """No row of the file is the header that the caller looks for."""

    def __init__(self, path: Path, expected: str) -> None:
        super().__init__(f"{path} has no header row with {expected}")
        self.path = path


def column_key(title: str) -> str:
    """One spelling for a title: `Bx1 (µT)` and `bx1_uT` both give `bx1_ut`."""
    plain = unicodedata.normalize("NFKC", title).casefold().replace("μ", "u")
    *words, last = re.sub(r"[\W_]+", "_", plain).strip("_").split("_")
    return "_".join([*words, _SPELT_OUT.get(last, last)])


class Table:
    """The rows under a header. Columns go by `column_key`, and errors name the line as an editor shows it."""

    def __init__(
        self,
        path: Path,
        titles: Sequence[str],
        keys: Sequence[str],
        rows: Iterable[Row],
        separator: str | None,
    ) -> None:
        self.path = path
        self.titles = tuple(title.strip() for title in titles)
        self.columns = tuple(keys)
        self.lines: list[int] = []
        self._separator = separator
        self._rows: list[list[str]] = []
        for line, cells in rows:
            cells = [cell.strip() for cell in cells]
            if not any(cells) or tuple(cells) == self.titles:
                continue
            if any(cells[len(titles) :]):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} values under {len(titles)} titles. "
                    "If commas mark decimals, save the table with semicolons between columns"
                )
            if len(self._rows) == MAX_ROWS:
                raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
            self.lines.append(line)
            self._rows.append(cells + [""] * (len(titles) - len(cells)))
        if not self._rows:
            raise InputError(f"{path} has no rows under its header")

    def __len__(self) -> int:
        return len(self._rows)

    def texts(self, column: str, *, required: bool = False) -> list[str]:
        if self.columns.count(column) != 1:
            problem = "has no column" if column not in self.columns else "has more than one column"
            raise InputError(f"{self.path} {problem} named {column}")
        index = self.columns.index(column)
        cells = [row[index] for row in self._rows]
        if required and "" in cells:
            raise self.error(cells.index(""), column, "is empty")
        return cells

    def numbers(self, column: str, *, required: bool = False) -> FloatArray:
        """A column as numbers. Empty cells are NaN, or an error where the column is `required`."""
        values = np.array([self._number(row, column, cell) for row, cell in enumerate(self.texts(column))])
        if required and np.isnan(values).any():
            raise self.error(int(np.isnan(values).argmax()), column, "is empty")
        return values

    def error(self, row: int, column: str, problem: str) -> InputError:
        title = self.titles[self.columns.index(column)]
        return InputError(f"{self.path}, line {self.lines[row]}: {title} {problem}")

    @cached_property
    def _proven_marks(self) -> list[set[str]]:
        """For each column, the decimal marks that its cells prove."""
        proven = []
        for column, cells in zip(self.columns, zip(*self._rows, strict=False), strict=False):
            texts = [_without_unit(cell.lower(), column) for cell in cells]
            proven.append({mark for mark, proof in _PROVES_MARK.items() if any(map(proof.fullmatch, texts))})
        return proven

    def _decimal_mark(self, column: str, text: str) -> str | None:
        """The column's own. Others lend theirs only if they agree, since a name or a batch may be 1.2."""
        if self._separator is None:
            return "."
        if own := self._proven_marks[self.columns.index(column)]:
            return max(own)
        proving = [marks for marks in self._proven_marks if marks]
        if len(marks := set[str]().union(*proving)) != 1:
            return None
        mark = marks.pop()
        return mark if mark in text or len(proving) > 1 else None

    def _number(self, row: int, column: str, cell: str) -> float:
        text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'").lower()
        if text in MISSING:
            return math.nan
        text = _without_unit(text, column)
        # Spreadsheets that put commas between columns never use them for decimals.
        mark = self._decimal_mark(column, text) or (
            "." if self._separator == "," and "," not in text else None
        )
        if mark is None and _GROUPED.fullmatch(text) and ("," in text or "." in text):
            raise self.error(
                row,
                column,
                f"holds {cell!r}, which may be a decimal or thousands: write it with 2 or 4 decimals",
            )
        whole, _, fraction = text.partition(mark or ".")
        if _GROUPED.fullmatch(whole):
            whole = re.sub(r"[., ']", "", whole)
        try:
            value = float(f"{whole}.{fraction}" if fraction else whole)
        except ValueError:
            value = math.inf
        if not math.isfinite(value) or "_" in text:
            raise self.error(row, column, f"holds {cell!r}, which is not a number like the others")
        return value


def _without_unit(text: str, column: str) -> str:
    """`42.5 mm` under `cover_mm` is 42.5. Any other unit stays, and makes the cell no number."""
    found = re.fullmatch(r"(.*\d)\s*([^\W\d_]+)", text) if text[-1:].isalpha() else None
    return found[1] if found and column.endswith(f"_{column_key(found[2])}") else text


def read_table(path: Path, is_header: Callable[[Sequence[str]], bool], expected: str) -> Table:
    """Read the table under the first row whose column keys satisfy `is_header`.

    `expected` describes that header, for the message if there is none.
    """
    renames = _renames.get() or {}
    for separator, rows in _readings(path):
        try:
            for line, cells in rows:
                if line > MAX_ROWS_ABOVE_HEADER:
                    break
                keys = [renames.get(key, key) for key in map(column_key, cells)]
                is_missplit = separator == " " and any(mark in cell for cell in cells for mark in ",;\t")
                if is_header(keys) and not is_missplit:
                    below = next(rows, (line, list[str]()))
                    if (with_units := _with_units(keys, below[1])) and is_header(with_units):
                        return Table(path, cells, with_units, rows, separator)
                    return Table(path, cells, keys, itertools.chain([below], rows), separator)
        except csv.Error as error:
            raise InputError(f"{path} is not a readable table: {error}") from error
    raise HeaderNotFoundError(path, expected)


def _with_units(keys: Sequence[str], cells: Sequence[str]) -> list[str] | None:
    """The keys with their units, if the row under the titles holds units and nothing else."""
    units = [column_key(cell) for cell in cells] + [""] * (len(keys) - len(cells))
    if not any(map(str.strip, cells)) or not _UNITS.issuperset(filter(None, units)):
        return None
    pairs = zip(keys, units, strict=False)
    return [key if not unit or key.endswith(f"_{unit}") else f"{key}_{unit}" for key, unit in pairs]


@contextmanager
def mapped_columns(columns: Mapping[str, str]) -> Iterator[None]:
    """Within the block, every table has its columns renamed: `{"bx1_uT": "CH1"}` reads CH1 as bx1_uT."""
    renames = {column_key(theirs): column_key(ours) for ours, theirs in columns.items()}
    if len(renames) != len(columns):
        raise InputError("the column mapping uses one of the file's columns twice")
    token = _renames.set(renames)
    try:
        yield
    finally:
        _renames.reset(token)


def likely_titles(path: Path) -> list[str]:
    """The titles of the widest table in the file, to offer for a column mapping."""
    widest: list[str] = []
    for _, rows in _readings(path):
        above: list[str] = []
        with suppress(csv.Error):
            for _, cells in itertools.islice(rows, MAX_ROWS_ABOVE_HEADER):
                filled = [cell.strip() for cell in cells if cell.strip()]
                if len(filled) > 1 and all(re.fullmatch(r"[-+\d.,eE]+", cell) for cell in filled):
                    widest = max(widest, above, key=len)
                    break
                above = filled or above
    return widest


def read_columns(path: Path, *columns: str) -> Table:
    """Read a table that must have these columns, and may have others."""
    table = read_table(
        path,
        lambda keys: sum(column in keys for column in columns) >= min(2, len(columns)),
        f"the columns {', '.join(columns)}",
    )
    for column in columns:
        table.texts(column)
    return table


def _readings(path: Path) -> Iterator[tuple[str | None, Iterator[Row]]]:
    """Each way in which the file might split into cells: a workbook's sheets, or a text's separators."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from ((None, sheet) for sheet in _sheets(path))
        return
    text = read_text(path, MAX_BYTES)
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        yield separator, ((reader.line_num, cells) for cells in reader)


def _sheets(path: Path) -> Iterator[Iterator[Row]]:
    import zipfile

    import openpyxl  # slow to import, and most tables are text

    try:
        with zipfile.ZipFile(path) as package:
            if sum(member.file_size for member in package.infolist()) > 5 * MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {5 * MAX_BYTES // 2**20} MB")
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not a readable XLSX workbook: save it again, or as CSV") from error
    for sheet in workbook.worksheets:
        rows = (
            ["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True)
        )
        yield enumerate(rows, start=1)
