"""Connects a search to a race."""

from collections.abc import Callable, Sequence
from functools import cache

from parsearch.core.records import Candidate, Outcome, Request, cv_fold
from parsearch.metrics.deciding_metric import deciding_metric
from parsearch.planning.planner import Planner
from parsearch.runtime.session import Session
from parsearch.search.run import SearchRun
from parsearch.strategies.racing.race import FixedRace, RaceConfig


def planned_slots(session: Session, repeatable: bool) -> Callable[[int], int] | None:
    """For `RaceConfig`."""

    @cache
    def width(slots: int) -> int:
        return session.remembered("race width", slots)

    # A journal can answer only the requests that were made before, so they have to come again.
    ordered = session.settings.journal is not None or (repeatable and session.settings.time_budget is None)
    return width if ordered else None


def race_config(run: SearchRun, folds: Sequence[int], repeatable: bool) -> RaceConfig:
    session = run.session

    def score(outcome: Outcome) -> float:
        return outcome.scores.get(deciding_metric(outcome.scores, run.refit), session.history.error_score)

    def spare(candidate: Candidate, fits: int) -> None:
        session.work.raced_out += fits
        (run.raced_out.add if fits > 0 else run.raced_out.discard)(candidate.index)

    sizes = [session.folds[fold].train_count(run.predictions.n_rows) for fold in folds] if run.race else []
    return RaceConfig(folds, run.returns, score, spare, planned_slots(session, repeatable), sizes)


def race(run: SearchRun, request: Request) -> FixedRace:
    """The strategy that races one batch of candidates."""
    session = run.session

    def group(slots: int) -> list[list[Candidate]]:
        groups = Planner(session.job, session.settings.share).plan(request, slots)
        return [group.candidates for group in groups]

    config = race_config(run, list(map(cv_fold, request.folds)), repeatable=True)
    return FixedRace(config, group, budgeted=session.settings.time_budget is not None)
