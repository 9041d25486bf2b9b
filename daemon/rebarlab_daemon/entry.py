"""An unfinished job in the queue, and what is told of it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from threading import Thread

from msgspec import structs

from rebarlab.errors import RebarlabError
from rebarlab.job import Job, JobState
from rebarlab.messages import ActiveJob
from rebarlab.plan import Plan
from rebarlab_daemon.campaign import Campaign, Order
from rebarlab_daemon.control import Wish
from rebarlab_daemon.runner import Runner, sentence

RESUME_TO_HOME = "Check that the stage's way is clear, then resume: it will home first"


@dataclass(eq=False)
class Entry:
    """Once it `has_begun`, it keeps what its plan holds, even while paused."""

    campaign: Campaign
    job: Job
    order: Order
    plan: Plan
    has_begun: bool = False
    is_stored: bool = True
    runner: Runner | None = None
    thread: Thread | None = None

    def describe(self) -> ActiveJob:
        runner, job, folder = self.runner, self.job, str(self.campaign.folder)
        if runner is None:
            return ActiveJob(folder, job, self.order.subject, None, datetime.now(UTC))
        scan = runner.scan
        job = structs.replace(job, progress=runner.progress)
        return ActiveJob(folder, job, self.order.subject, scan.info if scan else None, runner.clock.now())

    def outcome(self, runner: Runner, is_done: bool, failure: Exception | None) -> Job:
        """The job as it stands once its thread has ended."""
        wish = runner.control.wish
        job = structs.replace(self.job, progress=runner.progress, message="", next_at=None, fault=False)
        if failure is not None:
            cause = str(failure) if isinstance(failure, RebarlabError) else f"rebarlab failed: {failure!r}"
            state = JobState.STOPPED if wish is Wish.STOP else JobState.PAUSED
            message = f"{sentence(cause)}. Every point so far is stored"
            return structs.replace(
                job, state=state, message=message, fault=True, stage_lost=runner.has_lost_stage
            )
        if is_done or wish is Wish.STOP:
            return structs.replace(job, state=JobState.DONE if is_done else JobState.STOPPED)
        if wish is Wish.SHUT_DOWN and job.moves_stage:
            return structs.replace(
                job, state=JobState.PAUSED, message=f"The daemon was shut down. {RESUME_TO_HOME}"
            )
        return structs.replace(job, state=JobState.PAUSED if wish is Wish.PAUSE else JobState.QUEUED)
