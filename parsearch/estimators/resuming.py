"""Connects a session to its journal: what identifies a result, and which stored ones stand in for fits."""

import json
import random
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import numpy as np

from parsearch.core.fingerprint import Opaque, fingerprint
from parsearch.core.fingerprint_code import PYTHON, library_release
from parsearch.core.records import REFIT, Ask, Candidate, Fold, Outcome, Request
from parsearch.core.strategy import Strategy
from parsearch.engine.retries import Casualty
from parsearch.estimators.settings import Settings
from parsearch.planning.job import Job
from parsearch.planning.planner import Planner, chunks
from parsearch.tracking.journal import Journal
from parsearch.tracking.journal_records import to_json, to_outcome, to_record

#: The oldest release of parsearch whose stored results are reused. Raise it only in a release that corrects a
#: score, or that changes what a record means: every journal then starts afresh.
RESULTS_SINCE = "0.1.0"

_LIBRARIES = ("sklearn", "numpy", "scipy")
_COSMETIC = ("display", "print_changed_only")
_REPLAYED_AT_ONCE = 2000
# These tell of the machine rather than of the candidate, and the machine may have been mended since.
_PASSING_TROUBLE = re.compile(
    r"^\S*(Memory|OS|FileNotFound|Permission|Connection\w*|Timeout|Import|ModuleNotFound)Error\b",
    re.MULTILINE,
)


@dataclass(eq=False)
class _Section:
    """The results on one batch of folds."""

    id: int
    has_results: bool
    #: The journal's id for each candidate, by its index in this run.
    ids: dict[int, int] = field(default_factory=dict)
    #: A random search may draw the same values twice, and each draw has its own results.
    repeats: Counter[str] = field(default_factory=Counter)


class Resumer:
    def __init__(self, journal: Journal, job: Job, settings: Settings) -> None:
        self.journal = journal
        self._job = job
        self._timeout = settings.fit_timeout
        self._values: dict[int, tuple[str, Any]] = {}
        self._folds: list[tuple[_Section, int]] = []
        self._draws: Counter[str] = Counter()
        #: Where a repeated draw left the generators, so that draws not yet made go on from there.
        self._carried: Any = None
        self._with_responses: set[int] = set()
        config = {name: value for name, value in job.config.items() if name not in _COSMETIC}
        self._about = {
            "estimator": _identify(job.estimator, "estimator"),
            "data": _identify((job.X, job.y, job.fit_params, job.score_params), "data"),
            "scoring": _identify((job.scorer, job.error_score), "scorer"),
            "settings": _identify((config, settings.share == "approximate"), "configuration"),
            "versions": _versions(),
        }
        self._origin = fingerprint(self._about)

    @contextmanager
    def drawing(self, purpose: str) -> Iterator[None]:
        """Start the global generators where they stood when this draw was first made."""
        name = f"{self._origin}/{purpose}/{self._draws[purpose]}"
        self._draws[purpose] += 1
        own, stored = _generators(), self.journal.draw(name)
        start = stored or self._carried or own
        _set_generators(start)
        try:
            yield
            end = _generators()
        finally:
            if start != own:  # Otherwise the caller's generators move on, as they would without a journal.
                _set_generators(own)
        self._carried = None if start == own else end
        if stored is None and end != start:
            self.journal.store_draw(name, start)

    def remembered(self, name: str, value: int) -> int:
        self.journal.store_draw(f"{self._origin}/{name}", value)
        return self.journal.draw(f"{self._origin}/{name}")

    def add_folds(self, folds: Sequence[Fold]) -> None:
        rows = fingerprint([(fold.train, fold.test) for fold in folds])
        about = {**self._about, "folds": rows, "started": datetime.now(UTC).isoformat(timespec="seconds")}
        number = self.journal.section(fingerprint((self._origin, rows)), about)
        section = _Section(number, self.journal.has_results(number))
        self._folds += [(section, fold.number) for fold in folds]

    def recall(self, request: Request, replay: Callable[[Sequence[Outcome]], None]) -> list[Request]:
        """Pass the stored outcomes of a request to ``replay``, and give what is left of it."""
        sections = dict.fromkeys(self._folds[fold][0] for fold in request.folds if fold != REFIT)
        for section in sections:
            self._enrol(section, request.candidates)
        if request.ask.responses:
            self._with_responses.update(candidate.index for candidate in request.candidates)
        if request.ask.model or not any(section.has_results for section in sections):
            return [request]
        left: dict[tuple[int, ...], list[Candidate]] = defaultdict(list)
        for candidates in chunks(request.candidates, _REPLAYED_AT_ONCE // len(request.folds) + 1):
            found = []
            for candidate in candidates:
                stored = {fold: self._stored(candidate, fold, request.ask) for fold in request.folds}
                found += [outcome for outcome in stored.values() if outcome is not None]
                left[tuple(fold for fold, outcome in stored.items() if outcome is None)].append(candidate)
            if found:
                replay(found)
        return [replace(request, candidates=each, folds=folds) for folds, each in left.items() if folds]

    def store(self, outcomes: Sequence[Outcome]) -> None:
        self.journal.store(self._row(outcome) for outcome in outcomes if not outcome.resumed)

    def _row(self, outcome: Outcome) -> tuple[int, int, dict[str, Any]]:
        section, number = self._folds[outcome.fold]
        record = to_record(outcome, outcome.candidate in self._with_responses)
        if isinstance(outcome, Casualty):
            record.update(cause=outcome.cause, fit_timeout=self._timeout)
        return section.ids[outcome.candidate], number, record

    def _enrol(self, section: _Section, candidates: Sequence[Candidate]) -> None:
        new = [candidate for candidate in candidates if candidate.index not in section.ids]
        named = {}
        for candidate in new:
            params = candidate.params
            digest = fingerprint(repr([(name, self._value(name, params[name])) for name in sorted(params)]))
            named[f"{digest}/{section.repeats[digest]}"] = params
            section.repeats[digest] += 1
        if new:
            ids = self.journal.candidates(section.id, named)
            section.ids.update(zip((candidate.index for candidate in new), ids, strict=True))

    def _value(self, name: str, value: Any) -> str:
        if id(value) not in self._values:  # Holding the value keeps its id from being reused.
            self._values[id(value)] = (_identify(value, f"value of {name}"), value)
        return self._values[id(value)][0]

    def _stored(self, candidate: Candidate, fold: int, ask: Ask) -> Outcome | None:
        if fold == REFIT:
            return None
        section, number = self._folds[fold]
        record = self.journal.result(section.ids[candidate.index], number)
        if record is None or not self._answers(record, ask):
            return None
        outcome = to_outcome(record, fold, bool(ask.responses))
        outcome.candidate = candidate.index
        if not ask.train_scores:
            outcome.train_scores = {}
        return outcome

    def _answers(self, record: dict[str, Any], ask: Ask) -> bool:
        """Whether running the fit again could tell nothing new."""
        errors = [record.get("fit_error", ""), *record.get("score_errors", {}).values()]
        if any(errors) and (self._job.raises or any(map(_PASSING_TROUBLE.search, errors))):
            return False
        if record.get("cause") == "timeout":
            return self._timeout is not None and self._timeout <= record["fit_timeout"]
        if "fit_error" in record:
            return record.get("cause") in (None, "crash")
        return (
            bool(record["scores"] or not ask.scores)
            and ("train_scores" in record or not ask.train_scores)
            and set(ask.responses) <= set(record.get("responses", ()))
        )


class Resuming(Strategy):
    """Any strategy, with stored outcomes in place of the fits that it asks for."""

    def __init__(
        self,
        inner: Strategy,
        resumer: Resumer,
        planner: Planner,
        deliver: Callable[[Sequence[Outcome]], None],
    ) -> None:
        self._planner = planner
        self._inner = inner
        self._resumer = resumer
        self._deliver = deliver

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        # An adaptive strategy asks for more once it has seen the stored answers.
        while not self.satisfied() and (requests := self._inner.propose(slots, running)):
            left = [rest for request in requests for rest in self._recall(request)]
            if left:
                return left
        return ()

    def _recall(self, request: Request) -> list[Request]:
        left = self._resumer.recall(request, self._replay)
        if not any(rest is request for rest in left):
            # The planner numbers objects as it meets them, and those numbers seed unseeded estimators.
            self._planner.plan(request, 1)
        return left

    def _replay(self, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            self._inner.observe(outcome)
        self._deliver(outcomes)

    def observe(self, outcome: Outcome) -> None:
        self._inner.observe(outcome)

    def has_more(self) -> bool:
        return self._inner.has_more()

    def satisfied(self) -> bool:
        return self._inner.satisfied()


def _versions() -> dict[str, str | None]:
    libraries = {name: library_release(name) for name in _LIBRARIES}
    # With these releases, 0.1.0 stored wrong scores for extra trees on data with gaps.
    mended = "+gaps" if str(libraries["sklearn"]).startswith(("1.7.", "1.8.")) else ""
    return {"python": PYTHON, "parsearch": RESULTS_SINCE + mended, **libraries}


def _identify(value: Any, role: str) -> str:
    try:
        return fingerprint(value)
    except Opaque as error:
        warnings.warn(
            f"The journal will store these results but cannot resume from them, because nothing can show "
            f"that the {role} is the same next time ({error}).",
            UserWarning,
            stacklevel=2,
        )
        return uuid4().hex


def _generators() -> Any:
    """As a journal would give it back."""
    numpy: Any = np.random.get_state(legacy=False)
    numpy["state"] = {name: np.asarray(value).tolist() for name, value in numpy["state"].items()}
    return json.loads(to_json({"numpy": numpy, "python": random.getstate()}))


def _set_generators(state: Any) -> None:
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words), gauss))
    np.random.set_state(state["numpy"])
