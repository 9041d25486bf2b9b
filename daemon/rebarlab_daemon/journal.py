"""A campaign's SQLite database: its schema, and transactions that are durable when they return."""

import sqlite3
from pathlib import Path

from rebarlab.atomic import atomic_path
from rebarlab.errors import InputError, require_known_format
from rebarlab.folders import is_remote

FORMAT = 1
FILE_NAME = "journal.sqlite"
SCAN_FOLDER = "scans"

# `revision` is the number of the campaign's change that last touched a row. Records are JSON.
_SCHEMA = f"""
BEGIN;
CREATE TABLE subjects (name TEXT PRIMARY KEY, revision INTEGER NOT NULL, record BLOB NOT NULL);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    record BLOB NOT NULL,
    "order" BLOB NOT NULL
);
CREATE TABLE scans (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL REFERENCES subjects,
    job INTEGER REFERENCES jobs,
    is_final INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    info BLOB NOT NULL,
    setup BLOB NOT NULL
);
CREATE INDEX scans_of_subject ON scans (subject);
CREATE INDEX scans_of_job ON scans (job);
CREATE INDEX scans_by_revision ON scans (revision);
CREATE INDEX unfinished_scans ON scans (number) WHERE NOT is_final;
-- Points that are not yet in a file. Rows are numbered by revision, so a commit only ever appends.
CREATE TABLE points (
    revision INTEGER PRIMARY KEY,
    scan INTEGER NOT NULL REFERENCES scans,
    first INTEGER NOT NULL,
    count INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE TABLE segments (
    scan INTEGER NOT NULL REFERENCES scans,
    first INTEGER NOT NULL,
    count INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (scan, first)
);
CREATE TABLE results (
    revision INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL REFERENCES subjects,
    scan TEXT REFERENCES scans (id),
    summary BLOB NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX results_of_scan ON results (subject, scan);
CREATE TABLE photos (id TEXT PRIMARY KEY, jpeg BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_REVISED = ("subjects", "jobs", "scans", "points", "results")
LAST_REVISION = f"SELECT max({', '.join(f'(SELECT ifnull(max(revision), 0) FROM {t})' for t in _REVISED)})"


def open_journal(folder: Path, *, writable: bool) -> sqlite3.Connection:
    """The connection is in autocommit mode, and may be shared by threads that take turns."""
    path = folder / FILE_NAME
    if is_remote(folder):
        raise InputError(f"{folder} stands for a campaign on another computer: do this on that one")
    if not path.exists() or not path.stat().st_size:
        if any((folder / SCAN_FOLDER).glob("*.h5")):
            raise InputError(
                f"{path} is missing: copy it back from a backup, or run `rebarlab verify --rebuild`"
            )
        if not writable:
            raise InputError(f"the campaign {folder} holds nothing yet")
        with atomic_path(path) as scratch:
            create_journal(scratch).close()
    journal = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=10)
    try:
        require_known_format(journal.execute("PRAGMA user_version").fetchone()[0], FORMAT, path)
        for pragma in ("synchronous = FULL", "foreign_keys = ON") if writable else ("query_only = ON",):
            journal.execute(f"PRAGMA {pragma}")
    except BaseException:
        journal.close()
        raise
    return journal


def create_journal(path: Path) -> sqlite3.Connection:
    journal = sqlite3.connect(path, isolation_level=None)
    journal.executescript(_SCHEMA)
    journal.execute("PRAGMA journal_mode = WAL")
    return journal
