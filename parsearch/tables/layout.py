"""Find the table among a file's rows: its header, its body, and the titles and totals around it."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from statistics import median

import numpy as np
import pyarrow as pa

from parsearch.tables.errors import InputError, counted, listing, quoted
from parsearch.tables.options import ReadOptions, loose_name, plain_name
from parsearch.tables.sources import Row

MAX_COLUMNS = 50_000

_HEAD_ROWS = 200
_TITLE_ROWS = 40
_FOOTER_ROWS = 10
_CELLS_PER_CHUNK = 16_000  # Their strings stay in the processor's cache.
_VALUE = re.compile(r"[-+\u2212($€£¥ ]*[.,]?\d[-+\d\s.,:/'eETZ%)$€£¥]*|\d{1,2}[ -]\w{3,9}[ -]\d{2,4}")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale|totaal|合計|合计|итого):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Named columns whose types are not settled yet. ``lines`` gives each row's place in the file."""

    columns: dict[str, pa.ChunkedArray]
    lines: Sequence[int]
    has_header: bool
    notes: list[str]


def lay_out(source: Iterator[Row], options: ReadOptions) -> Grid:
    """Separate the header from the data, and gather the data into columns."""
    rows = (row for row in source if "".join(row[1]).strip())
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise InputError("The file is empty.")
    check_width(max(len(cells) for _, cells in head))
    profile = _Profile(head, options)
    start, has_header = profile.find_start()

    notes = []
    if start:
        title = quoted(" ".join(head[0][1]).strip())
        notes.append(f"Skipped {counted(start, 'line')} above the table, from {title} (--header-row).")
    header = head[start][1] if has_header else None
    first = start + has_header
    if not has_header:
        notes.append("Found no header, so the columns are named column_1, column_2 and so on (--header-row).")
    elif first + 1 < len(head) and profile.is_units(first):
        notes.append(f"Skipped line {head[first][0]}, which holds units and no values.")
        first += 1

    width = len(header) if header else max(len(cells) for _, cells in head[first:])
    body = _Body(width, header, notes)
    body.gather(chain(head[first:], rows))
    if not body.lines:
        raise InputError("The file has a header but no rows of data.")
    labelled = zip(header or [""] * width, body.columns(), strict=True)
    kept = [(name, cells) for name, cells in labelled if name.strip() or not _is_blank(cells)]
    names = unique_names([name for name, _ in kept], notes if has_header else [])
    return Grid(dict(zip(names, (cells for _, cells in kept), strict=True)), body.lines, has_header, notes)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")


def unique_names(header: Sequence[str], notes: list[str]) -> list[str]:
    """Give every column a name of its own, and note the ones that needed a new name."""
    given = [plain_name(name) for name in header]
    taken, uses = set(given), Counter[str]()
    names, renamed = [], []
    for position, name in enumerate(given, start=1):
        uses[name] += 1
        if not name or uses[name] > 1:
            name = f"{name}_{uses[name]}" if name else f"column_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
            renamed.append(name)
        names.append(name)
    if renamed:
        notes.append(f"Named the columns whose names were empty or repeated: {listing(renamed)}.")
    return names


def _is_blank(cells: pa.ChunkedArray) -> bool:
    return not any(value.as_py().strip() for value in cells.unique())


class _Profile:
    """Judges the first rows of a file against the rows below them, which are taken to be data."""

    def __init__(self, head: list[Row], options: ReadOptions) -> None:
        self.options = options
        self.marks = options.missing_marks
        self.lines = [line for line, _ in head]
        width = max(len(cells) for _, cells in head)
        self.rows = [[cell.strip() for cell in cells] + [""] * (width - len(cells)) for _, cells in head]
        data = self.rows[len(head) // 2 :]
        columns = [[cell for cell in column if cell not in self.marks] for column in zip(*data, strict=True)]
        self.used = sum(map(bool, columns))
        self.usual = median(sum(map(bool, row)) for row in data)
        # Columns of numbers or dates, in which a word stands out.
        self.typed = {
            position
            for position, cells in enumerate(columns)
            if 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)
        }

    def find_start(self) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header."""
        if line := self.options.header_row:
            if line not in self.lines:
                raise InputError(f"--header-row is {line}, but that line is empty or is not near the top.")
            return self.lines.index(line), True
        top = range(min(len(self.rows), _TITLE_ROWS))
        if line is None and (known := {loose_name(column.name) for column in self.options.like}):
            for index in top:
                if 2 * len(known & {loose_name(cell) for cell in self.rows[index]}) > len(known):
                    return index, True

        start = next((index for index in top if self._is_wide(index)), 0)
        if line == 0:
            return start, False
        for index in top[start:]:
            values, words = self._count(index)
            if values and sum(map(bool, self.rows[index])) >= self.used:
                break
            if index > start and words > values and self._outranks(index, start):
                start = index
        return start, self._is_header(start)

    def is_units(self, index: int) -> bool:
        values, words = self._count(index)
        filled = sum(map(bool, self.rows[index]))
        return not values and not self._repeats(index) and (words > 1 or words == filled)

    def _count(self, index: int) -> tuple[int, int]:
        """Count the values, and the words, that a row has in the columns of numbers and dates."""
        cells = [cell for position in self.typed if (cell := self.rows[index][position]) not in self.marks]
        values = sum(bool(_VALUE.fullmatch(cell)) for cell in cells)
        return values, len(cells) - values

    def _repeats(self, index: int) -> int:
        """Count a row's labels that occur again further down their column, as categories do."""
        row = self.rows[index]
        later = [other for other in self.rows[index + 1 :] if other != row]
        return sum(
            any(other[position] == cell for other in later)
            for position, cell in enumerate(row)
            if position not in self.typed and cell not in self.marks
        )

    def _is_wide(self, index: int) -> bool:
        row = self.rows[index]
        filled = sum(map(bool, row)) + (not row[0])  # An index column often has no name.
        if not self.typed:
            return filled >= self.usual
        return 2 * filled > self.usual or self._count(index)[0] > 1

    def _outranks(self, index: int, earlier: int) -> bool:
        """Say whether a row of words is a better header than one above it, such as a row of group names."""
        names, earlier_names = ({*self.rows[at]} - {""} for at in (index, earlier))
        after_gap = self.lines[index] > self.lines[index - 1] + 1 and not self.is_units(index - 1)
        return len(names) > len(earlier_names) or (
            after_gap and len(names) == len(earlier_names) and names != earlier_names and index > earlier + 1
        )

    def _is_header(self, index: int) -> bool:
        values, words = self._count(index)
        if words:
            return words >= values or not self._repeats(index)
        if not values:
            return self._repeats(index) < 2
        # Years, or the 0, 1, 2 that pandas writes for an array, name columns although they are numbers.
        return self._counts_up(index) and not any(map(self._counts_up, range(index + 1, len(self.rows))))

    def _counts_up(self, index: int) -> bool:
        numbers = [cell for cell in self.rows[index] if _VALUE.fullmatch(cell)]
        if len(numbers) < 3 or not all(cell.isdecimal() and len(cell) < 6 for cell in numbers):
            return False
        return all(int(right) - int(left) == 1 for left, right in pairwise(numbers))


class _Body:
    """Gathers rows into Arrow columns a chunk at a time, so that few Python strings are alive at once."""

    def __init__(self, width: int, header: list[str] | None, notes: list[str]) -> None:
        self.width, self.header, self.notes = width, header, notes
        self.lines = array("q")
        self.chunks: list[list[pa.Array]] = [[] for _ in range(width)]
        self.short: list[int] = []
        self.repeated_headers = 0

    def gather(self, rows: Iterator[Row]) -> None:
        size = max(_CELLS_PER_CHUNK // self.width, 500)
        pending: list[Row] = []
        while more := list(islice(rows, size)):
            pending += more
            if len(more) == size:
                self._add(pending[:-_FOOTER_ROWS])
                del pending[:-_FOOTER_ROWS]
        while len(pending) > 1 and self._is_footer(pending[-1], pending[:-1]):
            line, cells = pending.pop()
            self.notes.append(
                f"Skipped line {line}, a total or a footnote: {quoted(' '.join(cells).strip())}."
            )
        self._add(pending)
        if self.repeated_headers:
            self.notes.append(f"Skipped {counted(self.repeated_headers, 'line')} repeating the header.")
        if self.short:
            self.notes.append(
                f"Read the absent cells of {counted(len(self.short), 'short line')} as missing, "
                f"first on line {self.short[0]}."
            )

    def columns(self) -> list[pa.ChunkedArray]:
        return [pa.chunked_array(chunks, pa.string()) for chunks in self.chunks]

    def _is_footer(self, row: Row, above: list[Row]) -> bool:
        cells = row[1]
        (position, label), *rest = [(at, cell.strip()) for at, cell in enumerate(cells) if cell.strip()]
        if any(other[position : position + 1] == [label] for _, other in above):
            return False
        if _TOTAL.fullmatch(label):
            return all(_VALUE.fullmatch(cell) for _, cell in rest)
        set_apart = len(cells) < self.width or any(
            later[0] > earlier[0] + 1 for earlier, later in pairwise([*above[-3:], row])
        )
        return set_apart and not rest and self.width > 2 and not _VALUE.fullmatch(label)

    def _add(self, rows: list[Row]) -> None:
        flat: list[str] = []
        for line, cells in rows:
            if cells == self.header:
                self.repeated_headers += 1
                continue
            flat += cells if len(cells) == self.width else self._resize(line, cells)
            self.lines.append(line)
        values = pa.array(flat, pa.string())
        for position, chunks in enumerate(self.chunks):
            chunks.append(values.take(np.arange(position, len(flat), self.width)))

    def _resize(self, line: int, cells: list[str]) -> list[str]:
        if any(map(str.strip, cells[self.width :])):
            raise InputError(
                f"Line {line} has {len(cells)} cells, but the table has {counted(self.width, 'column')}. Put "
                "quotes around a value that contains the separator, or check --separator and --header-row."
            )
        if len(cells) < self.width and (self.header is None or any(self.header[len(cells) :])):
            self.short.append(line)
        return (cells + [""] * self.width)[: self.width]
