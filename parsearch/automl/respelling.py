"""Match the categories of new rows to those that a model was trained on."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from parsearch.tables.errors import listing, quoted


def known_categories(prepared: Any) -> dict[str, Iterable[str]]:
    """The categories that a fitted preparation has seen, for each column."""
    steps = getattr(prepared, "named_transformers_", {}).get("categories")
    return {} if steps is None else dict(zip(steps.feature_names_in_, steps[-1].categories_, strict=True))


def respell_categories(prepared: Any, X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Spell new rows' categories as a fitted preparation knows them, and note those that it has never seen.

    A round trip through a spreadsheet turns true into TRUE and 007 into 7.
    """
    known = known_categories(prepared)
    return pd.DataFrame(
        {name: respell(values, known[name], notes) if name in known else values for name, values in X.items()}
    )


def respell(values: pd.Series, categories: Iterable[str], notes: list[str]) -> pd.Series:
    """Spell the values as the categories that they plainly mean, and note those that match none."""
    known = set(categories)
    keys = Counter(map(_loose_category, known))
    alike = {key: value for value in known if keys[key := _loose_category(value)] == 1}
    spelling = {
        value: value if value in known else alike.get(_loose_category(value), value)
        for value in values.dropna().unique()
    }
    if unseen := [value for value in spelling.values() if value not in known]:
        notes.append(f"The model has never seen {listing(unseen, 3)} in {quoted(values.name)}.")
    return values if list(spelling) == list(spelling.values()) else values.map(spelling)


def _loose_category(value: str) -> str:
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", value).casefold()
