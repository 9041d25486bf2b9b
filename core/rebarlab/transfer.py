"""Moving scans into and out of campaigns and scan sets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import structs

from rebarlab.archive import Archive
from rebarlab.errors import InputError
from rebarlab.nexus import write_scan_set
from rebarlab.readers import read_parts
from rebarlab.readers.scan_set import EntryRecord
from rebarlab.result import Result
from rebarlab.scan import ScanInfo, ScanState
from rebarlab.store import Source, Store, point_chunks
from rebarlab.subject import Subject

BATCH_BYTES = 100 * 2**20

OnProgress = Callable[[int, int], None]


def export_scans(
    store: Source,
    path: str | Path,
    scans: Sequence[ScanInfo] | None = None,
    progress: OnProgress | None = None,
) -> int:
    """Write the campaign's scans, or those given, as one scan set. Returns how many."""
    scans = store.scans() if scans is None else scans
    if not scans:
        raise InputError("there are no scans to export yet")
    path = Path(path)
    _check_folder(path)
    described: set[str] = set()
    with write_scan_set(path) as writer:
        for done, info in enumerate(scans, start=1):
            subject, results = None, store.results(info.subject, info.id)
            results = [structs.replace(one, subject=info.subject) for one in results]  # it may have moved
            if info.subject not in described:
                described.add(info.subject)
                subject = store.subject(info.subject)
                results += store.results(info.subject, None)
            if info.state is ScanState.RUNNING:  # whatever the scan goes on to do, this copy is cut short
                info = structs.replace(info, state=ScanState.INTERRUPTED)
            setup = store.setup(info.id)
            record = EntryRecord(info, setup, subject, tuple(results))
            photos = map(store.photo, subject.photos if subject else ())
            writer.add(record, point_chunks(store, info, setup.layout), info.points, photos)
            if progress is not None:
                progress(done, len(scans))
    return len(scans)


def save_archive(archive: Archive, path: Path) -> None:
    """Write scans that are in memory as one scan set."""
    save_batches([archive], path)


def save_batches(batches: Iterable[Archive], path: Path) -> int:
    """Returns the number of scans. Only one batch need be in memory at a time."""
    _check_folder(path)
    written: set[str] = set()
    subjects: dict[str, Subject] = {}
    photos: dict[str, bytes] = {}
    with write_scan_set(path) as writer:
        for archive in batches:
            results: dict[tuple[str, str | None], list[Result]] = {}
            for result in archive.results:
                results.setdefault((result.subject, result.scan), []).append(result)
            unwritten = {name: _merged(subjects.get(name), s) for name, s in archive.subjects.items()}
            subjects, photos = subjects | unwritten, photos | archive.photos
            for scan in archive.scans:
                if scan.info.id not in written:
                    written.add(scan.info.id)
                    name = scan.info.subject
                    own = (*results.get((name, scan.info.id), ()), *results.pop((name, None), ()))
                    record = EntryRecord(scan.info, scan.setup, unwritten.pop(name, None), own)
                    jpegs = [photos[photo] for photo in record.subject.photos] if record.subject else []
                    writer.add(record, [scan.points], len(scan.points), jpegs)
    return len(written)


def read_batches(paths: Iterable[Path], columns: Mapping[str, str] | None = None) -> Iterator[Archive]:
    """The files as one batch, so that a bad one stops all, unless they are too large to hold at once."""
    parts: list[Archive] = []
    size = 0
    for path in paths:
        for part in read_parts(path, columns):
            parts.append(part)
            size += sum(scan.points.nbytes for scan in part.scans)
            if size >= BATCH_BYTES:
                yield merge_archives(parts)
                parts, size = [], 0
    if parts:
        yield merge_archives(parts)


def import_batches(
    store: Store, batches: Iterable[Archive], progress: OnProgress | None = None
) -> tuple[int, int]:
    """How many scans were new, and how many there were."""
    added = total = 0
    for archive in batches:
        added, total = added + import_archive(store, archive, progress), total + len(archive.scans)
    return added, total


def import_archive(store: Store, archive: Archive, progress: OnProgress | None = None) -> int:
    """Add the scans that the campaign lacks, and return how many. Importing a file twice adds nothing."""
    known = {name: store.subject(name) for name in archive.subjects}
    subjects = {name: _merged(known[name], subject) for name, subject in archive.subjects.items()}
    for jpeg in archive.photos.values():
        store.add_photo(jpeg)
    for name, subject in subjects.items():
        if subject != known[name]:
            store.save_subject(subject)
    added: set[str] = set()
    for done, scan in enumerate(archive.scans, start=1):
        # The job that took the scan belongs to another campaign, and cannot go on in this one.
        state = scan.info.state if scan.info.state.is_final else ScanState.STOPPED
        if store.add_scan(structs.replace(scan, info=structs.replace(scan.info, job=None, state=state))):
            added.add(scan.info.id)
        if progress is not None:
            progress(done, len(archive.scans))
    for result in archive.results:
        if result.scan in added or (result.scan is None and known[result.subject] is None):
            store.add_result(result)
    return len(added)


def merge_archives(archives: Iterable[Archive]) -> Archive:
    """Several files as one, with each scan once."""
    merged = Archive({}, [], [])
    scan_ids: set[str] = set()
    for archive in archives:
        for name, subject in archive.subjects.items():
            merged.subjects[name] = _merged(merged.subjects.get(name), subject)
        merged.photos.update(archive.photos)
        merged.scans.extend(scan for scan in archive.scans if scan.info.id not in scan_ids)
        merged.results.extend(result for result in archive.results if result.scan not in scan_ids)
        scan_ids.update(scan.info.id for scan in archive.scans)
    return merged


def _merged(known: Subject | None, new: Subject) -> Subject:
    """Fill the blanks of one record from another. Records that contradict each other are two subjects."""
    if known is None:
        return new
    advice = "rename one of them, or use another campaign"
    if type(known) is not type(new):
        raise InputError(
            f"{new.name} names both a {type(known).__name__} and a {type(new).__name__}: {advice}"
        )
    additions: dict[str, object] = {}
    for field in structs.fields(new):
        ours, theirs = getattr(known, field.name), getattr(new, field.name)
        if field.name == "photos":
            additions["photos"] = tuple(dict.fromkeys(ours + theirs))
        elif ours == field.default:
            additions[field.name] = theirs
        elif theirs not in (ours, field.default) and field.name not in ("notes", "model"):
            raise InputError(f"two records of {new.name} differ in {field.name}: {advice}")
    return structs.replace(known, **additions)


def _check_folder(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: name a file in a folder that exists")
