"""Operations on a column of text cells that numbers, dates and categories all need."""

import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SAMPLE = 1000
_SPACES = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\ufeff": None, "\0": None})


def tidy(cells: pa.Array, marks: Collection[str]) -> pa.Array:
    """Trim the cells, give accents and spaces one spelling, and turn the marks for "missing" into nulls."""
    if not is_ascii(cells) or pc.any(pc.match_substring(cells, "\0")).as_py():
        cells = map_distinct(cells, lambda text: unicodedata.normalize("NFC", text.translate(_SPACES)))
    return without(pc.utf8_trim_whitespace(cells), marks)


def is_ascii(cells: pa.Array) -> bool:
    return pc.all(pc.string_is_ascii(cells), min_count=0).as_py()


def without(cells: pa.Array, marks: Collection[object]) -> pa.Array:
    """Replace the given values by nulls."""
    marked = pc.is_in(cells, pa.array(list(marks), cells.type))
    return only(cells, pc.invert(marked)) if pc.any(marked).as_py() else cells


def only(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """Replace the cells outside the mask by nulls."""
    return pc.if_else(mask, cells, pa.scalar(None, cells.type))


def map_distinct(cells: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Apply a Python function once for each distinct value."""
    encoded = cells.dictionary_encode()
    return pa.array(map(change, encoded.dictionary.to_pylist()), cells.type).take(encoded.indices)


def sample(cells: pa.Array) -> pa.Array:
    """Take present cells from all over the column."""
    present = cells.drop_null()
    if len(present) <= _SAMPLE:
        return present
    return present.take(np.linspace(0, len(present) - 1, _SAMPLE).astype(int))


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    """Say which cells match a pattern in full. Missing cells do not."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False)


def share(cells: pa.Array, pattern: str) -> float:
    """Estimate the share of present cells that match a pattern."""
    return pc.mean(matches(sample(cells), pattern)).as_py() or 0.0


def first(mask: pa.Array) -> int | None:
    """Return the position of the first true value."""
    position = pc.index(mask, True).as_py()
    return None if position < 0 else position
