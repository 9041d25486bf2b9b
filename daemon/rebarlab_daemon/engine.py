"""The queue: which jobs run now, and what becomes of one that ends, fails or is told to stop."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from threading import RLock, Thread

from msgspec import structs

from rebarlab.errors import RebarlabError, RefusedError
from rebarlab.job import Job, JobState
from rebarlab.messages import ActiveJob
from rebarlab.plan import Plan
from rebarlab.protocols import Protocol, make_plan
from rebarlab.scan import Circumstances, ScanState
from rebarlab.subject import Subject
from rebarlab_daemon.bench import Bench
from rebarlab_daemon.campaign import Campaign, Order
from rebarlab_daemon.clock import Clock
from rebarlab_daemon.control import InterruptedJobError, Wish
from rebarlab_daemon.estimate import Estimate
from rebarlab_daemon.instruments import Instruments
from rebarlab_daemon.runner import Runner
from rebarlab_drivers.errors import HaltedError, InstrumentError

RESUME_TO_HOME = "Check that the stage's way is clear, then resume: it will home first"
_SHUT_DOWN_TIMEOUT_S = 15.0

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Entry:
    """An unfinished job. Once it `has_begun`, it keeps what its plan holds, even while paused."""

    campaign: Campaign
    job: Job
    order: Order
    plan: Plan
    has_begun: bool = False
    had_to_wait: bool = False
    runner: Runner | None = None
    thread: Thread | None = None


class Engine:
    """Jobs that hold different things run side by side, each in its own thread."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench.info
        self._bench = bench
        self._instruments = Instruments(bench)
        self._entries: list[_Entry] = []
        self._lock = RLock()
        self._stage_needs_operator = False
        self._subject_on_stage: str | None = None
        self._is_shutting_down = False

    def adopt(self, campaign: Campaign) -> None:
        """Take on the jobs that an earlier daemon left. Those that move the stage wait for the operator."""
        with self._lock:
            jobs = campaign.jobs()
            self._stage_needs_operator |= any(
                job.stage_lost for job in [j for j in jobs if j.moves_stage][-1:]
            )
            for job in jobs:
                if not job.state.is_final:
                    self._adopt_job(campaign, job)
            self._entries.sort(key=lambda entry: entry.job.rank)
            self._schedule()

    def active_jobs(self) -> tuple[ActiveJob, ...]:
        with self._lock:
            return tuple(map(_describe, self._entries))

    @property
    def is_busy(self) -> bool:
        with self._lock:
            return any(entry.runner is not None for entry in self._entries)

    def submit(
        self, campaign: Campaign, protocol: Protocol, subject: Subject, circumstances: Circumstances
    ) -> Job:
        plan = make_plan(protocol, subject, self.bench)
        job = Job(
            id=0,
            protocol=protocol.name,
            method=protocol.method,
            subject=subject.name,
            moves_stage=plan.moves_stage,
            planned_scans=len(plan.scans),
            state=JobState.QUEUED,
            progress=Estimate(plan, Clock(self._bench)).progress(0, 0, 0),
        )
        order = Order(protocol, subject, self.bench, circumstances)
        with self._lock:
            campaign.save_subject(subject)
            job = structs.replace(job, rank=self._entries[-1].job.rank + 1 if self._entries else 0)
            entry = _Entry(campaign, campaign.add_job(job, order), order, plan)
            self._entries.append(entry)
            self._schedule()
            return entry.job

    def reorder(self, campaign: Campaign, job: int, before: int | None) -> None:
        with self._lock:
            entry = self._find(campaign, job)
            ranks = [other.job.rank for other in self._entries]
            following = ranks[-1] + 2 if before is None else self._find(campaign, before).job.rank
            preceding = max((rank for rank in ranks if rank < following), default=following - 2)
            self._update(entry, rank=(preceding + following) / 2)
            self._entries.sort(key=lambda entry: entry.job.rank)

    def pause(self, campaign: Campaign, job: int) -> None:
        with self._lock:
            entry = self._find(campaign, job)
            if entry.runner is not None:
                entry.runner.control.ask_for(Wish.PAUSE)
            elif entry.job.state is JobState.QUEUED:
                self._update(entry, state=JobState.PAUSED, message="")

    def resume(self, campaign: Campaign, job: int) -> None:
        with self._lock:
            entry = self._find(campaign, job)
            if entry.job.state is JobState.ASKING:
                self.answer(campaign, job)
            elif entry.runner is not None:  # it was about to pause
                entry.runner.control.ask_for(Wish.GO)
            elif entry.job.state is JobState.PAUSED:
                self._require_same_bench(entry)
                if entry.plan.moves_stage:
                    self._stage_needs_operator = False
                self._update(entry, state=JobState.QUEUED, message="", fault=False, stage_lost=False)
                self._schedule()

    def answer(self, campaign: Campaign, job: int) -> None:
        with self._lock:
            entry = self._find(campaign, job)
            if entry.runner is None or entry.job.state is not JobState.ASKING:
                raise RefusedError(f"job {job} is not waiting for an answer")
            entry.runner.control.answer()

    def stop(self, campaign: Campaign, job: int) -> None:
        with self._lock:
            self._stop(self._find(campaign, job))

    def stop_motion(self) -> list[Job]:
        with self._lock:
            moving = [entry for entry in self._entries if entry.plan.moves_stage and entry.runner is not None]
            for entry in moving:
                self._stop(entry)
            return [entry.job for entry in moving]

    def shut_down(self) -> None:
        """Halt everything, and leave each job so that the next daemon can take it on."""
        with self._lock:
            self._is_shutting_down = True
            running = [
                (entry.runner, entry.thread) for entry in self._entries if entry.runner and entry.thread
            ]
            for runner, _ in running:
                runner.control.ask_for(Wish.SHUT_DOWN)
        for _, thread in running:
            thread.join(_SHUT_DOWN_TIMEOUT_S)
        self._instruments.close()

    def _adopt_job(self, campaign: Campaign, job: Job) -> None:
        order = campaign.order(job.id)
        entry = _Entry(campaign, job, order, make_plan(order.protocol, order.subject, order.bench))
        if scans := campaign.scans_of_job(job.id):
            last, points = len(scans) - 1, scans[-1].points
            next_step = entry.plan.scans[last].first_step_after(points)
            progress = Estimate(entry.plan, Clock(self._bench)).progress(last, next_step, points)
            entry.job = structs.replace(job, progress=progress)
            entry.has_begun = self._blocker(entry) is None
        self._entries.append(entry)
        if job.state is JobState.PAUSED:
            return
        if job.moves_stage:
            message = f"The daemon ended unexpectedly. {RESUME_TO_HOME}"
            self._update(entry, state=JobState.PAUSED, message=message, fault=True, stage_lost=True)
            self._stage_needs_operator = True
            return
        try:
            self._require_same_bench(entry)
            self._update(entry, state=JobState.QUEUED, next_at=None)
        except RebarlabError as error:
            self._update(entry, state=JobState.PAUSED, message=str(error), fault=True, next_at=None)

    def _require_same_bench(self, entry: _Entry) -> None:
        order = entry.order
        plan = make_plan(order.protocol, order.subject, self.bench)
        if order.bench.origin != self.bench.origin or plan != entry.plan:
            raise RefusedError(
                f"job {entry.job.id} was planned for another bench or placement ({order.bench.name!r}): "
                "go back to that bench file, or stop the job and start it again"
            )

    def _stop(self, entry: _Entry) -> None:
        if entry.runner is not None:
            entry.runner.control.ask_for(Wish.STOP)
        if entry.plan.moves_stage and entry.has_begun:  # after Stop, nothing may start to move by itself
            self._hold_stage_queue("Held because another job was stopped. Resume it to go on")
        if entry.runner is None:
            for info in entry.campaign.scans_of_job(entry.job.id):
                if not info.state.is_final:
                    entry.campaign.set_state(entry.campaign.reopen_scan(info), ScanState.STOPPED)
            self._update(entry, state=JobState.STOPPED, message="")
            self._schedule()

    def _hold_stage_queue(self, message: str, **fields: object) -> None:
        for entry in self._entries:
            if entry.plan.moves_stage and entry.job.state is JobState.QUEUED:
                self._update(entry, state=JobState.PAUSED, message=message, **fields)

    def _schedule(self) -> None:
        if self._is_shutting_down:
            return
        if self._stage_needs_operator:
            message = f"The stage has lost its position. {RESUME_TO_HOME}"
            self._hold_stage_queue(message, fault=True, stage_lost=True)
        for entry in list(self._entries):
            if entry.job.state is not JobState.QUEUED:
                continue
            if (blocker := self._blocker(entry)) is None:
                self._start(entry)
                continue
            entry.had_to_wait = True
            message = f"waiting for job {blocker.job.id} ({blocker.job.subject}) to be finished or stopped"
            if entry.job.message != message:
                self._update(entry, message=message)

    def _blocker(self, entry: _Entry) -> _Entry | None:
        others = (other for other in self._entries if other is not entry and other.has_begun)
        return next((other for other in others if other.plan.holds & entry.plan.holds), None)

    def _start(self, entry: _Entry) -> None:
        prompt = None
        if entry.plan.moves_stage and entry.had_to_wait and self._subject_on_stage != entry.job.subject:
            prompt = f"Place {entry.job.subject} on the bench"
        self._update(entry, state=JobState.RUNNING, message="connecting")
        entry.has_begun = True
        report = partial(self._report, entry)
        clock = Clock(self._bench)
        entry.runner = Runner(
            entry.job, entry.order, entry.plan, entry.campaign, self._instruments, clock, report
        )
        entry.thread = Thread(target=self._work, args=(entry, entry.runner, prompt), daemon=True)
        entry.thread.start()

    def _report(self, entry: _Entry, **fields: object) -> None:
        with self._lock:
            if entry.plan.moves_stage and entry.runner is not None and entry.runner.scan is not None:
                self._subject_on_stage, entry.had_to_wait = entry.job.subject, False
            self._update(entry, **fields)

    def _work(self, entry: _Entry, runner: Runner, prompt: str | None) -> None:
        failure: Exception | None = None
        is_done = False
        try:
            runner.run(prompt)
            is_done = True
        except (InterruptedJobError, HaltedError):
            pass
        except Exception as error:
            log.warning(
                "job %d failed: %s", entry.job.id, error, exc_info=not isinstance(error, RebarlabError)
            )
            failure = error
        with self._lock:
            outcome = _outcome(entry, runner, is_done, failure)
            self._stage_needs_operator |= outcome.stage_lost
            entry.runner = None
            try:
                if runner.scan is not None:
                    is_stopped = outcome.state is JobState.STOPPED
                    entry.campaign.set_state(
                        runner.scan, ScanState.STOPPED if is_stopped else ScanState.INTERRUPTED
                    )
                self._store(entry, outcome)
                self._schedule()
            except RebarlabError as error:
                # The disk takes nothing, not even this. The status still tells the operator why.
                log.error("job %d: %s", entry.job.id, error)
                if entry in self._entries:
                    entry.job = structs.replace(
                        outcome, state=JobState.PAUSED, message=str(error), fault=True
                    )

    def _update(self, entry: _Entry, **fields: object) -> None:
        progress = entry.runner.progress if entry.runner else entry.job.progress
        self._store(entry, structs.replace(entry.job, progress=progress, **fields))

    def _store(self, entry: _Entry, job: Job) -> None:
        entry.campaign.update_job(job)
        entry.job = job
        if job.state.is_final:
            self._entries.remove(entry)

    def _find(self, campaign: Campaign, job: int) -> _Entry:
        for entry in self._entries:
            if entry.campaign is campaign and entry.job.id == job:
                return entry
        raise RefusedError(f"the campaign has no unfinished job {job}")


def _outcome(entry: _Entry, runner: Runner, is_done: bool, failure: Exception | None) -> Job:
    """The job as it stands once its thread has ended."""
    wish = runner.control.wish
    job = structs.replace(entry.job, progress=runner.progress, message="", next_at=None)
    if failure is not None:
        cause = str(failure) if isinstance(failure, RebarlabError) else f"rebarlab failed: {failure!r}"
        stage_lost = runner.is_moving and isinstance(failure, InstrumentError)
        state = JobState.STOPPED if wish is Wish.STOP else JobState.PAUSED
        message = f"{cause[:1].upper()}{cause[1:]}. Every point so far is stored"
        return structs.replace(job, state=state, message=message, fault=True, stage_lost=stage_lost)
    if is_done or wish is Wish.STOP:
        return structs.replace(job, state=JobState.DONE if is_done else JobState.STOPPED)
    if wish is Wish.SHUT_DOWN and job.moves_stage:
        return structs.replace(
            job, state=JobState.PAUSED, message=f"The daemon was shut down. {RESUME_TO_HOME}"
        )
    return structs.replace(job, state=JobState.PAUSED if wish is Wish.PAUSE else JobState.QUEUED)


def _describe(entry: _Entry) -> ActiveJob:
    runner, job, folder = entry.runner, entry.job, str(entry.campaign.folder)
    if runner is None:
        return ActiveJob(folder, job, entry.order.subject, None, datetime.now(UTC))
    scan = runner.scan
    job = structs.replace(job, progress=runner.progress)
    return ActiveJob(folder, job, entry.order.subject, scan.info if scan else None, runner.clock.now())
