"""A fitted search's predictions of its test rows: those that it kept, and the others computed again."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.model_selection import BaseCrossValidator

from parsearch._compat.sklearn import count_rows
from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import Array, Candidate, Fold, Outcome, Request, ReturnOptions
from parsearch.core.remote import RemoteData
from parsearch.core.sizes import size_of
from parsearch.metrics.deciding_metric import deciding_metric
from parsearch.metrics.labels import code_type, column_of, labels_of
from parsearch.metrics.replay import all_columns
from parsearch.planning.job import Job
from parsearch.planning.planner import chunks
from parsearch.results.search_result import SearchResult
from parsearch.runtime.random_states import RandomStates, replaying
from parsearch.runtime.search_job import SearchJob
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.tracking.predictions import (
    KEPT_BYTES,
    LABELS,
    Confusions,
    KeepPredictions,
    Outputs,
    methods_of,
    rows_tested,
)
from parsearch.worker.capture_predictions import MAX_LABELS

#: The most bytes of recomputed predictions that are held at once.
WORKING_BYTES = 256 * 2**20
_MIN_ROOM = 32


class NotKeptError(ValueError):
    def __str__(self) -> str:
        return "The search did not keep these predictions. Pass X and y, to compute them again."


class OutOfFold(NamedTuple):
    """For each test of a row, in the order of the rows: its position, its target and its prediction."""

    rows: Array
    actual: Array
    predicted: Array


@dataclass(frozen=True)
class Truth:
    """What is known of the rows apart from X."""

    y: Array
    weights: Array | None
    groups: Array | None

    @classmethod
    def of(cls, job: Job, groups: ArrayLike | None) -> "Truth":
        given = (job.score_params.get("sample_weight"), groups)
        return cls(column_of(job.y).copy(), *(None if part is None else np.array(part) for part in given))


@dataclass(frozen=True)
class FitInputs:
    """The arguments of a search's ``fit``, given once more so that candidates can be fitted again."""

    search_job: SearchJob
    settings: Settings
    #: Whether there were arguments besides X and y.
    has_params: bool
    #: Gives the splitter of a round of halving.
    splitter_of: Callable[[int], BaseCrossValidator]

    @property
    def job(self) -> Job:
        return self.search_job.job


def keep_predictions(returns: ReturnOptions, job: Job, refit: object, planned_fits: int) -> ReturnOptions:
    """``returns``, widened to what a `PredictionStore` has room for when so many fits share it."""
    if job.y is None:
        return returns
    scorer = job.scorers.get(deciding_metric(job.scorers, refit))
    room = KEPT_BYTES // max(planned_fits, 1)
    return KeepPredictions(
        train_scores=returns.train_scores, methods=methods_of(scorer), room=room * (room >= _MIN_ROOM)
    )


class PredictionStore:
    """What a search remembers of its fits. Of this, only the confusion matrices go into a pickle."""

    #: For each round of folds, what its splitter drew from.
    random_states: Sequence[RandomStates] = ()
    #: The parameters that fits chose for themselves, as early stopping chooses the rounds.
    chosen: frozenset[str] = frozenset()
    #: X, y and the further arguments of ``fit``, after `keep_data`.
    data: tuple[Any, Any, Mapping[str, Any]] | None = None

    def __init__(self, session: Session, groups: ArrayLike | None) -> None:
        """Listen to a session, whose requests ask for `keep_predictions`. Call `conclude` at its end."""
        job = session.job
        self.confusions = Confusions()
        self.outputs = Outputs()
        self.labels: Array | None = None
        self.folds: Sequence[Fold] = ()
        self.truth: Truth | None = None
        #: For each round of folds, the ratio of test rows to training rows.
        self.test_to_train: list[float] = []
        self.n_rows = count_rows(job.X)
        self._had_params = bool(job.fit_params or job.score_params or groups is not None)
        aggregator = session.aggregator

        def mean_score(candidate: int) -> float:
            standing = aggregator.standing(candidate)
            return np.inf if standing is None else np.nan_to_num(standing.mean, nan=-np.inf)

        def listen(outcome: Outcome) -> None:
            self.confusions.add(outcome, mean_score)
            self.outputs.add(outcome)
            if outcome.chosen:
                self.chosen = self.chosen.union(outcome.chosen)

        session.listeners.append(listen)

    def conclude(self, session: Session, n_splits: int, groups: ArrayLike | None) -> None:
        if self.confusions or is_classifier(session.job.estimator):
            self.labels = labels_of(session.job.y)
        for folds in chunks(session.folds, max(n_splits, 1)):
            tested = [len(rows_tested([fold])) for fold in folds]
            trained = [fold.train_count(self.n_rows) for fold in folds]
            self.test_to_train.append(sum(tested) / max(sum(trained), 1))
        if sum(size_of((fold.train, fold.test)) for fold in session.folds) <= 2 * KEPT_BYTES:
            self.folds = session.folds
        if self.folds and self.outputs:
            self.truth = Truth.of(session.job, groups)
        else:
            self.outputs = Outputs()

    def keep_data(self, job: Job, params: Mapping[str, Any]) -> None:
        """Hold a copy of small data, so that dropped candidates can get their other folds later."""
        if not isinstance(job.X, RemoteData) and size_of((job.X, job.y)) <= KEPT_BYTES:
            self.data = copy(job.X), copy(job.y), params

    @property
    def classified(self) -> bool:
        """Whether the workers can count and keep these labels."""
        return self.labels is not None and len(self.labels) <= MAX_LABELS

    def __getstate__(self) -> dict[str, object]:
        # A saved model should neither carry its training targets nor grow with their number.
        return {**vars(self), "outputs": Outputs(), "folds": (), "truth": None, "data": None}

    def check(self, inputs: FitInputs) -> None:
        job = inputs.job
        same = self.truth is None or np.array_equal(self.truth.y, column_of(job.y))
        if count_rows(job.X) != self.n_rows or job.y is None or not same:
            raise ValueError("X and y must be the rows that the search was fitted on, in the same order.")
        if self._had_params and not inputs.has_params:
            raise ValueError("The search was fitted with further arguments, such as groups. Pass those too.")


class _Collecting(Exhaustive):
    def __init__(self, requests: Sequence[Request], outputs: Outputs) -> None:
        super().__init__(*requests)
        self._outputs = outputs

    def observe(self, outcome: Outcome) -> None:
        self._outputs.add(outcome)


class Predictions:
    """The responses of one round's candidates, each as one array over the round's folds in turn."""

    def __init__(self, result: SearchResult, round_number: int, inputs: FitInputs | None) -> None:
        """Without ``inputs``, only predictions that were kept can be read."""
        details = result.require_details()
        self._result, self._round = result, round_number
        self._estimator, self._store = details.estimator, details.predictions
        #: Halving's resource, with which candidates of earlier rounds are fitted too.
        self._resource: dict[str, int] = {}
        if details.resource is not None:
            first = int(np.argmax(result.rounds == round_number))
            self._resource[details.resource] = result.params[first][details.resource]
        self._ids = range(round_number * result.n_splits, (round_number + 1) * result.n_splits)
        self.folds = list(self._store.folds[self._ids.start : self._ids.stop])
        self._session: Session | None = None
        truth = self._store.truth
        if inputs is not None:
            self._store.check(inputs)
            built = inputs.search_job
            truth = truth or Truth.of(inputs.job, built.split_params.get("groups"))
            kept = ((fold.train_rows(self._store.n_rows), fold.test) for fold in self.folds)
            self._session = Session(inputs.job, inputs.settings)
            splitter, states = inputs.splitter_of(round_number), self._store.random_states
            with replaying(splitter, states[round_number] if states else {}):
                self._session.add_folds(kept if self.folds else built.splits(splitter))
            self.folds = self._session.folds
            if len(self.folds) != result.n_splits:
                raise ValueError(
                    f"cv now gives {len(self.folds)} splits, but the search had {result.n_splits}."
                )
        if truth is None:
            raise NotKeptError
        self.truth = truth
        self.rows = rows_tested(self.folds)
        #: For each test of a row, the number of its fold.
        self.fold_of = np.repeat(
            np.arange(len(self.folds)), [len(rows_tested([fold])) for fold in self.folds]
        )
        self.actual = truth.y[self.rows]
        self.weights = None if truth.weights is None else truth.weights[self.rows]

    def labels(self, model: Estimator) -> Array | None:
        """The classes, if the model is a classifier."""
        return labels_of(self.truth.y) if is_classifier(model) else None

    def of(
        self,
        candidates: Sequence[int],
        methods: Sequence[str],
        labels: Array | None,
        may_fail: Collection[int] = (),
    ) -> Iterator[tuple[int, str, Array]]:
        """Each candidate, in any order, with the first of ``methods`` that it has, and its response.

        A classifier, whose ``labels`` are given, predicts label codes, and of two labels scores the second.
        Those in ``may_fail`` are left out if a fit fails.
        """
        names = [LABELS if method == "predict" and labels is not None else method for method in methods]
        missing = []
        for candidate in candidates:
            # Probabilities that were kept for a blend must not pass for a scored decision_function.
            first = self._first_offered(candidate, methods)
            found = self._read(self._store.outputs, candidate, names[: first + 1], self._ids, labels)
            if found is None:
                missing.append(candidate)
            else:
                yield found
        if not missing:
            return
        session, folds = self._require_session(), range(len(self.folds))
        width = 8 * max(self.actual.size, 1 if labels is None else len(labels) * len(self.rows))
        returns = KeepPredictions(scores=False, methods=tuple(methods), room=2**32 - 1)
        with session:
            for batch in chunks(missing, max(WORKING_BYTES // (2 * width), 1)):
                outputs, wanted, stand_ins = Outputs(limit=2**62), {}, []
                for candidate in batch:
                    stand_ins.append(stand_in := session.add_candidate(self._params(candidate)))
                    name = names[min(self._first_offered(candidate, methods), len(names) - 1)]
                    kept = self._store.outputs.by_fold(candidate, name)
                    wanted[stand_in] = tuple(fold for fold in folds if self._ids[fold] not in kept)
                    for fold in set(folds).difference(wanted[stand_in]):
                        outputs.add(Outcome(stand_in.index, fold, responses={name: kept[self._ids[fold]]}))
                session.run(_Collecting(self._requests(wanted, returns), outputs))
                for candidate, stand_in in zip(batch, stand_ins, strict=True):
                    found = self._read(outputs, stand_in.index, names, folds, labels)
                    if found is not None:
                        yield candidate, *found[1:]
                    elif candidate not in may_fail:
                        cause = next(iter(session.history.fit_errors.values()), "")
                        raise ValueError(
                            f"{self._params(candidate)} gives no {methods[0]} for these targets. {cause}"
                        )

    def _params(self, candidate: int) -> Mapping[str, Any]:
        return {**self._result.params[candidate], **self._resource}

    def _require_session(self) -> Session:
        if self._session is None:
            raise NotKeptError
        return self._session

    def _requests(self, wanted: Mapping[Candidate, tuple[int, ...]], returns: ReturnOptions) -> list[Request]:
        """Candidates that lack the same folds are asked for together, so that they share fits."""
        groups: dict[tuple[int, ...], list[Candidate]] = {}
        for candidate, folds in wanted.items():
            groups.setdefault(folds, []).append(candidate)
        self._require_session().work.asked += sum(map(len, wanted.values()))
        return [Request(candidates, folds, returns) for folds, candidates in groups.items()]

    def scores(self, candidates: Sequence[int], metric: str) -> Array:
        """These candidates' scores on each of the round's folds, with the missing ones computed."""
        session, scores = self._require_session(), self._result.scores(metric)[list(candidates)]
        scores[self._result.rounds[list(candidates)] != self._round] = np.nan
        wanted = {
            session.add_candidate(self._params(candidate)): tuple(np.flatnonzero(np.isnan(row)).tolist())
            for candidate, row in zip(candidates, scores, strict=True)
        }
        with session:
            session.run(Exhaustive(*self._requests(wanted, ReturnOptions())))
        computed = session.history.table(session.history.column(f"test_{metric}"), *scores.shape)
        return np.where(np.isnan(scores), computed, scores)

    def _first_offered(self, candidate: int, methods: Sequence[str]) -> int:
        """The position of the first of ``methods`` that a candidate has."""
        if len(methods) == 1:
            return 0
        model = specs.configure(self._estimator, self._params(candidate))
        return next((at for at, method in enumerate(methods) if hasattr(model, method)), len(methods))

    def _read(
        self,
        outputs: Outputs,
        candidate: int,
        names: Sequence[str],
        folds: Sequence[int],
        labels: Array | None,
    ) -> tuple[int, str, Array] | None:
        for name in names:
            stored = outputs.joined(candidate, name, folds)
            if stored is not None and name == LABELS and labels is not None:
                return candidate, "predict", np.frombuffer(stored, code_type(labels)).astype(np.intp)
            if stored is not None:
                return candidate, name, column_of(np.frombuffer(stored).reshape(len(self.rows), -1))
        return None


def out_of_fold(
    result: SearchResult, candidate: int, inputs: FitInputs | None = None, method: str = "predict"
) -> OutOfFold:
    """As in scikit-learn, probabilities have a column for each class, and two classes one decision value."""
    model = specs.configure(result.require_details().estimator, result.params[candidate])
    if method != "predict" and not (is_classifier(model) and hasattr(model, method)):
        raise ValueError(f"{type(specs.last_step(model)).__name__} has no {method}.")
    tested = Predictions(result, result.rounds[candidate], inputs)
    labels = tested.labels(model)
    ((_, _, predicted),) = tested.of([candidate], [method], labels)
    if method == "predict_proba":
        predicted = all_columns(predicted)
    elif method == "predict" and labels is not None:
        predicted = labels[predicted]
    order = np.argsort(tested.rows, kind="stable")
    return OutOfFold(tested.rows[order], tested.actual[order], predicted[order])
