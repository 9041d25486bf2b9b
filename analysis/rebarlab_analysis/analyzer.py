"""What each method offers, and where to find it."""

import importlib
from collections.abc import Sequence
from typing import Protocol

from rebarlab.errors import InputError
from rebarlab.result import Assessment, Description, ModelCard
from rebarlab.scan import Scan
from rebarlab.subject import Subject
from rebarlab_analysis.model_file import ModelFile

# Imported on first use, so that one method's libraries never slow another's start.
ANALYZER_MODULES = {
    "mfl": "rebarlab_analysis.mfl.analyzer",
    "emad": "rebarlab_analysis.emad.analyzer",
    "emi": "rebarlab_analysis.emi.analyzer",
    "fibre": "rebarlab_analysis.fibre.analyzer",
    "deck": "rebarlab_analysis.deck.analyzer",
}
CONDENSING_MODULES = {"fibre": "rebarlab_analysis.fibre.condensing"}


class Analyzer(Protocol):
    """A method with its calibration or model loaded. The same inputs always give the same output."""

    @property
    def card(self) -> ModelCard | None:
        """None where there is no model, and values are withheld for want of one."""

    def assess_scans(
        self, subject: Subject, scans: Sequence[Scan], wanted: Sequence[Scan]
    ) -> list[Assessment]:
        """One assessment for each of `wanted`, which are among `scans`: all the subject's complete scans.

        A bad scan gets flags and withheld values, not an exception.
        """

    def assess_subject(
        self, subject: Subject, scans: Sequence[Scan], assessments: Sequence[Assessment]
    ) -> Assessment:
        """The verdict on the whole subject, from its complete scans and the assessment of each."""

    def warm_up(self) -> None:
        """Do any compiling now, so that the first scan does not wait for it."""


def load_analyzer(method: str, model: ModelFile | None) -> Analyzer:
    """With no `model`, a method uses the one that it ships with, if any."""
    if method not in ANALYZER_MODULES:
        raise InputError(f"rebarlab has no analysis for {method!r}, only for {', '.join(ANALYZER_MODULES)}")
    if model is not None and model.card.method != method:
        raise InputError(f"{model.card.name!r} is for {model.card.method} scans, not for {method}")
    analyzer: Analyzer = importlib.import_module(ANALYZER_MODULES[method]).load(model)
    return analyzer


def condensed(scan: Scan) -> Scan:
    """With only the points that analysis looks at, so that all of a subject's scans fit in memory."""
    if scan.info.method in CONDENSING_MODULES:
        scan = importlib.import_module(CONDENSING_MODULES[scan.info.method]).condense(scan)
    return scan


def describe_model(model: ModelFile) -> Description:
    description: Description = importlib.import_module(ANALYZER_MODULES[model.card.method]).describe(model)
    return description
