"""Build the search over a problem's model families."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

import parsearch
from parsearch.automl.candidates import Family, draw_candidates
from parsearch.automl.preparation import prepare
from parsearch.automl.problem import Problem
from parsearch.cli.failures import RunError
from parsearch.cli.results import model_parameters
from parsearch.cli.settings import MAX_CANDIDATES, RunSettings
from parsearch.report.record import Entry
from parsearch.spaces.sampling import Dimensions, count_points
from parsearch.tables.errors import InputError, counted


class Plan:
    """The candidates are all one pipeline, whose two steps are parameters like any other."""

    def __init__(self, problem: Problem, families: Sequence[Family], settings: RunSettings) -> None:
        self.problem, self.families, self.settings = problem, families, settings
        styles = dict.fromkeys(family.preparation for family in families)
        self._preparations = {style: prepare(problem, style) for style in styles}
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

    def search(self, **keywords: Any) -> Any:
        settings, problem = self.settings, self.problem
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
