"""Checking a campaign's files, backing them up, and rebuilding a lost catalogue from the scan files."""

import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import DecodeError, structs
from msgspec.json import decode, encode

from rebarlab.address import claim
from rebarlab.atomic import atomic_path
from rebarlab.errors import InputError, RebarlabError
from rebarlab.folders import CAMPAIGN_MARKER, MODELS, existing_campaign
from rebarlab.job import Job, JobState
from rebarlab.readers.scan_set import read_record
from rebarlab.scan import ScanInfo, ScanState
from rebarlab.subject import Subject
from rebarlab.transfer import OnProgress
from rebarlab_daemon.journal import FILE_NAME, SCAN_FOLDER, create_journal, open_journal
from rebarlab_daemon.reader import checksum, numbered_files, segment_name

_RESTORE = "copy it back from a backup"


def verify(campaign: Path, progress: OnProgress) -> tuple[int, list[str]]:
    """The number of scan files checked, and what is wrong. It may run beside a daemon."""
    folder = existing_campaign(campaign)
    present = {path.name for _, _, path in numbered_files(folder)}  # before the catalogue, which only grows
    try:
        with closing(open_journal(folder, writable=False)) as journal:
            journal.execute("BEGIN")
            if (damage := journal.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(damage)
            segments = journal.execute(
                "SELECT scan, first, count, sha256 FROM segments ORDER BY 1, 2"
            ).fetchall()
            scans = {
                n: decode(info, type=ScanInfo)
                for n, info in journal.execute("SELECT number, info FROM scans")
            }
    except (sqlite3.Error, DecodeError) as error:
        return 0, [f"{FILE_NAME} is damaged ({error}): {_RESTORE}, or run `rebarlab verify --rebuild`"]
    problems, sealed = [], defaultdict[int, int](int)
    for done, (number, first, count, expected) in enumerate(segments, start=1):
        path, info = folder / SCAN_FOLDER / segment_name(number, first), scans[number]
        present.discard(path.name)
        sealed[number] += count
        if not path.is_file() or checksum(path) != expected:
            fate = "has been changed" if path.is_file() else "is missing"
            problems.append(f"{SCAN_FOLDER}/{path.name} ({info.subject}, {info.label}) {fate}: {_RESTORE}")
        progress(done, len(segments))
    for number, info in scans.items():
        if info.state.is_final and sealed[number] != info.points:
            problems.append(f"{info.subject}, {info.label} has {sealed[number]} of its {info.points} points")
    for number, _, path in numbered_files(folder):
        # A crash may leave a file whose commit never came. Its points are then still in the journal.
        if (
            path.name in present
            and number not in scans
            and read_record(path).info.id not in {i.id for i in scans.values()}
        ):
            problems.append(f"{SCAN_FOLDER}/{path.name} is not in the catalogue: `rebarlab import` adds it")
    return len(segments), problems


def back_up(campaign: Path, target: Path, progress: OnProgress) -> int:
    """Copy the campaign as it is at one instant, beside a running daemon too. Returns the number of scans."""
    folder = existing_campaign(campaign)
    if target.exists() or not target.parent.is_dir():
        raise InputError(f"{target} cannot be made: name a new folder within one that exists")
    with atomic_path(target) as copy:
        (copy / SCAN_FOLDER).mkdir(parents=True)
        with (
            closing(open_journal(folder, writable=False)) as journal,
            closing(sqlite3.connect(copy / FILE_NAME)) as saved,
        ):
            journal.backup(saved)
            _pause_jobs(saved)
            segments = saved.execute("SELECT scan, first FROM segments").fetchall()
            count = int(saved.execute("SELECT count(*) FROM scans").fetchone()[0])
        for done, (number, first) in enumerate(segments, start=1):
            name = Path(SCAN_FOLDER, segment_name(number, first))
            if (folder / name).is_file():  # one that is lost must not keep the rest from being saved
                shutil.copyfile(folder / name, copy / name)
            progress(done, len(segments))
        for kept in (MODELS, "alerts"):
            if (folder / kept).is_dir():
                shutil.copytree(folder / kept, copy / kept, ignore=shutil.ignore_patterns(".*"))
        shutil.copyfile(folder / CAMPAIGN_MARKER, copy / CAMPAIGN_MARKER)
    return count


def _pause_jobs(journal: sqlite3.Connection) -> None:
    """Opening a backup to look at it must not start its monitoring a second time."""
    with journal:
        for (record,) in journal.execute("SELECT record FROM jobs").fetchall():
            if not (job := decode(record, type=Job)).state.is_final:
                message = "This is a backup. Resume the job only if the campaign itself is lost"
                job = structs.replace(job, state=JobState.PAUSED, message=message, next_at=None)
                journal.execute("UPDATE jobs SET record = ? WHERE id = ?", (encode(job), job.id))


def rebuild(campaign: Path, progress: OnProgress) -> list[str]:
    """Make a new journal from the scan files, and say what became of each doubtful thing."""
    folder = existing_campaign(campaign)
    with claim(folder, f"the campaign {campaign}"):
        old = folder / FILE_NAME
        if _is_sound(folder):
            raise InputError(f"{old} is sound, and holds more than the scan files do: it is not rebuilt")
        subjects = {s.name: s for s in _salvage(old, "SELECT record FROM subjects", Subject)}
        infos = {info.id: info for info in _salvage(old, "SELECT info FROM scans", ScanInfo)}
        with atomic_path(old) as scratch:
            with closing(create_journal(scratch)) as journal:
                journal.execute("BEGIN")
                notes = list(_catalogue_files(folder, journal, subjects, infos, progress))
                for revision, subject in enumerate(subjects.values(), start=1):
                    row = subject.name, revision, encode(structs.replace(subject, photos=()))
                    journal.execute("INSERT INTO subjects VALUES (?, ?, ?)", row)
                count = journal.execute("SELECT count(*) FROM scans").fetchone()[0]
                journal.execute("COMMIT")
            stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
            for part in folder.glob(f"{FILE_NAME}*"):
                notes.append(f"Kept {part.rename(part.with_name(f'damaged-{stamp}-{part.name}'))}")
    lost = "" if infos else " So are reviews, corrected names and changes to the records: enter them again."
    return [
        f"Catalogued {count} scans. Results are worked out again. Jobs and photos are lost.{lost}",
        *notes,
    ]


def _is_sound(folder: Path) -> bool:
    if (folder / FILE_NAME).exists() and (folder / FILE_NAME).stat().st_size:
        with suppress(sqlite3.Error), closing(open_journal(folder, writable=False)) as journal:
            is_whole = journal.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok"
            return is_whole and bool(journal.execute("SELECT count(*) FROM scans").fetchone()[0])
    return False


def _salvage(path: Path, query: str, kind: Any) -> Iterator[Any]:
    """Whatever a damaged journal still gives."""
    if path.exists():
        with suppress(sqlite3.Error, DecodeError), closing(sqlite3.connect(path)) as journal:
            yield from (decode(record, type=kind) for (record,) in journal.execute(query))


def _catalogue_files(
    folder: Path,
    journal: sqlite3.Connection,
    subjects: dict[str, Subject],
    infos: dict[str, ScanInfo],
    progress: OnProgress,
) -> Iterator[str]:
    """Also adds to `subjects` the latest record of each one that it lacks."""
    files, known = defaultdict(list), set(subjects)
    for number, first, path in numbered_files(folder):
        files[number].append((first, path))
    for done, (number, segments) in enumerate(files.items(), start=1):
        last, count = None, 0
        for first, path in segments:
            try:
                record = read_record(path)
                if (
                    first != count
                    or journal.execute("SELECT 1 FROM scans WHERE id = ?", [record.info.id]).fetchone()
                ):
                    raise InputError(f"{path} follows a missing file, or repeats an earlier scan")
            except RebarlabError as error:
                yield f"Left out: {error}"
                break
            row = number, first, record.info.points - first, checksum(path)
            journal.execute("INSERT INTO segments VALUES (?, ?, ?, ?)", row)
            last, count = record, record.info.points
        if last is not None and last.subject is not None:
            if last.subject.name not in known:
                subjects[last.subject.name] = last.subject
            info = last.info
            if (reviewed := infos.get(info.id)) is not None and reviewed.subject in subjects:
                info = structs.replace(info, subject=reviewed.subject, trail=reviewed.trail)
            info = structs.replace(
                info, job=None, state=info.state if info.state.is_final else ScanState.STOPPED
            )
            values = number, info.id, info.subject, number, encode(info), encode(last.setup)
            journal.execute("INSERT INTO scans VALUES (?, ?, ?, NULL, 1, ?, ?, ?)", values)
        progress(done, len(files))
