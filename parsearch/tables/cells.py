"""Operations on a column of text cells that numbers, dates and categories all need."""

import unicodedata
from collections.abc import Callable, Collection
from functools import reduce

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
    if not content.min(initial=255) or not (is_ascii(cells) or _is_normal(str(content.data, "utf-8"))):
        cells = map_distinct(cells, lambda text: unicodedata.normalize("NFC", text.translate(_SPACES)))
    return without(trim(cells), marks)


def trim(cells: pa.Array) -> pa.Array:
    spaced = _content(cells).min(initial=255) <= ord(" ") or not is_ascii(cells)
    return pc.utf8_trim_whitespace(cells) if spaced else cells


def _is_normal(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text) and not any(chr(space) in text for space in _SPACES)


def is_ascii(cells: pa.Array) -> bool:
    return bool(_content(cells).max(initial=0) < 128)


def holds(cells: pa.Array, pattern: str) -> bool:
    """Say whether a pattern occurs in the cells joined together, which is far quicker than asking each.

    Text that has been replaced by nulls may count too.
    """
    return pc.match_substring_regex(pa.scalar(_content(cells).tobytes(), pa.large_string()), pattern).as_py()


def holds_any(cells: pa.Array, characters: str) -> bool:
    """Say whether any cell has one of a few ASCII characters."""
    content = _content(cells)
    return any((content == ord(character)).any() for character in characters)


def has_empty(cells: pa.Array) -> bool:
    offsets = _offsets(cells)
    return bool((offsets[1:] == offsets[:-1]).any())


def _offsets(cells: pa.Array) -> Positions:
    """Return where each cell of a ``large_string`` array starts among its bytes, and where the last ends."""
    return np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1, 8 * cells.offset)


def _content(cells: pa.Array) -> npt.NDArray[np.uint8]:
    """Return the bytes of all the cells of a ``large_string`` array, without a copy."""
    if not len(cells):
        return np.array([], np.uint8)
    start, stop = _offsets(cells)[[0, -1]]
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)[start:stop]


def without(cells: pa.Array, marks: Collection[object]) -> pa.Array:
    """Replace the given values by nulls."""
    if not marks:
        return cells
    values = pa.array(list(marks), cells.type)
    # A few comparisons are quicker than looking each cell up.
    few = len(values) <= 3
    marked = reduce(pc.or_, (pc.equal(cells, value) for value in values)) if few else pc.is_in(cells, values)
    return only(cells, pc.invert(marked)) if pc.any(marked).as_py() else cells


def only(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """Replace the cells outside the mask by nulls."""
    if not pa.types.is_large_string(cells.type) or not len(cells):
        return pc.if_else(mask, cells, pa.scalar(None, cells.type))
    _, offsets, content = cells.buffers()  # Shared, since copying the text takes longer than converting it.
    valid = pc.and_(mask.fill_null(False), cells.is_valid()).buffers()[1]
    return pa.Array.from_buffers(cells.type, len(cells), [valid, offsets.slice(8 * cells.offset), content])


def map_distinct(cells: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Apply a Python function once for each distinct value."""
    encoded = cells.dictionary_encode()
    return pa.array(map(change, encoded.dictionary.to_pylist()), cells.type).take(encoded.indices)


def sample(cells: pa.Array) -> pa.Array:
    """Take present cells from all over the column."""
    if len(cells) <= _SAMPLE:
        return cells.drop_null()
    spread = np.arange(_SAMPLE) / (_SAMPLE - 1)
    if 2 * cells.null_count > len(cells):
        cells = cells.drop_null()
        if len(cells) <= _SAMPLE:
            return cells
    some = cells.take((spread * (len(cells) - 1)).astype(int)).drop_null()
    return some if len(some) else sample(cells.drop_null())


def replace_character(cells: pa.Array, old: str, new: str) -> pa.Array:
    """Replace one ASCII character by another."""
    validity, offsets, content = cells.buffers()
    changed = pa.py_buffer(content.to_pybytes().replace(old.encode(), new.encode()))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, changed], offset=cells.offset)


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
