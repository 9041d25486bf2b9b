"""A calibration as it is stored and loaded, and which scans it may be applied to."""

from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec import Struct

from rebarlab.arrays import FloatArray
from rebarlab.errors import InputError, require_known_format
from rebarlab.methods import mfl
from rebarlab.result import ModelCard, Value
from rebarlab.scan import Origin, Scan
from rebarlab_analysis.mfl.aco import Template
from rebarlab_analysis.mfl.bar_fit import Diagnosis
from rebarlab_analysis.mfl.bar_model import BarModel, Reference
from rebarlab_analysis.mfl.checks import Problem, problem
from rebarlab_analysis.mfl.contest import Standing
from rebarlab_analysis.mfl.field_model import Common, Rig, Sensor
from rebarlab_analysis.mfl.paper.records import EXTRACTIONS, INTERVALS, STAGES, Records, Truth
from rebarlab_analysis.mfl.paper.rules import Rules
from rebarlab_analysis.mfl.zones import COVER, Landing, Zones
from rebarlab_analysis.model_file import ModelFile

FORMAT = 1
SAME_STANDOFF_MM = 0.2
UNCHECKED_STANDOFF_SD_MM = 0.6  # where the chips sit in the board, and the model's own bias
UNKNOWN_STANDOFF_SD_MM = 5.0


class Board(Struct, frozen=True):
    """What a calibration is tied to. Imported scans need name no serial number."""

    origin: Origin
    serial: str
    heights_mm: tuple[float, ...]

    @classmethod
    def of(cls, scan: Scan) -> "Board":
        magnetometer = scan.setup.instruments.get("magnetometer")
        heights_mm = tuple(round(float(height), 3) for height in scan["layer"])
        return cls(scan.info.origin, magnetometer.serial if magnetometer else "", heights_mm)

    def may_be(self, other: "Board") -> bool:
        """A simulated board is never a real one. A real one without a name may be any of its build."""
        if self.heights_mm != other.heights_mm:
            return False
        if Origin.SIMULATED in (self.origin, other.origin):
            return self == other
        return self.serial == other.serial or not (self.serial and other.serial)

    def __str__(self) -> str:
        board = f"board {self.serial}" if self.serial else "an unnamed board"
        heights = ", ".join(f"{height:g}" for height in self.heights_mm)
        return f"{self.origin} scans from {board} with layers at {heights} mm"


Trial = dict[str, Value]
"""A reference scan's values with its specimen left out. If no other specimen had its type, there is only the
cover, worked out from its true diameter."""


class _Versioned(Struct, frozen=True):
    format: int


class FitSettings(Struct, frozen=True):
    nominal_radius_mm: float
    weakest_ut_mm: float  # with the sign of the magnets' pole
    limits: Diagnosis
    references: list[Reference]
    trials: list[Trial]
    landings: list[Landing]


class Settings(_Versioned, frozen=True):
    """`standoffs_mm` is the references' lowest and highest, or None if they stated none.

    `fit` is None if the physical model did not explain the references.
    """

    board: Board
    standoffs_mm: tuple[float, float] | None
    ranges_gauss: list[float]
    truths: list[Truth]
    fit: FitSettings | None
    rules: Rules
    standings: dict[str, Standing]
    unused: dict[str, str]


class Standoff(Struct, frozen=True):
    """A scan's stand-off on the calibration's scale, and the doubt about it."""

    mm: float
    sd_mm: float = 0.0
    problem: Problem | None = None

    @property
    def is_known(self) -> bool:
        return self.sd_mm < UNKNOWN_STANDOFF_SD_MM


def to_model_file(
    card: ModelCard, settings: Settings, rig: Rig, template: Template, records: Records
) -> ModelFile:
    arrays = {
        "sensors": rig.sensors,
        "common": rig.common,
        "template_from_bar_mm": template.from_bar_mm,
        "template_field_ut": template.field_ut,
        "aco": records.aco,
        "snr": records.snr,
        "shifts_mm": records.shifts_mm,
        "intervals": records.intervals,
    }
    return ModelFile(card, msgspec.json.encode(settings, order="deterministic"), arrays)


class Fitted:
    """The physical fit's part of a calibration."""

    def __init__(self, settings: FitSettings, rig: Rig) -> None:
        self.settings, self.rig = settings, rig
        self.model = BarModel(settings.references, settings.nominal_radius_mm)
        self.zones = Zones(settings.landings)


def _is_whole(settings: Settings, arrays: dict[str, FloatArray]) -> bool:
    layers, scans = len(settings.board.heights_mm), len(settings.truths)
    points, waveforms = len(arrays.get("template_from_bar_mm", ())), (layers, len(mfl.COMPONENTS))
    shapes = {
        "sensors": (layers, len(Sensor)),
        "common": (len(Common),),
        "template_from_bar_mm": (points,),
        "template_field_ut": (points, *waveforms),
        "aco": (scans, 3, *waveforms),
        "snr": (scans, *waveforms),
        "shifts_mm": (scans, len(STAGES)),
        "intervals": (scans, len(EXTRACTIONS), INTERVALS),
    }
    fitted_scans = len(settings.fit.references) if settings.fit else scans
    return {key: array.shape for key, array in arrays.items()} == shapes and fitted_scans == scans > 0


class Calibrated:
    def __init__(self, model: ModelFile) -> None:
        name, arrays = f"the calibration {model.card.name!r}", model.arrays
        require_known_format(model.decode_settings(_Versioned).format, FORMAT, name)
        self.card, self.settings = model.card, model.decode_settings(Settings)
        if not _is_whole(self.settings, arrays):
            raise InputError(f"{name} is damaged: make it again")
        fit, heights_mm = self.settings.fit, np.array(self.settings.board.heights_mm)
        self.fitted = Fitted(fit, Rig(arrays["sensors"], arrays["common"])) if fit else None
        self.template = Template(arrays["template_from_bar_mm"], arrays["template_field_ut"])
        tabled = (arrays[key] for key in ("aco", "snr", "shifts_mm", "intervals"))
        self.records = Records(self.settings.truths, heights_mm, *tabled)

    def doubts(self, scan: Scan) -> Iterator[Problem]:
        """Whether the scan is from this calibration's instrument, set as it was."""
        ours, theirs = self.settings.board, Board.of(scan)
        # Only the physical fit can show that an unnamed board is another, by the errors of its sensors.
        if not ours.may_be(theirs) or (self.fitted is None and ours.serial != theirs.serial):
            yield problem(
                "wrong_calibration",
                f"The calibration {self.card.name!r} is for {ours}, not for {theirs}. "
                "Calibrate with reference specimens scanned on this instrument.",
            )
            return
        if ours.serial != theirs.serial:
            advice = (
                f"The calibration is for {ours}, and this is one of {theirs}. Another board would get "
                "poor_fit, but other magnets need not: scan a reference specimen to check."
            )
            yield problem("instrument_unconfirmed", advice, withholds=False)
        range_gauss, calibrated = mfl.range_gauss(scan.setup), self.settings.ranges_gauss
        if range_gauss and calibrated and range_gauss not in calibrated:
            advice = (
                f"This scan's range is {range_gauss:g} G, and the references' was "
                f"{' or '.join(f'{one:g}' for one in calibrated)} G. The sensors' gain differs a little "
                "between ranges: scan a reference specimen at this one to check."
            )
            yield problem("other_range", advice, withholds=False)

    def standoff(self, scan: Scan) -> Standoff:
        stated_mm, calibrated = mfl.standoff_mm(scan.setup), self.settings.standoffs_mm
        if stated_mm is not None and calibrated is not None:
            return Standoff(stated_mm)
        if stated_mm is not None and (self.fitted is None or self.settings.standings[COVER].uses_rule):
            advice = (
                "This scan states its stand-off and the references did not. State theirs and calibrate again."
            )
            return Standoff(0.0, UNKNOWN_STANDOFF_SD_MM, problem("standoff_unknown", advice, withholds=False))
        if stated_mm is not None and self.fitted is not None:
            # The rig's height holds the references' unstated stand-off, which this scan's must replace.
            advice = (
                "This scan states its stand-off and the calibration's scans did not, so the cover rests "
                "on the fitted depth alone and its interval is wider. State the references' stand-off and "
                "calibrate again."
            )
            unchecked = problem("standoff_not_calibrated", advice, withholds=False)
            return Standoff(
                stated_mm - float(self.fitted.rig.common[Common.HEIGHT]), UNCHECKED_STANDOFF_SD_MM, unchecked
            )
        lowest_mm, highest_mm = calibrated or (0.0, 0.0)
        if scan.info.origin == Origin.IMPORTED and highest_mm - lowest_mm <= SAME_STANDOFF_MM:
            return Standoff((lowest_mm + highest_mm) / 2)
        advice = (
            "The sensor's height above the surface is unknown, and it enters the cover millimetre for "
            "millimetre. Touch off the surface and scan again, or state standoff_mm in an imported file."
        )
        unknown = problem("standoff_unknown", advice, withholds=False)
        return Standoff((lowest_mm + highest_mm) / 2, UNKNOWN_STANDOFF_SD_MM, unknown)
