"""One estimator on each of some folds: what every kind of cross-validation runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone

from parsearch._compat.sklearn import count_rows
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Candidate, Fold, Outcome, Request, ReturnOptions
from parsearch.planning.job import Job
from parsearch.runtime.limits import read_folds
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.search.base import Search
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.tracking.work import Work
from parsearch.validation import nested

Splits = Iterable[tuple[Any, Any]]


@dataclass(frozen=True)
class Folded:
    folds: Sequence[Fold]
    outcomes: Sequence[Outcome]
    metrics: Sequence[str]
    work: Work
    #: In nested cross-validation, each fold's search as it was before its refit.
    searches: Sequence[UntypedEstimator] = ()


def run_folds(
    job: Job,
    splits: Splits,
    settings: Settings,
    returns: ReturnOptions,
    check: Callable[[Sequence[Fold]], None] = lambda folds: None,
) -> Folded:
    """``check`` sees the folds before anything is fitted."""
    inner = nested.inner_session(job, settings)
    if inner is not None:
        n_rows = count_rows(job.X)
        with inner:
            with inner.drawing("folds"):
                folds = read_folds(splits, n_rows)
            check(folds)
            nested.check_total_size(job, folds)
            tuned = (
                nested.tune(inner, job, folds, returns.model)
                if len(folds) <= nested.MAX_OUTER_FOLDS
                else None
            )
        splits = ((fold.train_rows(n_rows), fold.test) for fold in folds)
        if tuned is not None:
            settings = replace(nested.placement(job.estimator, settings), journal=None, share=False)
            folded = _run(
                replace(job, estimator=nested.as_ours(job.estimator)), splits, settings, returns, check, tuned
            )
            for outcome, each in zip(folded.outcomes, tuned, strict=True):
                outcome.fit_time += each.seconds
                if outcome.model is not None:
                    outcome.model = nested.as_given(job.estimator, outcome.model)
            inner.work.cpu_seconds += folded.work.cpu_seconds
            return replace(folded, work=inner.work, searches=[each.search for each in tuned])
    if isinstance(job.estimator, Search) and job.estimator.journal is not None:
        # Searches that run side by side cannot all write to one file.
        settings = replace(settings, journal=settings.journal or job.estimator.journal)
        job = replace(job, estimator=clone(job.estimator).set_params(journal=None))
    return _run(job, splits, settings, returns, check)


def _run(
    job: Job,
    splits: Splits,
    settings: Settings,
    returns: ReturnOptions,
    check: Callable[[Sequence[Fold]], None],
    tuned: Sequence[nested.Tuned] = (),
) -> Folded:
    """With ``tuned``, the estimator is a search, and on each fold it only refits that fold's winner."""
    with Session(job, settings) as session:
        folds = session.add_folds(splits)
        if not folds:
            raise ValueError("No fits were performed. Was the CV iterator empty?")
        check(session.folds)
        session.work.asked += len(folds)
        whole = Request([session.add_candidate({})], folds, returns)
        apart = [
            Request([Candidate(0, {"_finished": each.finished})], [fold], returns)
            for fold, each in enumerate(tuned)
        ]
        for each in tuned:  # The session looks through its candidates for what cannot be pickled.
            session.add_candidate({"_finished": each.finished})
        strategy = Exhaustive(*(apart or [whole]), keep=True)
        session.run(strategy)
    return Folded(session.folds, strategy.outcomes, list(session.history.metrics), session.work)
