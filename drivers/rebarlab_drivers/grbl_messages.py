"""What GRBL 1.1 says and is told, with no I/O."""

import re
from dataclasses import dataclass

from rebarlab.geometry import Position

STATUS_QUERY = b"?"
FEED_HOLD = b"!"
RESET = b"\x18"
HOME = "$H"
WAIT_FOR_STANDSTILL = "G4 P0"

ALARMS = {
    1: "a limit switch was hit",
    2: "a move would have left the soft limits",
    3: "the controller was reset while moving",
    4: "the probe was already triggered",
    5: "the probe touched nothing",
    6: "the controller was reset while homing",
    7: "the safety door opened while homing",
    8: "a limit switch stayed closed after homing",
    9: "homing found no limit switch",
    10: "the second motor's limit switch was not found",
}
ERRORS = {
    5: "homing is switched off ($22=0)",
    8: "the controller is not idle",
    9: "the controller is locked by an alarm or a jog",
    11: "the line is too long",
    13: "the safety door is open",
    15: "the jog would leave the travel",
    20: "the command is not supported",
    22: "no feed rate is set",
}

_NUMBER = r"-?\d+(?:\.\d+)?"
_COORDINATES = re.compile(rf"({_NUMBER}),({_NUMBER}),({_NUMBER})(?:,{_NUMBER})*")


@dataclass(frozen=True)
class Ok:
    pass


@dataclass(frozen=True)
class Error:
    code: int

    def __str__(self) -> str:
        return f"{ERRORS.get(self.code, 'it is not valid G-code')}, error {self.code}"


@dataclass(frozen=True)
class Alarm:
    code: int

    def __str__(self) -> str:
        return f"{ALARMS.get(self.code, 'the controller raised an alarm')}, alarm {self.code}"


@dataclass(frozen=True)
class Banner:
    """Sent after every reset."""

    version: str


@dataclass(frozen=True)
class Report:
    """A status report. It has one of the two positions, and the offset between them only now and then."""

    state: str
    machine: Position | None
    work: Position | None
    work_offset: Position | None


@dataclass(frozen=True)
class SettingValue:
    number: int
    value: float


@dataclass(frozen=True)
class Remark:
    """Any other line. It answers nothing."""

    text: str


Message = Ok | Error | Alarm | Banner | Report | SettingValue | Remark


def parse(line: str) -> Message:
    line = line.strip()
    if line == "ok":
        return Ok()
    if line.startswith("<") and line.endswith(">"):
        state, *fields = line[1:-1].split("|")
        values = dict(field.partition(":")[::2] for field in fields)
        return Report(state, *(_position(values.get(key, "")) for key in ("MPos", "WPos", "WCO")))
    if match := re.fullmatch(r"(error|ALARM):(\d+)", line):
        return Error(int(match[2])) if match[1] == "error" else Alarm(int(match[2]))
    if match := re.fullmatch(rf"\$(\d+)=({_NUMBER})", line):
        return SettingValue(int(match[1]), float(match[2]))
    if match := re.match(r"Grbl(?:HAL)? (\S+)", line):
        return Banner(match[1])
    return Remark(line)


def linear_move(target: Position, speed_mm_s: float) -> str:
    """An absolute move in machine coordinates, so that neither a work offset nor a repeat can displace it."""
    # Fixed-point, since GRBL reads an exponent as another word. A reset forgets the modes, so all are stated.
    return f"G21G90G94G53G1X{target.x_mm:.3f}Y{target.y_mm:.3f}Z{target.z_mm:.3f}F{speed_mm_s * 60:.1f}"


def _position(text: str) -> Position | None:
    match = _COORDINATES.fullmatch(text)
    return Position(*map(float, match.groups())) if match else None
