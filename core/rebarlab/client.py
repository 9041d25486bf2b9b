"""The one way to talk to a daemon, for the app, the command line and scripts."""

import time
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

from rebarlab import messages
from rebarlab.address import find_daemon
from rebarlab.bench_state import BenchState, PortState
from rebarlab.connection import Connection
from rebarlab.errors import RefusedError
from rebarlab.folders import existing_campaign
from rebarlab.follower import Follower
from rebarlab.job import Job
from rebarlab.messages import Changes, Command, Status
from rebarlab.protocols import Protocol, load_protocol
from rebarlab.result import Result
from rebarlab.scan import Circumstances, Remark, Scan, ScanInfo, Setup
from rebarlab.store import load_scan
from rebarlab.subject import Subject

_SHUT_DOWN_TIMEOUT_S = 60.0


class Client:
    """A connection to the daemon of one campaign. Use one Client per thread."""

    def __init__(self, campaign: str | Path, *, timeout_s: float = 10.0, via: Path | None = None) -> None:
        """`via` is a folder of the daemon that is to open this campaign, if it has not got it open yet."""
        self.campaign = existing_campaign(Path(campaign))
        self._connection = Connection(self.campaign, via, timeout_s)
        if via is not None:
            self._ask(messages.OpenCampaign())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def status(self) -> Status:
        status: Status = self._ask(messages.GetStatus(), Status)
        return status

    def jobs(self) -> list[Job]:
        """This campaign's unfinished jobs, in the order of the queue."""
        return [active.job for active in self.status().jobs if active.campaign == self._connection.campaign]

    def submit(
        self,
        protocol: Protocol | str | Path,
        subject: Subject | str,
        circumstances: Circumstances | None = None,
        *,
        asks_for_subject: bool = False,
    ) -> Job:
        """Queue a protocol. A subject given by name keeps its record, or gets a new one if it has none."""
        if isinstance(protocol, str | Path):
            protocol = load_protocol(protocol)
        if isinstance(subject, str):
            subject = self.subject(subject) or protocol.new_subject(subject, self.status().bench)
        subject = protocol.record_after(subject)
        job: Job = self._ask(
            messages.Submit(protocol, subject, circumstances or Circumstances(), asks_for_subject), Job
        )
        return job

    def protocol_of(self, job: int) -> Protocol:
        protocol: Protocol = self._ask(messages.GetProtocol(job), Protocol)
        return protocol

    def reorder(self, job: int, before: int | None) -> None:
        """Put a job before another in the queue, or last. A job that has begun keeps its instruments."""
        self._ask(messages.Reorder(job, before))

    def review(
        self, scan: str, kind: Literal["accepted", "rejected", "note"], text: str = "", by: str = ""
    ) -> None:
        """A rejected scan keeps its data and its result, and no longer counts towards its subject's."""
        self._ask(messages.Review(scan, Remark(kind, text, by, datetime.now(UTC))))

    def move_scan(self, scan: str, subject: str, reason: str = "", by: str = "") -> None:
        """File a scan under another subject, which must have a record. Its trail keeps the old name."""
        self._ask(messages.Review(scan, Remark("moved", reason, by, datetime.now(UTC)), subject))

    def pause(self, job: int) -> None:
        """Finish the present step, then wait."""
        self._ask(messages.Pause(job))

    def resume(self, job: int) -> None:
        """Go on after the last stored point. This lets the stage home and move again after a fault."""
        self._ask(messages.Resume(job))

    def answer(self, job: int, number: float | None = None) -> None:
        """Confirm the prompt that the job is waiting at. `number` replaces its question's default."""
        self._ask(messages.Answer(job, number))

    def stop(self, job: int) -> None:
        """End a job for good, at once. Its points are kept."""
        self._ask(messages.Stop(job))

    def stop_motion(self) -> list[Job]:
        """Stop whichever job has the stage, in any campaign, and pause those queued for it."""
        stopped: list[Job] = self._ask(messages.StopMotion(), list[Job])
        return stopped

    def bench(self, *, is_live: bool = False) -> BenchState:
        """With `is_live`, idle instruments are connected and read, and the next call shows the outcome."""
        state: BenchState = self._ask(messages.GetBench(is_live), BenchState)
        return state

    def save_bench(self, document: dict[str, Any]) -> BenchState:
        """Check the contents of a bench file, write them, and put them in force."""
        state: BenchState = self._ask(messages.SaveBench(document), BenchState)
        return state

    def ports(self) -> list[PortState]:
        """The USB serial ports. None is opened."""
        ports: list[PortState] = self._ask(messages.GetPorts(), list[PortState])
        return ports

    def ask_port(self, port: str) -> None:
        """Open a port, which resets any Arduino on it. `ports` shows who answers, within seconds."""
        self._ask(messages.AskPort(port))

    def home(self) -> None:
        """Begin to home the stage. `bench().stage` shows how that goes."""
        self._ask(messages.Home())

    def jog(self, jog: messages.Jog) -> bool:
        """Begin a jog or keep it going: call this every tenth of a second until it returns False."""
        return bool(self._ask(jog, bool))

    def end_jog(self, jog: messages.Jog) -> None:
        self._ask(messages.EndJog(jog.id))

    def shut_down(self) -> None:
        """End the daemon, and wait until it has gone. Its unfinished jobs can be resumed."""
        self._ask(messages.Shutdown())
        deadline = time.monotonic() + _SHUT_DOWN_TIMEOUT_S
        while find_daemon(self.campaign) is not None:
            if time.monotonic() > deadline:
                raise RefusedError(f"the daemon has not ended after {_SHUT_DOWN_TIMEOUT_S:g} s: see its log")
            time.sleep(0.02)

    def follow(self, *, points: bool = True) -> Follower:
        """Everything in the campaign so far, then each change as it is committed."""
        return Follower(self, self._connection.subscribe(), self._changes_since, points=points)

    def scan(self, info: ScanInfo) -> Scan:
        return load_scan(self, info)

    # From here on, the methods of a `Store`.

    def subject(self, name: str) -> Subject | None:
        subject: Subject | None = self._ask(messages.GetSubject(name), Subject | None)
        return subject

    def scans(self, subject: str | None = None) -> list[ScanInfo]:
        scans: list[ScanInfo] = self._ask(messages.GetScans(subject), list[ScanInfo])
        return scans

    def setup(self, scan: str) -> Setup:
        setup: Setup = self._ask(messages.GetSetup(scan), Setup)
        return setup

    def point_bytes(self, scan: str, first: int) -> bytes:
        return self._connection.request(messages.GetPoints(scan, first), None)[1]

    def results(self, subject: str, scan: str | None) -> list[Result]:
        results: list[Result] = self._ask(messages.GetResults(subject, scan), list[Result])
        return results

    def save_subject(self, subject: Subject) -> None:
        self._ask(messages.SaveSubject(subject))

    def add_scan(self, scan: Scan) -> bool:
        command = messages.AddScan(scan.info, scan.setup)
        frame = scan.points.ravel().view("u1").data  # `tobytes` would stall the app's other threads
        return bool(self._connection.request(command, bool, frame)[0])

    def add_result(self, result: Result) -> None:
        self._ask(messages.AddResult(result))

    def photo(self, photo: str) -> bytes:
        return self._connection.request(messages.GetPhoto(photo), None)[1]

    def add_photo(self, jpeg: bytes) -> str:
        return str(self._connection.request(messages.AddPhoto(), str, jpeg)[0])

    def _changes_since(self, revision: int) -> Changes:
        changes: Changes = self._ask(messages.CatchUp(revision), Changes)
        return changes

    def _ask(self, command: Command, reply_type: Any = None) -> Any:
        return self._connection.request(command, reply_type)[0]
