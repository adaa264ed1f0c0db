"""Ignores warnings in one thread.

``warnings.catch_warnings`` saves and restores the filters of the whole process. When two threads overlap, one
restores what the other has added, for good. The filter here does nothing outside its own block.
"""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _Scoped(type):
    """A category that matches ``ignored`` only while its block is open, and only in that block's thread."""

    ignored: type[Warning]
    is_open: bool
    #: None if the process had no other thread, so that threads which the block starts are covered too.
    thread: int | None

    def applies(cls) -> bool:
        return cls.is_open and cls.thread in (None, threading.get_ident())

    def __subclasscheck__(cls, category: type) -> bool:
        return cls.applies() and issubclass(category, cls.ignored)


@contextmanager
def ignore_warnings(message: str = "", category: type[Warning] = Warning) -> Iterator[None]:
    """``message`` is a regular expression for the start of the text."""
    thread = threading.get_ident() if threading.active_count() > 1 else None
    scoped: Any = _Scoped("Ignored", (Warning,), {"ignored": category, "is_open": True, "thread": thread})
    lists: list[Any] = [warnings.filters]
    warnings.filterwarnings("ignore", message, scoped)
    try:
        yield
    finally:
        scoped.is_open = False
        lists.append(warnings.filters)  # Another thread may have swapped the list for a copy.
        for each in lists:
            with suppress(ValueError):
                each.remove(("ignore", re.compile(message, re.I) if message else None, scoped, None, 0))


def current_filters() -> Iterator[tuple[str, Any, type[Warning], Any, int]]:
    """``warnings.filters`` as they act in this thread, with ordinary categories."""
    filters: list[Any] = list(warnings.filters)
    for action, message, category, module, line in filters:
        if not isinstance(category, _Scoped):
            yield action, message, category, module, line
        elif category.applies():
            yield action, message, category.ignored, module, line
