"""The journal as a SQLite file: its format, who may write to it, and what its failures mean."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from parsearch.journal import locks
from parsearch.journal.volumes import network_volume

APPLICATION_ID = int.from_bytes(b"PSRC")
FORMAT_VERSION = 1

_SCHEMA = (
    "CREATE TABLE sections (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, about TEXT NOT NULL)",
    "CREATE TABLE candidates (id INTEGER PRIMARY KEY, section INTEGER NOT NULL REFERENCES sections, "
    "fingerprint TEXT NOT NULL, params TEXT NOT NULL, UNIQUE (section, fingerprint))",
    "CREATE TABLE results (candidate INTEGER NOT NULL REFERENCES candidates, fold INTEGER NOT NULL, "
    "record TEXT NOT NULL, checksum INTEGER NOT NULL, UNIQUE (candidate, fold))",
    "CREATE TABLE draws (name TEXT PRIMARY KEY, record TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE writer (id INTEGER PRIMARY KEY CHECK (id = 1), caller TEXT NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_BUSY_SECONDS = 30
# The fits of a caller that was just killed need a moment to follow it.
_GRACE_SECONDS = 1.0
_FLUSH_SECONDS = 5.0


class JournalError(RuntimeError):
    """The journal cannot be used. What it already holds is left as it is."""


class JournalFile:
    """One connection. With ``caller``, it may write, alongside other connections of that caller alone."""

    def __init__(self, path: str | os.PathLike[str], caller: str | None = None) -> None:
        self.path = Path(path).expanduser().resolve()
        self._flushed = time.monotonic()
        self._volume = network_volume(self.path)
        with ExitStack() as stack, self.explained():
            if caller is not None:
                self._check_volume()
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self.database = sqlite3.connect(
                self._address(caller), timeout=_BUSY_SECONDS, isolation_level=None, uri=True
            )
            stack.callback(locks.close, self.database)
            self.empty = self._check_format()
            if caller is not None:
                self._check_pages()
                self._join(caller, stack)
            self._exit = stack.pop_all()

    def close(self) -> None:
        self._exit.close()

    def damaged(self, detail: object) -> JournalError:
        return JournalError(
            f"The journal {self.path} is damaged, or is not a parsearch journal ({detail}). "
            "It was left as it is. Restore it from a copy, or name a new file."
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if isinstance(error, sqlite3.DatabaseError) and name.startswith(
                ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")
            ):
                raise self.damaged(error) from error
            raise JournalError(
                f"Cannot use the journal {self.path} ({error}). Check that it is a file that you may write, "
                "and that the disk is not full. The results stored so far are kept, "
                "and the same call resumes from them."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction. Once it ends, what it wrote survives the death of this process."""
        with self.explained():
            with self.database:
                self.database.execute("BEGIN IMMEDIATE")
                yield self.database
            self.flush()

    def flush(self) -> None:
        """Now and then, put the log on the disk itself, which bounds what a power cut can lose."""
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flushed = time.monotonic()
            with self.explained():
                self.database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _check_volume(self) -> None:
        if self._volume is not None and self._volume.local_locks:
            raise JournalError(
                f"The journal {self.path} is on a network volume ({self._volume.type}) that is mounted with "
                f"{', '.join(self._volume.local_locks)}. Two machines could then write to it at once, and "
                "damage it. Name a file on a local disk, or mount the volume without that option."
            )

    def _address(self, caller: str | None) -> str:
        if caller is not None:
            return self.path.as_uri()
        if os.path.exists(f"{self.path}-wal"):  # Only a writer may merge the log and delete it.
            return self.path.as_uri() + "?mode=ro"
        # Reading makes a log, which a read-only connection would leave behind, and such a folder cannot hold.
        return self.path.as_uri() + ("?mode=rw" if os.access(self.path.parent, os.W_OK) else "?immutable=1")

    def _check_format(self) -> bool:
        """Say whether the file is still empty."""
        application, version, tables = self.database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # SQLite takes a file of one byte for an empty database.
        if not (application or version or tables) and self.path.stat().st_size != 1:
            return True
        if application != APPLICATION_ID:
            raise self.damaged("it holds something else")
        if version > FORMAT_VERSION:
            raise JournalError(
                f"The journal {self.path} has format version {version}, and this release of parsearch knows "
                f"only version {FORMAT_VERSION}. Upgrade parsearch, or name a new file."
            )
        return False

    def _check_pages(self) -> None:
        (verdict,) = self.database.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise self.damaged(" ".join(verdict.split()))

    def _join(self, caller: str, stack: ExitStack) -> None:
        deadline = time.monotonic() + _BUSY_SECONDS
        while not self._set_journal_mode():
            if time.monotonic() > deadline:
                raise JournalError(f"The journal {self.path} is locked by another program.")
            time.sleep(0.01)
        self.database.execute(f"PRAGMA synchronous = {'FULL' if self._volume else 'NORMAL'}")
        with self.writing() as database:
            for statement in _SCHEMA if self._check_format() else ():
                database.execute(statement)
        # The system releases this lock however a process ends. It is not on the main file, because closing a
        # second descriptor of that would drop SQLite's own locks.
        if self._volume is None:
            locks.hold(self.path, self.database)
            lock = os.open(f"{self.path}-wal", os.O_RDWR)
        else:
            lock = os.open(f"{self.path}-lock", os.O_RDWR | os.O_CREAT, 0o666)
        stack.callback(os.close, lock)
        deadline = time.monotonic() + _GRACE_SECONDS
        while (holder := self._claim(lock, caller)) != caller:
            if time.monotonic() > deadline:
                raise JournalError(
                    f"Another process ({holder}) is writing to the journal {self.path}. "
                    "Wait for it to end, or name another file. read_journal can read it meanwhile."
                )
            time.sleep(0.05)

    def _set_journal_mode(self) -> bool:
        """Two connections that switch a new file at once do not wait for each other."""
        mode = "delete" if self._volume else "wal"
        try:
            return self.database.execute(f"PRAGMA journal_mode = {mode}").fetchone() == (mode,)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False

    def _claim(self, lock: int, caller: str) -> str:
        """The caller that holds the journal after this attempt."""
        with self.writing() as database:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                database.execute("REPLACE INTO writer VALUES (1, ?)", (caller,))
            (holder,) = database.execute("SELECT caller FROM writer").fetchone()
            if holder == caller:
                fcntl.flock(lock, fcntl.LOCK_SH)
            return holder
