"""The daemon's main loop: requests in, replies out."""

import logging
import os
import socket
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event

import msgspec
import numpy as np
import zmq

from rebarlab import messages
from rebarlab.address import announce
from rebarlab.errors import RebarlabError, RefusedError
from rebarlab.folders import existing_campaign
from rebarlab.job import Job
from rebarlab.messages import Command, Reply, Request, Status
from rebarlab.scan import Scan
from rebarlab.version import __version__
from rebarlab_daemon.bench import Bench
from rebarlab_daemon.campaign import Campaign
from rebarlab_daemon.engine import Engine
from rebarlab_daemon.setup_desk import SetupDesk
from rebarlab_daemon.sockets import Sockets
from rebarlab_daemon.watchdog import notify

_POLL_MS = 100
_WATCHDOG_S = 1.0
_LONGEST_STOP_BYTES = 256
_REMEMBERED_REPLIES = 1000
_READS = (
    messages.GetStatus
    | messages.GetBench
    | messages.GetPorts
    | messages.Jog
    | messages.CatchUp
    | messages.GetSubject
    | messages.GetScans
    | messages.GetSetup
    | messages.GetPoints
    | messages.GetResults
    | messages.GetProtocol
)
_NOTHING = msgspec.Raw(msgspec.msgpack.encode(None))
_decode_request = msgspec.msgpack.Decoder(Request).decode
_decode_command = msgspec.msgpack.Decoder(Command).decode

log = logging.getLogger(__name__)


class Server:
    """Requests are carried out in order by one thread. Another only listens, so Stop never waits its turn."""

    def __init__(
        self, bench: Bench, file: Path | None = None, claim_file: Callable[[Path], None] = lambda file: None
    ) -> None:
        self.quit = Event()
        self._engine = Engine(bench)
        self._desk = SetupDesk(self._engine, file, claim_file)
        self._sockets = Sockets()
        self._needed_at = time.monotonic()
        self.address = self._sockets.address
        self._campaigns: dict[str, Campaign] = {}
        self._replies: OrderedDict[str, Reply] = OrderedDict()

    def open_campaign(self, folder: Path) -> None:
        """Only a folder that is marked as a campaign: a request cannot make the daemon write elsewhere."""
        key = str(existing_campaign(folder))
        if key not in self._campaigns:
            campaign = Campaign(folder, partial(self._sockets.publish, messages.topic(key)))
            self._campaigns[key] = campaign
            self._engine.adopt(campaign)
            announce(campaign.folder, self.address)

    def serve(self, exit_when_idle_s: float | None = None) -> None:
        """Answer requests until `quit` is set, or there has been no job and no request for so long."""
        commands, handshakes = self._sockets.commands, self._sockets.handshakes
        answers: deque[list[bytes]] = deque()
        # A ZeroMQ socket is for one thread, so the worker rings for this one.
        bell, rung = socket.socketpair()
        poller = zmq.Poller()
        for source in (commands, handshakes, rung.fileno()):
            poller.register(source, zmq.POLLIN)

        def answer(sender: bytes, key: bytes, frames: list[bytes], braked: list[Job]) -> None:
            reply, frame = self._answer(key, frames, braked)
            answers.append([sender, msgspec.msgpack.encode(reply), frame])
            self._needed_at = time.monotonic()
            bell.send(b"!")

        with bell, rung, ThreadPoolExecutor(1) as worker:
            checked_at = -_WATCHDOG_S
            while not self.quit.is_set():
                ready = dict(poller.poll(_POLL_MS))
                if handshakes in ready:
                    self._sockets.admit()
                if commands in ready:
                    sender, key, frames = self._sockets.receive()
                    worker.submit(answer, sender, key, frames, self._brake(key, frames))
                if rung.fileno() in ready:
                    rung.recv(4096)
                    while answers:
                        commands.send_multipart(answers.popleft())
                if time.monotonic() - checked_at > min(_WATCHDOG_S, exit_when_idle_s or _WATCHDOG_S):
                    checked_at = time.monotonic()
                    self._sockets.follow_pairings(list(self._campaigns))
                    worker.submit(self._check_in, exit_when_idle_s)
        while answers:
            commands.send_multipart(answers.popleft())

    def _check_in(self, exit_when_idle_s: float | None) -> None:
        """Reached only if the listener, the worker and the engine's lock are all alive."""
        if self._engine.is_busy:
            self._needed_at = time.monotonic()
        elif exit_when_idle_s is not None and time.monotonic() - self._needed_at > exit_when_idle_s:
            self.quit.set()
        notify("WATCHDOG=1")

    def _brake(self, key: bytes, frames: list[bytes]) -> list[Job]:
        """The urgent half of a request to stop. The worker does the bookkeeping when its turn comes."""
        with suppress(IndexError, ValueError, msgspec.DecodeError, RefusedError):
            request = _decode_request(frames[0])
            if len(request.command) <= _LONGEST_STOP_BYTES and request.id not in self._replies:
                match self._permitted(key, request):
                    case messages.StopMotion():
                        return self._engine.brake()
                    case messages.Stop(job=job):
                        return self._engine.brake(self._campaigns.get(request.campaign), job)
                    case messages.EndJog(id=jog):
                        self._engine.manual.end_jog(jog)
        return []

    def close(self) -> None:
        self._engine.shut_down()
        self._sockets.close()
        for campaign in self._campaigns.values():
            campaign.close()

    def _answer(self, key: bytes, frames: list[bytes], braked: list[Job]) -> tuple[Reply, bytes]:
        try:
            header, frame = frames
            request = _decode_request(header)
        except (ValueError, msgspec.DecodeError):
            return Reply("", "the request is malformed", _NOTHING), b""
        if request.id in self._replies:
            return self._replies[request.id], b""
        try:
            command = self._permitted(key, request)
            body = self._carry_out(request.campaign, command, frame, braked)
        except RebarlabError as error:
            return Reply(request.id, str(error), _NOTHING), b""
        except Exception as error:  # no request may bring down a daemon with a scan under way
            log.exception("a request failed")
            return Reply(request.id, f"the daemon failed ({error!r}): see its log", _NOTHING), b""
        if isinstance(body, bytes):
            return Reply(request.id, None, _NOTHING), body
        reply = Reply(request.id, None, msgspec.Raw(msgspec.msgpack.encode(body)))
        if not isinstance(command, _READS):
            self._replies[request.id] = reply
            if len(self._replies) > _REMEMBERED_REPLIES:
                self._replies.popitem(last=False)
        return reply, b""

    def _permitted(self, key: bytes, request: Request) -> Command:
        command = _checked_command(request)
        self._sockets.access.check(key, request.campaign, command)
        return command

    def _carry_out(self, folder: str, command: Command, frame: bytes, braked: list[Job]) -> object:
        if isinstance(command, messages.OpenCampaign):
            self.open_campaign(Path(folder))
        if folder not in self._campaigns:
            raise RefusedError(f"the daemon has not got {folder} open: was the folder moved or copied?")
        campaign, engine = self._campaigns[folder], self._engine
        match command:
            case messages.GetStatus():
                return Status(
                    __version__, os.getpid(), engine.bench, engine.active_jobs(), self._sockets.problems
                )
            case messages.Shutdown():
                self.quit.set()
            case messages.Submit():
                return engine.submit(campaign, command)
            case messages.Reorder():
                engine.reorder(campaign, command.job, command.before)
            case messages.Pause():
                engine.pause(campaign, command.job)
            case messages.Resume():
                engine.resume(campaign, command.job)
            case messages.Answer():
                engine.answer(campaign, command.job, command.number)
            case messages.Stop() if not braked:
                engine.stop(campaign, command.job)
            case messages.StopMotion():
                return engine.stop_motion() or braked
            case messages.GetBench():
                return self._desk.state(is_live=command.is_live)
            case messages.SaveBench():
                return self._desk.save(command.document)
            case messages.GetPorts():
                return self._desk.ports()
            case messages.AskPort():
                self._desk.ask_port(command.port)
            case messages.Home():
                engine.home()
            case messages.Jog():
                return engine.jog(command)
            case messages.CatchUp():
                return self._with_live_progress(folder, campaign.changes_since(command.since))
            case messages.GetSubject():
                return campaign.subject(command.name)
            case messages.GetScans():
                return campaign.scans(command.subject)
            case messages.GetSetup():
                return campaign.setup(command.scan)
            case messages.GetPoints():
                return campaign.point_bytes(command.scan, command.first)
            case messages.GetResults():
                return campaign.results(command.subject, command.scan)
            case messages.SaveSubject():
                campaign.save_subject(command.subject)
            case messages.AddScan():
                points = np.frombuffer(frame, command.setup.layout.dtype)
                return campaign.add_scan(Scan(command.info, command.setup, points))
            case messages.AddResult():
                campaign.add_result(command.result)
            case messages.Review():
                campaign.review(command.scan, command.remark, command.subject)
            case messages.AddPhoto():
                return campaign.add_photo(frame)
            case messages.GetProtocol():
                return campaign.order(command.job).protocol
            case messages.GetPhoto():
                return campaign.photo(command.photo)
        return None

    def _with_live_progress(self, folder: str, missed: messages.Changes) -> messages.Changes:
        """A job's stored record is not rewritten for every point, nor at all while the disk takes nothing."""
        live = {
            active.job.id: active.job for active in self._engine.active_jobs() if active.campaign == folder
        }
        for index, change in enumerate(missed.changes):
            if isinstance(change, messages.JobChanged) and change.job.id in live:
                job = msgspec.structs.replace(change.job, progress=live[change.job.id].progress)
                missed.changes[index] = messages.JobChanged(change.revision, job)
        missed.changes.extend(
            messages.JobChanged(missed.revision, job) for job in self._engine.unstored(folder)
        )
        return missed


def _checked_command(request: Request) -> Command:
    if request.version != messages.VERSION:
        raise RefusedError(f"the daemon is rebarlab {__version__}, and this is another release: restart it")
    try:
        command: Command = _decode_command(request.command)
    except msgspec.DecodeError as error:
        raise RefusedError(f"the request is not valid: {error}") from error
    # A late Stop is still worth obeying. A late Start would surprise someone who was told that it failed.
    stops = isinstance(command, messages.Stop | messages.StopMotion | messages.EndJog)
    if datetime.now(UTC) > request.deadline and not stops:
        raise RefusedError("the request arrived after its deadline, or the two computers' clocks differ")
    return command
