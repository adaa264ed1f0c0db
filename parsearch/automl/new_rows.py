"""Line a new table up with the columns that a model was trained on, and note where it is unlike them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from parsearch.core.protocols import UntypedEstimator
from parsearch.report.text import plain_number
from parsearch.tables.errors import InputError, counted, listing, quoted
from parsearch.tables.options import Column, match_name
from parsearch.tables.reading import Table

_ROWS_AT_ONCE = 50_000

#: The least and the greatest value of each column of numbers or dates. Dates are ISO text.
Ranges = Mapping[str, Sequence[float] | Sequence[str]]


def aligned(table: Table, features: Sequence[Column]) -> pd.DataFrame:
    """Return the model's columns, under the names and in the order that it was trained with."""
    found = {column.name: match_name(column.name, table.columns) for column in features}
    if absent := [name for name, here in found.items() if here is None]:
        raise InputError(
            f"The table lacks {counted(len(absent), 'column')} that the model needs: {listing(absent)}. "
            f"It has {listing(table.columns)}."
        )
    return table.frame[list(found.values())].set_axis(list(found), axis=1)


def predict_rows(model: UntypedEstimator, X: pd.DataFrame, probabilities: bool) -> pd.DataFrame:
    """Return each row's ``prediction`` and, if asked, a ``probability_`` column for each class."""
    parts = []
    for at in range(0, len(X), _ROWS_AT_ONCE):
        rows = X.iloc[at : at + _ROWS_AT_ONCE]
        columns = {"prediction": np.ravel(model.predict(rows))}  # CatBoost gives a column.
        if probabilities:
            names = (f"probability_{label}" for label in model.classes_)
            columns |= zip(names, model.predict_proba(rows).T, strict=True)
        parts.append(pd.DataFrame(columns, rows.index))
    return pd.concat(parts)


def ranges_of(X: pd.DataFrame) -> Ranges:
    return {
        str(name): [str(end) if values.dtype.kind == "M" else end for end in (values.min(), values.max())]
        for name, values in X.items()
        if values.dtype.kind in "fM" and values.count()
    }


def note_unlike_training(X: pd.DataFrame, ranges: Ranges, notes: list[str]) -> None:
    """Name the columns that are empty, or that lie outside their range by more than its width."""
    if empty := [name for name, values in X.items() if not values.count()]:
        notes.append(f"Check {listing(empty)}: empty in every row, though the model learnt from it.")
    for name, ends in ranges.items():
        values, dated = X[name].dropna(), isinstance(ends[0], str)
        low, high = pd.to_datetime(list(ends), format="ISO8601") if dated else np.asarray(ends, float)
        if len(values) and len(far := values[(low - values > high - low) | (values - high > high - low)]):
            first, low, high = (
                f"{value:%Y-%m-%d}" if dated else plain_number(value) for value in (far.iloc[0], low, high)
            )
            notes.append(
                f"Check {quoted(name)}: far outside its training range of {low} to {high} in "
                f"{counted(len(far), 'row')}, such as {first}. Those predictions are not to be trusted."
            )
