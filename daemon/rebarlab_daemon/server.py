"""The daemon's main loop: requests in, replies out."""

import logging
import os
import time
from collections import OrderedDict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event

import msgspec
import numpy as np

from rebarlab import messages
from rebarlab.address import announce
from rebarlab.errors import RebarlabError, RefusedError
from rebarlab.folders import existing_campaign
from rebarlab.messages import Command, Reply, Request, Status
from rebarlab.scan import Scan
from rebarlab.version import __version__
from rebarlab_daemon.bench import Bench
from rebarlab_daemon.campaign import Campaign
from rebarlab_daemon.engine import Engine
from rebarlab_daemon.sockets import Sockets

_POLL_MS = 100
_REMEMBERED_REPLIES = 1000
_READS = (
    messages.GetStatus
    | messages.CatchUp
    | messages.GetSubject
    | messages.GetScans
    | messages.GetSetup
    | messages.GetPoints
    | messages.GetResults
)
_NOTHING = msgspec.Raw(msgspec.msgpack.encode(None))
_decode_request = msgspec.msgpack.Decoder(Request).decode
_decode_command = msgspec.msgpack.Decoder(Command).decode

log = logging.getLogger(__name__)


class Server:
    def __init__(self, bench: Bench) -> None:
        self.quit = Event()
        self._engine = Engine(bench)
        self._sockets = Sockets()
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
        socket = self._sockets.commands
        needed_at = time.monotonic()
        while not self.quit.is_set():
            if socket.poll(_POLL_MS):
                sender, *frames = socket.recv_multipart()
                reply, frame = self._answer(frames)
                socket.send_multipart([sender, msgspec.msgpack.encode(reply), frame])
            elif exit_when_idle_s is not None and not self._engine.is_busy:
                if time.monotonic() - needed_at > exit_when_idle_s:
                    return
                continue
            needed_at = time.monotonic()

    def close(self) -> None:
        self._engine.shut_down()
        self._sockets.close()
        for campaign in self._campaigns.values():
            campaign.close()

    def _answer(self, frames: list[bytes]) -> tuple[Reply, bytes]:
        try:
            header, frame = frames
            request = _decode_request(header)
        except (ValueError, msgspec.DecodeError):
            return Reply("", "the request is malformed", _NOTHING), b""
        if request.id in self._replies:
            return self._replies[request.id], b""
        try:
            command = _checked_command(request)
            body = self._carry_out(request.campaign, command, frame)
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

    def _carry_out(self, folder: str, command: Command, frame: bytes) -> object:
        if isinstance(command, messages.OpenCampaign):
            self.open_campaign(Path(folder))
        if folder not in self._campaigns:
            raise RefusedError(f"the daemon has not got {folder} open: was the folder moved or copied?")
        campaign, engine = self._campaigns[folder], self._engine
        match command:
            case messages.GetStatus():
                return Status(__version__, os.getpid(), engine.bench, engine.active_jobs())
            case messages.Shutdown():
                self.quit.set()
            case messages.Submit():
                return engine.submit(campaign, command.protocol, command.subject, command.circumstances)
            case messages.Reorder():
                engine.reorder(campaign, command.job, command.before)
            case messages.Pause():
                engine.pause(campaign, command.job)
            case messages.Resume():
                engine.resume(campaign, command.job)
            case messages.Answer():
                engine.answer(campaign, command.job)
            case messages.Stop():
                engine.stop(campaign, command.job)
            case messages.StopMotion():
                return engine.stop_motion()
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
        """A job's stored record is not rewritten for every point."""
        live = {
            active.job.id: active.job for active in self._engine.active_jobs() if active.campaign == folder
        }
        for index, change in enumerate(missed.changes):
            if isinstance(change, messages.JobChanged) and change.job.id in live:
                job = msgspec.structs.replace(change.job, progress=live[change.job.id].progress)
                missed.changes[index] = messages.JobChanged(change.revision, job)
        return missed


def _checked_command(request: Request) -> Command:
    if request.version != messages.VERSION:
        raise RefusedError(f"the daemon is rebarlab {__version__}, and this is another release: restart it")
    try:
        command: Command = _decode_command(request.command)
    except msgspec.DecodeError as error:
        raise RefusedError(f"the request is not valid: {error}") from error
    # A late Stop is still worth obeying. A late Start would surprise someone who was told that it failed.
    if datetime.now(UTC) > request.deadline and not isinstance(command, messages.Stop | messages.StopMotion):
        raise RefusedError("the request arrived after its deadline")
    return command
