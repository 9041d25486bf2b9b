"""The deck method: bars and patches for each scan, and maps for the deck."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
from msgspec import structs

from rebarlab.errors import InputError
from rebarlab.methods.deck import is_radar
from rebarlab.result import Assessment, Description, Finding, Flag, Table, Value
from rebarlab.scan import Scan
from rebarlab.subject import Deck, Subject
from rebarlab_analysis.deck import deck_results, scan_results, thermal
from rebarlab_analysis.deck.grid import trimmed
from rebarlab_analysis.deck.placing import Placed, after_skips, place, stated_length_mm
from rebarlab_analysis.deck.rebar import Bars
from rebarlab_analysis.deck.survey import bars_on, make_survey
from rebarlab_analysis.model_file import ModelFile

if TYPE_CHECKING:
    from rebarlab_analysis.deck.delamination import Judge

MAX_REMEMBERED = 2000
MAX_NAMED = 5

Kept = TypeVar("Kept")


class DeckAnalyzer:
    """Remembers each scan's picks, so that placing a line does not pick the whole deck again."""

    def __init__(self, model: ModelFile | None) -> None:
        self.card = model.card if model else None
        self._judge: Judge | None = None
        self._remembered: dict[object, object] = {}
        if model is not None:
            from rebarlab_analysis.deck import delamination

            self._judge = delamination.Judge(model)

    def warm_up(self) -> None:
        pass

    def assess_scans(
        self, subject: Subject, scans: Sequence[Scan], wanted: Sequence[Scan]
    ) -> list[Assessment]:
        deck = _deck(subject)
        return [
            scan_results.of_line(self._bars(deck, s)) if is_radar(s) else self._image(deck, s) for s in wanted
        ]

    def assess_subject(
        self, subject: Subject, scans: Sequence[Scan], assessments: Sequence[Assessment]
    ) -> Assessment:
        deck = _deck(subject)
        placed = place(deck, scans)
        mapped = trimmed(self._mapped(deck, placed)) if placed.scans else Assessment(values={})
        pairs = list(zip(scans, assessments, strict=True))
        unmapped = tuple(
            Finding(one.kind, one.position_mm, details={"line": scan.info.label, **one.details})
            for scan, assessment in pairs
            for one in assessment.findings
            if len(scans) == 1 or (scan.info.id in placed.left_out and not is_radar(scan))
        )
        values = mapped.values | _rebar_values(assessments)
        return structs.replace(
            mapped,
            values=values or (assessments[0].values if len(scans) == 1 else {}),
            flags=(*mapped.flags, *_flags(deck, placed, pairs)),
            findings=mapped.findings + unmapped,
            tables=_alignment_tables(placed),
        )

    def _mapped(self, deck: Deck, placed: Placed) -> Assessment:
        bars = {track.scan.info.id: self._bars(deck, track.scan) for track in placed.tracks}
        survey = make_survey(deck, placed, bars)
        untrained = deck_results.anomalies(survey)
        if self._judge is None:
            return untrained
        from rebarlab_analysis.deck import cells, delamination

        if self._judge.refuses(placed.scans[0].info.origin):
            return delamination.withheld(
                untrained, "A model that has learnt from simulation judges no real deck."
            )
        if placed.frames and deck.imaged_by is None:
            return delamination.withheld(untrained, "A model must know if the images are of day or night.")
        return self._judge.assess(cells.make_cells(survey, bars), survey.grid, untrained)

    def _bars(self, deck: Deck, scan: Scan) -> Bars | str:
        key = scan.info.id, deck.permittivity, stated_length_mm(deck, scan.info)
        return self._once(key, lambda: bars_on(deck, scan))

    def _image(self, deck: Deck, scan: Scan) -> Assessment:
        key = scan.info.id, deck.imaged_by, thermal.celsius_scale(deck, scan)
        return self._once(key, lambda: scan_results.of_image(deck, scan))

    def _once(self, key: object, make: Callable[[], Kept]) -> Kept:
        self._remembered[key] = self._remembered.pop(key) if key in self._remembered else make()
        if len(self._remembered) > MAX_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return cast(Kept, self._remembered[key])


def _deck(subject: Subject) -> Deck:
    if not isinstance(subject, Deck):
        raise InputError(f"{subject.name} is no deck: move its radar and thermal scans to one")
    return subject


def _rebar_values(assessments: Sequence[Assessment]) -> dict[str, Value]:
    """The medians over the lines. Their errors are shared, so the interval does not narrow."""
    values = {}
    for name in scan_results.LINE_VALUES:
        own = [one.values[name] for one in assessments if name in one.values]
        if known := [(one.value, one.low, one.high) for one in own if one.value is not None]:
            values[name] = Value(*np.median(np.array(known, float), axis=0).round(1).tolist())
    return values


def _flags(deck: Deck, placed: Placed, pairs: Sequence[tuple[Scan, Assessment]]) -> list[Flag]:
    def named(labels: list[str]) -> str:
        return ", ".join(labels[:MAX_NAMED]) + (
            f" and {len(labels) - MAX_NAMED} more" * (len(labels) > MAX_NAMED)
        )

    troubles: dict[Flag, list[str]] = {}
    for scan, assessment in pairs:
        reason = placed.left_out.get(scan.info.id)
        unplaced = [Flag("not_placed", f"Not on the map, as {reason}. Use Place scans.")] if reason else []
        for flag in (*unplaced, *assessment.flags):
            troubles.setdefault(flag, []).append(scan.info.label)
    flags = [Flag(flag.code, f"{named(labels)}: {flag.advice}") for flag, labels in troubles.items()]
    if unchecked := [
        frame.scan.info.label for frame in placed.frames if not frame.alignment.has_spare_points
    ]:
        flags.append(
            Flag("alignment_unchecked", f"{named(unchecked)}: Add a control point, to check the fit.")
        )
    if skips := after_skips(deck, placed):
        advice = "The line before is missing or rejected, and the spacing closes the gap. Check their places."
        flags.append(Flag("line_skipped", f"{named(skips)}: {advice}"))
    if placed.frames and deck.imaged_by is None:
        advice = "Warm and cool patches both count. State whether the deck was imaged by day or by night."
        flags.append(Flag("time_of_day_unknown", advice))
    return flags


def _alignment_tables(placed: Placed) -> tuple[Table, ...]:
    rows = tuple(
        (scan.info.label, len(fit.misses_mm), round(fit.residual_mm, 1), round(float(fit.misses_mm.max()), 1))
        for scan, fit in placed.frames
    )
    return (Table("Alignment", ("Image", "Points", "Residual (mm)", "Worst (mm)"), rows),) if rows else ()


def load(model: ModelFile | None) -> DeckAnalyzer:
    """No model ships: none has been trained on measured decks."""
    return DeckAnalyzer(model)


def describe(model: ModelFile) -> Description:
    from rebarlab_analysis.deck.model import Settings

    settings = model.decode_settings(Settings)
    return Description((*settings.tables, settings.selection.ranking))
