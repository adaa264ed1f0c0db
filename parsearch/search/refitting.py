"""The refit of a search's winner, which may begin before the search has ended."""

from parsearch.core import specs
from parsearch.core.records import Candidate, Outcome, Request
from parsearch.core.strategy import Strategy
from parsearch.runtime.refit import RefitError, refit_in
from parsearch.search.callbacks import CallbackTask
from parsearch.search.run import SearchRun
from parsearch.strategies.early_refit import EarlyRefit


def early_refit(run: SearchRun, request: Request) -> EarlyRefit:
    """Evaluate a search's only batch, and refit the likely winner on a slot that would be idle."""

    def eligible(candidate: Candidate) -> bool:
        spec = specs.configure(run.job.job.estimator, candidate.params)
        # A wrong guess must have no side effect. OpenMP does better with every core, after the search.
        uses_openmp = type(specs.last_step(spec)).__name__.startswith("HistGradient")
        return specs.never_mutates_input(spec) and not uses_openmp

    return EarlyRefit(request, run.result().metric, eligible)


def refit_winner(run: SearchRun, winner: int, strategy: Strategy | None, task: CallbackTask) -> Outcome:
    """The winner's fit on every row, unless the search's ``strategy`` has made it already."""
    early = strategy.refit if isinstance(strategy, EarlyRefit) else None
    if early is not None and early.candidate == winner and early.fit_error is None:
        return early
    candidate = Candidate(winner, run.session.candidates[winner].params, task.refit_hooks())
    try:
        return refit_in(run.session, [candidate])[0]
    except RefitError as error:
        raise RefitError(f"{error} The search's results are in cv_results_.") from None
