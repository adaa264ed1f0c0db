"""Choose the columns that a model may learn from."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from parsearch.tables.errors import InputError, listing
from parsearch.tables.options import Column

_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|no\.?|nr\.?|number)$|^id[\W_]|^unnamed: \d+$|^#$"
    r"|^row(names)?$)|[a-z]I[dD]$"
)
_CALENDAR_NAME = re.compile(r"year|yr|timestamp", re.IGNORECASE)


def choose_features(
    frame: pd.DataFrame, columns: Sequence[Column], numbers: Collection[str], notes: list[str]
) -> list[Column]:
    """Leave out the columns that cannot tell a model anything about new rows.

    ``numbers`` are those that the user calls numbers, which are never taken for identifiers.
    """
    distinct = {column.name: frame[column.name].nunique(dropna=False) for column in columns}
    varying = [column for column in columns if distinct[column.name] > 1]
    if constant := [name for name, count in distinct.items() if count == 1]:
        notes.append(f"Left out {listing(constant)}: empty, or the same in every row.")
    keys = {
        column.name: None
        for column in varying
        if column.name not in numbers and _is_identifier(column, frame[column.name])
    }
    features = [column for column in varying if column.name not in keys]
    if not features:
        found = (
            f" {listing(keys)} only identifies the rows (--type can mark it as text or a number)."
            if keys
            else ""
        )
        raise InputError(f"No column is left to learn from.{found}")
    if keys:
        notes.append(f"Left out {listing(keys)}: identifiers, which say nothing about new rows (--type).")
    return features


def _is_identifier(column: Column, values: pd.Series) -> bool:
    present = values.dropna()
    if column.type in ("date", "text") or present.nunique() < max(0.95 * len(present), 10):
        return False
    if column.type == "category":
        return True
    if (present % 1 != 0).any():
        return False
    if _KEY_NAME.search(column.name):
        return True
    if _CALENDAR_NAME.fullmatch(column.name):
        return False
    # Measurements that lay this close together would be expected to repeat that many times.
    repeats = len(present) ** 2 / (2 * (present.max() - present.min() + 1))
    steps = np.diff(present)
    counting = max(np.mean(steps == 1), np.mean(steps == -1)) > 0.8
    return bool(counting or (repeats > 6 and present.is_unique))
