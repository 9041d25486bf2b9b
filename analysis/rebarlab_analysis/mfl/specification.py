"""A result against what the drawings ask for."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from rebarlab.result import Value, Verdict
from rebarlab.subject import Specimen
from rebarlab_analysis.mfl.bar_model import BarType
from rebarlab_analysis.mfl.zones import CLASS, DIAMETER

_WORST_FIRST = ("fail", "undecided", "pass")


class Bounds(Struct, frozen=True):
    """What a result leaves open once bars that were not calibrated are allowed for."""

    cover_mm: tuple[float, float] | None = None
    look_alikes_mm: Collection[float] | None = None  # None where any size could be one
    ruled_out: Collection[BarType] = ()


def judge(specimen: Specimen, values: Mapping[str, Value], bounds: Bounds) -> Verdict | None:
    """None if nothing is specified. Only the cover can earn a pass, and the bar can only stand in its way."""
    parts = []
    if specimen.least_cover_mm is not None:
        parts.append(_cover(specimen.least_cover_mm, bounds))
    if specimen.specified_diameter_mm is not None or specimen.specified_class:
        bar = _bar(specimen.specified_diameter_mm, specimen.specified_class, values, bounds)
        if bar.outcome == "pass" and not parts:
            bar = Verdict("undecided", f"{bar.reason} Diameter and class alone never give a pass.")
        parts.append(bar)
    return Verdict(worst(parts).outcome, " ".join(one.reason for one in parts)) if parts else None


def worst(verdicts: Collection[Verdict]) -> Verdict:
    return min(verdicts, key=lambda one: _WORST_FIRST.index(one.outcome))


def _cover(least_mm: float, bounds: Bounds) -> Verdict:
    if bounds.cover_mm is None:
        return Verdict("undecided", "The cover is withheld.")
    low_mm, high_mm = bounds.cover_mm
    found = f"With any look-alike bar the cover is {low_mm:.1f} to {high_mm:.1f} mm"
    if low_mm >= least_mm:
        return Verdict("pass", f"{found}, and {least_mm:g} mm is required.")
    if high_mm < least_mm:
        return Verdict("fail", f"{found}, under the required {least_mm:g} mm.")
    return Verdict("undecided", f"{found}, which spans the required {least_mm:g} mm.")


def _bar(
    diameter_mm: float | None, steel_class: str | None, values: Mapping[str, Value], bounds: Bounds
) -> Verdict:
    wanted = f"{f'{diameter_mm:g} mm' if diameter_mm else ''} {steel_class or ''}".strip()
    sizes, classes = values[DIAMETER].possible, [str(one).casefold() for one in values[CLASS].possible]
    wanted_class = (steel_class or "").strip().casefold()
    if (diameter_mm and not sizes) or (wanted_class and not classes):
        return Verdict("undecided", f"The bar cannot be checked against the specified {wanted}.")
    is_other_size = (
        diameter_mm
        and bounds.look_alikes_mm is not None
        and diameter_mm not in (*sizes, *bounds.look_alikes_mm)
    )
    is_other_type = (diameter_mm, wanted_class) in {
        (one.diameter_mm, one.steel_class.casefold()) for one in bounds.ruled_out
    }
    if is_other_size or is_other_type:
        return Verdict("fail", f"The signal is not that of the specified {wanted} bar.")
    if (not diameter_mm or sizes == (diameter_mm,)) and (not wanted_class or classes == [wanted_class]):
        return Verdict("pass", f"The signal agrees with the specified {wanted} bar, as a look-alike's would.")
    if (diameter_mm and diameter_mm not in sizes) or (wanted_class and wanted_class not in classes):
        reason = f"The signal points to another bar: only a look-alike could be the specified {wanted}."
        return Verdict("undecided", reason)
    return Verdict("undecided", f"The signal neither confirms nor rules out the specified {wanted} bar.")
