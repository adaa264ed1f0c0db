"""Outcomes and parameters as JSON, so that opening a journal never runs code from it."""

import base64
import io
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from parsearch.core.records import Outcome

_ALWAYS = ("candidate", "worker", "started", "finished", "cpu_seconds", "fit_time", "score_time", "scores")
_IF_SET = ("train_scores", "named", "fit_error", "score_errors")
_PLAIN = (type(None), bool, int, float, str)
_LONGEST_DESCRIPTION = 2000
# SQLite refuses a value of a gigabyte, and text takes a third more than the bytes in it.
_MOST_ARRAY_BYTES = 2**28

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=float).encode


def to_record(outcome: Outcome, with_responses: bool) -> dict[str, Any]:
    record = {name: getattr(outcome, name) for name in _ALWAYS}
    for name in _IF_SET:
        if value := getattr(outcome, name):
            record[name] = value
    if outcome.confusion is not None:
        record["confusion"] = outcome.confusion.hex()
    if with_responses and outcome.responses:
        with suppress(TypeError):  # What only a pickle could hold is computed again.
            responses = {method: _encode(output) for method, output in outcome.responses.items()}
            record.update(classes=_encode(outcome.classes), responses=responses)
    return record


def to_outcome(record: Mapping[str, Any], fold: int, with_responses: bool = False) -> Outcome:
    fields = {name: record[name] for name in (*_ALWAYS, *_IF_SET) if name in record}
    outcome = Outcome(fold=fold, resumed=True, **fields)
    if "confusion" in record:
        outcome.confusion = bytes.fromhex(record["confusion"])
    if with_responses and "responses" in record:
        outcome.responses = {method: _decode(output) for method, output in record["responses"].items()}
        outcome.classes = _decode(record["classes"])
    return outcome


def describe_parameters(params: Mapping[str, Any]) -> str:
    """For people to read. Candidates are recognised by their fingerprints, never by this."""
    return to_json({str(name): _readable(value) for name, value in params.items()})


def _readable(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, _PLAIN):
        return value
    if type(value) in (list, tuple):
        return [_readable(item) for item in value]
    return repr(value)[:_LONGEST_DESCRIPTION]


def _encode(value: Any) -> Any:
    if value is None:
        return None
    if type(value) is list:
        return [_encode(item) for item in value]
    if type(value) is np.ndarray and value.nbytes <= _MOST_ARRAY_BYTES:
        if not value.dtype.hasobject:
            file = io.BytesIO()
            np.save(file, value, allow_pickle=False)
            return {"npy": base64.b64encode(file.getvalue()).decode()}
        if all(type(item) in _PLAIN for item in value.flat):
            return {"objects": value.ravel().tolist(), "shape": value.shape}
    raise TypeError(type(value))


def _decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return None if value is None else [_decode(item) for item in value]
    if "npy" in value:
        return np.load(io.BytesIO(base64.b64decode(value["npy"])), allow_pickle=False)
    return np.array(value["objects"], dtype=object).reshape(value["shape"])
