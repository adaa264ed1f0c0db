"""scikit-learn's own forests and bagging, trained across the cluster."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from parsearch._compat.ensembles import WARM_START_WARNINGS, bagging_out_of_bag, forest_out_of_bag
from parsearch._compat.estimators import validate_params
from parsearch.core import specs
from parsearch.core.ignoring import ignore_warnings
from parsearch.core.protocols import Estimator, UntypedEstimator
from parsearch.core.remote import RemoteData
from parsearch.ensemble.members import adds_members, fit_in_slices
from parsearch.ensemble.slices import Slice, equal_slices, map_slices
from parsearch.runtime.inputs import checked_inputs
from parsearch.runtime.settings import Journal, Settings
from parsearch.sharing.fitting import FinalStep, ending_in
from parsearch.worker.rows import protect_from_writes

E = TypeVar("E", bound=Estimator)

_KINDS = tuple(
    getattr(ensemble, f"{family}{task}")
    for family in ("RandomForest", "ExtraTrees", "Bagging")
    for task in ("Classifier", "Regressor")
)


def fit_ensemble(
    estimator: E,
    X: Any,
    y: Any,
    *,
    n_jobs: int | None = None,
    client: Any = None,
    journal: Journal | None = None,
    fit_timeout: float | None = None,
    progress: bool | None = None,
    **params: Any,
) -> E:
    """Train a forest's or a bagging model's members in parallel, on Dask.

    Parameters
    ----------
    estimator : estimator
        scikit-learn's random forest, extra trees or bagging, or a pipeline that ends in one.
    X, y
        The rows and their targets.
    n_jobs, client, progress
        As for :class:`GridSearchCV`. The estimator's own ``n_jobs`` applies only to its predictions.
    journal : str or path, default=None
        A file that stores members as they arrive, for the same call to resume from. Members that are
        not scikit-learn's own estimators are fitted again.
    fit_timeout : float, default=None
        Seconds after which one member's fit is killed, which raises an error.
    **params
        Passed to ``fit``, such as ``sample_weight``.

    Returns
    -------
    estimator
        A fitted copy, equal to what ``estimator.fit`` gives for the same ``random_state``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from parsearch import fit_ensemble
    >>> forest = fit_ensemble(RandomForestClassifier(20, random_state=0), *load_iris(return_X_y=True))
    >>> forest, len(forest.estimators_)
    (RandomForestClassifier(n_estimators=20, random_state=0), 20)
    """
    keywords = {"n_jobs": n_jobs, "client": client, "journal": journal, "fit_timeout": fit_timeout}
    settings = Settings(**keywords, progress=progress).checked("fit_ensemble")
    X, y, params = ensemble_inputs(X, y, params, client)
    last: UntypedEstimator = estimator
    while isinstance(last, Pipeline):
        last = last.steps[-1][1]
    if type(last) not in _KINDS and not hasattr(last, "_plain"):
        raise TypeError(
            "fit_ensemble takes scikit-learn's random forests, extra trees and bagging, whose members are "
            f"independent, not {last if isinstance(last, type) else type(last).__name__}. Boosting is "
            "sequential: run it in parallel over folds and candidates, with evaluate or a search."
        )
    model = copy.copy(last) if last.warm_start else clone(last)
    if hasattr(model, "_plain"):  # One of ours, whose own keywords apply unless others are given.
        given = {
            name: value for name, value in {**keywords, "progress": progress}.items() if value is not None
        }
        final = _ParallelStep(model, replace(Settings.of(model), **given))
    else:
        final = _ParallelStep(model, settings)
    routes = _stage_params(estimator, params)
    if routes is None:
        pipeline = ending_in(clone(estimator), final)
        pipeline.fit(X.load() if isinstance(X, RemoteData) else X, y, **params)
        return ending_in(pipeline, model)
    *earlier, own = routes
    steps: list[UntypedEstimator] = []
    if earlier:
        fit_steps = partial(
            _fit_transform_steps, [step for _, step in specs.stages(estimator)[:-1]], y, earlier
        )
        steps, X = _on_a_worker(fit_steps, X, settings)
    final.fit(X, y, **own)
    return specs.assemble(estimator, iter([*steps, model]))


class _ParallelStep(FinalStep):
    def __init__(self, model: UntypedEstimator, settings: Settings) -> None:
        self.model = model
        self.settings = settings

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        fit_members(self.model, getattr(self.model, "_plain", type(self.model)), X, y, params, self.settings)
        return self


def _stage_params(estimator: UntypedEstimator, params: Mapping[str, Any]) -> list[Mapping[str, Any]] | None:
    """Each step's fit parameters. None if a pipeline does more than run its steps, so must fit itself."""
    if isinstance(specs.stages(estimator)[-1][1], Pipeline):
        return None
    try:
        return specs.route(estimator, params)
    except NotImplementedError:
        return None


def ensemble_inputs(
    X: Any, y: Any, params: Mapping[str, Any], client: Any
) -> tuple[Any, Any, dict[str, Any]]:
    """As for a search, except that a sparse matrix keeps the layout that the members will get."""
    return (X, y, dict(params)) if sparse.issparse(X) else checked_inputs(X, y, params, client)


def fit_members(
    model: UntypedEstimator, plain: Any, X: Any, y: Any, params: Mapping[str, Any], settings: Settings
) -> None:
    """Fit ``model`` in place, as its scikit-learn class ``plain`` would."""
    validate_params(model)
    if not adds_members(model):
        plain.fit(model, X.load() if isinstance(X, RemoteData) else X, y, **params)
        return
    fit_in_slices(model, plain, X, y, params, settings)
    if model.oob_score:
        score = partial(_out_of_bag, model, y, params)
        model.__dict__.update(
            _on_a_worker(score, X, settings) if isinstance(X, RemoteData) else score(None, X)
        )


def _on_a_worker(function: Any, X: Any, settings: Settings) -> Any:
    return map_slices(
        function, X, partial(equal_slices, 1), replace(settings, journal=None, fit_timeout=None)
    )[0]


def _fit_transform_steps(
    steps: list[UntypedEstimator], y: Any, params: list[Mapping[str, Any]], part: Slice, X: Any
) -> Any:
    fitted = [clone(step) for step in steps]
    X = X if specs.never_mutates_input(steps) else copy.deepcopy(X)
    for step, own in zip(fitted, params, strict=True):
        X = specs.fit_transform(step, X, y, own)
    return fitted, X


def _out_of_bag(
    model: UntypedEstimator, y: Any, params: Mapping[str, Any], part: Slice | None, X: Any
) -> dict[str, Any]:
    if part is not None:  # On a worker, X may be the cluster's own copy.
        X = protect_from_writes(X, read_only=False)
    if not hasattr(model, "bootstrap_features"):
        with ignore_warnings(WARM_START_WARNINGS):
            return forest_out_of_bag(model, X, y, params)
    if hasattr(model, "_plain"):
        model, X = model._as_plain(X, adapt_members=True)
    return bagging_out_of_bag(model, X, y)
