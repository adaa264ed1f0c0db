"""What the winner relies on, and where it fails, as seen on the holdout."""

import warnings
from typing import TypedDict

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from parsearch.automl.problem import Problem
from parsearch.cli.tuning.holdout import RowScorer
from parsearch.report.text import plain_number, visible

MAX_COLUMNS = 100

#: How many shuffled rows the model predicts, over all columns. Text takes longer to prepare.
_PREDICTED_ROWS, _PREDICTED_TEXTS = 40_000, 10_000
_MIN_ROWS, _MAX_ROWS, _MAX_REPEATS = 200, 4000, 5
_LISTED = 5


class Importance(TypedDict):
    column: str
    #: How far the score falls when the column is shuffled, and the standard deviation over the shuffles.
    drop: float
    spread: float


class Segment(TypedDict):
    column: str
    values: str
    rows: int
    #: The share of wrong classes or the mean absolute error: in the segment, and in the other rows.
    error: float
    error_elsewhere: float


def permutation_importance(model: Pipeline, problem: Problem) -> list[Importance]:
    """Shuffle each column in turn. A large table gives a sample of its holdout, and its leading columns."""
    names, random = problem.ranking[:MAX_COLUMNS], np.random.default_rng(problem.seed)
    texts = any(column.type == "text" for column in problem.features)
    each = (_PREDICTED_TEXTS if texts else _PREDICTED_ROWS) // len(names)
    rows = random.permutation(problem.split.holdout)[: np.clip(each, _MIN_ROWS, _MAX_ROWS)]
    repeats = int(np.clip(each // len(rows), 1, _MAX_REPEATS))
    scorer, X = RowScorer(model, problem, rows), problem.X.iloc[rows]
    # One call predicts all the shuffles of a column, since a call costs more than its rows do.
    stacked = pd.concat([X] * repeats, ignore_index=True)
    found = []
    with warnings.catch_warnings(action="ignore"):
        score = scorer.score(scorer.response(X))
        for name in names:
            order = np.concatenate([random.permutation(len(X)) for _ in range(repeats)])
            shuffled = stacked.copy(deep=False)
            shuffled[name] = X[name].iloc[order].set_axis(stacked.index)
            drops = [score - scorer.score(part) for part in np.split(scorer.response(shuffled), repeats)]
            found.append(Importance(column=name, drop=float(np.mean(drops)), spread=float(np.std(drops))))
    return sorted((each for each in found if np.isfinite(each["drop"])), key=lambda each: -each["drop"])


def row_errors(problem: Problem, predictions: pd.DataFrame) -> pd.Series:
    """Whether each holdout row's class is wrong, or how far off its number is."""
    actual, predicted = predictions["actual"], predictions["predicted"]
    return (actual != predicted).astype(float) if problem.classifying else (actual - predicted).abs()


def weak_segments(problem: Problem, predictions: pd.DataFrame) -> list[Segment]:
    """Of each column, the category or the quarter whose errors are larger than chance explains."""
    X, errors = problem.X.iloc[problem.split.holdout], row_errors(problem, predictions)
    weights = problem.weights_of(problem.split.holdout)
    types, found = {column.name: column.type for column in problem.features}, []
    for name in problem.ranking[:MAX_COLUMNS]:
        if types[name] == "text":
            continue
        parts = _parts(X[name], types[name] == "category")
        sizes, means = errors.groupby(parts).size(), errors.groupby(parts).mean()
        others = len(errors) - sizes
        excess = (means - errors.mean()) * np.sqrt(sizes * len(errors) / others.clip(lower=1))
        excess = excess[
            (np.minimum(sizes, others) >= max(8, len(errors) / 100)) & (excess > 3 * errors.std())
        ]
        if len(excess):
            inside = (parts == excess.idxmax()).to_numpy()
            here, elsewhere = (_mean(errors, weights, side) for side in (inside, ~inside))
            if here > 1.25 * elsewhere:
                values, rows = _describe(X[name][inside], types[name] == "category"), int(inside.sum())
                segment = Segment(
                    column=name, values=values, rows=rows, error=here, error_elsewhere=elsewhere
                )
                found.append((excess.max(), segment))
    return [segment for _, segment in sorted(found, key=lambda entry: -entry[0])[:_LISTED]]


def _mean(errors: pd.Series, weights: np.ndarray | None, rows: np.ndarray) -> float:
    counts = rows.astype(float) if weights is None else rows * weights
    return float(errors.to_numpy() @ counts / (counts.sum() or np.nan))


def _parts(values: pd.Series, is_category: bool) -> pd.Series:
    """Number each row's category or quarter. Missing values are a part of their own."""
    if is_category or values.nunique() <= 4:
        return pd.Series(pd.factorize(values)[0], values.index)
    return np.ceil(values.rank(pct=True) * 4).fillna(-1)


def _describe(values: pd.Series, is_category: bool) -> str:
    if not values.count():
        return "missing"
    if is_category:
        return visible(values.iloc[0], 60)
    ends = (values.min(), values.max())
    spelt = (f"{end:%Y-%m-%d}" if values.dtype.kind == "M" else plain_number(end) for end in ends)
    return " to ".join(dict.fromkeys(spelt))


def worst_rows(problem: Problem, predictions: pd.DataFrame) -> list[dict[str, object]]:
    """The largest errors. Of wrong classes, those that the model was surest of."""
    errors, rows = row_errors(problem, predictions), predictions[["row", "actual", "predicted"]]
    if len((probabilities := predictions.filter(regex="^probability_")).columns):
        rows = rows.assign(probability=probabilities.max(axis=1))
        errors = errors * rows["probability"]
    return rows.loc[errors[errors > 0].nlargest(_LISTED).index].to_dict("records")
