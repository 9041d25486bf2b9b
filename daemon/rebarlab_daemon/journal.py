"""A campaign's SQLite database: its schema, and transactions that are durable when they return."""

import sqlite3
from pathlib import Path

from rebarlab.errors import InputError, require_known_format

FORMAT = 1
FILE_NAME = "journal.sqlite"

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


def open_journal(folder: Path, *, writable: bool) -> sqlite3.Connection:
    """The connection is in autocommit mode, and may be shared by threads that take turns."""
    path = folder / FILE_NAME
    if not writable and not path.exists():
        raise InputError(f"the campaign {folder} holds nothing yet")
    try:
        journal = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=10)
        version = journal.execute("PRAGMA user_version").fetchone()[0]
        require_known_format(version, FORMAT, path)
        if writable:
            journal.execute("PRAGMA journal_mode = WAL")
            journal.execute("PRAGMA synchronous = FULL")
            journal.execute("PRAGMA foreign_keys = ON")
            if version == 0:
                journal.executescript(_SCHEMA)
        else:
            journal.execute("PRAGMA query_only = ON")
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be opened ({error}): check its disk and permissions") from error
    return journal


def last_revision(journal: sqlite3.Connection) -> int:
    tables = ("subjects", "jobs", "scans", "points", "results")
    return max(int(journal.execute(f"SELECT max(revision) FROM {t}").fetchone()[0] or 0) for t in tables)
