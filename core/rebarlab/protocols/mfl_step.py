"""The stop-and-measure scan across a bar."""

import math
from typing import Annotated, ClassVar

from msgspec import Meta

from rebarlab import hmc5883l
from rebarlab.bench_info import MAGNETOMETER, STAGE, BenchInfo
from rebarlab.errors import InputError
from rebarlab.geometry import Position
from rebarlab.layout import Column
from rebarlab.methods import mfl
from rebarlab.plan import Plan, ScanPlan
from rebarlab.protocols.base import ProtocolBase
from rebarlab.scan import Setting, Setup
from rebarlab.steps import Move, ReadField, Step, Wait
from rebarlab.subject import Specimen, Subject

RANGE_COLUMN = Column("range", "gauss")


class MflStep(ProtocolBase, frozen=True, kw_only=True, tag="mfl-step"):
    method: ClassVar[str] = mfl.METHOD
    subject_kind: ClassVar[type[Subject]] = Specimen
    instruments: ClassVar[tuple[str, ...]] = (STAGE, MAGNETOMETER)

    repeats: Annotated[int, Meta(ge=1, le=200, title="Repeats")]
    points: Annotated[int, Meta(ge=2, le=5000, title="Points")]
    step_mm: Annotated[float, Meta(ge=0.01, le=100, title="Step")]
    start_mm: Annotated[
        float, Meta(ge=-5000, le=5000, title="Start", description="From the specimen's origin")
    ]
    dwell_s: Annotated[float, Meta(ge=0.07, le=15, title="Dwell", description="Averaging time at each point")]
    standoff_mm: Annotated[
        float,
        Meta(ge=0, le=100, title="Stand-off", description="The lowest sensor's height above the concrete"),
    ]
    range_gauss: Annotated[float, Meta(title="Range", examples=list(hmc5883l.RANGES_GAUSS))]
    widen_on_overflow: Annotated[
        bool,
        Meta(title="Widen on overflow", description="Measure an overflowed point again at a wider range"),
    ]
    speed_mm_s: Annotated[float, Meta(ge=0.1, le=200)]
    travel_speed_mm_s: Annotated[float, Meta(ge=0.1, le=500)]

    def __post_init__(self) -> None:
        hmc5883l.gain_code(self.range_gauss)

    def expand(self, subject: Subject, bench: BenchInfo) -> Plan:
        assert isinstance(subject, Specimen)
        placement = subject.placement or bench.placement
        if placement is None:
            raise InputError(
                f"nothing says where {subject.name} lies on the bench: add a [placement] table to the bench "
                "file or to the specimen's record"
            )
        # With no touched-off surface, the only height known to be safe is the clearance height.
        height_mm = placement.clearance_z_mm
        conditions: dict[str, Setting] = {"clearance_z_mm": placement.clearance_z_mm}
        note = "The surface's height is unknown: the scan stays at the clearance height, and gives no cover."
        if placement.surface_z_mm is not None:
            note = (
                f"The sensors pass {self.standoff_mm:g} mm above a surface at Z {placement.surface_z_mm:g}."
            )
            height_mm = placement.surface_z_mm + self.standoff_mm
            conditions |= {mfl.STANDOFF: self.standoff_mm, "surface_z_mm": placement.surface_z_mm}
        conditions |= {
            "origin_x_mm": placement.origin_x_mm,
            "origin_y_mm": placement.origin_y_mm,
            "scan_z_mm": height_mm,
        }

        def move(target: Position, start: Position | None) -> Move:
            return Move(target, start, placement.clearance_z_mm, self.speed_mm_s, self.travel_speed_mm_s)

        samples = math.floor(self.dwell_s * hmc5883l.SAMPLE_RATE_HZ + 1e-9)
        settle = Wait(max(0.0, self.dwell_s - samples / hmc5883l.SAMPLE_RATE_HZ))
        steps: list[Step] = []
        previous = None
        for index in range(self.points):
            position_mm = self.start_mm + index * self.step_mm
            target = Position(placement.origin_x_mm + position_mm, placement.origin_y_mm, height_mm)
            read = ReadField(position_mm, samples, self.range_gauss, self.widen_on_overflow)
            steps += move(target, previous), settle, read
            previous = target
        setup = Setup(mfl.layout(bench.layer_heights_mm, [RANGE_COLUMN]), conditions)
        line = tuple(steps)
        return Plan(
            scans=tuple(
                ScanPlan(f"repeat {n + 1} of {self.repeats}", setup, line) for n in range(self.repeats)
            ),
            instruments=self.instruments,
            holds=frozenset(self.instruments),
            closing=(move(target.at_height(max(height_mm, placement.clearance_z_mm)), target),),
            keep_out=placement.keep_out,
            notes=(note,),
        )
