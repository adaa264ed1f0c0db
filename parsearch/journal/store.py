"""Stores results as they arrive, and gives them back. ``docs/faults.md`` describes the format."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zlib import crc32

from parsearch.core.history import History
from parsearch.core.records import Outcome
from parsearch.journal.database import JournalError, JournalFile
from parsearch.journal.records import describe_parameters, to_json, to_outcome

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Journal", "JournalError", "read_journal"]

_MAX_RECORD_LENGTH = 900 * 10**6  # SQLite refuses a gigabyte.


class Journal(JournalFile):
    def section(self, fingerprint: str, about: Mapping[str, Any]) -> int:
        """The id of the section with this fingerprint, which is started if need be."""
        with self.writing() as database:
            database.execute(
                "INSERT OR IGNORE INTO sections VALUES (NULL, ?, ?)", (fingerprint, to_json(about))
            )
            return database.execute(
                "SELECT id FROM sections WHERE fingerprint = ?", (fingerprint,)
            ).fetchone()[0]

    def candidates(self, section: int, params: Mapping[str, Mapping[str, Any]]) -> list[int]:
        """The id of each candidate, given its fingerprint and its parameters."""
        ids = []
        with self.writing() as database:
            for fingerprint, values in params.items():
                found = database.execute(
                    "SELECT id FROM candidates WHERE section = ? AND fingerprint = ?", (section, fingerprint)
                ).fetchone()
                if found is None:
                    row = (section, fingerprint, describe_parameters(values))
                    found = [database.execute("INSERT INTO candidates VALUES (NULL, ?, ?, ?)", row).lastrowid]
                ids.append(found[0])
        return ids

    def store(self, results: Iterable[tuple[int, int, Mapping[str, Any]]]) -> None:
        """Store records by candidate id and fold number: all of them, or none."""
        rows = []
        for candidate, fold, record in results:
            text = to_json(record)
            if len(text) > _MAX_RECORD_LENGTH:
                text = to_json({name: value for name, value in record.items() if name != "responses"})
            rows.append((candidate, fold, text, _checksum(f"{candidate}/{fold}", text)))
        if rows:
            with self.writing() as database:
                database.executemany("REPLACE INTO results VALUES (?, ?, ?, ?)", rows)

    def result(self, candidate: int, fold: int) -> dict[str, Any] | None:
        query = "SELECT record, checksum FROM results WHERE candidate = ? AND fold = ?"
        return self._one(f"{candidate}/{fold}", query, candidate, fold)

    def last_row(self) -> int:
        """A number that grows with every result stored."""
        with self.explained():
            return self.database.execute("SELECT max(rowid) FROM results").fetchone()[0] or 0

    def records(self, section: int, last_row: int) -> list[tuple[str, str, int, dict[str, Any]]]:
        """A section's results up to a `last_row`: each with its candidate's fingerprint and values."""
        query = (
            "SELECT fingerprint, params, candidate, fold, record, checksum FROM results JOIN candidates "
            "ON candidate = id WHERE section = ? AND results.rowid <= ? ORDER BY id, results.rowid"
        )
        with self.explained():
            rows = self.database.execute(query, (section, last_row)).fetchall()
        return [
            (key, params, fold, self.verified(f"{candidate}/{fold}", *stored))
            for key, params, candidate, fold, *stored in rows
        ]

    def has_results(self, section: int) -> bool:
        query = "SELECT 1 FROM candidates JOIN results ON candidate = id WHERE section = ? LIMIT 1"
        with self.explained():
            return bool(self.database.execute(query, (section,)).fetchall())

    def releases(self) -> set[str]:
        """The releases of parsearch that the stored results are filed under."""
        with self.explained():
            rows = self.database.execute(
                "SELECT id, json_extract(about, '$.versions.parsearch') FROM sections"
            ).fetchall()
        return {release for section, release in rows if self.has_results(section)}

    def draw(self, name: str) -> Any:
        """The state of the random generators at the start of an earlier draw, or None."""
        return self._one(name, "SELECT record, checksum FROM draws WHERE name = ?", name)

    def store_draw(self, name: str, state: Any) -> None:
        text = to_json(state)
        with self.writing() as database:
            database.execute(
                "INSERT OR IGNORE INTO draws VALUES (?, ?, ?)", (name, text, _checksum(name, text))
            )

    def _one(self, name: str, query: str, *key: object) -> Any:
        with self.explained():
            rows = self.database.execute(query, key).fetchall()
        return self.verified(name, *rows[0]) if rows else None

    def verified(self, name: str, text: str, checksum: int) -> Any:
        """SQLite notices damage to its structure, but not to the values inside."""
        if not isinstance(text, str) or _checksum(name, text) != checksum:
            raise self.damaged(f"the record {name} does not match its checksum")
        return json.loads(text)


def _checksum(name: str, text: str) -> int:
    return crc32(f"{name}/{text}".encode())


def read_journal(path: str | os.PathLike[str]) -> "pd.DataFrame":
    """Read the results in a journal, even while its search runs.

    Parameters
    ----------
    path : str or path
        The file that was given as ``journal=``.

    Returns
    -------
    DataFrame
        A row for each candidate and fold, in order of arrival. It has the columns of
        ``search.history_.to_frame()``, and also ``section``, ``candidate_id`` and ``params``. Results are
        comparable within a section, and ``candidate_id`` stays the same when a search resumes with its
        candidates in another order. Parameters other than numbers, text and lists appear as their ``repr``.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import GridSearchCV, read_journal
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     search = GridSearchCV(SVC(), {"C": [1, 10]}, journal=f"{folder}/journal.db")
    ...     _ = search.fit(*load_iris(return_X_y=True))
    ...     len(read_journal(search.journal))
    10
    """
    stored = stored_results(path)
    frame = history_of(stored).to_frame()
    return frame.assign(
        section=[each.section for each in stored],
        candidate_id=[each.candidate_id for each in stored],
        params=[each.params for each in stored],
    )


class StoredResult(NamedTuple):
    section: int
    candidate_id: int
    params: dict[str, Any]
    fold: int
    outcome: Outcome


def stored_results(path: str | os.PathLike[str]) -> list[StoredResult]:
    """Every result in a journal, in order of arrival."""
    if not Path(path).expanduser().exists():
        raise FileNotFoundError(f"There is no journal at {os.fspath(path)}.")
    query = (
        "SELECT section, params, candidate, fold, record, checksum "
        "FROM results JOIN candidates ON candidate = id ORDER BY results.rowid"
    )
    results = []
    with closing(Journal(path)) as journal, journal.explained():
        for section, values, candidate, fold, *stored in (
            () if journal.empty else journal.database.execute(query)
        ):
            outcome = to_outcome(journal.verified(f"{candidate}/{fold}", *stored), fold)
            results.append(StoredResult(section, candidate, json.loads(values), fold, outcome))
    return results


def history_of(stored: Sequence[StoredResult]) -> History:
    history = History()
    for each in stored:
        history.add(each.outcome, each.fold)
    history.declare([metric for each in stored for metric in each.outcome.scores], history.multimetric)
    return history
