"""Lets a benchmark resume: each of its measurements is made once, and then read back."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.common.harness import ResultLog, digest, parsearch_revision


def once(measure: Callable[..., Any], *arguments: Any, repeat: int = 0) -> Any:
    """``measure(*arguments)``, which gives JSON values. ``repeat`` tells equal calls apart.

    A change to parsearch's source, the benchmark's file, the versions or the hardware calls for it anew.
    """
    file = Path(inspect.getfile(measure))
    key = {
        "call": repr([measure.__name__, *arguments, repeat]),
        "revision": digest(parsearch_revision(), file.read_text()),
    }
    log = ResultLog(file.stem)
    if not log.matching(**key):
        log.append(**key, result=measure(*arguments))
    return log.matching(**key)[-1]["result"]
