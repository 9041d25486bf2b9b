"""Carrying out one job's plan, from wherever its stored points end."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec

from rebarlab.job import Job, JobState, Progress
from rebarlab.plan import Plan, ScanPlan
from rebarlab.scan import Instrument, ScanInfo, ScanState
from rebarlab.steps import Measure, Move, Prompt, Step, Wait
from rebarlab_daemon.campaign import Campaign, OpenScan, Order, new_scan_id
from rebarlab_daemon.clock import Clock
from rebarlab_daemon.control import Control
from rebarlab_daemon.estimate import Estimate
from rebarlab_daemon.instruments import Instruments
from rebarlab_daemon.measure import MEASUREMENTS
from rebarlab_drivers.errors import InstrumentError

# Look at the wall clock this often, since it can jump, or run on while the computer sleeps.
_CLOCK_CHECK_S = 30.0


class Runner:
    """Lives for one stretch of work. After a pause, a fault or a crash, a new one reads the campaign.

    `report` takes changed fields of the job, to be stored and announced.
    """

    def __init__(
        self,
        job: Job,
        order: Order,
        plan: Plan,
        campaign: Campaign,
        instruments: Instruments,
        clock: Clock,
        report: Callable[..., None],
    ) -> None:
        self.control = Control()
        self.clock = clock
        self.progress: Progress = job.progress
        self.scan: OpenScan | None = None
        self.is_moving = False
        self._job = job
        self._order = order
        self._plan = plan
        self._campaign = campaign
        self._instruments = instruments
        self._report = report
        self._estimate = Estimate(plan, clock)

    def run(self, prompt: str | None) -> None:
        """Returns when the plan is done. Any other end is an exception, with `scan` left open."""
        stored = self._campaign.scans_of_job(self._job.id)
        checklist = [] if stored else self._order.protocol.prompts(self._job.subject)
        for text in filter(None, [prompt, *checklist]):
            self._do(Prompt(text))
        for index, plan in enumerate(self._plan.scans):
            info = stored[index] if index < len(stored) else None
            if info is None or not info.state.is_final:
                self._take(index, plan, info)
        for step in self._plan.closing:
            self._do(step)

    def _take(self, index: int, plan: ScanPlan, interrupted: ScanInfo | None) -> None:
        points = interrupted.points if interrupted else 0
        first_step = plan.first_step_after(points)
        self.progress = self._estimate.progress(index, first_step, points)
        self.scan = self._campaign.reopen_scan(interrupted) if interrupted else None
        if plan.due is not None:
            if interrupted is None:
                self._identify()  # a dead instrument should show now, not when the scan is due
            self._wait_until(plan.due, plan.label)
        if points < plan.points and plan.expires is not None and self.clock.now() > plan.expires:
            self.scan = self.scan or self._begin(plan, {})
            self._end(self.scan, ScanState.STOPPED if points else ScanState.MISSED)
            self.progress = self._estimate.progress(index, len(plan.steps), plan.points)
            return
        identities = self._identify()
        scan = self.scan = self.scan or self._begin(plan, identities)
        if scan.setup.instruments != identities:
            raise InstrumentError(
                "an instrument or its settings have changed since this scan began: "
                "put it back, or stop the job and start it again"
            )
        self._campaign.set_state(scan, ScanState.RUNNING)
        self._report(message=plan.label, next_at=None)
        for number in range(first_step, len(plan.steps)):
            step = plan.steps[number]
            if isinstance(step, Measure):
                self._measure(step, scan, index, number)
            else:
                self._do(step)
        self._end(scan, ScanState.COMPLETE)

    def _identify(self) -> dict[str, Instrument]:
        identities = {}
        for role in self._plan.instruments:
            self.control.check()
            identities[role] = self._instruments.identify(role)
        return identities

    def _begin(self, plan: ScanPlan, identities: dict[str, Instrument]) -> OpenScan:
        info = ScanInfo(
            id=new_scan_id(),
            subject=self._job.subject,
            method=self._job.method,
            origin=self._order.bench.origin,
            state=ScanState.RUNNING,
            points=0,
            planned_points=plan.points,
            label=plan.label,
            job=self._job.id,
            started=datetime.now(UTC),
        )
        protocol = msgspec.json.decode(msgspec.json.encode(self._order.protocol))
        conditions = plan.setup.conditions | msgspec.to_builtins(self._order.circumstances)
        setup = msgspec.structs.replace(
            plan.setup, conditions=conditions, instruments=identities, protocol=protocol
        )
        return self._campaign.begin_scan(info, setup)

    def _end(self, scan: OpenScan, state: ScanState) -> None:
        self._campaign.set_state(scan, state)
        self.scan = None

    def _measure(self, step: Measure, scan: OpenScan, index: int, number: int) -> None:
        self.control.check()
        values = MEASUREMENTS[type(step)](step, self._instruments, self.clock, self.control.halt)
        point = scan.setup.layout.blank(1)
        for column, value in values.items():
            point[column] = value
        self._estimate.note_point(index, number)
        progress = self._estimate.progress(index, number + 1, scan.info.points + 1)
        self._campaign.append_points(scan, point, progress)
        self.progress = progress

    def _do(self, step: Step) -> None:
        self.control.check()
        match step:
            case Move():
                self._move(step)
            case Wait(seconds=seconds):
                self.control.sleep(seconds / self.clock.speed)
            case Prompt(text=text):
                self._report(state=JobState.ASKING, message=text)
                self.control.await_answer()
                self._report(state=JobState.RUNNING, message="")

    def _move(self, move: Move) -> None:
        self.is_moving = True
        with self._instruments.stage.use() as stage:
            position = stage.position
            if position is None:
                self._report(message="homing the stage")
                position = stage.home(self.control.halt)
                self._report(message=self.scan.info.label if self.scan else "")
            for target, speed_mm_s in move.legs(position, stage.tolerance_mm):
                self.control.check()
                stage.move_to(target, speed_mm_s, self.control.halt)
        self.is_moving = False

    def _wait_until(self, due: datetime, label: str) -> None:
        wait_s = self.clock.real_seconds(self.clock.now(), due)
        if wait_s > 0:
            next_at = datetime.now(UTC) + timedelta(seconds=wait_s)
            self._report(message=f"waiting for the {label}", next_at=next_at)
        if self.clock.is_time_lapse:
            self.control.sleep(wait_s)
            self.clock.skip_to(due)
        while (wait_s := self.clock.real_seconds(self.clock.now(), due)) > 0:
            self.control.sleep(min(wait_s, _CLOCK_CHECK_S))
