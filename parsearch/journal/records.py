"""Outcomes and parameters as JSON, so that opening a journal never runs code from it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from parsearch.core.records import FoldId, Outcome

_REQUIRED_FIELDS = (
    "candidate",
    "worker",
    "started",
    "finished",
    "cpu_seconds",
    "fit_time",
    "score_time",
    "scores",
)
_OPTIONAL_FIELDS = ("train_scores", "named", "fit_error", "score_errors")
_MAX_DESCRIPTION_LENGTH = 2000
_MACHINE_ERRORS = re.compile(
    r"^\S*(Memory|OS|FileNotFound|Permission|Connection\w*|Timeout|Import|ModuleNotFound|BlockingIO|BrokenPipe"
    r"|Interrupted|ChildProcess|TerminatedWorker|ResourceExhausted|URL)Error\b|^\S*BrokenProcessPool\b"
    # Compiled libraries raise errors of their own, which only the message tells apart.
    r"|(?i:bad.alloc|out.of.memory|(not enough|insufficient) memory|alloc(ation)? fail"
    r"|(cannot|can't|could not|unable to|failed to) allocate|can't start new thread|no space left"
    r"|resource temporarily unavailable|too many open files|cuda error)",
    re.MULTILINE,
)

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=float).encode


def to_record(outcome: Outcome, with_responses: bool) -> dict[str, Any]:
    record = {name: getattr(outcome, name) for name in _REQUIRED_FIELDS}
    for name in _OPTIONAL_FIELDS:
        if value := getattr(outcome, name):
            record[name] = value
    if outcome.confusion is not None:
        record["confusion"] = outcome.confusion.hex()
    if with_responses and outcome.responses:
        from parsearch.journal.values import Unstorable, encode

        with suppress(Unstorable, RecursionError):  # They are then computed again on resuming.
            responses = {method: encode(output) for method, output in outcome.responses.items()}
            record.update(classes=encode(outcome.classes), responses=responses)
    return record


def to_outcome(record: Mapping[str, Any], fold: FoldId, with_responses: bool = False) -> Outcome:
    fields = {name: record[name] for name in (*_REQUIRED_FIELDS, *_OPTIONAL_FIELDS) if name in record}
    outcome = Outcome(fold=fold, resumed=True, **fields)
    if "confusion" in record:
        outcome.confusion = bytes.fromhex(record["confusion"])
    if with_responses and "responses" in record:
        # It loads scikit-learn, which a reader of scores should not wait for.
        from parsearch.journal.values import decode

        outcome.responses = {method: decode(output) for method, output in record["responses"].items()}
        outcome.classes = decode(record["classes"])
    return outcome


def is_machine_trouble(error: str | None) -> bool:
    """Whether an error tells of the machine, which may have been mended since, and not of the candidate."""
    return bool(error and _MACHINE_ERRORS.search(error))


def describe_parameters(params: Mapping[str, Any]) -> str:
    """For people to read. Candidates are recognised by their fingerprints, never by this."""
    return to_json({str(name): _readable(value) for name, value in params.items()})


def _readable(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, bool | int | float | str | None):
        return value
    if type(value) in (list, tuple):
        return [_readable(item) for item in value]
    return repr(value)[:_MAX_DESCRIPTION_LENGTH]
