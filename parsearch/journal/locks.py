"""Keeps other processes aware that a journal is in use, whatever this one does with its files.

SQLite says so with POSIX locks, which a process loses when it closes any descriptor of the file, as a copy
does. The next program to read the journal would then delete the log that is still being written. Linux has
locks that belong to one descriptor, and these repeat SQLite's.
"""

import fcntl
import os
import sqlite3
import struct
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

#: By the ending of the file's name, the first byte and the length of what every connection keeps locked.
_IN_USE = {"": (2**30 + 2, 510), "-shm": (128, 1)} if sys.platform == "linux" else {}


@dataclass
class _Held:
    descriptors: dict[str, int]
    connections: set[sqlite3.Connection]


# A process has one set for each journal, since closing a second would drop its other connections' locks.
_held: dict[tuple[int, int, int], _Held] = {}
_mutex = threading.Lock()


def hold(path: Path, database: sqlite3.Connection) -> None:
    """Mark the journal as in use until `close`. The connection must already have its log."""
    status = path.stat()
    with _mutex:
        held = _held.setdefault((os.getpid(), status.st_dev, status.st_ino), _Held({}, set()))
        held.connections.add(database)
        for ending in _IN_USE.keys() - held.descriptors.keys():
            held.descriptors[ending] = os.open(f"{path}{ending}", os.O_RDONLY)
        _lock(held, fcntl.F_RDLCK)


def close(database: sqlite3.Connection) -> None:
    """Close any connection. The last one merges the log into the journal, which the locks would prevent."""
    with _mutex:
        for held in _held.values():
            held.connections.discard(database)
        unused = [_held.pop(key) for key, held in list(_held.items()) if not held.connections]
        for held in unused:
            _lock(held, fcntl.F_UNLCK)
        database.close()
        for held in unused:
            for descriptor in held.descriptors.values():
                os.close(descriptor)


def _lock(held: _Held, kind: int) -> None:
    for ending, descriptor in held.descriptors.items():
        request = struct.pack("hhqqi4x", kind, os.SEEK_SET, *_IN_USE[ending], 0)
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request)
