"""What analysis says about a scan or a subject, how sure it is, and why.

Results are stored as JSON, so they hold plain Python numbers, and None where an array would hold NaN.
"""

from collections import Counter
from typing import Annotated, Literal

from msgspec import Meta, Struct

from rebarlab.layout import Identifier
from rebarlab.scan import Moment, Origin

INTERVAL_LEVEL = 0.9
ANALYSIS_FAILED = "analysis_failed"
OUT_OF_RANGE = "out_of_range"

Cell = int | float | str | None


class Value(Struct, frozen=True, omit_defaults=True):
    """A number with its 90% interval, or a class with the set of possible ones.

    A withheld value is None, and `note` says why. A class is certain when it is the only possible one.
    """

    value: Cell
    low: float | None = None
    high: float | None = None
    possible: tuple[int | float | str, ...] = ()
    note: str = ""

    @classmethod
    def withheld(cls, reason: str) -> "Value":
        return cls(None, note=reason)


class Flag(Struct, frozen=True):
    """Something amiss: a fixed `code` for programs, and `advice` that tells the technician what to do."""

    code: str
    advice: str


class Finding(Struct, frozen=True, omit_defaults=True):
    """Something located on the subject. `position_mm` runs along the scan."""

    kind: str
    position_mm: float | None = None
    xy_mm: tuple[float, float] | None = None
    details: dict[str, Cell] = {}


class Table(Struct, frozen=True, omit_defaults=True):
    """Evidence, ready to show: features, rules or scores."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    caption: str = ""


class Curve(Struct, frozen=True, omit_defaults=True):
    """Evidence for the method's own plots. Curves of a `group` go together; `low` and `high` bound a band."""

    group: str
    name: str
    x: tuple[float, ...]
    y: tuple[float | None, ...]
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()


class Series(Struct, frozen=True, omit_defaults=True):
    """One entry in a chart's legend. A `mark` stands out: it is the scan that the chart is about."""

    name: str
    x: tuple[float, ...]
    y: tuple[float | None, ...]
    style: Literal["line", "dashed", "points", "mark"] = "line"
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()


class Chart(Struct, frozen=True, omit_defaults=True):
    """Evidence that the app and reports draw as it is. An axis title ends with its unit: `Cover (mm)`."""

    title: str
    x_title: str
    y_title: str
    series: tuple[Series, ...]
    caption: str = ""
    log_x: bool = False


class Verdict(Struct, frozen=True):
    """Against the subject's specification. It passes or fails only where the whole interval does."""

    outcome: Literal["pass", "fail", "undecided"]
    reason: str


class Description(Struct, frozen=True):
    """What there is to show of a calibration or a model, beyond its card."""

    tables: tuple[Table, ...] = ()
    charts: tuple[Chart, ...] = ()


class ModelCard(Struct, frozen=True, kw_only=True):
    """Where a calibration or a trained model came from, how well it did, and what it covers."""

    id: Annotated[str, Meta(pattern=r"^[0-9a-z]{1,64}\Z")]  # these two become a file's name
    method: Identifier
    name: str
    origin: Origin
    data: str
    split: str
    scores: dict[str, float] = {}
    valid_range: dict[str, tuple[float, float]] = {}
    credit: str = ""


class Assessment(Struct, frozen=True, kw_only=True):
    """What a method works out."""

    values: dict[str, Value]
    flags: tuple[Flag, ...] = ()
    findings: tuple[Finding, ...] = ()
    tables: tuple[Table, ...] = ()
    curves: tuple[Curve, ...] = ()
    charts: tuple[Chart, ...] = ()
    verdict: Verdict | None = None

    @property
    def finding_counts(self) -> dict[str, int]:
        return dict(Counter(finding.kind for finding in self.findings))


class Result(Assessment, frozen=True, kw_only=True):
    """An assessment with its provenance. `scan` is None for the result of the whole subject.

    `id` is a digest of the inputs, so that the same analysis, sent twice, is stored once.
    """

    id: str
    scan: str | None
    subject: str
    method: str
    origin: Origin
    model: ModelCard | None
    program_version: str
    created: Moment
