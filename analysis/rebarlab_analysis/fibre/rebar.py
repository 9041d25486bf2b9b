"""The rebar's peak strain from one reading, or the reason why there is none."""

from typing import NamedTuple

import numpy as np

from rebarlab.result import OUT_OF_RANGE, Flag, Value
from rebarlab.subject.beam import STEEL_MODULUS_MPA, Beam, Design, Place
from rebarlab_analysis.fibre.cracks import conservatively_bridged, hiding_gaps
from rebarlab_analysis.fibre.features import critical_zone_mm, moment_share, traits
from rebarlab_analysis.fibre.model import ABOVE_90_PERCENT, Estimate, Model, tension_class
from rebarlab_analysis.fibre.profile import Profile, Reading

LOWER_BOUND, NEAR_YIELD, DISAGREEMENT = "lower_bound", "above_90_percent_of_yield", "stretches_disagree"
UNLOADED, MISPLACED = "unloaded", "stretch_misplaced"
AFTER_A_PEAK = (
    "the load or the strain has fallen since an earlier reading, and the model knows only a rising load"
)
LEAST_GOOD_SHARE = 0.5
LEAST_SHARE_OF_EQUILIBRIUM = 0.6
NEGLIGIBLE_PRELOAD = 0.05
STIFFEST_MPA = 60_000.0  # concrete with its steel
COMPRESSED_UE = -30.0
MEASURING_ERROR_UE, MEASURING_ERROR_SHARE = 10.0, 0.03
SIMULATED = "estimated from surface strain by a model that was trained on simulation"
MEASURED = "measured by the fibre on the rebar"


class Opinion(NamedTuple):
    """One stretch's. It has an estimate, or else a reason."""

    profile: Profile
    estimate: Estimate | None = None
    reason: str = ""
    is_partial: bool = False
    is_misplaced: bool = False


def withheld(reason: str) -> dict[str, Value]:
    return dict.fromkeys(("rebar_strain_ue", "tension_class"), Value.withheld(reason))


def opinions(beam: Beam, reading: Reading, model: Model) -> list[Opinion]:
    reason = ""
    if beam.lacks or not beam.stretches:
        lacking = ", ".join([*beam.lacks, *["stretches"] * (not beam.stretches)])
        reason = f"the beam's record lacks {lacking}. Complete it"
    elif reading.warming_k is not None and np.isnan(reading.warming_k):
        reason = "the loose stretch is dead or strained, so the temperature is unknown. Check or remove it"
    return [
        Opinion(p, reason=reason) if reason else _opinion(beam.design(), p, reading, model)
        for p in reading.profiles
    ]


def least_strain_ue(design: Design, load_kn: float) -> float:
    """What the bars must take, with the longest lever and with concrete that holds more than any does."""
    moment = (
        abs(load_kn) * 1e3 * design.moment_arm_mm(np.array([at.position_mm for at in design.loads])).max()
    )
    modulus_mm3 = design.width_mm * design.depth_mm**2 / 6
    held = 1.2 * design.strength_mpa**0.5 * modulus_mm3  # twice the modulus of rupture
    cracked = (moment - held) / (design.bar_depth_mm * design.bar_area_mm2 * STEEL_MODULUS_MPA)
    uncracked = moment / modulus_mm3 * (1 - 2 * design.bar_height_mm / design.depth_mm) / STIFFEST_MPA
    return float(min(1e6 * max(cracked, uncracked), design.yield_strain_ue))


def _has_preload(reading: Reading) -> bool:
    return reading.reference_load_kn > NEGLIGIBLE_PRELOAD * abs(reading.load_kn or 0)


def _opinion(design: Design, profile: Profile, reading: Reading, model: Model) -> Opinion:
    overhang_mm = max(design.depth_mm, design.span_mm / 5)
    if profile.x_mm[0] < -overhang_mm or profile.x_mm[-1] > design.span_mm + overhang_mm:
        where = f"from {profile.x_mm[0]:.0f} to {profile.x_mm[-1]:.0f} mm, far beyond a support"
        return Opinion(profile, reason=f"it runs {where}. Check its place and direction", is_misplaced=True)
    if reading.is_unloaded and profile.is_on_surface:
        return Opinion(profile, reason=AFTER_A_PEAK)
    first_mm, last_mm = critical_zone_mm(design)
    zone = (profile.x_mm >= first_mm) & (profile.x_mm <= last_mm)
    per_gauge = profile.spacing_mm / (last_mm - first_mm)
    if (good := np.sum(zone & profile.is_good) * per_gauge) < LEAST_GOOD_SHARE:
        where = f"from {first_mm:.0f} to {last_mm:.0f} mm, where the moment is highest"
        return Opinion(profile, reason=f"only {good:.0%} of the fibre is good {where}")
    values, share = conservatively_bridged(profile), moment_share(design, profile.x_mm)
    if values[zone].mean() < COMPRESSED_UE:
        reason = "it reads compression where the beam should be in tension. Check its place"
        return Opinion(profile, reason=reason, is_misplaced=True)
    far = share < 0.5
    if (
        far.sum() * profile.spacing_mm > design.depth_mm
        and values[far].mean() > 1.5 * values[zone].mean() + 30
    ):
        reason = "it is most strained where the moment is low. Check its place, and the loads"
        return Opinion(profile, reason=reason, is_misplaced=True)
    is_hidden = any(low < last_mm and high > first_mm for low, high in hiding_gaps(profile))
    is_partial = is_hidden or zone.sum() * per_gauge < 0.9 or _has_preload(reading)
    if profile.stretch.place is Place.REBAR:
        peak_ue = float(max(np.nanmax(profile.strain_ue), 0))
        error_ue = MEASURING_ERROR_UE + MEASURING_ERROR_SHARE * peak_ue
        estimate = Estimate(peak_ue, max(peak_ue - error_ue, 0), peak_ue + error_ue)
    else:
        own = traits(design, profile.stretch.above_soffit_mm)
        own |= {"spacing_mm": profile.spacing_mm, "gauge_length_mm": profile.gauge_mm}
        for name, (low, high) in model.card.valid_range.items():
            if not low <= own[name] <= high:
                outside = f"{name} is {own[name]:.4g}, and the model covers {low:g} to {high:g}"
                return Opinion(profile, reason=f"{outside}. Use “Train for my beam”")
        estimate = model.estimate(design, profile)
    least_ue = LEAST_SHARE_OF_EQUILIBRIUM * least_strain_ue(design, reading.load_kn or 0)
    if not is_partial and estimate.high_ue is not None and estimate.high_ue + MEASURING_ERROR_UE < least_ue:
        reason = f"it reads too little for {reading.load_kn:.4g} kN. Check its place, glue and reference"
        return Opinion(profile, reason=reason, is_misplaced=True)
    return Opinion(
        profile, estimate._replace(high_ue=None) if is_partial else estimate, is_partial=is_partial
    )


def conclude(beam: Beam, reading: Reading, given: list[Opinion]) -> tuple[dict[str, Value], list[Flag]]:
    """A whole fibre on the rebar governs. Otherwise the whole surface stretches do, and then the partial."""
    usable = [(opinion, opinion.estimate) for opinion in given if opinion.estimate]
    if not usable:
        reasons = {opinion.reason: opinion.profile.stretch.name for opinion in given}
        parts = [f"{name}: {reason}" if len(reasons) > 1 else reason for reason, name in reasons.items()]
        advice = f"No rebar strain: {'; '.join(parts) or 'no bonded stretch lies within this reading'}."
        return withheld(advice), [Flag(OUT_OF_RANGE, advice)]
    whole = [pair for pair in usable if not pair[0].is_partial]
    measured = [pair for pair in whole if not pair[0].profile.is_on_surface]
    chosen = measured or whole or usable
    flags = [
        Flag(MISPLACED, f"{o.profile.stretch.name} is not used: {o.reason}.") for o in given if o.is_misplaced
    ]
    estimates = [estimate for _, estimate in chosen]
    strains_ue, lows_ue = [e.strain_ue for e in estimates], [e.low_ue for e in estimates]
    if measured or not whole:
        strain_ue, low_ue = max(strains_ue), max(lows_ue)
    else:  # they see the same cracks, so their errors do not average out
        strain_ue, low_ue = float(np.mean(strains_ue)), min(lows_ue)
    highs_ue = [e.high_ue for e in estimates if e.high_ue is not None]
    high_ue = max(highs_ue) if len(highs_ue) == len(estimates) else None
    others = [estimate for _, estimate in usable]
    if max(e.low_ue for e in others) > min(np.inf if e.high_ue is None else e.high_ue for e in others):
        flags.append(
            Flag(DISAGREEMENT, "The stretches disagree. Check the glue, and each one's place on the beam.")
        )
        if high_ue is not None and max(e.low_ue for e in others) > high_ue:
            high_ue = None
    if not whole:
        advice = "Gaps may hide crack peaks, so the rebar strain is a lower bound. Use smaller load steps."
        if _has_preload(reading):
            advice = (
                f"The reference bore {reading.reference_load_kn:g} kN, so the rebar strain is a lower bound."
            )
        flags.append(Flag(LOWER_BOUND, advice))
    yield_ue = beam.design().yield_strain_ue
    lowest, likeliest = tension_class(low_ue, yield_ue), tension_class(strain_ue, yield_ue)
    highest = ABOVE_90_PERCENT if high_ue is None else tension_class(high_ue, yield_ue)
    if likeliest == ABOVE_90_PERCENT:
        flags.append(Flag(NEAR_YIELD, "The rebar is above 90% of its yield strain, and may have yielded."))
    note = SIMULATED if any(opinion.profile.is_on_surface for opinion, _ in chosen) else MEASURED
    low, high = float(np.floor(low_ue)), None if high_ue is None else float(np.ceil(high_ue))
    values = {
        "rebar_strain_ue": Value(round(strain_ue), low, high, note=note),
        "tension_class": Value(likeliest, possible=tuple(range(lowest, highest + 1))),
    }
    return values, flags
