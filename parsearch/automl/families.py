"""The built-in model families, and how much of a default search each one gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import Any

from sklearn import ensemble, linear_model, neighbors, svm, tree

from parsearch.automl.candidates import Family
from parsearch.automl.preparation import names_of, width
from parsearch.automl.problem import Problem
from parsearch.automl.target import needs_probabilities
from parsearch.core.protocols import Estimator
from parsearch.spaces.axes import Range
from parsearch.spaces.defaults import BuiltInSpace, built_in_space
from parsearch.spaces.sampling import rounded_grid
from parsearch.tables.errors import InputError, unknown

# A default search is sized from estimates of its cost and not by the clock, so that it repeats exactly on any
# machine. The estimates are rough CPU seconds for one fit, and only their order of magnitude matters.
_BUDGET_SECONDS = 50.0
_MANY_ROWS = 50_000
_MAX_BOOSTED_CLASSES = 50


@dataclass(frozen=True)
class _TableShape:
    """What the spaces and the cost estimates depend on."""

    problem: Problem
    rows: int
    columns: int
    scaled_columns: int
    outputs: int
    text: bool

    def pick(self, classifier: Any, regressor: Any) -> Any:
        return classifier if self.problem.classifying else regressor

    @property
    def class_weights(self) -> dict[str, list[Any]]:
        """Weighting the classes pays only where the metric counts small classes as much as large ones."""
        even = self.problem.scoring.startswith(("balanced", "f1", "recall", "jaccard"))
        return {"class_weight": ["balanced", None]} if even else {}

    @property
    def first_class_weight(self) -> dict[str, Any]:
        return {name: values[0] for name, values in self.class_weights.items()}


def _default_space(estimator: Estimator, most: Mapping[str, float]) -> BuiltInSpace:
    """The library's default space, with some ranges cut down to what suits the table."""
    return {
        name: Range(values.low, min(values.high, most.get(name, inf)), values.log)
        if isinstance(values, Range)
        else values
        for name, values in built_in_space(estimator).items()
    }


def _boosting(shape: _TableShape) -> tuple[Family, float]:
    kind = shape.pick(ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
    categories = list(range(len(names_of(shape.problem.features, "category"))))
    most = {
        "min_samples_leaf": max(4, shape.rows // 10),
        "max_leaf_nodes": inf if shape.rows > _MANY_ROWS else 48,
    }
    space: dict[str, Any] = {
        **_default_space(kind(), most),
        "max_iter": [50, 100, 200, 300],
        "early_stopping": [False],
        **shape.class_weights,
    }
    grid: dict[str, Any] = {
        "learning_rate": [0.04, 0.1],
        "max_leaf_nodes": [8, 31],
        "max_iter": [50, 100, 200, 300],
    }
    start = {"learning_rate": 0.07, "max_leaf_nodes": 20, "min_samples_leaf": 10, "max_features": 0.5}
    start |= {"max_iter": 200, "early_stopping": False, **shape.first_class_weight}
    if shape.rows > _MANY_ROWS:
        start |= {"learning_rate": 0.1, "max_leaf_nodes": 63, "min_samples_leaf": 40}
    estimator = kind(categorical_features=categories or None)
    grid |= {"early_stopping": [False], **shape.class_weights}
    cost = shape.outputs * (0.1 + shape.columns * (0.004 + shape.rows * 8e-7))
    return Family("boosting", estimator, "trees", space, [{}, start], "max_iter", 12, grid), cost


def _linear(shape: _TableShape) -> tuple[Family, float]:
    cost = 0.01 + shape.rows * shape.scaled_columns * shape.outputs * 6e-8
    if not shape.problem.classifying:
        alphas = rounded_grid(built_in_space(linear_model.Ridge()), 6)
        return Family("linear", linear_model.Ridge(), "scaled", alphas, [{"alpha": 1.0}], "alpha", 1), cost
    estimator = linear_model.LogisticRegression(max_iter=500)
    ((name, values),) = built_in_space(estimator).items()
    start = 1.0
    if shape.text:  # Words need a weak penalty. From scikit-learn 1.10, its inverse takes the place of C.
        values, start = (
            (Range(1.0, 100.0, log=True), 20.0) if name == "C" else (Range(0.01, 1.0, log=True), 0.05)
        )
    space: dict[str, Any] = {name: values, **shape.class_weights}
    return Family(
        "linear", estimator, "scaled", space, [{name: start, **shape.first_class_weight}], draws=5
    ), cost


def _forest(shape: _TableShape, name: str = "forest") -> tuple[Family, float]:
    kinds = {
        "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
        "extra-trees": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    }
    # Leaves of one row would make a forest on a large table gigabytes in size.
    smallest = 1 + shape.rows // 20_000
    most = min(1.0, 4 / sqrt(shape.columns))
    space: dict[str, Any] = {
        "max_features": Range(most / 5, most),
        "min_samples_leaf": Range(smallest, 10 * smallest, log=True),
        **shape.class_weights,
    }
    leaf = 4 if shape.class_weights else shape.pick(1, 3)
    start = {"max_features": round(most * shape.pick(0.35, 0.5), 3), "min_samples_leaf": leaf * smallest}
    estimator = shape.pick(*kinds[name])(n_estimators=150 if shape.rows < 10_000 else 100)
    cost = 0.15 + shape.rows * sqrt(shape.columns) * 2e-5
    return Family(name, estimator, "trees", space, [start | shape.first_class_weight], draws=3), cost


def _svm(shape: _TableShape) -> tuple[Family, float]:
    problem = shape.problem
    # In regression, C and epsilon are in the units of the target.
    unit = 1.0 if problem.classifying else float(f"{problem.y.iloc[problem.split.train].std() or 1:.1g}")
    epsilon = {} if problem.classifying else {"epsilon": 0.1 * unit}
    space: dict[str, Any]
    if shape.text:
        estimator = shape.pick(svm.LinearSVC, svm.LinearSVR)(**epsilon)
        space = {"C": Range(0.1 * unit, 4.0 * unit, log=True), **shape.class_weights}
        cost = 0.01 + shape.rows * shape.scaled_columns * (4 + shape.outputs) * 1e-8
        return Family(
            "svm", estimator, "scaled", space, [{"C": 0.5 * unit, **shape.first_class_weight}], draws=3
        ), cost
    gamma = 1 / shape.columns
    space = {"C": Range(0.3 * unit, 100.0 * unit, log=True), "gamma": Range(gamma / 10, gamma * 3, log=True)}
    start = {"C": shape.pick(10.0, 2 * unit), "gamma": float(f"{gamma:.3g}"), **shape.first_class_weight}
    estimator = shape.pick(svm.SVC, svm.SVR)(**epsilon)
    tighter = start | {"C": 3 * start["C"], "gamma": float(f"{2 * gamma:.3g}")}
    cost = 0.01 + shape.rows**2 * (shape.pick(1.2e-8, 3e-8) + shape.scaled_columns * 2e-10)
    return Family(
        "svm", estimator, "scaled", {**space, **shape.class_weights}, [start, tighter], draws=8
    ), cost


def _neighbours(shape: _TableShape) -> tuple[Family, float]:
    estimator = shape.pick(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)()
    fewest = min(len(train) for train, _ in shape.problem.split.folds)
    sizes = [size for size in (1, 5, 15, 40) if size <= fewest]
    space: dict[str, Any] = {**built_in_space(estimator), "n_neighbors": sizes}
    start = {"n_neighbors": min(5, sizes[-1]), "weights": "distance"}
    cost = 0.01 + shape.rows**2 * (1e-9 + shape.scaled_columns * 2e-11)
    return Family("neighbours", estimator, "scaled", space, [start], "n_neighbors", 1), cost


def _adaboost(shape: _TableShape) -> tuple[Family, float]:
    member = shape.pick(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)()
    estimator = shape.pick(ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)(
        member.set_params(max_depth=4)
    )
    space: dict[str, Any] = {
        "estimator__max_depth": Range(1, 8),
        "learning_rate": Range(0.05, 1.0, log=True),
        "n_estimators": [25, 50, 100],
    }
    start = {"estimator__max_depth": 4, "learning_rate": 0.5, "n_estimators": 100}
    cost = 0.1 + shape.rows * shape.columns * 8e-6
    return Family("adaboost", estimator, "filled", space, [start], "n_estimators", 2), cost


def _bagging(shape: _TableShape) -> tuple[Family, float]:
    estimator = shape.pick(ensemble.BaggingClassifier, ensemble.BaggingRegressor)(n_estimators=50)
    space: dict[str, Any] = {"max_samples": Range(0.3, 1.0), "max_features": Range(0.4, 1.0)}
    start = {"max_samples": 0.7, "max_features": 0.8}
    return Family(
        "bagging", estimator, "filled", space, [start], draws=2
    ), 0.1 + shape.rows * shape.columns * 5e-6


# Each family's builder and its share of the budget, most often best first.
_BUILT_IN: dict[str, tuple[Callable[[_TableShape], tuple[Family, float]], float]] = {
    "boosting": (_boosting, 0.4),
    "linear": (_linear, 0.05),
    "svm": (_svm, 0.2),
    "extra-trees": (lambda shape: _forest(shape, "extra-trees"), 0.1),
    "forest": (_forest, 0.1),
    "neighbours": (_neighbours, 0.05),
    "adaboost": (_adaboost, 0.05),
    "bagging": (_bagging, 0.05),
}
_ALIASES = {"neighbors": "neighbours", "knn": "neighbours", "logistic": "linear", "ridge": "linear"}
_ALIASES |= {
    "random-forest": "forest",
    "hist-gradient-boosting": "boosting",
    "histogram-boosting": "boosting",
}


def choose_families(problem: Problem, asked: Sequence[str | Family], notes: list[str]) -> list[Family]:
    """Return the families asked for, or else the built-in ones that suit the table and are quick enough."""
    shape = _TableShape(
        problem,
        rows=max(len(train) for train, _ in problem.split.folds),
        columns=width(problem, "trees"),
        scaled_columns=width(problem, "scaled"),
        outputs=classes if problem.classifying and (classes := problem.y.nunique()) > 2 else 1,
        text=bool(names_of(problem.features, "text")),
    )
    names = list(dict.fromkeys(_built_in_name(entry) for entry in asked if isinstance(entry, str)))
    if not asked:
        only_text = all(column.type == "text" for column in problem.features)
        names = ["linear", "svm"] if only_text else list(_BUILT_IN)
    total = sum(_BUILT_IN[name][1] for name in names)
    families, slow = [], []
    for name in names:
        build, share = _BUILT_IN[name]
        family, cost = build(shape)
        affordable = _BUDGET_SECONDS * share / total / (cost * len(problem.split.folds))
        # Boosting earns its cost at any number of rows, but it grows a tree for each class in every round.
        essential = name == "linear" or (name == "boosting" and shape.outputs <= _MAX_BOOSTED_CLASSES)
        if not asked and affordable < 0.4 and not essential:
            slow.append(name)
        elif asked or _can_be_scored(family, problem):
            # Among few families there is room to look harder at each.
            fewest = 2 if name == "boosting" and shape.rows > _MANY_ROWS else 1
            most = round(family.draws / sqrt(total))
            families.append(replace(family, draws=max(fewest, min(round(affordable), most))))
    if slow:
        notes.append(f"Left out models that are slow on a table this large: {', '.join(slow)} (--model).")
    families += [entry for entry in asked if isinstance(entry, Family)]
    for family in families:
        if not _can_be_scored(family, problem):
            raise InputError(
                f"{problem.scoring} needs probabilities, which the model {family.name} does not give."
            )
        _set_seed(family.estimator, problem.seed)
    return families


def _built_in_name(name: str) -> str:
    spelt = name.lower().replace("_", "-")
    if (found := _ALIASES.get(spelt, spelt)) not in _BUILT_IN:
        raise unknown("model", name, list(_BUILT_IN))
    return found


def _can_be_scored(family: Family, problem: Problem) -> bool:
    return not needs_probabilities(problem.scoring) or hasattr(family.estimator, "predict_proba")


def _set_seed(estimator: Any, seed: int) -> None:
    if estimator.get_params(deep=False).get("random_state", seed) is None:
        estimator.set_params(random_state=seed)
