"""The physical fit against the paper's rules, on left-out specimens: which of them gives each value."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, structs
from scipy.special import bdtrc

from rebarlab.result import Value
from rebarlab_analysis.mfl.paper.records import Records, Truth
from rebarlab_analysis.mfl.paper.rules import Rules, fit_rules, left_out_values
from rebarlab_analysis.mfl.zones import CLASS, COVER, DECISIONS, DIAMETER

FIT = "Physical fit"
PUBLISHED_LAW, REFITTED_LAW = "Amplitude ratios, as published", "Amplitude ratios, refitted"
RULE_TITLES = {DIAMETER: "Peak shift", CLASS: "Bx offset"}

# To hold, a method must do about as well as the paper did on its own specimens.
MAX_COVER_RMSE_MM = 2.5
MIN_RIGHT = 0.6
MIN_HELD = 0.75
MAX_LUCK = 0.025  # the chance that guessing would have done as well as a rule did
MIN_SPECIMENS = 6  # fewer cannot show that a rule holds, or that the fit's bar types fail


class Entry(Struct, frozen=True):
    """One method's left-out scores for one value. `holds` is None where too few specimens tested it.

    `score` is the cover's RMSE, or the share that is right, with each true value weighing the same.
    `held` is the share with the truth in the interval or the set.
    """

    method: str
    specimens: int
    score: float | None
    held: float | None
    holds: bool | None


class Standing(Struct, frozen=True):
    """`used` is None if no method holds."""

    entries: list[Entry]
    used: Entry | None

    @property
    def uses_fit(self) -> bool:
        return self.used is not None and self.used.method == FIT

    @property
    def uses_rule(self) -> bool:
        return self.used is not None and self.used.method != FIT


def hold_contest(
    records: Records, by_fit: Sequence[dict[str, Value]] | None
) -> tuple[dict[str, Standing], Rules]:
    """`by_fit` has each record's left-out values, without those that the other specimens could not test."""
    published, refitted = (left_out_values(records, refit_law=refit) for refit in (False, True))
    rivals = {
        COVER: {PUBLISHED_LAW: published, REFITTED_LAW: refitted},
        **{name: {title: published} for name, title in RULE_TITLES.items()},
    }
    standings = {}
    for name, rules in rivals.items():
        methods = ({} if by_fit is None else {FIT: by_fit}) | rules
        entries = [_entry(method, name, records.truths, values) for method, values in methods.items()]
        standings[name] = Standing(entries, _winner(name, entries))
    used = standings[COVER].used
    final = fit_rules(records, refit_law=used is not None and used.method == REFITTED_LAW)
    if used is not None and used.method != FIT:
        final = structs.replace(final, cover_sd_mm=max(final.cover_sd_mm, used.score or 0.0))
    return standings, final


def _entry(method: str, name: str, truths: Sequence[Truth], values: Sequence[dict[str, Value]]) -> Entry:
    pairs = [(truth, found[name]) for truth, found in zip(truths, values, strict=True) if name in found]
    specimens = len({truth.specimen for truth, _ in pairs})
    given = [(truth, found) for truth, found in pairs if found.value is not None]
    if not given:
        return Entry(method, specimens, None, None, False if pairs else None)
    if name == COVER:
        score = float(np.sqrt(np.mean([(float(v.value or 0) - truth.cover_mm) ** 2 for truth, v in given])))
        held = float(np.mean([(v.low or 0) <= truth.cover_mm <= (v.high or 0) for truth, v in given]))
        holds = score <= MAX_COVER_RMSE_MM and len(given) >= MIN_HELD * len(pairs)
    else:
        of, marks = DECISIONS[name], dict[float | str, list[bool]]()
        for truth, found in pairs:
            marks.setdefault(of(truth.bar_type), []).append(found.value == of(truth.bar_type))
        score = float(np.mean([np.mean(one) for one in marks.values()]))
        held = float(np.mean([of(truth.bar_type) in found.possible for truth, found in given]))
        luck = bdtrc(round(score * specimens) - 1, specimens, 1 / len(marks)) if len(marks) > 1 else 0.0
        holds = bool(score >= MIN_RIGHT and (method == FIT or luck <= MAX_LUCK))
    is_tested = specimens >= MIN_SPECIMENS
    if is_tested:
        holds &= held >= MIN_HELD
    is_decided = is_tested or (name == COVER and not holds)
    return Entry(method, specimens, round(score, 3), round(held, 3), holds if is_decided else None)


def _winner(name: str, entries: Sequence[Entry]) -> Entry | None:
    """The best that holds. The fit wins a tie, and stands until it is shown to fail: its sets allow for few
    references, and a rule's do not."""
    standing = [one for one in entries if one.holds or (one.method == FIT and one.holds is None)]
    if standing and standing[0].holds is None:
        return standing[0]
    return min(standing, key=lambda one: (1 if name == COVER else -1) * (one.score or 0.0), default=None)
