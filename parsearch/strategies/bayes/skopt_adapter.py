"""scikit-optimize's ``Optimizer`` as a surrogate, and results in the form that its plots take."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import skopt

from parsearch.core.ignoring import ignore_warnings
from parsearch.core.records import Array
from parsearch.spaces.axes import Axis, Choice, Numbers
from parsearch.spaces.space import Space
from parsearch.strategies.bayes.surrogate import Evidence


class SkoptSurrogate:
    """It sees positions and the numbers of categories, so values of any kind can be searched."""

    def __init__(self, space: Space, random: np.random.Generator, options: Mapping[str, Any]) -> None:
        self._space = space
        self._random = random
        self._options = options
        self._varying = space.varying
        axes = [space.axes[at] for at in self._varying]
        self._choices = [axis if isinstance(axis, Choice) and not axis.ordered else None for axis in axes]
        if axes:
            self._optimizer()  # Refuses bad options before any fit.

    def _optimizer(self) -> Any:
        dimensions = [
            skopt.space.Categorical(range(len(axis.values))) if axis else skopt.space.Real(0.0, 1.0)
            for axis in self._choices
        ]
        seed = int(self._random.integers(2**31))
        options = {"base_estimator": "GP", **self._options, "n_initial_points": 1, "random_state": seed}
        # Optimizer would pass its process n_jobs, which that refuses from scikit-learn 1.10.
        if options["base_estimator"] in ("GP", "gp"):
            options["base_estimator"] = skopt.utils.cook_estimator("GP", dimensions, random_state=seed)
        return skopt.Optimizer(dimensions, **options)

    def suggest(self, evidence: Evidence) -> tuple[Array, float]:
        point = np.full((1, len(self._space.axes)), 0.5)
        # The optimizer refuses points outside its space, which a continued search may know.
        inside = ((evidence.points >= 0) & (evidence.points <= 1)).all(axis=1)
        if self._varying and inside.any():
            known = self._space.effective(np.vstack([evidence.points[inside], evidence.pending]))
            told = [
                [
                    int(axis.indices(at)) if axis else float(at)
                    for axis, at in zip(self._choices, row, strict=True)
                ]
                for row in known[:, self._varying]
            ]
            # A pending point is given a middling value, so that the next one goes elsewhere.
            values = np.append(
                evidence.values[inside], np.full(len(evidence.pending), evidence.values.mean())
            )
            optimizer = self._optimizer()
            with ignore_warnings():  # It warns of repeats, which the search never runs.
                optimizer.tell(told, list(-values))
                asked = zip(self._choices, optimizer.ask(), strict=True)
            point[0, self._varying] = [axis.level(at) if axis else at for axis, at in asked]
        # Separate optimizers cannot be compared, so spaces take turns.
        return self._space.snap(point), -len(evidence.proposed)


def optimize_result(space: Space, points: Array, scores: Array, with_model: bool) -> Any:
    """scikit-optimize minimises, so its values are the negated scores."""
    dimensions = [_dimension(name, axis) for name, axis in zip(space.names, space.axes, strict=True)]
    told = [
        [
            dimension.categories[int(axis.indices(at))] if isinstance(axis, Choice) else axis.value(at)
            for dimension, axis, at in zip(dimensions, space.axes, point, strict=True)
        ]
        for point in points
    ]
    skopt_space, models = skopt.Space(dimensions), []
    if with_model:
        forest = skopt.learning.ExtraTreesRegressor(n_estimators=50, min_samples_leaf=2, random_state=0)
        models.append(forest.fit(skopt_space.transform(told), -scores))
    return skopt.utils.create_result(told, -scores, skopt_space, models=models)


def _dimension(name: str, axis: Axis) -> Any:
    if isinstance(axis, Choice):
        return skopt.space.Categorical(_labels(axis.values), name=name)
    assert isinstance(axis, Numbers)
    if axis.size == 1:
        return skopt.space.Categorical([axis.value(0.5)], name=name)
    prior = "log-uniform" if axis.log else "uniform"
    if axis.whole:
        return skopt.space.Integer(int(axis.low), int(axis.high), prior, name=name)
    return skopt.space.Real(axis.low, axis.high, prior, name=name)


def _labels(values: Sequence[Any]) -> Sequence[Any]:
    """The values themselves if scikit-optimize can take them, and otherwise distinct texts."""
    kinds = {type(value) for value in values}
    if len(kinds) == 1 and kinds <= {str, int, float, bool} and len(set(values)) == len(values):
        return values
    texts = [str(value) for value in values]
    return texts if len(set(texts)) == len(texts) else [f"{at}: {text}" for at, text in enumerate(texts)]
