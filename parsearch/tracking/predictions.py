"""Confusion matrices and out-of-fold predictions, gathered as results arrive, in bounded memory.

They travel and are stored as bytes: an array costs more to pickle and to hold than a small fit's predictions.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from parsearch._compat.scorers import scorer_parts
from parsearch.core.protocols import Scorer
from parsearch.core.records import Array, Fold, Outcome, ReturnOptions, positions

#: The most that a search keeps of predictions, and again of confusion matrices.
KEPT_BYTES = 16 * 2**20
#: Stands among the names of methods for a classifier's ``predict``, whose output is kept as label codes.
LABELS = "labels"
_HEADER = struct.Struct("II")


@dataclass(frozen=True, slots=True)
class KeepPredictions(ReturnOptions):
    """Also asks for a classifier's confusion counts, and for predictions that are small enough."""

    #: The first of these that the model has gives the predictions.
    methods: tuple[str, ...] = ()
    #: Bytes of predictions for one candidate on one fold.
    room: int = 0


def methods_of(scorer: Scorer | None) -> tuple[str, ...]:
    """The methods that a scorer can read, in its order of preference."""
    parts = scorer_parts(scorer)
    return ("predict",) if parts is None else parts.methods


def rows_tested(folds: Sequence[Fold]) -> Array:
    """The position of each test row, fold after fold."""
    return np.concatenate([positions(fold.test) for fold in folds])


def pack_counts(counts: Array) -> bytes:
    """Each non-zero cell's position and count. Matrices are pooled by joining their bytes."""
    cells = counts.ravel().nonzero()[0]
    pairs = np.empty((len(cells), 2), np.uint32)
    pairs[:, 0], pairs[:, 1] = cells, counts.take(cells)
    return pairs.tobytes()


class Confusions:
    """Each candidate's counts. Past the limit, those of the worst candidates are dropped."""

    def __init__(self, limit: int = KEPT_BYTES) -> None:
        self._limit = limit
        self._counts: dict[int, bytes] = {}
        self._dropped: set[int] = set()
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, outcome: Outcome, mean_score: Callable[[int], float]) -> None:
        candidate, counts = outcome.candidate, outcome.confusion
        if candidate in self._dropped:
            return
        if counts is None:  # A matrix that lacks a fold would pass for a whole one.
            self._drop(candidate)
            return
        self._counts[candidate] = self._counts.get(candidate, b"") + counts
        self._bytes += len(counts)
        if self._bytes > self._limit:
            for worst in sorted(self._counts, key=mean_score)[:-1]:
                if self._bytes > self._limit * 3 // 4:
                    self._drop(worst)

    def _drop(self, candidate: int) -> None:
        self._dropped.add(candidate)
        self._bytes -= len(self._counts.pop(candidate, b""))

    def matrix(self, candidate: int, n_labels: int) -> Array | None:
        if candidate not in self._counts:
            return None
        cells, counts = np.frombuffer(self._counts[candidate], np.uint32).reshape(-1, 2).T
        return np.bincount(cells, counts, n_labels**2).astype(np.int64).reshape(n_labels, n_labels)


class Outputs:
    """What each candidate's methods gave on each fold."""

    def __init__(self, limit: int = KEPT_BYTES) -> None:
        self._room = limit
        self._records: dict[str, dict[int, bytearray]] = {}

    def __bool__(self) -> bool:
        return bool(self._records)

    def add(self, outcome: Outcome) -> None:
        for method, output in (outcome.responses or {}).items():
            if len(output) <= self._room:
                self._room -= len(output)
                records = self._records.setdefault(method, {}).setdefault(outcome.candidate, bytearray())
                records += _HEADER.pack(outcome.fold, len(output)) + output

    def by_fold(self, candidate: int, method: str) -> dict[int, bytearray]:
        return dict(_parts(self._records.get(method, {}).get(candidate, bytearray())))

    def joined(self, candidate: int, method: str, folds: Sequence[int]) -> bytes | None:
        """The output on these folds in turn, if all of it is here."""
        parts = self.by_fold(candidate, method)
        return b"".join(parts[fold] for fold in folds) if all(fold in parts for fold in folds) else None


def _parts(records: bytearray) -> Iterator[tuple[int, bytearray]]:
    end = 0
    while end < len(records):
        fold, length = _HEADER.unpack_from(records, end)
        end += _HEADER.size + length
        yield fold, records[end - length : end]
