"""Rounds of impedance sweeps over a pour's sensors, at set ages."""

import itertools
from datetime import UTC, datetime, timedelta
from typing import Annotated, ClassVar

from msgspec import Meta, Struct, structs

from rebarlab.bench_info import ANALYSER, MULTIPLEXER, THERMOCOUPLES, BenchInfo
from rebarlab.errors import InputError
from rebarlab.methods import emi
from rebarlab.plan import Plan, ScanPlan
from rebarlab.protocols.base import ProtocolBase
from rebarlab.scan import Setup
from rebarlab.steps import ReadSweep, Sweep
from rebarlab.subject import Pour, Subject

MAX_SWEEP_POINTS = 1601
Age = Annotated[float, Meta(gt=0, le=200_000)]

# The concrete is setting, so a baseline taken much later is not the one that models were trained with.
LATEST_BASELINE_DELAY_H = 1.0


class Skip(Struct, frozen=True, forbid_unknown_fields=True):
    """Channels that the round at one age leaves out."""

    age_h: float
    channels: tuple[int, ...]


class EmiCuring(ProtocolBase, frozen=True, kw_only=True, tag="emi-curing"):
    method: ClassVar[str] = emi.METHOD
    subject_kind: ClassVar[type[Subject]] = Pour
    instruments: ClassVar[tuple[str, ...]] = (MULTIPLEXER, ANALYSER)

    baseline_age_h: Annotated[float, Meta(gt=0, le=1000, title="Baseline at")]
    ages_h: Annotated[tuple[Age, ...], Meta(min_length=1, max_length=10_000)]
    start_khz: Annotated[float, Meta(ge=0.02, le=10_000, title="Sweep from")]
    stop_khz: Annotated[float, Meta(ge=0.02, le=10_000, title="Sweep to")]
    step_khz: Annotated[float, Meta(ge=0.001, le=1000, title="Step")]
    drive_v: Annotated[float, Meta(ge=0.005, le=1, title="Drive")]
    aperture: Annotated[int, Meta(ge=1, le=5, title="Aperture", description="1 is fast, 5 is precise")]
    skip: tuple[Skip, ...] = ()

    def __post_init__(self) -> None:
        if any(later <= age for age, later in itertools.pairwise((self.baseline_age_h, *self.ages_h))):
            raise ValueError("ages_h must rise, and begin after baseline_age_h")
        steps = (self.stop_khz - self.start_khz) / self.step_khz
        if not 1 <= round(steps) < MAX_SWEEP_POINTS or abs(steps - round(steps)) > 1e-6:
            raise ValueError(
                f"step_khz must divide start_khz to stop_khz into 1 to {MAX_SWEEP_POINTS - 1} whole steps"
            )

    def new_subject(self, name: str, bench: BenchInfo) -> Subject:
        now = datetime.now(UTC).replace(microsecond=0)
        return structs.replace(super().new_subject(name, bench), cast_at=now, sensors=bench.sensors)

    def expand(self, subject: Subject, bench: BenchInfo) -> Plan:
        assert isinstance(subject, Pour)
        cast_at = _checked_casting_time(subject, bench)
        points = round((self.stop_khz - self.start_khz) / self.step_khz) + 1
        sweep = Sweep(self.start_khz * 1e3, self.stop_khz * 1e3, points, self.drive_v, self.aperture)
        layout = emi.layout(sweep.frequencies_hz)
        reads = [ReadSweep(sensor.channel, sensor.thermocouple, sweep, cast_at) for sensor in subject.sensors]
        skipped = {(skip.age_h, channel) for skip in self.skip for channel in skip.channels}
        ages_h = (self.baseline_age_h, *self.ages_h)
        # A late round gives way to the next, so that a bench that was off does not bunch them together.
        last_ages_h = [min(ages_h[1], ages_h[0] + LATEST_BASELINE_DELAY_H), *ages_h[2:], None]
        scans = tuple(
            ScanPlan(
                label=f"{'baseline' if index == 0 else 'round'} at {emi.age_in_words(age_h)}",
                setup=Setup(layout, {emi.BASELINE: index == 0, emi.PLANNED_AGE: age_h}),
                steps=tuple(read for read in reads if (age_h, read.channel) not in skipped),
                due=cast_at + timedelta(hours=age_h),
                expires=None if last_h is None else cast_at + timedelta(hours=last_h),
            )
            for index, (age_h, last_h) in enumerate(zip(ages_h, last_ages_h, strict=True))
        )
        reads_temperature = any(read.thermocouple for read in reads)
        return Plan(
            scans=tuple(scan for scan in scans if scan.steps),
            instruments=(*self.instruments, THERMOCOUPLES) if reads_temperature else self.instruments,
            holds=frozenset(f"channel {read.channel}" for read in reads),
            notes=(f"{len(reads)} sensors. Ages count from {cast_at.astimezone():%Y-%m-%d %H:%M}.",),
        )


def _checked_casting_time(pour: Pour, bench: BenchInfo) -> datetime:
    if pour.cast_at is None or not pour.sensors:
        raise InputError(f"the pour {pour.name} needs a casting time (cast_at) and at least one sensor")
    for sensor in pour.sensors:
        if sensor.channel > bench.multiplexer_channels:
            raise InputError(
                f"{pour.name} has a sensor on channel {sensor.channel}, "
                f"and the multiplexer has {bench.multiplexer_channels} channels"
            )
        if THERMOCOUPLES in bench.instruments and (sensor.thermocouple or 0) > bench.thermocouple_inputs:
            raise InputError(
                f"{pour.name} uses thermocouple {sensor.thermocouple}, "
                f"and the module has {bench.thermocouple_inputs} inputs"
            )
    return pour.cast_at
