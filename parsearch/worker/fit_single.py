"""One candidate on one fold with nothing shared: the reference that every shortcut falls back to."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import perf_counter
from traceback import format_exc
from typing import Any

from parsearch._compat.catboost import without_catboost_files
from parsearch._compat.sklearn import count_rows, slice_parameters
from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import REFIT, Candidate, FoldId, Outcome, ReturnOptions
from parsearch.sharing.fitting import fit_faster, fit_plainly
from parsearch.worker.context import WorkerContext
from parsearch.worker.rows import FoldRows, Rows, protect_from_writes, split


def fit_single(
    context: WorkerContext, candidate: Candidate, fold: FoldId, returns: ReturnOptions, faster: bool = False
) -> Outcome:
    """With ``faster``, trees may be grown by our own builder. The model is the same."""
    job = context.job
    context.heartbeat()
    context.cache.trim()
    context.seed(fold, candidate.index)  # First, since a constructor may set a seed of its own.
    estimator = specs.instantiate(job.estimator, candidate.params)
    began = perf_counter()
    rows = split(job, context.fold(fold), estimator)
    if rows.test is None and not specs.never_mutates_input(estimator):
        X, y, fit_params = (
            protect_from_writes(part, read_only=False) for part in (job.X, job.y, dict(job.fit_params))
        )
        rows = FoldRows(Rows(X, y, job.score_params), None, fit_params)
    outcome = Outcome(candidate.index, fold)
    fit = fit_faster if faster and not candidate.hooks else fit_plainly
    try:
        callbacks = (
            _callbacks(context, candidate, fold, estimator, rows) if candidate.hooks else nullcontext()
        )
        files = nullcontext() if fold is REFIT else without_catboost_files(estimator)
        with callbacks, files:
            fit(estimator, rows.train.X, rows.train.y, rows.fit_params, context.cores)
    except (Exception, SystemExit) as error:
        if isinstance(error, Exception) and (job.raises or not returns.scores):
            raise
        outcome.fit_error = format_exc()
    outcome.fit_time = perf_counter() - began
    if returns.model:
        outcome.model = estimator
    if outcome.fit_error is None:
        context.assess(outcome, returns, estimator, rows.test, quick=False)
        outcome.score_time = perf_counter() - began - outcome.fit_time
        if returns.train_scores:
            context.assess_training(outcome, estimator, rows.train, quick=False)
    return outcome


@contextmanager
def _callbacks(
    context: WorkerContext, candidate: Candidate, fold: FoldId, estimator: Estimator, rows: FoldRows
) -> Iterator[None]:
    assert candidate.hooks is not None
    caller, contexts = candidate.hooks
    job, part = context.job, context.fold(fold)
    train = None if part is None else part.train_rows(count_rows(job.X))

    def seen(hook: str) -> dict[str, Any]:
        metadata = slice_parameters(job.X, job.hook_params.get(hook, {}), train)
        return {"estimator": caller, "X": rows.train.X, "y": rows.train.y, "metadata": metadata or None}

    try:
        with contexts[fold].propagate_callback_context(estimator):
            contexts[fold].call_on_fit_task_begin(**seen("on_fit_task_begin"))
            yield
    finally:
        contexts[fold].call_on_fit_task_end(**seen("on_fit_task_end"))
