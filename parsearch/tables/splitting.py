"""Have Arrow split delimited text into cells, whatever the number of cells on each line."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from parsearch.tables.cells import Positions, holds_any
from parsearch.tables.errors import InputError, counted

MAX_COLUMNS = 50_000

_BLOCK_BYTES = 1 << 24  # No row can be longer.
_SAMPLE_BYTES = 1 << 15
_SCAN_BYTES = 1 << 18  # Stays in the processor's cache.


@dataclass(frozen=True)
class Rows:
    """All the rows of a file as columns of text, in which the cells that a short row lacks are empty."""

    columns: list[pa.Array]
    lines: Positions
    """The line on which each row starts, counted from 1."""
    widths: Positions
    """The number of cells that each row has."""

    def cells(self, rows: Positions) -> list[list[str]]:
        by_row = zip(*(column.take(rows).to_pylist() for column in self.columns), strict=True)
        return [list(cells[:width]) for cells, width in zip(by_row, self.widths[rows], strict=True)]


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")


def too_many_cells(line: int, cells: int, width: int) -> InputError:
    return InputError(
        f"Line {line} has {cells} cells, but the table has {counted(width, 'column')}. Put "
        "quotes around a value that contains the separator, or check --separator and --header-row."
    )


def split(text: bytes, separator: str, quote: str) -> Rows:
    """Split UTF-8 text. An empty ``quote`` makes quotes ordinary characters."""
    quote = quote if quote.encode() in text else ""
    if separator == " ":  # Columns are lined up with any number of spaces.
        kept = _quoted_cell(quote) if quote else "$^"
        text = re.sub(rf"(?m)({kept})|^ +| +(?=[ \r]|$)".encode(), rb"\1", text)
    if quote:
        text = _with_sound_quotes(text, separator, quote)
    single, others = _read(text[:_SAMPLE_BYTES].decode(errors="ignore").encode(), 1, separator, quote)
    counts = Counter(row.actual_columns for row in others)
    counts[1] = len(single[0]) - single[0].to_pylist().count("")
    usual = counts.most_common(1)[0][0]
    if len(single[0]) + len(others) == 1:  # The sample may end within the first line.
        usual = max(usual, text.partition(b"\n")[0].count(separator.encode()) + 1)
    check_width(usual)

    columns, others = _read(text, usual, separator, quote)
    widths = np.full(len(columns[0]) + len(others), usual)
    if others:
        widths[[row.number - 1 for row in others]] = [row.actual_columns for row in others]
        check_width(widest := int(widths.max()))
        if widest * len(widths) > 10 * len(text) + 10**7:  # Filling up the other rows would exhaust memory.
            raise too_many_cells(int(widths.argmax()) + 1, widest, usual)
        texts = defaultdict(list)
        for row in others:
            texts[row.actual_columns].append(row.text + "\n")
        parts = {n: _read("".join(rows).encode(), n, separator, quote)[0] for n, rows in texts.items()}
        columns = _interleave({usual: columns, **parts}, widths)

    lines = np.arange(1, len(widths) + 1)
    for column in columns:
        if quote and holds_any(column, "\n"):
            lines[1:] += np.cumsum(pc.count_substring(column, "\n").to_numpy())[:-1]
    return Rows(columns, lines, widths)


def _read(text: bytes, width: int, separator: str, quote: str) -> tuple[list[pa.Array], list[csv.InvalidRow]]:
    """Return the columns of the rows that have this many cells, and the other rows."""
    names = [str(position) for position in range(width)]
    others: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    try:
        table = csv.read_csv(
            pa.BufferReader(text),
            # With threads, Arrow does not number the rows that it sets aside.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            csv.ParseOptions(
                delimiter=separator,
                quote_char=quote or False,
                newlines_in_values=bool(quote),
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"The text cannot be split into rows of under 16 MB: {error}.") from None
    chunked = table.columns
    del table  # Each column's chunks are freed as soon as they are joined.
    return [chunked.pop(0).combine_chunks() for _ in names], others


def _interleave(parts: dict[int, list[pa.Array]], widths: Positions) -> list[pa.Array]:
    """Put rows that were read apart, by their number of cells, back in their order."""
    order = np.argsort(np.argsort(widths, kind="stable"), kind="stable")
    groups = [parts[width] for width in sorted(parts)]
    blanks = [pa.repeat(pa.scalar("", pa.large_string()), len(group[0])) for group in groups]
    return [
        pa.concat_arrays(
            [group[at] if at < len(group) else blank for group, blank in zip(groups, blanks, strict=True)]
        ).take(order)
        for at in range(widths.max())
    ]


def _quoted_cell(quote: str) -> str:
    mark = rf"\x{ord(quote):02x}"
    return f"{mark}[^{mark}]*(?:{mark}{mark}[^{mark}]*)*{mark}"


def _quotes_pair_up(text: bytes, separator: str, quote: str) -> bool:
    """Say quickly whether the quotes open and close by turns, each at the edge of a cell or doubled."""
    content = np.frombuffer(text, np.uint8)
    starts = range(0, len(text), _SCAN_BYTES)
    places = np.concatenate(
        [at + np.flatnonzero(content[at : at + starts.step] == ord(quote)) for at in starts]
    )
    is_edge = np.isin(np.arange(256), list(f"{separator}{quote}\r\n".encode()))
    before, after = content.take(places[::2] - 1, mode="clip"), content.take(places[1::2] + 1, mode="clip")
    return bool(len(before) == len(after) and is_edge[before].all() and is_edge[after].all())


def _with_sound_quotes(text: bytes, separator: str, quote: str) -> bytes:
    """Remove spaces before quoted cells, and stop at a quote that is not closed where its cell ends.

    Arrow takes the first for unquoted text, and lets the second swallow the rows after it.
    """
    if _quotes_pair_up(text, separator, quote):
        return text
    ends, quoted = rf"\x{ord(separator):02x}\r\n", _quoted_cell(quote)
    pad = "" if separator == " " else " *"
    cell = rf"(?:{quoted}{pad}|{pad}(?:[^ \x{ord(quote):02x}{ends}][^{ends}]*)?)"
    text = re.sub(rf"(?<![^{ends}]){pad}({quoted})".encode(), rb"\1", text)
    sound = re.match(rf"(?:{cell}(?:[{ends}]|\Z))*+".encode(), text)
    if sound and sound.end() < len(text):
        line = len((text[: sound.end()] + b".").splitlines())
        raise InputError(
            f"Line {line} has a quote that is not closed at the end of its cell. Correct it, or "
            "pass --quote '' if quotes in this file are ordinary text."
        )
    return text
