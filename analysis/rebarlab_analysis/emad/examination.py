"""What is known of a line before any detector looks at it, and why parts of it cannot be judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rebarlab.result import Flag
from rebarlab_analysis.emad import poles
from rebarlab_analysis.emad.cover import cover_from_spectrum_mm, estimate_cover_mm, looks_deeper
from rebarlab_analysis.emad.line import Line, Stretch, blind_end_mm
from rebarlab_analysis.emad.signatures import Signatures, find_signatures

USUAL_MAGNETISATION_UT_MM2 = 2e6  # a 12 mm bar at 0.22 T
SHORTEST_JUDGED_MM = 100.0
LARGEST_ERROR_MM = 5.0
LARGEST_COVER_RATIO = 1.6
BEYOND_CHANCE = 20.0  # in log-likelihood

NOT_MAGNETISED = Flag(
    "not_magnetised",
    "Not judged: the line's ends show no poles of this bar, so it may not be magnetised. Magnetise it, and "
    "take the line over the whole length that the magnet passed. "
    "In a file, check the axes and the direction.",
)
TOO_SHORT = Flag("too_short", "Not judged: the end poles hide the whole line. Take a line of 1.2 m or more.")
NOISY = Flag(
    "noisy",
    "The line is too noisy for its magnetisation, so a break could be missed. Magnetise the bar again, "
    "move steel and cables away, and redo it.",
)
COVER_DOUBTFUL = Flag(
    "cover_doubtful",
    "The line has finer detail than steel at this cover can give, so its breaks may be false. "
    "Check the cover, and look for steel near the surface.",
)
COVER_TOO_SHALLOW = Flag(
    "cover_doubtful",
    "The line looks like that of much deeper steel, so a break could be missed. Check the cover, its unit "
    "and the stand-off.",
)
ENDED_EARLY = Flag("ended_early", "The line ended early, and the rest of the bar is not judged.")
CUT_SHORT = Flag(
    ENDED_EARLY.code,
    "Only one end shows the bar's pole, so the line stops before its bar does and the rest is not judged. "
    "If it ran in reverse, its positions are off too.",
)
COVER_VARIES = Flag(
    "cover_varies",
    "The cover changes too much along the line for one figure, so a break in its deep part could be missed. "
    "Survey the deep and the shallow part separately.",
)


@dataclass(frozen=True, eq=False)
class Examined:
    """`cover_mm` is an estimate where the line has none."""

    line: Line
    cover_mm: float
    magnetisation_ut_mm2: float | None

    @property
    def judged_mm(self) -> Stretch:
        blind_mm = blind_end_mm(self.cover_mm)
        return float(self.line.position_mm[0] + blind_mm), float(self.line.position_mm[-1] - blind_mm)

    @property
    def is_too_short(self) -> bool:
        return self.judged_mm[1] - self.judged_mm[0] < SHORTEST_JUDGED_MM

    @cached_property
    def signatures(self) -> Signatures:
        """With no end poles a plain break still shows, against the usual magnetisation."""
        strength = self.magnetisation_ut_mm2 or USUAL_MAGNETISATION_UT_MM2
        return find_signatures(self.line, self.cover_mm, strength)

    def doubts(self) -> list[Flag]:
        """Each is a reason why the line cannot be called clean."""
        if self.is_too_short:
            return [TOO_SHORT]
        if self.magnetisation_ut_mm2 is None:
            return [NOT_MAGNETISED]
        flags = [NOISY] if self.signatures.error_mm > LARGEST_ERROR_MM else []
        if self.line.covers_mm is not None:
            low_mm, high_mm = np.percentile(self.line.covers_mm, [5, 95])
            flags += [COVER_VARIES] if high_mm > LARGEST_COVER_RATIO * low_mm else []
            flags += [COVER_DOUBTFUL] if cover_from_spectrum_mm(self.line, BEYOND_CHANCE) < low_mm / 2 else []
            flags += [COVER_TOO_SHALLOW] if looks_deeper(self.line, self.cover_mm) else []
        first_mm, last_mm = self.judged_mm
        gaps = [f"{a:.0f} to {b:.0f}" for a, b in self.line.gaps if b > first_mm and a < last_mm]
        if (length_mm := self.line.place.length_mm) is None:
            flags += [] if poles.spans_its_bar(self.line, self.cover_mm) else [CUT_SHORT]
        elif length_mm - np.ptp(self.line.position_mm) > SHORTEST_JUDGED_MM:
            flags.append(ENDED_EARLY)
        if gaps:
            advice = (
                f"Not judged from {', '.join(gaps[:5])}{' and more' * (len(gaps) > 5)} mm, where readings "
                "are missing, frozen or overflowed. Redo the line more slowly, or at a wider range."
            )
            flags.append(Flag("gaps", advice))
        return flags


def examine(line: Line) -> Examined:
    cover_mm = line.cover_mm or estimate_cover_mm(line)
    return Examined(line, cover_mm, poles.magnetisation_ut_mm2(line, cover_mm))
