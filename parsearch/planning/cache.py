"""What a worker process keeps between the tasks of a run."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from parsearch.core.sizes import size_of


class Cache:
    """Least recently used entries go first. One entry larger than the limit may stay until `trim`."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> Any:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any) -> None:
        size = size_of(value)
        self._bytes += size - self._entries.pop(key, (None, 0))[1]
        self._entries[key] = (value, size)
        self.trim(keep=1)

    def trim(self, keep: int = 0) -> None:
        while self._bytes > self.limit and len(self._entries) > keep:
            self._bytes -= self._entries.popitem(last=False)[1][1]
