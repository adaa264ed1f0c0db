"""Connects a session to its journal: what identifies a result, and which stored ones stand in for fits."""

import json
import random
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count, groupby
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from parsearch.core.keys import digest
from parsearch.core.records import REFIT, Candidate, Fold, FoldId, Outcome, Request, ReturnOptions, cv_fold
from parsearch.core.strategy import Strategy
from parsearch.engine.retries import CrashedOutcome
from parsearch.executors.isolation.messages import warning_filters
from parsearch.journal.fingerprint import Opaque, fingerprint
from parsearch.journal.fingerprint_code import PYTHON, library_release
from parsearch.journal.fingerprint_names import DynamicNames
from parsearch.journal.records import is_machine_trouble, to_json, to_outcome, to_record
from parsearch.journal.store import Journal
from parsearch.planning.job import Job
from parsearch.planning.planner import Planner, chunks
from parsearch.runtime.earlier import EarlierCandidate, readings
from parsearch.runtime.journal_check import JournalCheck
from parsearch.runtime.settings import Settings
from parsearch.runtime.stopped_results import StoppedResults
from parsearch.sharing.rule import grouped

#: The oldest release of parsearch whose stored results are reused. Raise it only in a release that corrects a
#: score, or that changes what a record means: every journal then starts afresh.
RESULTS_SINCE = "0.2.0"

_LIBRARIES = ("sklearn", "numpy", "scipy")
_COSMETIC = ("display", "print_changed_only")
_REPLAYED_AT_ONCE = 2000


@dataclass(eq=False)
class _Section:
    """The results on one batch of folds."""

    #: The fingerprint of the folds.
    rows: str
    id: int = 0
    has_results: bool = False
    #: The journal's id for each candidate, by its index in this run.
    ids: dict[int, int] = field(default_factory=dict)
    #: A random search may draw the same values twice, and each draw has its own results.
    repeats: Counter[str] = field(default_factory=Counter)


class StoredFit(NamedTuple):
    """A stored result to repeat, on behalf of all that have its ``series``."""

    series: str
    candidate: Candidate
    outcome: Outcome
    #: Whether it was asked for in the same way as now.
    same_requests: bool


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
        self._registered: dict[int, Candidate] = {}
        #: For a candidate that continues an earlier one, the parameters that its results are stored under.
        self.stored_as: dict[int, Mapping[str, Any]] = {}
        #: Names the results of runs that have been found to agree with each other.
        self._series = uuid4().hex[:8]
        self._trusted = {self._series}
        #: A digest of the requests so far, and what it was at each candidate's latest. They decide the seeds.
        self._requests = digest(settings.share)
        self._asked_in: dict[int, str] = {}
        self._told_of_old_results = False
        self._stopped = StoppedResults(journal)
        #: Numbers the repeats of stored fits.
        self.repeats = count(1)
        self._reach = reach = DynamicNames()
        config = {name: value for name, value in job.config.items() if name not in _COSMETIC}
        self._about = {
            "estimator": _identify(job.code, "estimator", reach, reach),
            "scoring": _identify((job.scorer, job.error_score), "scorer", reach, reach),
            "data": _identify((job.X, job.y, job.fit_params, job.score_params), "data", reach),
            "settings": _identify((config, settings.share == "approximate"), "configuration"),
            "errors": _identify(_errors(), "warning filters"),
            "versions": _versions(),
        }
        self._origin = fingerprint(self._about)
        self._restarts = next(n for n in count() if journal.draw(f"{self._origin}/restart/{n}") is None)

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
        section = _Section(fingerprint([(fold.train, fold.test) for fold in folds]))
        self._open(section)
        self._folds += [(section, fold.number) for fold in folds]
        if not (section.has_results or self._told_of_old_results):
            self._told_of_old_results = True
            if self.journal.releases() - {RESULTS_SINCE}:
                warnings.warn(
                    f"The journal {self.journal.path} holds results of another release of parsearch. Scores "
                    "have been corrected between the two, so none is reused. read_journal still shows them.",
                    UserWarning,
                    stacklevel=2,
                )

    def _open(self, section: _Section) -> None:
        started = datetime.now(UTC).isoformat(timespec="seconds")
        about = {**self._about, "folds": section.rows, "restarts": self._restarts, "started": started}
        section.id = self.journal.section(fingerprint((self._origin, section.rows, self._restarts)), about)
        section.has_results = self.journal.has_results(section.id)

    def earlier(
        self, call: object, choices: Mapping[str, Sequence[object]], returns: ReturnOptions
    ) -> list[EarlierCandidate]:
        """What the journal held for the latest folds when this ``call`` was first made.

        A journal holds no objects, so a candidate is left out if it has one that is not among ``choices``.
        """
        section = self._folds[-1][0]
        name = f"start/{section.id}/{_identify(call, 'search space', self._reach)}"
        records = self.journal.records(section.id, self.remembered(name, self.journal.last_row()))
        found = []
        for (key, described), rows in groupby(records, key=lambda row: row[:2]):
            usable = {fold: record for _, _, fold, record in rows if self._answers(record, returns)}
            guesses = readings(json.loads(described), choices)
            params = next((each for each in guesses if key == f"{self._key(each)}/0"), None)
            if usable and params is not None:
                outcomes = {fold: to_outcome(record, fold) for fold, record in usable.items()}
                found.append(EarlierCandidate(params, next(iter(usable.values()))["requests"], outcomes))
        return found

    def _sections(self, request: Request) -> list[_Section]:
        return list(
            dict.fromkeys(self._folds[cv_fold(fold)][0] for fold in request.folds if fold is not REFIT)
        )

    def register(self, request: Request) -> None:
        """Comes before anything else is done with a request."""
        sections, indices = self._sections(request), [candidate.index for candidate in request.candidates]
        for section in sections:
            self._register(section, self._plain(request, section))
        if request.returns.responses:
            self._with_responses.update(indices)
        if sections:
            ids = [
                0 if each.stopping else part.ids[each.index]
                for part in sections
                for each in request.candidates
            ]
            whole = request.returns.model or any(candidate.hooks for candidate in request.candidates)
            self._requests = digest(self._requests, list(request.folds), indices, ids, whole)
            self._asked_in.update(dict.fromkeys(indices, f"{self._requests:x}"[:8]))

    def _plain(self, request: Request, section: _Section) -> list[Candidate]:
        """The candidates as their results are stored. One whose rounds are still to be chosen has none."""

        def plain(each: Candidate) -> Candidate | None:
            key = f"{self._origin}/{section.rows}/{self._key(each.params)}"
            return self._stopped.request(each, request.folds, f"{key}/{self._restarts}")

        found = (plain(each) if each.stopping else each for each in request.candidates)
        return [each for each in found if each is not None]

    def fit_to_check(self, request: Request) -> StoredFit | None:
        """The cheapest of the stored results that this request would replay unchecked. Failures come last."""
        if request.returns.model or not any(section.has_results for section in self._sections(request)):
            return None
        unchecked = (
            (record, candidate, fold)
            for candidate in request.candidates
            for fold in request.folds
            if (record := self._record(candidate, fold, request.returns))
            and record["series"] not in self._trusted
            and "cause" not in record
        )
        found = min(unchecked, key=lambda each: _cost(each[0]), default=None)
        if found is None:
            return None
        record, candidate, fold = found
        outcome = to_outcome(record, fold, bool(request.returns.responses))
        same = record["requests"] == self._asked_in[candidate.index] and not candidate.hooks
        if candidate.stopping is not None:
            candidate, same = self._registered[candidate.index], False
        return StoredFit(record["series"], candidate, outcome, same)

    def trust(self, series: str) -> None:
        self._series = series
        self._trusted.add(series)

    def start_afresh(self) -> None:
        """Go on in new sections, as later runs will. The old ones stay as they are."""
        self.journal.store_draw(f"{self._origin}/restart/{self._restarts}", True)
        self._restarts += 1
        for section in dict.fromkeys(section for section, _ in self._folds):
            candidates = [self._registered[index] for index in section.ids]
            section.ids, section.repeats = {}, Counter()
            self._open(section)
            self._register(section, candidates)
        warnings.warn(
            f"A fit in the journal {self.journal.path} was repeated and gave another result, so the search "
            "starts afresh. Something that the fits use, such as a file, has changed.",
            UserWarning,
            stacklevel=2,
        )

    def recall(self, request: Request, replay: Callable[[Sequence[Outcome]], None]) -> list[Request]:
        """Pass the stored outcomes of a request to ``replay``, and give what is left of it."""
        sections = self._sections(request)
        if request.returns.model or not any(section.has_results for section in sections):
            return [request]
        left: dict[tuple[FoldId, ...], list[Candidate]] = defaultdict(list)
        for candidates in chunks(request.candidates, _REPLAYED_AT_ONCE // len(request.folds) + 1):
            found = []
            for candidate in candidates:
                stored = {fold: self._stored(candidate, fold, request.returns) for fold in request.folds}
                stored = self._all_or_none(candidate, stored) if candidate.stopping else stored
                found += [outcome for outcome in stored.values() if outcome is not None]
                left[tuple(fold for fold, outcome in stored.items() if outcome is None)].append(candidate)
            if found:
                replay(found)
        return [replace(request, candidates=each, folds=folds) for folds, each in left.items() if folds]

    def _all_or_none(
        self, candidate: Candidate, stored: dict[FoldId, Outcome | None]
    ) -> dict[FoldId, Outcome | None]:
        """Early stopping chooses the rounds from all the folds together, so none can be fitted alone."""
        decision = self._stopped.decision(candidate)
        fitted = list(stored.values())[: decision.folds] if decision else []
        if decision is None or None in fitted:
            return dict.fromkeys(stored)
        skipped = {fold: Outcome(candidate.index, fold, skipped=True) for fold in stored}
        return {**skipped, **{each.fold: replace(each, chosen=decision.chosen) for each in fitted if each}}

    def store(self, outcomes: Sequence[Outcome]) -> None:
        new = [outcome for outcome in outcomes if not (outcome.resumed or outcome.skipped)]
        for index, own in grouped(new, lambda outcome: outcome.candidate).items():
            if (plain := self._stopped.decide(own)) is not None:
                section = self._folds[cv_fold(own[0].fold)][0]
                if index in section.ids and self._key(plain.params) != self._key(
                    self._registered[index].params
                ):
                    del section.ids[index]
                self._register(section, [plain])
        self.journal.store(map(self._row, new))

    def _row(self, outcome: Outcome) -> tuple[int, int, dict[str, Any]]:
        section, number = self._folds[cv_fold(outcome.fold)]
        record = to_record(outcome, outcome.candidate in self._with_responses)
        record.update(series=self._series, requests=self._asked_in[outcome.candidate])
        if isinstance(outcome, CrashedOutcome):
            record.update(cause=outcome.cause, fit_timeout=self._timeout)
        return section.ids[outcome.candidate], number, record

    def _register(self, section: _Section, candidates: Sequence[Candidate]) -> None:
        new = [candidate for candidate in candidates if candidate.index not in section.ids]
        named = {}
        for candidate in new:
            params = self.stored_as.get(candidate.index, candidate.params)
            key = self._key(params)
            named[f"{key}/{section.repeats[key]}"] = params
            section.repeats[key] += 1
            self._registered[candidate.index] = candidate
        if new:
            ids = self.journal.candidates(section.id, named)
            section.ids.update(zip((candidate.index for candidate in new), ids, strict=True))

    def _key(self, params: Mapping[str, Any]) -> str:
        return fingerprint(repr([(name, self._value(name, params[name])) for name in sorted(params)]))

    def _value(self, name: str, value: Any) -> str:
        if id(value) not in self._values:  # Holding the value keeps its id from being reused.
            self._values[id(value)] = (_identify(value, f"value of {name}", self._reach), value)
        return self._values[id(value)][0]

    def _record(self, candidate: Candidate, fold: FoldId, returns: ReturnOptions) -> dict[str, Any] | None:
        if fold is REFIT:
            return None
        section, number = self._folds[cv_fold(fold)]
        known = section.ids.get(candidate.index)
        record = None if known is None else self.journal.result(known, number)
        return record if record is not None and self._answers(record, returns) else None

    def _stored(self, candidate: Candidate, fold: FoldId, returns: ReturnOptions) -> Outcome | None:
        record = self._record(candidate, fold, returns)
        if record is None:
            return None
        outcome = to_outcome(record, fold, bool(returns.responses))
        outcome.candidate = candidate.index
        if not returns.train_scores:
            outcome.train_scores = {}
        return outcome

    def _answers(self, record: dict[str, Any], returns: ReturnOptions) -> bool:
        """Whether running the fit again could tell nothing new."""
        errors = [record.get("fit_error", ""), *record.get("score_errors", {}).values()]
        if any(errors) and (self._job.raises or any(map(is_machine_trouble, errors))):
            return False
        if record.get("cause") == "timeout":
            return self._timeout is not None and self._timeout <= record["fit_timeout"]
        if "fit_error" in record:
            return "cause" not in record  # Even a crash may have been for lack of memory.
        return (
            bool(record["scores"] or not returns.scores)
            and ("train_scores" in record or not returns.train_scores)
            and set(returns.responses) <= set(record.get("responses", ()))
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
        #: Requests that wait for the verdict on a series of stored results.
        self._held: Sequence[Request] = ()
        self._check: JournalCheck | None = None
        self._series = ""

    def propose(self, slots: int, running: int) -> Sequence[Request]:
        # An adaptive strategy asks for more once it has seen the stored answers.
        while not self.satisfied() and (self._held or self._hold(self._inner.propose(slots, running))):
            if check := self._undecided():
                return [check.repeat(next(self._resumer.repeats))] if check.awaited is None else ()
            requests, self._held = self._held, ()
            left = [rest for request in requests for rest in self._recall(request)]
            if left:
                return left
        return ()

    def _hold(self, requests: Sequence[Request]) -> Sequence[Request]:
        for request in requests:
            self._resumer.register(request)
        self._held = requests
        return requests

    def _undecided(self) -> JournalCheck | None:
        """The check that the held requests must wait for."""
        if self._check is not None:
            if self._check.passed is None:
                return self._check
            passed, self._check = self._check.passed, None
            if passed:
                self._resumer.trust(self._series)
            else:
                self._resumer.start_afresh()
        for request in self._held:
            if stored := self._resumer.fit_to_check(request):
                self._series, self._check = stored.series, self._begin(request, stored)
                break
        return self._check

    def _begin(self, request: Request, stored: StoredFit) -> JournalCheck:
        for held in self._held:  # First, for the reason given in `_recall`.
            self._planner.plan(held, 1)
        single = replace(
            request, candidates=[replace(stored.candidate, hooks=None)], folds=[stored.outcome.fold]
        )
        rules = self._planner.plan(single, 1)[0].rules
        # The seeds of a shared fit depend on the other candidates in its group.
        unshared = len(request.candidates) == 1 or not rules
        return JournalCheck(single, stored.outcome, rules, stored.same_requests and unshared)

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
        if self._check is not None and outcome.fold == self._check.awaited:
            self._check.observe(outcome)
        else:
            self._inner.observe(outcome)

    def has_more(self) -> bool:
        return self._inner.has_more()

    def satisfied(self) -> bool:
        return self._inner.satisfied()


def _versions() -> dict[str, str | None]:
    libraries = {name: library_release(name) for name in _LIBRARIES}
    return {"python": PYTHON, "parsearch": RESULTS_SINCE, **libraries}


def _cost(record: dict[str, Any]) -> tuple[bool, float]:
    return "fit_error" in record or "score_errors" in record, record["fit_time"] + record["score_time"]


def _errors() -> list[object]:
    """The filters that make warnings errors, and the exceptions to them. No other filter changes a score."""
    raising: list[type] = []
    found: list[object] = [sorted(kind for kind, action in np.geterr().items() if action == "raise")]
    for action, message, home, name, module, line in reversed(warning_filters()):
        category = getattr(sys.modules.get(home), name, Warning)
        if action == "error":
            raising.append(category)
        if any(issubclass(category, each) or issubclass(each, category) for each in raising):
            patterns = [getattr(each, "pattern", each) for each in (message, module)]
            found.append((action == "error", home, name, patterns, line))
    return found


def _identify(
    value: Any, role: str, known: DynamicNames | None = None, found: DynamicNames | None = None
) -> str:
    try:
        return fingerprint(value, known, found)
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
