"""Read a table from a file as people save it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from parsearch.tables.cells import Positions
from parsearch.tables.columns import ColumnReader
from parsearch.tables.errors import InputError, quoted
from parsearch.tables.layout import Grid, lay_out, unique_names
from parsearch.tables.options import Column, ColumnType, ReadOptions, find_column, match_name
from parsearch.tables.sources import open_text, open_workbook
from parsearch.tables.splitting import check_width

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".parq", ".pq")
_NOT_TABLES = (".json", ".jsonl", ".pdf", ".docx", ".html", ".xml", ".numbers", ".pkl", ".joblib", ".feather")


@dataclass(frozen=True)
class Table:
    """A table with typed columns, the way it was stored, and each assumption made in reading it.

    In ``frame``, numbers are floats, dates are timestamps without a time zone, and the rest are strings.
    Its rows are numbered from 0, and ``lines`` gives each one's place in the file. ``empty_rows`` are those
    that only ``ReadOptions.every_row`` kept. ``guessed_encoding`` is None unless the encoding is a guess.
    """

    frame: pd.DataFrame
    columns: dict[str, Column]
    details: dict[str, str]
    notes: Sequence[str] = ()
    has_header: bool = True
    lines: Positions = field(default_factory=lambda: np.arange(0), repr=False)
    empty_rows: Sequence[int] = ()
    guessed_encoding: str | None = None
    _stored: Mapping[str, pa.Array] = field(default_factory=dict, repr=False)
    _strays: Mapping[str, pa.Array] = field(default_factory=dict, repr=False)

    def as_typed(self, name: str) -> pd.Series:
        """Return a column's cells as the file has them: text, or the values that Parquet stores."""
        return self._stored[name].to_pandas(integer_object_nulls=True).rename(name)

    def unreadable(self, name: str) -> pd.Series:
        """Return the cells, by row, that are no number or date in a column that mostly holds those.

        They are missing in ``frame``, unless they are the reason that the column holds categories.
        """
        rows = np.flatnonzero(self._strays.get(name, []))
        return self.as_typed(name).iloc[rows]

    def require_known_encoding(self, name: str) -> None:
        """Stop if the text of a column depends on an encoding that was guessed."""
        if self.guessed_encoding is None or self.columns[name].type in ("number", "date"):
            return
        cells = self.frame[name].dropna().astype(str)
        if len(doubtful := cells[cells.str.contains(r"[^\x00-\x7f]")]):
            raise InputError(
                f"Column {quoted(name)}, line {self.lines[doubtful.index[0]]}: the file is not in UTF-8, and "
                f"{quoted(doubtful.iloc[0])} is a guess. If it is right, pass --encoding "
                f"{self.guessed_encoding}. If not, name the file's encoding, such as cp1250, cp1251 or cp932."
            )

    def describe(self) -> str:
        """Give the shape and the storage in one line."""
        how = ", ".join(
            f"{key} {value if key == 'encoding' else repr(value)}"
            for key, value in self.details.items()
            if key != "format"
        )
        return f"{len(self.frame):,} rows and {len(self.columns):,} columns ({how or self.details['format']})"


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read delimited text (compressed too), a workbook or a Parquet file.

    Parameters
    ----------
    path : path-like
        The file. Its extension gives the format, and anything unknown is taken for delimited text.
    options : ReadOptions, optional
        Settings that override what would be worked out from the file.

    Returns
    -------
    Table

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways. The message names the option that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "prices.csv")
    ...     _ = path.write_text("Prices\\n\\nitem;price\\ntea;2,5\\nmilk;?\\njam;4\\n")
    ...     read_table(path).frame["price"].tolist()
    [2.5, nan, 4.0]
    """
    path, options = Path(path), options or ReadOptions()
    try:
        return _type_columns(*_read_grid(path, options), options)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def from_frame(frame: pd.DataFrame, source: str) -> Table:
    """Type the columns of a frame that is already in memory."""
    grid = _from_arrow(pa.Table.from_pandas(frame, preserve_index=False))
    return _type_columns(grid, {"format": source}, ReadOptions())


def _read_grid(path: Path, options: ReadOptions) -> tuple[Grid, dict[str, str]]:
    suffix = path.suffix.lower()
    if suffix in _NOT_TABLES:
        raise InputError(f"{suffix} files are not read. Save the table as CSV, Excel or Parquet.")
    if suffix in _PARQUET:
        return _read_parquet(path), {"format": "Parquet"}
    source = (open_workbook if suffix in _WORKBOOKS else open_text)(path, options)
    return lay_out(source, options), source.details


def _read_parquet(path: Path) -> Grid:
    from pyarrow import parquet

    path.stat()  # Arrow's own message for a missing file is only the path.
    try:
        stored = parquet.read_table(path)
    except pa.ArrowException as error:
        raise InputError(f"The file is not Parquet that can be opened: {error}") from None
    # pandas stores a frame's row numbers under this name.
    return _from_arrow(
        stored.drop_columns([name for name in stored.column_names if name.startswith("__index_level_")])
    )


def _from_arrow(stored: pa.Table) -> Grid:
    check_width(stored.num_columns)
    if not stored.num_rows:
        raise InputError("The table has no rows.")
    notes: list[str] = []
    names = unique_names(stored.column_names, notes)
    columns = {name: cells.combine_chunks() for name, cells in zip(names, stored.columns, strict=True)}
    return Grid(columns, np.arange(1, stored.num_rows + 1), True, notes)


def _type_columns(grid: Grid, details: dict[str, str], options: ReadOptions) -> Table:
    for layout in options.layouts:
        if not grid.has_header and len(layout) == len(grid.columns):
            grid = replace(grid, columns=dict(zip(layout, grid.columns.values(), strict=True)), notes=[])
    names = list(grid.columns)
    earlier = {name: column for column in options.like if (name := match_name(column.name, grid.columns))}
    # Columns that a model does not use are at most copied, so their spelling must not stop the reading.
    types: dict[str, ColumnType] = dict.fromkeys(names, "category") if options.like else {}
    types |= {name: column.type for name, column in earlier.items()}
    types |= {find_column(name, names): kind for name, kind in options.types.items()}

    # Semicolons separate cells where commas mark decimals, and there a point may mark thousands.
    reader = ColumnReader(grid, options, types, earlier, point_is_usual=details.get("separator") != ";")
    read = reader.read()
    # Separate blocks spare a copy of the numbers, but slow pandas down where there are very many.
    frame = pa.table({column.name: values for column, values in read}).to_pandas(split_blocks=len(read) < 100)
    columns = {column.name: column for column, _ in read}
    encoding = details.get("encoding", "utf")
    guessed = None if options.encoding or encoding.startswith("utf") else encoding
    notes = [*grid.notes, *reader.notes]
    return Table(
        frame,
        columns,
        details,
        notes,
        grid.has_header,
        grid.lines,
        grid.empty_rows,
        guessed,
        grid.columns,
        reader.strays,
    )
