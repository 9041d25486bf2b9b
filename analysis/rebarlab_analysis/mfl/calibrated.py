"""A calibration as it is stored and loaded, and which scans it may be applied to."""

import msgspec
from msgspec import Struct

from rebarlab.errors import InputError, require_known_format
from rebarlab.methods import mfl
from rebarlab.result import ModelCard
from rebarlab.scan import Origin, Scan
from rebarlab_analysis.mfl.aco import Template
from rebarlab_analysis.mfl.bar_fit import Diagnosis
from rebarlab_analysis.mfl.bar_model import BarModel, BarType, Reference
from rebarlab_analysis.mfl.checks import Problem, problem
from rebarlab_analysis.mfl.field_model import Common, Rig, Sensor
from rebarlab_analysis.mfl.zones import Landing, Zones
from rebarlab_analysis.model_file import ModelFile

FORMAT = 1
SAME_STANDOFF_MM = 0.2
UNCHECKED_STANDOFF_SD_MM = 0.6  # where the chips sit in the board, and the model's own bias
UNKNOWN_STANDOFF_SD_MM = 5.0


class Board(Struct, frozen=True):
    """What a calibration is tied to. Imported scans name no serial number."""

    origin: Origin
    serial: str
    heights_mm: tuple[float, ...]

    @classmethod
    def of(cls, scan: Scan) -> "Board":
        magnetometer = scan.setup.instruments.get("magnetometer")
        heights_mm = tuple(round(float(height), 3) for height in scan["layer"])
        return cls(scan.info.origin, magnetometer.serial if magnetometer else "", heights_mm)

    def __str__(self) -> str:
        board = f"board {self.serial}" if self.serial else "an unnamed board"
        heights = ", ".join(f"{height:g}" for height in self.heights_mm)
        return f"{self.origin} scans from {board} with layers at {heights} mm"


class Trial(Struct, frozen=True):
    """How a reference scan came out when its specimen was left out. Without `bar_type`, no other specimen
    had its type, and the cover was worked out from its true diameter."""

    cover_mm: float
    cover_held: bool
    bar_type: BarType | None
    held: dict[str, bool]


class _Versioned(Struct, frozen=True):
    format: int


class Settings(_Versioned, frozen=True):
    """`standoffs_mm` is the references' lowest and highest, or None if they stated none."""

    board: Board
    standoffs_mm: tuple[float, float] | None
    nominal_radius_mm: float
    weakest_ut_mm: float  # with the sign of the magnets' pole
    limits: Diagnosis
    references: list[Reference]
    trials: list[Trial]
    landings: list[Landing]
    unused: dict[str, str]


class Standoff(Struct, frozen=True):
    """A scan's stand-off on the calibration's scale, and the doubt about it."""

    mm: float
    sd_mm: float = 0.0
    problem: Problem | None = None

    @property
    def is_known(self) -> bool:
        return self.sd_mm < UNKNOWN_STANDOFF_SD_MM


def to_model_file(card: ModelCard, settings: Settings, rig: Rig, template: Template) -> ModelFile:
    arrays = {
        "sensors": rig.sensors,
        "common": rig.common,
        "template_from_bar_mm": template.from_bar_mm,
        "template_field_ut": template.field_ut,
    }
    return ModelFile(card, msgspec.json.encode(settings, order="deterministic"), arrays)


class Calibrated:
    def __init__(self, model: ModelFile) -> None:
        name = f"the calibration {model.card.name!r}"
        require_known_format(model.decode_settings(_Versioned).format, FORMAT, name)
        self.card, self.settings = model.card, model.decode_settings(Settings)
        layers, points = (
            len(self.settings.board.heights_mm),
            len(model.arrays.get("template_from_bar_mm", ())),
        )
        shapes = {
            "sensors": (layers, len(Sensor)),
            "common": (len(Common),),
            "template_from_bar_mm": (points,),
            "template_field_ut": (points, layers, len(mfl.COMPONENTS)),
        }
        if {
            key: array.shape for key, array in model.arrays.items()
        } != shapes or not self.settings.references:
            raise InputError(f"{name} is damaged: make it again")
        self.rig = Rig(model.arrays["sensors"], model.arrays["common"])
        self.template = Template(model.arrays["template_from_bar_mm"], model.arrays["template_field_ut"])
        self.model = BarModel(self.settings.references, self.settings.nominal_radius_mm)
        self.zones = Zones(self.settings.landings)

    def mismatch(self, scan: Scan) -> Problem | None:
        if Board.of(scan) == self.settings.board:
            return None
        return problem(
            "wrong_calibration",
            f"The calibration {self.card.name!r} is for {self.settings.board}, not for {Board.of(scan)}. "
            "Calibrate with reference specimens scanned on this instrument.",
        )

    def standoff(self, scan: Scan) -> Standoff:
        stated_mm, calibrated = mfl.standoff_mm(scan.setup), self.settings.standoffs_mm
        if stated_mm is not None and calibrated is not None:
            return Standoff(stated_mm)
        if stated_mm is not None:
            # The rig's height holds the references' unstated stand-off, which this scan's must replace.
            advice = (
                "This scan states its stand-off and the calibration's scans did not, so the cover rests "
                "on the fitted depth alone and its interval is wider. State the references' stand-off and "
                "calibrate again."
            )
            unchecked = problem("standoff_not_calibrated", advice, withholds=False)
            return Standoff(
                stated_mm - float(self.rig.common[Common.HEIGHT]), UNCHECKED_STANDOFF_SD_MM, unchecked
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
