"""One call of a job's plain function, in place of a fit."""

from time import perf_counter
from traceback import format_exc

from parsearch.core.records import Candidate, FoldId, Outcome, ReturnOptions
from parsearch.metrics.deciding_metric import FUNCTION_VALUE
from parsearch.planning.job import RETURN_VALUE, FunctionJob
from parsearch.worker.context import WorkerContext


def call_function(
    context: WorkerContext, job: FunctionJob, candidate: Candidate, fold: FoldId, returns: ReturnOptions
) -> Outcome:
    """The return value is the outcome's score if scores are asked for, and otherwise its one response."""
    context.heartbeat()
    context.seed(fold, candidate.index)
    outcome, began = Outcome(candidate.index, fold), perf_counter()
    try:
        value = job.function(candidate.params, job.X)
    except (Exception, SystemExit) as error:
        if isinstance(error, Exception) and job.raises:
            raise
        outcome.fit_error = format_exc()
    else:
        if not returns.scores:
            outcome.responses = {RETURN_VALUE: value}
        elif hasattr(value, "__float__") and not isinstance(value, str) and not getattr(value, "ndim", 0):
            outcome.scores = {FUNCTION_VALUE: float(value)}
        else:
            raise TypeError(f"The function must return a number, but gave {value!r} for {candidate.params}.")
    outcome.fit_time = perf_counter() - began
    return outcome
