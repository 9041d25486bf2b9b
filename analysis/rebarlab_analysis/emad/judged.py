"""A judged line, and the doubts that arise only when lines are set against each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rebarlab.result import Flag
from rebarlab.subject.mesh import SAME_PLACE_MM, Mesh
from rebarlab_analysis.emad.detector import Reading
from rebarlab_analysis.emad.examination import (
    NOT_MAGNETISED,
    TOO_SHORT,
    Examined,
)
from rebarlab_analysis.emad.poles import left_out

FEWEST_COMPARED = 3

UNCONFIRMED = Flag(
    "magnetisation_unconfirmed",
    "At this cover the bars beside it could hide that a bar was not magnetised. It takes three lines "
    "with known covers to tell.",
)
OPPOSED = Flag(
    "direction_doubtful",
    "The flux runs against that of the other lines. Either the bar was magnetised the other way, or the line "
    "ran the other way than is stated, and then its positions count from the wrong end.",
)


class Judged(NamedTuple):
    """Any of the `doubts` keeps the line from being called clean. The `notes` do not."""

    examined: Examined
    reading: Reading
    doubts: tuple[Flag, ...]
    notes: tuple[Flag, ...]

    @property
    def number(self) -> int:
        return self.examined.line.place.line

    @property
    def is_judged(self) -> bool:
        return not {NOT_MAGNETISED, TOO_SHORT} & set(self.doubts)

    @property
    def is_masked(self) -> bool:
        """Whether its end poles might be those of the bars beside it."""
        return self.examined.cover_mm > self.examined.line.spacing_mm / 2

    def doubted(self, *flags: Flag) -> "Judged":
        return self._replace(doubts=(*self.doubts, *flags))


def compared(lines: list[Judged]) -> list[Judged]:
    return _with_opposed(_with_missed_bars(lines))


def redone(line: Judged, earlier: Sequence[Judged], mesh: Mesh, threshold: float) -> Judged:
    """Taking a line again must not be a way to lose a break that a sound scan showed."""
    shown_mm = [peak.position_mm for peak in line.reading.peaks if peak.score >= threshold]
    lost_mm = [
        peak.position_mm
        for one in earlier
        for peak in one.reading.peaks
        if peak.score >= threshold
        and not one.doubts
        and not mesh.mark_at(line.number, peak.position_mm)
        and all(abs(peak.position_mm - mm) > SAME_PLACE_MM for mm in shown_mm)
    ]
    if not lost_mm:
        return line
    advice = (
        f"An earlier scan of the line showed a break at {lost_mm[0]:.0f} mm, and the latest does not. "
        "Check that both are of this bar, and reject the one that is wrong."
    )
    return line.doubted(Flag("repeats_disagree", advice))


def _with_opposed(lines: list[Judged]) -> list[Judged]:
    """All bars are magnetised one way. Where as many oppose as agree, the first line's way stands."""
    signs = [np.sign(line.examined.magnetisation_ut_mm2 or 0) * line.is_judged for line in lines]
    usual = sum(signs) or next(filter(None, signs), 0)
    return [
        line.doubted(OPPOSED) if sign * usual < 0 else line for line, sign in zip(lines, signs, strict=True)
    ]


def _with_missed_bars(lines: list[Judged]) -> list[Judged]:
    """Only whole lines of known cover can be compared."""
    whole = [line for line in lines if line.examined.line.cover_mm and not line.doubts]
    whole = whole if len(whole) >= FEWEST_COMPARED else []
    missed = left_out([line.examined.line for line in whole]) if whole else []
    is_missed = dict(zip((line.number for line in whole), missed, strict=True))
    checked = []
    for line in lines:
        if is_missed.get(line.number):
            line = line._replace(doubts=(NOT_MAGNETISED,))
        elif line.number not in is_missed and line.is_masked and not line.doubts:
            line = line._replace(doubts=(UNCONFIRMED,))
        checked.append(line)
    return checked
