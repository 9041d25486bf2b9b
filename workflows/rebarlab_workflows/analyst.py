"""Keeping a campaign's results up to date with its scans, subjects and models."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rebarlab.catalogue import Catalogue
from rebarlab.client import Client
from rebarlab.errors import NoDaemonError, RebarlabError
from rebarlab.messages import JobChanged, ScanChanged, SubjectSaved
from rebarlab.result import Result
from rebarlab.scan import Scan, ScanInfo, ScanState
from rebarlab.store import load_scan
from rebarlab_workflows.analysis import analyze_subject, are_current, failed_result
from rebarlab_workflows.models import Models

_POLL_S = 0.25


class Analyst:
    def __init__(self, client: Client, models: Models, on_result: Callable[[Result], None]) -> None:
        self._client = client
        self._models = models
        self._on_result = on_result
        self._catalogue = Catalogue()
        self._follower = client.follow(points=False)
        self._origin = client.status().bench.origin
        self._models_version = models.version()
        self._stale: dict[str, None] = {}
        self._warm: set[str] = set()
        # Of the last subject only, which is the one whose next scan is likely to come.
        self._scans: dict[str, Scan] = {}
        self._results: dict[str, Result] = {}

    def close(self) -> None:
        self._follower.close()

    def step(self) -> bool:
        """Take in what has changed and analyse one subject, the latest first. False if there was none."""
        for event in self._follower.poll(0 if self._stale else _POLL_S):
            self._catalogue.apply(event)
            match event:
                case SubjectSaved(subject=subject):
                    self._mark_stale(subject.name)
                case ScanChanged(info=info) if info.state is ScanState.COMPLETE:
                    self._mark_stale(info.subject)
                case JobChanged(job=job) if not job.state.is_final and job.method not in self._warm:
                    self._warm.add(job.method)
                    with suppress(RebarlabError):  # the scan's result will name the cause
                        self._models.analyzer(
                            job.method, self._origin, self._catalogue.subjects[job.subject]
                        ).warm_up()
        if (version := self._models.version()) != self._models_version:
            self._models_version = version
            self._stale |= dict.fromkeys(self._catalogue.subjects)
        if not self._stale:
            return False
        self._update(self._stale.popitem()[0])
        return True

    def _mark_stale(self, name: str) -> None:
        self._stale.pop(name, None)
        self._stale[name] = None

    def _update(self, name: str) -> None:
        subject, infos = self._catalogue.subjects[name], self._catalogue.complete_scans_of(name)
        in_force = self._catalogue.results
        overall = in_force.get((name, None))
        if not infos or (
            overall is not None
            and all((name, info.id) in in_force for info in infos)
            and are_current(subject, infos, self._models, overall.id)
        ):
            return
        scans, results = self._load(infos)
        if scans:
            results += analyze_subject(subject, scans, self._models, self._stored)
        self._results = {result.id: result for result in results}
        for result in results:
            previous = in_force.get((name, result.scan))
            if previous is None or previous.id != result.id:
                self._client.add_result(result)
                self._on_result(result)

    def _load(self, infos: list[ScanInfo]) -> tuple[list[Scan], list[Result]]:
        """The scans that can be read, and for each of the others a result that says why not."""
        loaded, failures = {}, []
        for info in infos:
            try:
                loaded[info.id] = self._scans.get(info.id) or load_scan(self._client, info)
            except NoDaemonError:
                raise
            except RebarlabError as error:
                failures.append(failed_result(info, error))
        self._scans = loaded
        return list(loaded.values()), failures

    def _stored(self, info: ScanInfo, result_id: str, has_model: bool) -> Result | None:
        in_force = self._catalogue.results.get((info.subject, info.id))
        if result_id in self._results or in_force is None:
            return self._results.get(result_id)
        # A result that came with an imported scan is worth more than one made without any model.
        if in_force.id == result_id or not has_model:
            return self._client.results(info.subject, info.id)[-1]
        return None


def catch_up(client: Client, on_result: Callable[[Result], None] = lambda result: None) -> None:
    """Analyse whatever lacks a current result, then return."""
    analyst = Analyst(client, Models(client.campaign), on_result)
    try:
        while analyst.step():
            pass
    finally:
        analyst.close()


def watch(campaign: Path, on_result: Callable[[Result], None]) -> None:
    """Analyse each scan as it is completed, for ever. If the daemon goes, wait for it to come back."""
    models = Models(campaign)
    while True:
        with suppress(NoDaemonError), Client(campaign) as client:
            analyst = Analyst(client, models, on_result)
            try:
                while True:
                    analyst.step()
            finally:
                analyst.close()
        time.sleep(_POLL_S)
