"""Bayesian search."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from parsearch._compat.sklearn import BaseSearchCV, Interval
from parsearch.core.protocols import Estimator
from parsearch.core.records import Candidate
from parsearch.runtime.earlier import LastFit
from parsearch.runtime.settings import Journal, OnCandidate, OnResult
from parsearch.search.base import SEARCH_CONSTRAINTS, Search
from parsearch.search.bayes_boosting import BoosterSpaces
from parsearch.search.bayes_sharing import with_savings
from parsearch.search.callbacks import CallbackTask
from parsearch.search.continuing import Continuation
from parsearch.search.racing import race_config
from parsearch.search.run import SearchRun
from parsearch.search.stopping import STOPPING_CONSTRAINTS
from parsearch.spaces.defaults import built_in_space, final_step
from parsearch.spaces.parsing import estimator_values, read_spaces, with_experience, with_starts
from parsearch.spaces.space import Space, count_proposals
from parsearch.strategies.bayes.boosting import BoostingStrategy, Budget
from parsearch.strategies.bayes.improvement import ExpectedImprovement
from parsearch.strategies.bayes.proposer import MakeSurrogate, Proposer
from parsearch.strategies.bayes.strategy import AGGRESSIVE_RULE, BayesStrategy, Trial
from parsearch.strategies.racing.fold_scores import FoldScores

Callback = Callable[[Any], object]

MAX_PROPOSALS = 20_000


class BayesSearchCV(Search):
    """Search for good parameters by learning from each result where to look next.

    It takes the arguments of scikit-optimize's class of this name. It has the attributes, methods and
    further keywords of :class:`GridSearchCV`, which are not repeated here.

    Parameters
    ----------
    estimator : estimator
        The model to tune.
    search_spaces : dict, or list of dicts or of (dict, int), default=None
        For each parameter: a :class:`Real`, :class:`Integer` or :class:`Categorical`, a scipy distribution,
        a list of values, or a tuple ``(low, high)`` or ``(low, high, "log-uniform")``. Several spaces
        compete for the proposals. One that is paired with a number gets that many, besides ``n_iter``.
        None searches :func:`default_space`.
    optimizer_kwargs : dict, default=None
        ``n_initial_points`` is how many proposals in each space come before the surrogate's. Any other key
        selects scikit-optimize's ``Optimizer`` and is passed to it, as in ``{"base_estimator": "RF"}``.
    n_iter : int, default=50
        The number of proposals. ``cv_results_`` has more rows where one fit scores several candidates,
        and fewer if the spaces run out.
    fit_params : dict, default=None
        Added to the parameters that ``fit`` is given.
    n_points, iid, pre_dispatch
        Accepted and unused. Proposals are made as workers need them.
    random_state : int or RandomState, default=None
        With a seed and no ``time_budget``, a search repeats exactly on the same number of workers.
    initial_points : list of dicts, default=None
        Candidates to try first. Parameters that one leaves out stay as near the estimator's own as they can.
    race : bool, default=None
        Stop giving folds to candidates that are behind. None races unless ``refit`` is a callable, which
        might have chosen one of them.
    early_stopping : int, default=None
        Rounds of patience, as for :class:`GridSearchCV`. None stops a booster early if its rounds are in the
        space, and False never does. Only rounds that the space has are chosen.
    warm_start : bool, default=False
        Go on from the last ``fit``, as a search with the same ``journal`` does. The spaces may have changed.
        Earlier candidates that are inside them stay, and count towards ``n_iter``. The others only guide
        the proposals. With other data, folds, scoring or estimator, the search warns and starts afresh.

    Attributes
    ----------
    cv_results_ : dict
        As for :class:`GridSearchCV`, with the number of each candidate's ``proposal``.
    optimizer_results_ : list of OptimizeResult
        One for each space that was tried, for the functions of ``skopt.plots``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import BayesSearchCV, Real
    >>> space = {"C": Real(1e-2, 1e3, "log-uniform"), "gamma": Real(1e-4, 10, "log-uniform")}
    >>> search = BayesSearchCV(SVC(), space, n_iter=20, random_state=0).fit(*load_iris(return_X_y=True))
    >>> bool(search.best_score_ > 0.97)
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearchCV._parameter_constraints,
        **SEARCH_CONSTRAINTS,
        **STOPPING_CONSTRAINTS,
        "search_spaces": [Mapping, list, tuple, None],
        "optimizer_kwargs": [Mapping, None],
        "n_iter": [Interval(Integral, 1, MAX_PROPOSALS, closed="both")],
        "fit_params": [Mapping, None],
        "n_points": [Interval(Integral, 1, None, closed="left")],
        "iid": "no_validation",
        "random_state": ["random_state"],
        "initial_points": [list, tuple, None],
        "race": ["boolean", None],
        "warm_start": ["boolean"],
    }

    warm_start: bool = False
    early_stopping: int | None = None
    #: What the last ``fit`` left for the next to go on from.
    _last_fit: LastFit | None = None
    #: The ``callback`` argument of the ``fit`` that is under way.
    _stoppers: Sequence[Callback] = ()

    def __init__(
        self,
        estimator: Estimator,
        search_spaces: Any = None,
        optimizer_kwargs: Mapping[str, Any] | None = None,
        n_iter: int = 50,
        scoring: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        n_points: int = 1,
        iid: Any = "deprecated",
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        *,
        initial_points: Sequence[Mapping[str, Any]] | None = None,
        client: Any = None,
        share: bool | str = True,
        race: bool | None = None,
        early_stopping: int | None = None,
        warm_start: bool = False,
        journal: Journal | None = None,
        fit_timeout: float | None = None,
        time_budget: float | None = None,
        pos_label: Any = None,
        on_result: OnResult | None = None,
        on_candidate: OnCandidate | None = None,
        progress: bool | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def _given_spaces(self) -> Any:
        return built_in_space(self.estimator) if self.search_spaces is None else self.search_spaces

    @property
    def total_iterations(self) -> int:
        """The most proposals that ``fit`` will make."""
        return count_proposals(read_spaces(self._given_spaces), self.n_iter)

    @property
    def optimizer_results_(self) -> list[Any]:
        check_is_fitted(self, "_findings")
        from parsearch.strategies.bayes.skopt_adapter import optimize_result

        return [optimize_result(*found, with_model=True) for found in self._findings]

    def fit(
        self, X: Any, y: Any = None, *, callback: Callback | Sequence[Callback] | None = None, **params: Any
    ) -> Self:
        """Search, then refit the best candidate on all the data.

        Parameters
        ----------
        X, y, **params
            As for :class:`GridSearchCV`.
        callback : callable or list of callables, default=None
            scikit-optimize's callbacks. Each gets the ``OptimizeResult`` of a space whenever a proposal in
            it has ended. If one returns True, no more proposals are made.

        Returns
        -------
        self
        """
        self._stoppers = [callback] if callable(callback) else list(callback or ())
        try:
            return super().fit(X, y, **{**(self.fit_params or {}), **params})
        finally:
            del self._stoppers

    def _count_candidates(self) -> int:
        if (total := self.total_iterations) > MAX_PROPOSALS:
            raise ValueError(f"The spaces ask for {total:,} proposals, past the limit of {MAX_PROPOSALS:,}.")
        return total

    def _races(self) -> bool:
        return not callable(self.refit) if self.race is None else bool(self.race)

    def _proposer(self, seed: int, boosters: BoosterSpaces) -> tuple[list[Space], Proposer]:
        own_values = partial(estimator_values, self.estimator)
        given, spaces = self.initial_points or (), boosters.with_rounds(read_spaces(self._given_spaces, seed))
        spaces = [
            with_savings(each, self.estimator, self.share) for each in with_starts(spaces, own_values, given)
        ]
        # Only a space that has the whole budget can plan its end.
        proposals = self.total_iterations if len(spaces) == 1 else 0
        spaces = [boosters.pinned(with_experience(each, self.estimator), given, proposals) for each in spaces]
        options = dict(self.optimizer_kwargs or {})
        n_initial = options.pop("n_initial_points", None)
        if not isinstance(n_initial, int | np.integer | None):
            raise ValueError(f"n_initial_points must be an integer, not {n_initial!r}.")
        make: MakeSurrogate = ExpectedImprovement
        if options:
            from parsearch.strategies.bayes.skopt_adapter import SkoptSurrogate

            make = partial(SkoptSurrogate, options=options)
        return spaces, Proposer(spaces, self.n_iter, int(n_initial or 0), make, seed)

    def _planned_candidates(self) -> Any:
        """Proposals as they would be with no results, since the real ones cannot be known beforehand."""
        _, proposer = self._proposer(0, BoosterSpaces(self.estimator, self.early_stopping, self.refit))
        planned: list[Mapping[str, Any]] = []
        fold_scores = FoldScores(1, AGGRESSIVE_RULE)
        while proposal := proposer.propose(fold_scores.estimates()):
            fold_scores.enter(len(proposal.settings), related=True)
            planned += [params for _, params in proposal.settings]
        return planned

    def _build_strategy(self, run: SearchRun, task: CallbackTask, refit_early: bool = False) -> BayesStrategy:
        session, total = run.session, self.total_iterations
        with session.drawing():
            seed = int(check_random_state(self.random_state).randint(2**31))
        # After each round, a scorer of the user's own would run a whole pipeline through all the trees.
        slow = not session.job.outputs_only and bool(final_step(self.estimator)[0])
        setting = False if slow and self.early_stopping is None else self.early_stopping
        boosters = BoosterSpaces(self.estimator, setting, self.refit)
        spaces, proposer = self._proposer(seed, boosters)
        folds = run.add_folds()
        if self.verbose > 0:
            print(f"Fitting up to {len(folds)} folds for each of {total} proposals")
        task = task.begin("search", None)
        session.work.asked += total * len(folds)
        numbers = run.extra["proposal"]

        def register(params: Mapping[str, Any], number: int) -> Candidate:
            session.work.asked += len(folds) * (numbers[-1:] == [number])
            numbers.append(number)
            return session.add_candidate(params, task.evaluation_hooks(folds, len(session.candidates)))

        def should_stop(strategy: BayesStrategy, trial: Trial) -> bool:
            from parsearch.strategies.bayes.skopt_adapter import optimize_result

            result = optimize_result(spaces[trial.space], *strategy.findings(trial.space), with_model=False)
            answers = [stopper(result) for stopper in self._stoppers]
            return any(answers)

        config = race_config(run, folds, repeatable=self.random_state is not None)
        continuation = Continuation(session, spaces, partial(estimator_values, self.estimator), register)
        budget = Budget(
            total,
            session.settings.time_budget or np.inf,
            session.seconds_left,
            lambda number, figure: session.remembered(f"stage/{seed}/{number}", figure),
        )
        strategy = BoostingStrategy(
            config,
            proposer,
            continuation.register,
            run.race,
            should_stop if self._stoppers else None,
            spaces=spaces,
            stopping=boosters.stopping,
            budget=budget,
        )
        last_fit = LastFit.of(session, continuation.candidates)
        earlier = []
        if self.warm_start and hasattr(self, "history_"):
            earlier = last_fit.continues(self._last_fit, run.returns)

        def keep_findings() -> None:
            session.work.asked = len(session.candidates) * len(folds)
            found = [
                (Space(space.names, space.axes), *strategy.findings(at)) for at, space in enumerate(spaces)
            ]
            self._findings = [each for each in found if len(each[1])]

        session.progress.proposals = lambda: (len(strategy.ended), total)
        run.on_stop += [keep_findings, partial(last_fit.conclude, session.job, self.warm_start)]
        call = (self.n_iter, seed, run.race, self.share, self.optimizer_kwargs, self.initial_points)
        continuation.gather(earlier, (*call, setting, run.result().metric), run.returns)
        self._last_fit = last_fit
        run.out_of_time |= not continuation.hand_over(strategy, proposer, complete=not run.race)
        return strategy
