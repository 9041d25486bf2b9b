"""The bench file: which instruments there are, and how specimens and sensors are usually set up."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rebarlab.bench_info import ANALYSER, MAGNETOMETER, MULTIPLEXER, STAGE, THERMOCOUPLES, BenchInfo
from rebarlab.geometry import Placement
from rebarlab.scan import Origin
from rebarlab.subject import Sensor
from rebarlab.toml_file import checked, read_toml
from rebarlab_drivers.analysers import AnalyserConfig
from rebarlab_drivers.grbl import GrblConfig
from rebarlab_drivers.magnetometer import MagnetometerConfig
from rebarlab_drivers.multiplexer import MultiplexerConfig
from rebarlab_drivers.thermocouples import ThermocoupleConfig

FORMAT = 1
ROLES = (STAGE, MAGNETOMETER, MULTIPLEXER, ANALYSER, THERMOCOUPLES)


class Bench(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`speed` divides every wait, and no wait between scheduled scans lasts more than `longest_wait_s`."""

    name: str = "bench"
    origin: Literal["measured", "replayed", "simulated"] = "measured"
    speed: Annotated[float, Meta(ge=1, le=1e6)] = 1.0
    longest_wait_s: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    placement: Placement | None = None
    sensors: tuple[Sensor, ...] = ()
    stage: GrblConfig | None = None
    magnetometer: MagnetometerConfig | None = None
    multiplexer: MultiplexerConfig | None = None
    analyser: AnalyserConfig | None = None
    thermocouples: ThermocoupleConfig | None = None

    def __post_init__(self) -> None:
        if self.origin == "measured" and (self.speed != 1 or self.longest_wait_s is not None):
            raise ValueError(
                "speed and longest_wait_s would falsify dwell times and ages on a measured bench"
            )

    @property
    def info(self) -> BenchInfo:
        return BenchInfo(
            name=self.name,
            origin=Origin(self.origin),
            instruments=tuple(role for role in ROLES if getattr(self, role) is not None),
            speed=self.speed,
            travel=self.stage.travel if self.stage else None,
            layer_heights_mm=self.magnetometer.layer_heights_mm if self.magnetometer else (),
            multiplexer_channels=self.multiplexer.channels if self.multiplexer else 0,
            thermocouple_inputs=self.thermocouples.inputs if self.thermocouples else 0,
            placement=self.placement,
            sensors=self.sensors,
        )


def load_bench(path: Path) -> Bench:
    return bench_from({"name": path.stem} | read_toml(path, FORMAT), path)


def bench_from(document: dict[str, Any], source: object) -> Bench:
    bench: Bench = checked(document, Bench, source)
    return bench
