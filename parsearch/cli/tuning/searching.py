"""Build the search over a problem's model families."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline

import parsearch
from parsearch.automl.candidates import Family, draw_candidates, with_earlier
from parsearch.automl.preparation import names_of, prepare, width
from parsearch.automl.problem import Problem
from parsearch.automl.splitting import Rows, sampled, thinned
from parsearch.cli.failures import RunError
from parsearch.cli.results import model_parameters
from parsearch.cli.settings import MAX_CANDIDATES, RunSettings
from parsearch.cli.tuning.own_models import needs_numbered_classes
from parsearch.cli.tuning.weighting import route_weights
from parsearch.report.record import Entry
from parsearch.spaces.sampling import Dimensions, count_points
from parsearch.tables.errors import InputError, counted

#: A fit of the search gets this many numbers, counted once for each class, within these limits on its rows.
_SEARCH_CELLS, _MIN_ROWS, _MAX_ROWS = 3_000_000, 20_000, 100_000
#: The same for the last fit of a default run that boosting wins. The other winners are quick on any table.
_BOOSTED_CELLS = 120_000_000


class Plan:
    """The candidates are all one pipeline, whose two steps are parameters like any other.

    ``searched`` is the problem as the search gets it, and ``drawn`` counts the random candidates of each
    family. Those of an ``earlier`` search are kept.
    """

    def __init__(
        self,
        problem: Problem,
        families: Sequence[Family],
        settings: RunSettings,
        earlier: Mapping[str, int] | None = None,
    ) -> None:
        self.problem, self.families, self.settings = problem, families, settings
        self.searched, self.drawn = _as_searched(problem, families, settings), dict[str, int]()
        styles = dict.fromkeys(family.preparation for family in families)
        self._preparations = {style: prepare(self.searched, style) for style in styles}
        self._template = Pipeline([("prepare", "passthrough"), ("model", families[0].estimator)])
        grids: list[tuple[Family, Dimensions]]
        if settings.search == "grid":
            if settings.n_iter:
                raise InputError("--search grid tries every point, so it takes no --n-iter.")
            grids = [(family, family.grid_space()) for family in families]
            self.size = count_points([family.grid_space() for family in families])
            if self.size > MAX_CANDIDATES:
                raise InputError(f"The grid has {self.size:,} points, past the limit of {MAX_CANDIDATES:,}.")
        elif settings.search == "bayes":
            grids = [(family, family.bayes_space()) for family in families]
            self.size = settings.n_iter or sum(family.draws for family in families)
        else:
            candidates = draw_candidates(families, settings.n_iter, problem.seed)
            candidates = with_earlier(candidates, families, earlier or {}, problem.seed)
            self.drawn = Counter(family.name for family, _ in candidates)
            grids = [
                (family, {name: [value] for name, value in params.items()}) for family, params in candidates
            ]
            self.size = len(grids)
        self._grids = [self._space(family, grid) for family, grid in grids]
        self.names = list(dict.fromkeys(family.name for family, _ in grids))

    def describe(self) -> str:
        names = ", ".join(self.names)
        noun = "proposal" if self.settings.search == "bayes" else "candidate"
        return f"Trying {counted(self.size, noun)} by {self.settings.search} search: {names}."

    def notes(self) -> list[str]:
        if self.searched.split is self.problem.split:
            return []
        rows = max(len(train) for train, _ in self.searched.split.folds)
        return [f"The search fits samples of {rows:,} rows (--search-rows)."]

    def final_rows(self, model: str) -> Rows:
        """The rows on which the winner is fitted before it is scored."""
        problem, train = self.problem, self.problem.split.train
        if model != "boosting" or self.settings.models or self.settings.search_rows:
            return train
        most = max(_BOOSTED_CELLS // _cells_per_row(problem), _MIN_ROWS)
        return sampled(train, problem.y if problem.classifying else None, most, problem.seed)

    def fit(self, search: Any) -> None:
        """Fit the search on the training rows."""
        train = self.problem.split.train
        if (weights := self.problem.weights_of(train)) is None:
            search.fit(*self.searched.rows(train))
            return
        with config_context(enable_metadata_routing=True):
            models = (family.estimator for family in self.families)
            search.set_params(
                scoring=route_weights(models, self._preparations.values(), self.problem.scoring)
            )
            search.fit(*self.searched.rows(train), sample_weight=weights)

    def search(self, **keywords: Any) -> Any:
        settings, problem = self.settings, self.searched
        keywords |= {"scoring": problem.scoring, "pos_label": problem.pos_label, "cv": problem.split.folds}
        keywords |= {"n_jobs": settings.jobs, "fit_timeout": settings.fit_timeout, "refit": False}
        keywords |= {"time_budget": settings.time_budget, "race": bool(settings.race)}
        if settings.search == "bayes":
            keywords |= {
                "n_iter": self.size,
                "random_state": problem.seed,
                "race": settings.race is not False,
            }
            return parsearch.BayesSearchCV(self._template, self._grids, **keywords)
        return parsearch.GridSearchCV(self._template, self._grids, **keywords)

    def pipeline(self, params: Mapping[str, Any]) -> Pipeline:
        return clone(self._template).set_params(**clone(dict(params), safe=False))

    def entry(self, params: Mapping[str, Any]) -> Entry:
        name = next(family.name for family in self.families if family.estimator is params["model"])
        return Entry(name, model_parameters(params))

    def _space(self, family: Family, space: Dimensions) -> dict[str, Any]:
        steps = {"prepare": [self._preparations[family.preparation]], "model": [family.estimator]}
        return steps | {f"model__{name}": values for name, values in space.items()}


def _cells_per_row(problem: Problem) -> int:
    outputs = classes if problem.classifying and (classes := problem.y.nunique()) > 2 else 1
    return width(problem, "trees") * outputs


def _as_searched(problem: Problem, families: Sequence[Family], settings: RunSettings) -> Problem:
    """Bound the rows of each fit, and number the classes if a model needs that."""
    most = settings.search_rows
    if most is None:
        cells = 0 if names_of(problem.features, "text") else _SEARCH_CELLS
        most = int(np.clip(cells // _cells_per_row(problem), _MIN_ROWS, _MAX_ROWS))
    labels = problem.y if problem.classifying else None
    problem = replace(problem, split=thinned(problem.split, labels, most, settings.seed))
    if not any(needs_numbered_classes(family.estimator) for family in families):
        return problem
    # The classes that training lacks come last, so that they leave no gap.
    trained = sorted(problem.y.iloc[problem.split.train].unique())
    order = pd.Index(list(dict.fromkeys([*trained, *problem.y.unique()])))
    y = pd.Series(order.get_indexer(problem.y), problem.y.index, name=problem.y.name)
    return replace(
        problem, y=y, pos_label=None if problem.pos_label is None else order.get_loc(problem.pos_label)
    )


@contextmanager
def cluster(settings: RunSettings) -> Iterator[Any]:
    """Yield the search's ``client``: a scheduler's address, a new Kubernetes cluster, or None."""
    if settings.kubernetes is None:
        yield settings.scheduler
        return
    try:
        with parsearch.kubernetes_cluster(settings.kubernetes, **settings.cluster_options()) as client:
            yield client
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
    except parsearch.KubernetesError as error:
        raise RunError(str(error)) from error
