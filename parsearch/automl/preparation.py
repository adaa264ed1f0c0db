"""Build the first step of every pipeline, which turns a table's columns into numbers.

The steps learn only from the rows that they are fitted on. They are all objects of scikit-learn, pandas or
skrub, so that a saved model loads where parsearch is not installed.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from parsearch.automl.problem import Problem
from parsearch.tables.options import Column, ColumnType

Preparation = Literal["scaled", "trees", "filled", "none"]
"""``scaled`` suits linear models and distances, ``trees`` keeps missing values as NaN, and ``filled`` is
``trees`` with missing values imputed."""

_MIN_VALUES = 10
_MAX_ONE_HOT = 100
_MAX_CODES = 250  # Histogram boosting takes at most 255 categories.
_MAX_TERMS = 50_000
_MAX_DENSE_CELLS = 20_000_000
_TEXT_COMPONENTS = 24


def prepare(problem: Problem, style: Preparation) -> Any:
    """Return an unfitted transformer. Categories come first in its output."""
    if style == "none":
        return "passthrough"
    steps: list[tuple[str, Any, Any]] = []
    if categories := names_of(problem.features, "category"):
        steps.append(("categories", _categories(style), categories))
    # Histogram boosting fails on a column with no values, so one that nearly lacks them in a fold is filled.
    known = problem.X.notna().to_numpy()[problem.split.train]
    fewest = np.min([known[train].sum(axis=0) for train, _ in problem.split.folds], axis=0)
    mostly_missing = set(problem.X.columns[fewest < _MIN_VALUES]) if style == "trees" else set()
    numbers = names_of(problem.features, "number")
    if usual := [name for name in numbers if name not in mostly_missing]:
        numeric = _numeric_steps(style)
        steps.append(("numbers", make_pipeline(*numeric) if numeric else "passthrough", usual))
    if few := [name for name in numbers if name in mostly_missing]:
        steps.append(("scarce", make_pipeline(*_numeric_steps("filled")), few))
    # A column's own name could clash with scikit-learn's "step__parameter" spelling.
    for position, column in enumerate(problem.features):
        if column.type == "date":
            date = _date(column, "filled" if column.name in mostly_missing else style)
            steps.append((f"date{position}", date, column.name))
        elif column.type == "text":
            steps.append((f"text{position}", _text(problem, column, style), column.name))
    texts = names_of(problem.features, "text")
    sparse = style == "scaled" and (texts or len(problem.X) * width(problem, style) > _MAX_DENSE_CELLS)
    return ColumnTransformer(steps, sparse_threshold=1.0 if sparse else 0.0)


def names_of(features: Sequence[Column], kind: ColumnType) -> list[str]:
    return [column.name for column in features if column.type == kind]


def width(problem: Problem, style: Preparation) -> int:
    """Estimate how many numbers a row becomes. Sparse text counts by its entries that are not zero."""
    some = problem.X.iloc[:: len(problem.X) // 5000 + 1]
    total = 0.0
    for column in problem.features:
        if column.type == "category" and style == "scaled":
            total += min(some[column.name].nunique(), _MAX_ONE_HOT)
        elif column.type == "text":
            total += (
                3 * some[column.name].str.len().fillna(0).mean() if style == "scaled" else _TEXT_COMPONENTS
            )
        else:
            total += 7 if column.type == "date" else 1
    return max(int(total), 1)


def _numeric_steps(style: Preparation) -> list[Any]:
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    return {"scaled": [fill, StandardScaler()], "filled": [fill]}.get(style, [])


def _categories(style: Preparation) -> Any:
    if style == "scaled":
        encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=_MAX_ONE_HOT)
    else:
        encoder = OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=np.nan if style == "trees" else -1,
            encoded_missing_value=np.nan if style == "trees" else -1,
            max_categories=_MAX_CODES,
        )
    # Elsewhere, the same column may be loaded as booleans or integers, or be all missing and so floats.
    as_text = FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": "string"})
    return make_pipeline(as_text, FunctionTransformer(pd.DataFrame.fillna, kw_args={"value": ""}), encoder)


def _date(column: Column, style: Preparation) -> Any:
    from skrub import DatetimeEncoder  # Slow to import, and a saved model needs it only if it has dates.

    parse = FunctionTransformer(pd.to_datetime, kw_args={"format": column.date_format or "ISO8601"})
    return make_pipeline(
        parse, DatetimeEncoder(add_weekday=True, add_day_of_year=True), *_numeric_steps(style)
    )


def _text(problem: Problem, column: Column, style: Preparation) -> Any:
    # A word in place of nothing, so that a fold whose cells are all empty still has a vocabulary.
    fill = FunctionTransformer(pd.Series.fillna, kw_args={"value": "(missing)"})
    fewest = 2 if problem.X[column.name].count() > 2000 else 1
    common = {"sublinear_tf": True, "max_features": _MAX_TERMS, "min_df": fewest}
    # Runs of characters bridge misspellings and inflections, and serve scripts that have no spaces.
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **common)
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", **common)
    # In long documents the words suffice, and the characters would cost ten times as much.
    long = problem.X[column.name].str.count(" ").mean() > 50
    terms = words if long else make_union(words, characters)
    if style == "scaled":
        return make_pipeline(fill, terms)
    return make_pipeline(fill, terms, TruncatedSVD(_TEXT_COMPONENTS, random_state=problem.seed))
