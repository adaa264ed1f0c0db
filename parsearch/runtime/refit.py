"""The one way to fit a candidate on all the rows of a job."""

from collections.abc import Mapping, Sequence
from pickle import PicklingError
from typing import Any

from parsearch.core.records import REFIT, Candidate, Outcome, Request, ReturnOptions
from parsearch.planning.job import Job
from parsearch.runtime.session import Session
from parsearch.runtime.settings import Settings
from parsearch.strategies.exhaustive import Exhaustive


class RefitError(RuntimeError):
    """A fit on all rows crashed or ran out of time. An estimator's own exception is raised as it is."""


def refit(job: Job, settings: Settings, candidates: Sequence[Mapping[str, Any]]) -> list[Outcome]:
    """Fit each setting of the parameters in a new session. Each outcome has ``model`` and ``fit_time``."""
    with Session(job, settings) as session:
        return refit_in(session, [session.add_candidate(params) for params in candidates])


def refit_in(session: Session, candidates: Sequence[Candidate]) -> list[Outcome]:
    """As `refit`, in an open session, whose workers have the data already. No time budget applies."""
    request = Request(candidates, [REFIT], ReturnOptions(scores=False, model=True))
    try:
        outcomes = _run(session, request)
    except PicklingError:  # A fitted model cannot leave its process, so it is fitted in this one.
        with Session(session.job, Settings(n_jobs=1, progress=False)) as here:
            outcomes = _run(here, request)
    params = {candidate.index: candidate.params for candidate in candidates}
    for outcome in outcomes:
        if outcome.fit_error is not None:
            raise RefitError(f"The refit with {dict(params[outcome.candidate])} failed. {outcome.fit_error}")
    return outcomes


def _run(session: Session, request: Request) -> list[Outcome]:
    strategy = Exhaustive(request, keep=True)
    session.run(strategy, budgeted=False)
    return strategy.outcomes
