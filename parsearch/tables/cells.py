"""Operations on a column of text cells that numbers, dates and categories all need."""

import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Positions = npt.NDArray[np.int64]

_SAMPLE = 1000
_SPACES = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\ufeff": None, "\0": None})


def tidy(cells: pa.Array, marks: Collection[str]) -> pa.Array:
    """Trim the cells, give accents and spaces one spelling, and turn the marks for "missing" into nulls."""
    content = _content(cells)
    if not is_ascii(cells) or not content.all():
        cells = map_distinct(
            cells, lambda text: unicodedata.normalize("NFC", text.translate(_SPACES)).strip()
        )
    elif content.min(initial=255) <= ord(" "):
        cells = pc.utf8_trim_whitespace(cells)
    return without(cells, marks)


def is_ascii(cells: pa.Array) -> bool:
    return bool(_content(cells).max(initial=0) < 128)


def holds(cells: pa.Array, pattern: str) -> bool:
    """Say whether a pattern occurs in the cells joined together, which is far quicker than asking each."""
    return pc.match_substring_regex(pa.scalar(_content(cells).tobytes(), pa.large_string()), pattern).as_py()


def holds_any(cells: pa.Array, characters: str) -> bool:
    """Say whether any cell has one of a few ASCII characters."""
    content = _content(cells)
    return any((content == ord(character)).any() for character in characters)


def _content(cells: pa.Array) -> npt.NDArray[np.uint8]:
    """Return the bytes of all the cells of a ``large_string`` array, without a copy."""
    if not len(cells):
        return np.array([], np.uint8)
    _, offsets, content = cells.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[cells.offset, cells.offset + len(cells)]]
    return np.frombuffer(content or b"", np.uint8)[start:stop]


def without(cells: pa.Array, marks: Collection[object]) -> pa.Array:
    """Replace the given values by nulls."""
    if not marks:
        return cells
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
    if len(cells) <= _SAMPLE:
        return cells.drop_null()
    present = np.flatnonzero(cells.is_valid()) if cells.null_count else None
    count = len(cells) - cells.null_count
    chosen = np.linspace(0, count - 1, min(count, _SAMPLE)).astype(int)
    return cells.take(chosen if present is None else present[chosen])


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
