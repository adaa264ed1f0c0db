"""Choose the columns that a model may learn from."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from parsearch.tables.errors import InputError, listing, quoted
from parsearch.tables.options import Column

_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|no\.?|nr\.?|number)$|^id[\W_]|^unnamed: \d+$|^#$)|[a-z]I[dD]$"
)
_ID_NAME = re.compile(r"(?i:(^|[\W_])id$)|[a-z]I[dD]$")


def choose_features(frame: pd.DataFrame, columns: Sequence[Column], notes: list[str]) -> list[Column]:
    """Leave out the columns that cannot tell a model anything about new rows."""
    distinct = {column.name: frame[column.name].nunique(dropna=False) for column in columns}
    varying = [column for column in columns if distinct[column.name] > 1]
    if constant := [name for name, count in distinct.items() if count == 1]:
        notes.append(f"Left out {listing(constant)}: empty, or the same in every row.")
    keys = {column.name: None for column in varying if _is_identifier(column, frame[column.name])}
    features = [column for column in varying if column.name not in keys]
    if not features:
        found = f" {listing(keys)} only identifies the rows (--type can mark it as text)." if keys else ""
        raise InputError(f"No column is left to learn from.{found}")
    if keys:
        notes.append(f"Left out {listing(keys)}: identifiers, which say nothing about new rows.")
    return features


def _is_identifier(column: Column, values: pd.Series) -> bool:
    present = values.dropna()
    if column.type in ("date", "text") or present.nunique() < max(0.95 * len(present), 10):
        return False
    if column.type == "category":
        return True
    if (present % 1 != 0).any():
        return False
    numbering = present.iloc[0] - present.index[0] in (0, 1) and np.mean(np.diff(present) == 1) > 0.9
    return bool(numbering or _KEY_NAME.search(column.name))


def warn_of_leaks(X: pd.DataFrame, y: pd.Series, grouped: bool, notes: list[str]) -> None:
    """Note what would make the holdout score flatter the model. Only the user knows whether it does."""
    # Rows of a few coarse columns are alike by chance, so only detailed rows count as copies.
    if not grouped and X.shape[1] >= 5 and X.iloc[:1000].nunique().max() > 50:
        copies = pd.util.hash_pandas_object(X, index=False).duplicated().mean()
        if copies > 0.1:
            notes.append(
                f"Check the table: {copies:.0%} of its rows repeat an earlier row. Unless new rows will do "
                "the same, the scores are too high, so remove the copies."
            )
    X, y = X.iloc[:: len(X) // 20_000 + 1], y.iloc[:: len(y) // 20_000 + 1]
    pattern = pd.factorize(y)[0]
    for name, values in X.items():
        if pattern.max() < len(y) / 2:
            restates = np.array_equal(pd.factorize(values)[0], pattern)
        else:
            restates = values.dtype.kind == "f" and values.std() > 0 and abs(values.corr(y)) > 0.99999
        if restates:
            notes.append(
                f"Check {quoted(name)}: it gives the target away. If it is not known at the time of "
                "prediction, leave it out (--ignore)."
            )
        elif not grouped and _ID_NAME.search(str(name)) and 10 < values.nunique() < len(values):
            notes.append(
                f"Check {quoted(name)}: its values repeat. If the model is for ones not seen before, keep "
                "their rows together (--group)."
            )
