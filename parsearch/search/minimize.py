"""Bayesian search over a plain function."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter, signature
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import check_random_state

from parsearch._compat.sklearn import Interval, StrOptions, validate_parameter_constraints
from parsearch.core.records import Candidate, Outcome, ReturnOptions
from parsearch.metrics.deciding_metric import FUNCTION_VALUE, direction
from parsearch.planning.job import FunctionJob
from parsearch.results.importances import importances
from parsearch.results.search_result import SearchResult
from parsearch.runtime.function_session import FunctionSession
from parsearch.runtime.settings import Journal, Settings
from parsearch.search.bayes import MAX_PROPOSALS
from parsearch.search.continuing import Continuation
from parsearch.search.racing import planned_slots
from parsearch.spaces.parsing import read_spaces, with_starts
from parsearch.strategies.bayes.proposer import Proposer
from parsearch.strategies.bayes.strategy import BayesStrategy
from parsearch.strategies.bayes.trust_region import TrustRegion
from parsearch.strategies.racing.race import RaceConfig
from parsearch.tracking.aggregator import Result
from parsearch.tracking.candidates import CandidateResult
from parsearch.tracking.work import Work

if TYPE_CHECKING:
    import pandas as pd

    from parsearch.report.inline_page import Page, PagePath

_CONSTRAINTS = {
    "function": [callable],
    "space": [Mapping, list, tuple],
    "n_iter": [Interval(Integral, 1, MAX_PROPOSALS, closed="both")],
    "random_state": ["random_state"],
    "initial_points": [list, tuple, None],
    "errors": [StrOptions({"warn", "raise"})],
}


@dataclass(frozen=True, eq=False)
class MinimizeResult:
    """What :func:`minimize` found.

    Attributes
    ----------
    best_params : dict
        The arguments that gave the lowest value.
    best_value : float
        That value.
    work : Work
        How many calls ran, failed, or were read from the journal.
    """

    best_params: dict[str, Any]
    best_value: float
    work: Work = field(repr=False)
    _name: str = field(repr=False)
    _result: SearchResult = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each call that ended, in the order proposed.

        The columns are ``param_NAME`` for each parameter, ``value``, ``seconds`` and ``error``.
        """
        import pandas as pd

        calls = self._result.history.to_frame().set_index("candidate").sort_index()
        params = pd.DataFrame([self._result.params[each] for each in calls.index], index=calls.index)
        return params.add_prefix("param_").assign(
            value=calls[f"test_{FUNCTION_VALUE}"], seconds=calls["fit_time"], error=calls["error"]
        )

    def importances(self) -> "pd.Series":
        """How much each parameter moves the value: shares that sum to 1, largest first."""
        return importances(self._result)

    def report(self, path: str | os.PathLike[str] | None = None) -> "Page | PagePath":
        """Write the results as one HTML file that needs no network.

        Parameters
        ----------
        path : str or path, default=None
            The file to write. With or without it, a notebook shows what is returned as the page.
        """
        from parsearch.report.page import write_search_report
        from parsearch.report.record import Entry, Record

        entries = [Entry(self._name, params) for params in self._result.params]
        return write_search_report(Record(f"Minimum of {self._name}", "value", self._result, entries), path)


def minimize(
    function: Callable[..., float],
    space: Mapping[str, Any] | Sequence[Any],
    n_iter: int = 50,
    random_state: int | np.random.RandomState | None = None,
    *,
    initial_points: Sequence[Mapping[str, Any]] | None = None,
    errors: Literal["warn", "raise"] = "warn",
    n_jobs: int | None = None,
    client: Any = None,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    time_budget: float | None = None,
    on_result: Callable[[Result], object] | None = None,
    on_candidate: Callable[[CandidateResult], object] | None = None,
    progress: bool | None = None,
) -> MinimizeResult:
    """Search for the arguments that give a function its lowest value, learning from each call.

    Parameters
    ----------
    function : callable
        It is called as ``function(**params)``, and returns a number. Use ``functools.partial`` or a closure
        to give it data.
    space : dict, or list of dicts
        The values of each argument, as in the ``search_spaces`` of :class:`BayesSearchCV`.
    n_iter : int, default=50
        The number of calls, with those that a journal already holds inside the space.
    random_state : int or RandomState, default=None
        With a seed and no ``time_budget``, a search repeats exactly on the same number of workers.
    initial_points : list of dicts, default=None
        Arguments to try first. The function's own defaults come next.
    errors : {"warn", "raise"}, default="warn"
        With "warn", a call that raises, crashes or times out counts as the worst, and the search goes on.
        A call that returns NaN or infinity always does.
    n_jobs : int, default=None
        The most calls at once. None uses the active Dask client, or else every local core. 1 calls the
        function in this process, unless there is a ``fit_timeout``.
    client : Client, cluster or address, default=None
        The Dask cluster to run on.
    journal : str or path, default=None
        A file that stores each value. The same call resumes from it. A call with a larger ``n_iter`` or a
        changed space goes on from it.
    fit_timeout : float, default=None
        Seconds after which one call is killed.
    time_budget : float, default=None
        Seconds for the whole search.
    on_result, on_candidate : callable, default=None
        Called in this process as each call ends. The value is in ``scores["function_value"]``.
    progress : bool, default=None
        Whether to show a live bar. None shows one on a terminal or in a notebook.

    Returns
    -------
    MinimizeResult
        It has ``best_params``, ``best_value``, ``to_frame()``, ``importances()`` and ``report()``.

    Examples
    --------
    >>> from parsearch import Real, minimize
    >>> result = minimize(lambda x: (x - 2) ** 2, {"x": Real(-10, 10)}, n_iter=20, random_state=0, n_jobs=1)
    >>> round(result.best_params["x"])
    2
    """
    validate_parameter_constraints(_CONSTRAINTS, locals(), "minimize")
    settings = Settings(
        n_jobs=n_jobs,
        client=client,
        journal=journal,
        fit_timeout=fit_timeout,
        time_budget=time_budget,
        on_result=on_result,
        on_candidate=on_candidate,
        progress=progress,
    ).checked("minimize")
    job = FunctionJob(function=partial(_call, function), error_score="raise" if errors == "raise" else np.nan)
    with FunctionSession(job, settings) as session:
        session.history.declare([FUNCTION_VALUE], multimetric=False)
        session.aggregator.direction = direction(FUNCTION_VALUE)
        _search(session, partial(_defaults, function), space, n_iter, random_state, initial_points or ())
    result = SearchResult(session.history, [each.params for each in session.candidates], 1, work=session.work)
    best = _best_call(result)
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    value = float(result.scores(FUNCTION_VALUE)[best, 0])
    return MinimizeResult(dict(result.params[best]), value, session.work, name, result)


def _call(function: Callable[..., float], params: Mapping[str, Any], data: None) -> float:
    return function(**params)


def _defaults(function: Callable[..., float], params: Mapping[str, Any]) -> dict[str, Any]:
    """The function's default arguments. Raises if it cannot be called with these ``params``."""
    try:
        # A decorator may supply some arguments itself.
        arguments = signature(function, follow_wrapped=False)
    except ValueError:  # A compiled function may not say what it takes.
        return {}
    try:
        arguments.bind(**params)
    except TypeError as error:
        raise TypeError(f"The function cannot be called with the space's {list(params)}: {error}.") from None
    return {
        name: each.default
        for name, each in arguments.parameters.items()
        if each.default is not Parameter.empty
    }


def _search(
    session: FunctionSession,
    defaults: Callable[[Mapping[str, Any]], Mapping[str, Any]],
    space: Mapping[str, Any] | Sequence[Any],
    n_iter: int,
    random_state: int | np.random.RandomState | None,
    initial_points: Sequence[Mapping[str, Any]],
) -> None:
    def register(params: Mapping[str, Any], number: int) -> Candidate:
        return session.add_candidate(params)

    def score(outcome: Outcome) -> float:
        return -outcome.scores.get(FUNCTION_VALUE, np.nan)

    with session.drawing():
        seed = int(check_random_state(random_state).randint(2**31))
    spaces = with_starts(read_spaces(space, seed), defaults, initial_points)
    n_initial = min(max(n_iter // (5 * len(spaces)), 4), 10)
    proposer = Proposer(spaces, n_iter, n_initial, TrustRegion, seed)
    order = planned_slots(session, repeatable=random_state is not None)
    config = RaceConfig(session.fold_ids, ReturnOptions(), score, lambda candidate, fits: None, order)
    continuation = Continuation(session, spaces, defaults, register)
    strategy = BayesStrategy(config, proposer, continuation.register, race=False)
    session.work.asked = proposer.total
    session.progress.proposals = lambda: (len(session.history), max(proposer.total, len(session.history)))
    continuation.gather((), (n_iter, seed, initial_points), config.returns)
    if continuation.hand_over(strategy, proposer, complete=False):
        session.run(strategy)
    session.work.asked = len(session.candidates)


def _best_call(result: SearchResult) -> int:
    """Warns of failed calls, and raises if none gave a value."""
    calls, failures, best = len(result.history), list(result.history.fit_errors.values()), result.leader
    if not calls:
        raise TimeoutError("No call of the function ended within time_budget.")
    first = f" The first failure:\n{failures[0]}" if failures else ""
    if best is None:
        raise ValueError(f"None of the {calls} calls of the function gave a finite number.{first}")
    if failures:
        warnings.warn(f"{len(failures)} of {calls} calls failed.{first}", FitFailedWarning, stacklevel=3)
    return best
