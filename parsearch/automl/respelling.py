"""Match the categories of new rows to those that a model was trained on."""

import re
from collections import Counter
from typing import Any

import pandas as pd

from parsearch.tables.errors import listing, quoted


def respell_categories(prepared: Any, X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Spell new rows' categories as a fitted preparation knows them, and note those that it has never seen.

    A round trip through a spreadsheet turns true into TRUE and 007 into 7.
    """
    steps = getattr(prepared, "named_transformers_", {}).get("categories")
    if steps is None:
        return X
    respelt = {}
    for name, known in zip(steps.feature_names_in_, map(set, steps[-1].categories_), strict=True):
        keys = Counter(map(_loose_category, known))
        alike = {key: value for value in known if keys[key := _loose_category(value)] == 1}
        spelling = {
            value: value if value in known else alike.get(_loose_category(value), value)
            for value in X[name].dropna().unique()
        }
        if list(spelling) != list(spelling.values()):
            respelt[name] = X[name].map(spelling)
        if unseen := [value for value in spelling.values() if value not in known]:
            notes.append(f"The model has never seen {listing(unseen, 3)} in {quoted(name)}.")
    return pd.DataFrame({name: respelt.get(name, values) for name, values in X.items()})


def _loose_category(value: str) -> str:
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", value).casefold()
