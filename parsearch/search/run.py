"""The state of one call to a search's ``fit``."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pickle import PicklingError
from typing import Any

from parsearch._compat.sklearn import report_fit_failures
from parsearch.core import specs
from parsearch.core.records import REFIT, Ask, Candidate, Outcome, Request
from parsearch.core.specs import last_step
from parsearch.results.search_result import SearchResult
from parsearch.runtime.inputs import splittable
from parsearch.runtime.session import Session, check_size
from parsearch.runtime.settings import Settings
from parsearch.strategies.early_refit import EarlyRefit
from parsearch.strategies.exhaustive import Exhaustive


class SearchRun:
    def __init__(self, search: Any, session: Session, split_params: Mapping[str, Any]) -> None:
        self.search = search
        self.session = session
        self.ask = Ask(train_scores=bool(search.return_train_score))
        #: Further columns of ``cv_results_``, with a value for each candidate.
        self.extra: dict[str, list[Any]] = defaultdict(list)
        #: The indices of candidates that were dropped for being behind.
        self.raced_out: set[int] = set()
        #: Whether ``time_budget`` has run out.
        self.out_of_time = False
        self._split_params = split_params
        self._checked_rows = 0
        self._early_refit: Outcome | None = None

    def add_folds(self, cv: Any = None) -> range:
        job, expected = self.session.job, self.search.n_splits_
        splitter = cv or self.search._checked_cv_orig
        folds = self.session.add_folds(splitter.split(splittable(job.X), job.y, **self._split_params))
        if len(folds) != expected:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. "
                f"Expected {expected} splits, got {len(folds)}"
            )
        return folds

    def evaluate(
        self,
        candidate_params: Iterable[Mapping[str, Any]],
        cv: Any = None,
        more_results: Mapping[str, Sequence[Any]] | None = None,
        callback_ctx: Any = None,
    ) -> dict[str, Any]:
        """The ``evaluate_candidates`` that scikit-learn's ``_run_search`` methods expect."""
        with self.session.drawing():
            settings = list(candidate_params)
        check_size(len(settings), self.search.n_splits_)
        folds = self.add_folds(cv)
        fits = len(settings) * len(folds)
        if self.search.verbose > 0:
            print(f"Fitting {len(folds)} folds for each of {len(settings)} candidates, totalling {fits} fits")
        if not fits:
            raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        candidates = [
            self.session.add_candidate(params, self.hooks(callback_ctx, folds, position * len(folds)))
            for position, params in enumerate(settings)
        ]
        for name, values in (more_results or {}).items():
            self.extra[name].extend(values)
        self.session.work.asked += fits
        self.out_of_time |= not self.search._evaluate(self, Request(candidates, folds, self.ask))
        return self.checked_results()

    def may_refit_early(self, request: Request) -> bool:
        """Whether the winner will be the best mean, and is refitted by this very session."""
        search, session = self.search, self.session
        by_rank = bool(search.refit) and not callable(search.refit) and not callable(search.scoring)
        undisturbed = not (session.job.raises or search.time_budget or request.candidates[0].hooks)
        return by_rank and undisturbed and session.refits

    def evaluate_and_refit(self, request: Request) -> bool:
        def eligible(candidate: Candidate) -> bool:
            spec = specs.configure(self.session.job.estimator, candidate.params)
            # Nobody can tell that scikit-learn's own code ran once more. OpenMP does better with every core.
            return specs.never_mutates_input(spec) and not type(last_step(spec)).__name__.startswith(
                "HistGradient"
            )

        strategy = EarlyRefit(
            request, self.search.refit if self.session.history.multimetric else "score", eligible
        )
        finished = self.session.run(strategy)
        self._early_refit = strategy.refit
        return finished

    def hooks(self, context: Any, folds: Sequence[int], first_task: int) -> Any:
        """A candidate's contexts for scikit-learn's callbacks, if there are any callbacks."""
        if context is None or not context._callbacks:
            return None
        name = "candidate-split-evaluation"
        made = {
            fold: context.subcontext(task_name=name, task_id=first_task + at) for at, fold in enumerate(folds)
        }
        return self.search, made

    def checked_results(self) -> dict[str, Any]:
        """The results so far, after warning about new failed fits. Raises if they all failed."""
        history = self.session.history
        rows, self._checked_rows = range(self._checked_rows, len(history)), len(history)
        if history.fit_errors:
            fits = [{"fit_error": history.fit_errors.get(row)} for row in rows]
            report_fit_failures(fits, self.search.error_score)
        return self.results()

    def results(self) -> dict[str, Any]:
        return SearchResult(
            self.session.history,
            [candidate.params for candidate in self.session.candidates],
            self.search.n_splits_,
            train_scores=self.ask.train_scores,
            extra=self.extra,
            raced_out=self.raced_out,
            always_status=bool(self.search.race or self.search.time_budget),
        ).cv_results()

    def refit(self, index: int, context: Any) -> Outcome:
        """Fit a candidate on every row."""
        if not self.session.refits:
            return Outcome(index, REFIT)
        early = self._early_refit
        if early is not None and early.candidate == index and early.fit_error is None:
            return early
        params = self.session.candidates[index].params
        hooks = None
        if context is not None and context._callbacks:
            hooks = (self.search, {REFIT: context.subcontext(task_name="refit-with-best-params")})
        request = Request([Candidate(index, params, hooks)], [REFIT], Ask(scores=False, model=True))
        try:
            outcome = _only_outcome(self.session, request)
        except PicklingError:  # The fitted model cannot leave its process, so it is fitted in this one.
            with Session(self.session.job, Settings(n_jobs=1, progress=False)) as here:
                outcome = _only_outcome(here, request)
        if outcome.fit_error is not None:
            raise RuntimeError(
                f"The refit with {dict(params)} failed, and the search's results are in cv_results_. "
                f"{outcome.fit_error}"
            )
        return outcome


def _only_outcome(session: Session, request: Request) -> Outcome:
    strategy = Exhaustive(request, keep=True)
    session.run(strategy, budgeted=False)
    return strategy.outcomes[0]
