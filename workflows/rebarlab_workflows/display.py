"""Results in the technician's words, for screens and the terminal alike."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from rebarlab.bench_info import BenchInfo
from rebarlab.job import Job
from rebarlab.plan import Plan
from rebarlab.result import Cell, Flag, Value

_UNITS = {"mm": "mm", "mpa": "MPa", "s": "s", "h": "h", "khz": "kHz", "v": "V", "gauss": "G"}


def unit_of(name: str) -> str:
    """The unit that ends a name such as `cover_mm`, or nothing."""
    return _UNITS.get(name.rpartition("_")[2], "") if "_" in name else ""


def title_of(name: str) -> str:
    words = name.rpartition("_")[0] if unit_of(name) else name
    return words.replace("_", " ").capitalize()


def cell_text(cell: Cell) -> str:
    if cell is None:
        return "–"
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def value_text(name: str, value: Value) -> str:
    """`31.2 mm`, `A-III` or `withheld`."""
    if value.value is None:
        return "withheld"
    is_estimate = isinstance(value.value, float) and not value.possible
    return f"{f'{value.value:.1f}' if is_estimate else cell_text(value.value)} {unit_of(name)}".strip()


def known_text(name: str, known: Cell) -> str:
    return f"{cell_text(known)} {unit_of(name)}".strip()


def certainty_text(value: Value) -> str:
    """`30.4 to 32.0`, `certain` or `possible: 10 or 12`."""
    if value.value is None:
        return ""
    if value.possible:
        return (
            "certain"
            if len(value.possible) == 1
            else "possible: " + " or ".join(map(cell_text, value.possible))
        )
    if value.low is not None and value.high is not None:
        return f"{value.low:.1f} to {value.high:.1f}"
    if value.high is not None:
        return f"at most {value.high:.1f}, no lower bound"
    return "no interval" if value.low is None else f"at least {value.low:.1f}"


def values_text(values: Mapping[str, Value]) -> str:
    """All on one line, each value with how sure it is."""
    return ", ".join(
        f"{title_of(name).lower()} {value_text(name, value)} ({certainty_text(value)})".removesuffix(" ()")
        for name, value in values.items()
    )


def duration_text(seconds: float) -> str:
    """`45 s`, `2 min 05 s`, `3 h 20 min` or `12 days`."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    if hours >= 48:
        return f"{round(hours / 24)} days"
    if hours:
        return f"{hours} h {minute:02d} min"
    return f"{minute} min {second:02d} s" if minute else f"{second} s"


def progress_text(job: Job) -> str:
    points = f"{job.progress.points} of {job.progress.planned_points} points"
    if job.state.is_final:
        return points
    if job.next_at is not None:
        return f"{points}, next in {duration_text(max(0, (job.next_at - datetime.now(UTC)).total_seconds()))}"
    return f"{points}, {duration_text(job.progress.seconds_left)} left"


def brief_text(values: Mapping[str, Value], flags: Sequence[Flag]) -> str:
    """For a list: no intervals, but a doubtful class shows its alternatives, and flags are named."""
    parts = [
        known_text(name, " or ".join(map(cell_text, value.possible)))
        if value.possible
        else value_text(name, value)
        for name, value in values.items()
    ]
    shown = [part for part in parts if part != "withheld"]
    codes = ", ".join(flag.code.replace("_", " ") for flag in flags)
    return "  ·  ".join(parts if shown else ["withheld"]) + (f"  ({codes})" if codes else "")


def plan_text(plan: Plan, bench: BenchInfo) -> str:
    """What starting this plan means, in a few sentences."""
    last = plan.scans[-1].due
    if last is not None:
        length = f"{len(plan.scans)} rounds, the last on {last.astimezone():%Y-%m-%d}."
    else:
        length = f"{plan.points} points, about {duration_text(plan.seconds / bench.speed)}."
    return " ".join([length, *plan.notes])
