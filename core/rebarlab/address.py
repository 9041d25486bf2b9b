"""How a daemon claims a campaign or a bench, and how clients find it there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from rebarlab.atomic import write_atomically
from rebarlab.digest import digest
from rebarlab.errors import RefusedError
from rebarlab.folders import home

HOST = "127.0.0.1"
_ADDRESS = "daemon.json"
_LOCK = "writer.lock"
# A client that looks for the daemon holds the lock for an instant, so a claim must be a little patient.
_CLAIM_TIMEOUT_S = 1.0


class Address(msgspec.Struct, frozen=True):
    pid: int
    command_port: int
    event_port: int


def bench_folder(bench_file: Path) -> Path:
    """Where the daemon that drives this bench is announced."""
    folder = home() / "benches" / digest(str(bench_file.resolve()))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def claim(folder: Path, what: str) -> Iterator[None]:
    """Be the only writer of `folder`. The system lets go of the lock if this process is killed."""
    lock = FileLock(folder / _LOCK, timeout=_CLAIM_TIMEOUT_S, thread_local=False)
    try:
        lock.acquire()
    except Timeout as error:
        address = _read(folder)
        holder = f"the daemon with process id {address.pid}" if address else "another rebarlab command"
        raise RefusedError(f"{what} is in use by {holder}: use that one, or end it first") from error
    try:
        (folder / _ADDRESS).unlink(missing_ok=True)
        yield
    finally:
        (folder / _ADDRESS).unlink(missing_ok=True)
        lock.release()


def announce(folder: Path, address: Address) -> None:
    write_atomically(folder / _ADDRESS, msgspec.json.encode(address))


def find_daemon(folder: Path) -> Address | None:
    """The address of the daemon that has claimed `folder`, or None if there is none alive."""
    address = _read(folder)
    if address is None:
        return None
    try:
        with FileLock(folder / _LOCK, timeout=0):
            # Left by a daemon that was killed. Gone, it cannot mislead a client that meets our own lock.
            (folder / _ADDRESS).unlink(missing_ok=True)
    except Timeout:
        return address
    return None


def _read(folder: Path) -> Address | None:
    try:
        return msgspec.json.decode((folder / _ADDRESS).read_bytes(), type=Address)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
