"""What a worker process keeps between the tasks of a run."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from parsearch.core.sizes import size_of

# Filling memory that the process has never touched can cost more than slicing or scaling rows again.
_CHEAP_SECONDS_PER_BYTE = 1e-8
_MAX_CHEAP_BYTES = 4 * 2**20
_MAX_DROPPED = 100_000


class Cache:
    """Least recently used entries go first. One entry larger than the limit may stay until `trim`.

    An entry that was cheap to make is dropped when work moves to another fold, but only once for each key.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._cheap: set[Hashable] = set()
        self._cheap_bytes = 0
        self._dropped: set[Hashable] = set()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable) -> Any:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any, seconds: float = 0.0) -> None:
        """``seconds`` is what it would take to make the value again."""
        size = size_of(value)
        self._remove(key)
        self._entries[key] = (value, size)
        self._bytes += size
        if seconds < size * _CHEAP_SECONDS_PER_BYTE and key not in self._dropped:
            self._cheap.add(key)
            self._cheap_bytes += size
        self.trim(keep=1)

    def trim(self, keep: int = 0) -> None:
        while self._bytes > self.limit and len(self._entries) > keep:
            self._remove(next(iter(self._entries)))

    def clear(self) -> None:
        for key in list(self._entries):
            self._remove(key)

    def drop_cheap(self) -> None:
        """Free memory for the rows of another fold."""
        if self._cheap_bytes > _MAX_CHEAP_BYTES:
            if len(self._dropped) < _MAX_DROPPED:
                self._dropped |= self._cheap
            for key in list(self._cheap):
                self._remove(key)
        self.trim()

    def _remove(self, key: Hashable) -> None:
        size = self._entries.pop(key, (None, 0))[1]
        self._bytes -= size
        if key in self._cheap:
            self._cheap.remove(key)
            self._cheap_bytes -= size
