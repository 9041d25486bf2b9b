"""The queue: which jobs run now, and what becomes of one that ends, fails or is told to stop."""

import logging
from collections.abc import Callable
from functools import partial
from threading import RLock, Thread

from msgspec import structs

from rebarlab.bench_info import STAGE
from rebarlab.errors import RebarlabError, RefusedError
from rebarlab.job import Job, JobState
from rebarlab.messages import ActiveJob, Jog, Submit
from rebarlab.protocols import make_plan
from rebarlab.scan import ScanState
from rebarlab_daemon.bench import Bench
from rebarlab_daemon.campaign import Campaign, Order
from rebarlab_daemon.clock import Clock
from rebarlab_daemon.control import InterruptedJobError, Wish
from rebarlab_daemon.entry import RESUME_TO_HOME, Entry
from rebarlab_daemon.estimate import Estimate
from rebarlab_daemon.instruments import Instruments
from rebarlab_daemon.manual import Manual
from rebarlab_daemon.runner import Runner
from rebarlab_drivers.errors import HaltedError

_HELD = "Held because another job was stopped. Resume it to go on"
_SHUT_DOWN_TIMEOUT_S = 15.0

log = logging.getLogger(__name__)


class Engine:
    """Jobs that hold different things run side by side, each in its own thread."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench.info
        self.description = bench
        self.instruments = Instruments(bench)
        self.manual = Manual(self.instruments, self._after_manual)
        self._entries: list[Entry] = []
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
            return tuple(map(Entry.describe, self._entries))

    def unstored(self, campaign: str) -> list[Job]:
        """The jobs that are paused because their campaign's disk would not take even that news."""
        with self._lock:
            return [e.job for e in self._entries if not e.is_stored and str(e.campaign.folder) == campaign]

    @property
    def is_busy(self) -> bool:
        with self._lock:
            return bool(self.manual.activity) or any(entry.runner is not None for entry in self._entries)

    def taken_roles(self) -> set[str]:
        """Those that a running job, or the operator, has to itself."""
        with self._lock:
            held = {role for entry in self._entries if entry.runner for role in entry.plan.holds}
            return held | {STAGE} if self.manual.activity else held

    def change_bench(self, bench: Bench, write: Callable[[], None]) -> None:
        """`write` is called once nothing stands in the way, and its failure leaves all as it was."""
        with self._lock:
            old, new = self.description.instruments, bench.instruments
            changed = {role for role in old | new if old.get(role) != new.get(role)}
            changed |= {STAGE} if bench.placement != self.description.placement else set()
            if STAGE in changed:
                self._require_no_hand()
            for entry in self._entries:
                if entry.job.state is not JobState.PAUSED and changed.intersection(entry.plan.instruments):
                    raise RefusedError(
                        f"job {entry.job.id} needs the bench as it is: let it end, or pause it"
                    )
            write()
            self.description, self.bench = bench, bench.info
            self.instruments.arrange(bench)

    def home(self) -> None:
        with self._lock:
            self._require_free_stage()
            self.manual.home()

    def jog(self, jog: Jog) -> bool:
        with self._lock:
            self._require_free_stage()
            return self.manual.jog(jog, self.bench)

    def brake(self, campaign: Campaign | None = None, job: int | None = None) -> list[Job]:
        """Halt one job, or else whatever moves the stage. It takes no lock, so nothing can delay it."""
        if job is None:
            self.manual.halt()
        braked = []
        for entry in list(self._entries):
            is_meant = (
                entry.plan.moves_stage if job is None else (entry.campaign, entry.job.id) == (campaign, job)
            )
            if is_meant and (runner := entry.runner) is not None:
                runner.control.ask_for(Wish.STOP)
                braked.append(entry.job)
        return braked

    def submit(self, campaign: Campaign, asked: Submit) -> Job:
        protocol, subject = asked.protocol, asked.subject
        plan = make_plan(protocol, subject, self.bench)
        job = Job(
            id=0,
            protocol=protocol.name,
            method=protocol.method,
            subject=subject.name,
            moves_stage=plan.moves_stage,
            planned_scans=len(plan.scans),
            asks_for_subject=asked.asks_for_subject,
            is_unattended=plan.is_unattended,
            state=JobState.QUEUED,
            progress=Estimate(plan, Clock(self.description)).progress(0, 0, 0),
        )
        order = Order(protocol, subject, self.bench, asked.circumstances)
        with self._lock:
            if plan.moves_stage:
                self._require_no_hand()
            campaign.save_subject(subject)
            job = structs.replace(job, rank=self._entries[-1].job.rank + 1 if self._entries else 0)
            entry = Entry(campaign, campaign.add_job(job, order), order, plan)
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
                    self._require_no_hand()
                    self._stage_needs_operator = self.instruments.stage.was_dropped = False
                self._update(entry, state=JobState.QUEUED, message="", fault=False, stage_lost=False)
                self._schedule()

    def answer(self, campaign: Campaign, job: int, number: float | None = None) -> None:
        with self._lock:
            entry = self._find(campaign, job)
            if entry.runner is None or entry.job.state is not JobState.ASKING:
                raise RefusedError(f"job {job} is not waiting for an answer")
            if number is not None:
                if (question := entry.job.question) is None:
                    raise RefusedError(f"job {job} is not asking for a number")
                if not question.low <= number <= question.high:
                    raise RefusedError(
                        f"give a number from {question.low:g} to {question.high:g} {question.unit}"
                    )
            entry.runner.control.answer(number)

    def stop(self, campaign: Campaign, job: int) -> None:
        with self._lock:
            self._stop(self._find(campaign, job))

    def stop_motion(self) -> list[Job]:
        with self._lock:
            self.manual.halt()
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
        self.manual.shut_down(_SHUT_DOWN_TIMEOUT_S)
        for _, thread in running:
            thread.join(_SHUT_DOWN_TIMEOUT_S)
        self.instruments.close()

    def _require_free_stage(self) -> None:
        self.bench.require([STAGE])
        for entry in self._entries:
            if entry.plan.moves_stage and entry.runner is not None:
                raise RefusedError(f"job {entry.job.id} has the stage: let it end, or pause it")

    def _require_no_hand(self) -> None:
        if self.manual.activity:
            raise RefusedError(f"the stage is {self.manual.activity}: wait for that to end, or stop it")

    def _after_manual(self, knows_position: bool) -> None:
        with self._lock:
            self._stage_needs_operator = self.instruments.stage.was_dropped = not knows_position

    def _adopt_job(self, campaign: Campaign, job: Job) -> None:
        order = campaign.order(job.id)
        entry = Entry(campaign, job, order, make_plan(order.protocol, order.subject, order.bench))
        if scans := campaign.scans_of_job(job.id):
            progress = Estimate(entry.plan, Clock(self.description)).progress_after(entry.plan, scans)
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
            self._update(entry, state=JobState.QUEUED, next_at=None, fault=False)
        except RebarlabError as error:
            self._update(entry, state=JobState.PAUSED, message=str(error), fault=True, next_at=None)

    def _require_same_bench(self, entry: Entry) -> None:
        order = entry.order
        plan = make_plan(order.protocol, order.subject, self.bench)
        if order.bench.origin != self.bench.origin or plan != entry.plan:
            raise RefusedError(
                f"job {entry.job.id} was planned for another bench or placement ({order.bench.name!r}): "
                "go back to that bench file, or stop the job and start it again"
            )

    def _stop(self, entry: Entry) -> None:
        if entry.runner is not None:
            entry.runner.control.ask_for(Wish.STOP)
        if entry.plan.moves_stage and entry.has_begun:  # after Stop, nothing may start to move by itself
            self._hold_stage_queue(_HELD)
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
        stage = self.instruments.slots.get(STAGE)
        if self._stage_needs_operator or (stage is not None and stage.was_dropped):
            message = f"The stage has lost its position. {RESUME_TO_HOME}"
            self._hold_stage_queue(message, fault=True, stage_lost=True)
        for entry in list(self._entries):
            if entry.job.state is not JobState.QUEUED:
                continue
            if (blocker := self._blocker(entry)) is None:
                self._start(entry)
                continue
            message = f"waiting for job {blocker.job.id} ({blocker.job.subject}) to be finished or stopped"
            if entry.job.message != message:
                self._update(entry, message=message, asks_for_subject=True)

    def _blocker(self, entry: Entry) -> Entry | None:
        others = (other for other in self._entries if other is not entry and other.has_begun)
        return next((other for other in others if other.plan.holds & entry.plan.holds), None)

    def _start(self, entry: Entry) -> None:
        prompt = None
        if (
            entry.plan.moves_stage
            and entry.job.asks_for_subject
            and self._subject_on_stage != entry.job.subject
        ):
            prompt = f"Place {entry.job.subject} on the bench"
        self._update(entry, state=JobState.RUNNING, message="connecting")
        entry.has_begun = True
        report = partial(self._report, entry)
        clock = Clock(self.description)
        entry.runner = Runner(
            entry.job, entry.order, entry.plan, entry.campaign, self.instruments, clock, report
        )
        entry.thread = Thread(target=self._work, args=(entry, entry.runner, prompt), daemon=True)
        entry.thread.start()

    def _report(self, entry: Entry, **fields: object) -> None:
        with self._lock:
            if entry.plan.moves_stage and entry.runner is not None and entry.runner.scan is not None:
                self._subject_on_stage, fields["asks_for_subject"] = entry.job.subject, False
            self._update(entry, **fields)

    def _work(self, entry: Entry, runner: Runner, prompt: str | None) -> None:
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
            outcome = entry.outcome(runner, is_done, failure)
            self._stage_needs_operator |= outcome.stage_lost
            entry.runner = None
            try:
                if runner.scan is not None:
                    is_stopped = outcome.state is JobState.STOPPED
                    entry.campaign.set_state(
                        runner.scan, ScanState.STOPPED if is_stopped else runner.unfinished_state
                    )
                if outcome.moves_stage and outcome.state is JobState.STOPPED:
                    self._hold_stage_queue(_HELD)
                self._store(entry, outcome)
                self._schedule()
            except RebarlabError as error:
                # The disk takes nothing, not even this. The status still tells the operator why.
                log.error("job %d: %s", entry.job.id, error)
                if entry in self._entries:
                    entry.is_stored = False
                    entry.job = structs.replace(
                        outcome, state=JobState.PAUSED, message=str(error), fault=True
                    )

    def _update(self, entry: Entry, **fields: object) -> None:
        progress = entry.runner.progress if entry.runner else entry.job.progress
        self._store(entry, structs.replace(entry.job, progress=progress, **fields))

    def _store(self, entry: Entry, job: Job) -> None:
        entry.campaign.update_job(job)
        entry.job, entry.is_stored = job, True
        if job.state.is_final:
            self._entries.remove(entry)

    def _find(self, campaign: Campaign, job: int) -> Entry:
        for entry in self._entries:
            if entry.campaign is campaign and entry.job.id == job:
                return entry
        raise RefusedError(f"the campaign has no unfinished job {job}")
