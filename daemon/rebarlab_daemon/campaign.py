"""Writing a campaign. Every change is committed first, and announced only then."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from msgspec import Struct, structs
from msgspec.json import decode, encode

from rebarlab.address import claim
from rebarlab.arrays import Points
from rebarlab.atomic import PARTIAL_SUFFIX
from rebarlab.bench_info import BenchInfo
from rebarlab.digest import digest
from rebarlab.errors import RefusedError
from rebarlab.folders import existing_campaign
from rebarlab.job import Job, Progress
from rebarlab.messages import Change, Changes, JobChanged, PointsAdded, ResultAdded, ScanChanged, SubjectSaved
from rebarlab.nexus import write_scan_set
from rebarlab.protocols import Protocol
from rebarlab.readers.scan_set import EntryRecord
from rebarlab.result import Result
from rebarlab.scan import Circumstances, Remark, Scan, ScanInfo, ScanState, Setup
from rebarlab.subject import Subject
from rebarlab_daemon.journal import LAST_REVISION, SCAN_FOLDER
from rebarlab_daemon.reader import CampaignReader, checksum, numbered_files

SEGMENT_BYTES = 8 * 2**20
MAX_PHOTO_BYTES = 8 * 2**20

Announce = Callable[[Change, bytes], None]


class Order(Struct, frozen=True):
    """What a job was asked to do, and on which bench. It expands to the same plan every time."""

    protocol: Protocol
    subject: Subject
    bench: BenchInfo
    circumstances: Circumstances = Circumstances()


@dataclass
class OpenScan:
    """A scan that is being taken. `info.points` is what has been committed."""

    number: int
    info: ScanInfo
    setup: Setup
    sealed_points: int


class Campaign(CampaignReader):
    """A `Store`, and the only writer of its folder until it is closed."""

    def __init__(
        self,
        folder: Path,
        announce: Announce = lambda change, frame: None,
        segment_bytes: int = SEGMENT_BYTES,
    ) -> None:
        with ExitStack() as opening:
            opening.enter_context(claim(existing_campaign(folder), f"the campaign {folder}"))
            super().__init__(folder, writable=True)
            self._announce = announce
            self._segment_bytes = segment_bytes
            opening.callback(self._journal.close)
            self._revision = self._rows(LAST_REVISION)[0][0]
            (self.folder / SCAN_FOLDER).mkdir(exist_ok=True)
            # A journal from an older backup must not lead new scans to overwrite the files of later ones.
            self._last_on_disk = max((number for number, _, _ in numbered_files(self.folder)), default=0)
            for leftover in (self.folder / SCAN_FOLDER).glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            for info in self._scans_where("NOT is_final"):
                self.set_state(self.reopen_scan(info), ScanState.INTERRUPTED)
            self._claim = opening.pop_all()

    def close(self) -> None:
        super().close()
        self._claim.close()

    def changes_since(self, since: int) -> Changes:
        """Jobs come last, so that whoever sees a job end has already seen its scans."""
        with self._lock:
            now = self._revision
            if since == now:
                return Changes(now, [])
            subjects = self._rows("SELECT record FROM subjects WHERE revision > ? ORDER BY rowid", since)
            unfinished = "number IN (SELECT number FROM scans WHERE NOT is_final)"
            scans = self._scans_where(f"revision > ? OR {unfinished}", since)
            results = self._rows("SELECT summary FROM results WHERE revision > ? ORDER BY revision", since)
            jobs = self._rows("SELECT record FROM jobs WHERE revision > ? ORDER BY id", since)
        changes: list[Change] = [SubjectSaved(now, decode(record, type=Subject)) for (record,) in subjects]
        changes += (ScanChanged(now, info) for info in scans)
        changes += (decode(summary, type=ResultAdded) for (summary,) in results)
        changes += (JobChanged(now, decode(record, type=Job)) for (record,) in jobs)
        return Changes(now, changes)

    def save_subject(self, subject: Subject) -> None:
        with self._lock:
            known = self.subject(subject.name)
            if known == subject:
                return
            if known is not None and type(known) is not type(subject):
                raise RefusedError(f"{subject.name} is a {type(known).__name__.lower()}: choose another name")
            with self._commit(SubjectSaved(self._revision + 1, subject)) as revision:
                self._rows(
                    "INSERT INTO subjects VALUES (?1, ?2, ?3) "
                    "ON CONFLICT (name) DO UPDATE SET revision = ?2, record = ?3",
                    *(subject.name, revision, encode(subject)),
                )

    def add_job(self, job: Job, order: Order) -> Job:
        """Store `job` under the next free id."""
        with self._lock:
            job = structs.replace(job, id=self._rows("SELECT ifnull(max(id), 0) + 1 FROM jobs")[0][0])
            with self._commit(JobChanged(self._revision + 1, job)) as revision:
                self._rows(
                    "INSERT INTO jobs VALUES (?, ?, ?, ?)", job.id, revision, encode(job), encode(order)
                )
        return job

    def order(self, job: int) -> Order:
        return decode(self._rows('SELECT "order" FROM jobs WHERE id = ?', job)[0][0], type=Order)

    def update_job(self, job: Job) -> None:
        with self._lock, self._commit(JobChanged(self._revision + 1, job)) as revision:
            self._rows("UPDATE jobs SET revision = ?, record = ? WHERE id = ?", revision, encode(job), job.id)

    def begin_scan(self, info: ScanInfo, setup: Setup) -> OpenScan:
        with self._lock, self._commit(ScanChanged(self._revision + 1, info)) as revision:
            number = self._next_scan_number()
            self._insert_scan(number, info, setup, revision)
        return OpenScan(number, info, setup, sealed_points=0)

    def reopen_scan(self, info: ScanInfo) -> OpenScan:
        number = self._scan_field("number", info.id)
        sealed = self._rows("SELECT ifnull(sum(count), 0) FROM segments WHERE scan = ?", number)[0][0]
        return OpenScan(number, info, self.setup(info.id), sealed)

    def append_points(self, scan: OpenScan, points: Points, progress: Progress) -> None:
        assert scan.info.job is not None
        first, data = scan.info.points, points.tobytes()
        with self._lock:
            change = PointsAdded(self._revision + 1, scan.info.id, first, scan.info.job, progress)
            with self._commit(change, data) as revision:
                row = revision, scan.number, first, len(points), data
                self._rows("INSERT INTO points VALUES (?, ?, ?, ?, ?)", *row)
        scan.info = structs.replace(scan.info, points=first + len(points))
        is_last = scan.info.points == scan.info.planned_points  # then it is sealed with its final record
        if (scan.info.points - scan.sealed_points) * points.itemsize >= self._segment_bytes and not is_last:
            self._seal(scan, scan.info)

    def set_state(self, scan: OpenScan, state: ScanState) -> None:
        """A final state moves the scan's last points from the journal into its file."""
        if state.is_final:
            self._seal(scan, structs.replace(scan.info, state=state, ended=datetime.now(UTC)))
        elif state is not scan.info.state:
            info = structs.replace(scan.info, state=state)
            with self._lock, self._commit(ScanChanged(self._revision + 1, info)) as revision:
                self._update_scan(info, revision)
            scan.info = info

    def add_scan(self, scan: Scan) -> bool:
        info = scan.info
        if not info.state.is_final or info.job is not None or info.points != len(scan.points):
            raise RefusedError(f"scan {info.id} is unfinished or belongs to a job, so it cannot be added")
        with self._lock:
            if self._rows("SELECT 1 FROM scans WHERE id = ?", info.id):
                return False
            number = self._next_scan_number()
            segment = self._write_segment(number, info, scan.setup, 0, scan.points)
            with self._commit(ScanChanged(self._revision + 1, info)) as revision:
                self._insert_scan(number, info, scan.setup, revision)
                self._insert_segment(segment)
        return True

    def add_result(self, result: Result) -> None:
        """Put `result` in force. Earlier results stay, and one that is there already is not doubled."""
        with self._lock:
            if self.subject(result.subject) is None or (
                result.scan is not None and self._scan_field("subject", result.scan) != result.subject
            ):
                raise RefusedError(f"the campaign has no such scan of {result.subject}")
            query = "SELECT id FROM results WHERE subject = ? AND scan IS ? ORDER BY revision DESC LIMIT 1"
            if self._rows(query, result.subject, result.scan) == [(result.id,)]:
                return
            change = ResultAdded(
                self._revision + 1,
                result.id,
                result.subject,
                result.scan,
                result.values,
                result.flags,
                result.verdict,
                result.finding_counts,
            )
            with self._commit(change) as revision:
                self._rows(
                    "INSERT INTO results VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
                    "ON CONFLICT (id) DO UPDATE SET revision = ?1",
                    *(revision, result.id, result.subject, result.scan, encode(change), encode(result)),
                )

    def add_photo(self, jpeg: bytes) -> str:
        if not 0 < len(jpeg) <= MAX_PHOTO_BYTES:
            raise RefusedError(f"a photo is empty, or over the limit of {MAX_PHOTO_BYTES // 2**20} MB")
        photo = digest(jpeg)
        self._rows("INSERT OR IGNORE INTO photos VALUES (?, ?)", photo, jpeg)
        return photo

    def review(self, scan: str, remark: Remark, subject: str | None) -> None:
        """Only the catalogue changes. The scan's file stays as it was sealed."""
        with self._lock:
            info = decode(self._scan_field("info", scan), type=ScanInfo)
            if not info.state.is_final:
                raise RefusedError(f"{info.subject}, {info.label} is unfinished: let it end, or stop its job")
            if remark.kind == "rejected" and not remark.text.strip():
                raise RefusedError("say why the scan is rejected")
            if subject is not None:
                if type(self.subject(subject)) is not type(self.subject(info.subject)):
                    raise RefusedError(f"the campaign has no {subject} of the same kind as {info.subject}")
                text = f"from {info.subject} to {subject}: {remark.text}".removesuffix(": ")
                remark = structs.replace(remark, kind="moved", text=text[:10_000])
            info = structs.replace(info, subject=subject or info.subject, trail=(*info.trail, remark))
            with self._commit(ScanChanged(self._revision + 1, info)) as revision:
                self._update_scan(info, revision)
                self._rows("UPDATE results SET subject = ? WHERE scan = ?", info.subject, scan)

    def _seal(self, scan: OpenScan, info: ScanInfo) -> None:
        """File first, commit second: a crash in between leaves the points in the journal."""
        data = self._journal_bytes(scan.number, scan.sealed_points)
        points = np.frombuffer(data, scan.setup.layout.dtype)
        segment = self._write_segment(scan.number, info, scan.setup, scan.sealed_points, points)
        with self._lock, self._commit(ScanChanged(self._revision + 1, info)) as revision:
            self._insert_segment(segment)
            self._rows("DELETE FROM points WHERE scan = ?", scan.number)
            self._update_scan(info, revision)
        scan.info, scan.sealed_points = info, info.points

    def _write_segment(
        self, number: int, info: ScanInfo, setup: Setup, first: int, points: Points
    ) -> tuple[int, int, int, str] | None:
        subject = self.subject(info.subject)
        if subject is None:
            raise RefusedError(f"the campaign has no record of {info.subject}")
        if not len(points):
            return None
        path = self.segment_path(number, first)
        try:
            with write_scan_set(path) as writer:
                writer.add(EntryRecord(info, setup, subject, first_point=first), [points], len(points))
            return number, first, len(points), checksum(path)
        except (OSError, RuntimeError) as error:  # HDF5 reports a full disk as either
            raise self._unusable(error) from error

    def _insert_segment(self, segment: tuple[int, int, int, str] | None) -> None:
        if segment is not None:
            self._rows("INSERT INTO segments VALUES (?, ?, ?, ?)", *segment)

    def _next_scan_number(self) -> int:
        return max(int(self._rows("SELECT ifnull(max(number), 0) FROM scans")[0][0]), self._last_on_disk) + 1

    def _insert_scan(self, number: int, info: ScanInfo, setup: Setup, revision: int) -> None:
        row = (
            number,
            info.id,
            info.subject,
            info.job,
            info.state.is_final,
            revision,
            encode(info),
            encode(setup),
        )
        self._rows("INSERT INTO scans VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def _update_scan(self, info: ScanInfo, revision: int) -> None:
        query = "UPDATE scans SET subject = ?, is_final = ?, revision = ?, info = ? WHERE id = ?"
        self._rows(query, info.subject, info.state.is_final, revision, encode(info), info.id)

    @contextmanager
    def _commit(self, change: Change, frame: bytes = b"") -> Iterator[int]:
        """One transaction, announced once it is on disk. The caller holds the lock, which keeps the order."""
        self._rows("BEGIN IMMEDIATE")
        try:
            yield change.revision
            self._rows("COMMIT")
        except BaseException:
            self._journal.rollback()
            raise
        self._revision = change.revision
        self._announce(change, frame)


def new_scan_id() -> str:
    return uuid.uuid4().hex[:16]
