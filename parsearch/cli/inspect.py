"""``parsearch inspect``: show how a table is read."""

from pathlib import Path

import click
import pandas as pd

from parsearch.cli.output import Terminal, to_json
from parsearch.report.text import visible
from parsearch.tables.options import Column, ReadOptions
from parsearch.tables.reading import read_table

_EXAMPLES = 3


def inspect_table(path: Path, options: ReadOptions, as_json: bool) -> None:
    table = read_table(path, options)
    if as_json:
        columns = [{"name": c.name, "type": c.type, "missing": c.missing} for c in table.columns.values()]
        click.echo(
            to_json({"rows": len(table.frame), "columns": columns, **table.details, "notes": table.notes})
        )
        return
    terminal = Terminal()
    terminal.say(f"{path.name}: {table.describe()}", "bold")
    terminal.notes(table.notes)
    terminal.say()
    rows = [
        (
            place,
            visible(name, 40),
            column.type,
            f"{column.missing:,}",
            _values(column, table.frame[name].dropna()),
        )
        for place, (name, column) in enumerate(table.columns.items(), start=1)
    ]
    terminal.table(("#", "column", "type", "missing", "values"), rows, right=(0, 3))


def _values(column: Column, values: pd.Series) -> str:
    if values.empty:
        return ""
    if column.type == "number":
        return f"{values.min():.10g} to {values.max():.10g}, mean {values.mean():.6g}"
    if column.type == "date":
        return " to ".join(str(moment).removesuffix(" 00:00:00") for moment in (values.min(), values.max()))
    counts = values.value_counts()
    shown = ", ".join(visible(value, 24) for value in counts.index[:_EXAMPLES])
    return shown if len(counts) <= _EXAMPLES else f"{shown}, ... ({len(counts):,} different)"
