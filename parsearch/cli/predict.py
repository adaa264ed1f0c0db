"""``parsearch predict``: apply a run's model to a new table."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from parsearch.automl.respelling import respell_categories
from parsearch.cli import folder as files
from parsearch.cli.failures import RunError
from parsearch.cli.folder import RunFolder
from parsearch.cli.output import Terminal, check_destination, replacing, write_csv
from parsearch.cli.settings import Reading
from parsearch.core.imports import without_collections
from parsearch.tables.errors import InputError, counted, listing, quoted
from parsearch.tables.layout import unique_names
from parsearch.tables.options import Column, find_column, match_name
from parsearch.tables.reading import Table, read_table

_ROWS_AT_ONCE = 50_000
_FORMATS = (".csv", ".tsv", ".parquet", ".txt", ".gz", "")


def predict_table(
    source: Path, data: Path, out: Path | None, probabilities: bool, keep: Sequence[str], reading: Reading
) -> None:
    folder, terminal = RunFolder(source), Terminal(stderr=True)
    manifest = folder.read(files.MANIFEST)
    if out is not None:
        check_destination(out, [data, *(folder / name for name in files.FILES)], _FORMATS)
    model = _load(folder, terminal)
    if probabilities and not hasattr(model, "predict_proba"):
        raise InputError(f"This {manifest['task']} model gives no probabilities.")

    features = [Column(**column) for column in manifest["features"]]
    positions = manifest["positions"]
    layouts = [positions, [name for name in positions if name != manifest["target"]]] if positions else []
    missing = reading.missing or manifest["missing"]
    table = read_table(data, replace(reading.read_options(), like=features, layouts=layouts, missing=missing))
    terminal.say(f"{data.name}: {table.describe()}")
    notes = list(table.notes)
    X = respell_categories(model["prepare"], _align(table, features), notes)
    terminal.notes(notes)
    kept = table.frame[[find_column(name, list(table.columns)) for name in keep]]

    try:
        parts = [
            _predict(model, X.iloc[at : at + _ROWS_AT_ONCE], probabilities)
            for at in range(0, len(X), _ROWS_AT_ONCE)
        ]
    except (ValueError, TypeError, AttributeError) as error:
        raise RunError(f"The model cannot predict these rows: {error}") from error
    predictions = pd.concat(parts)
    copied = unique_names([*predictions.columns, *kept.columns], [])[predictions.shape[1] :]
    _write(pd.concat([kept.convert_dtypes().set_axis(copied, axis=1), predictions], axis=1), out)
    if out is not None:
        terminal.say(f"Wrote {counted(len(X), 'prediction')} of {quoted(manifest['target'])} to {out}")


def _load(folder: RunFolder, terminal: Terminal) -> Any:
    if not (folder / files.SUMMARY).exists():
        raise InputError(f"The run in {folder.path} has not finished. Repeat its command to resume it.")
    versions = " ".join(
        f"{name}=={version}" for name, version in folder.read(files.SUMMARY)["libraries"].items()
    )
    try:
        with warnings.catch_warnings(record=True) as caught, without_collections():
            model = joblib.load(folder / files.MODEL)
    except Exception as error:  # Unpickling can raise anything.
        raise RunError(
            f"Cannot load {folder / files.MODEL}: {error!r}. It was saved with {versions}."
        ) from error
    if caught:
        terminal.say(f"Warning: the model was saved with other versions ({versions}).", "yellow")
    return model


def _align(table: Table, features: Sequence[Column]) -> pd.DataFrame:
    """Return the model's columns, under the names and in the order that it was trained with."""
    found = {column.name: match_name(column.name, table.columns) for column in features}
    if absent := [name for name, here in found.items() if here is None]:
        raise InputError(
            f"The table lacks {counted(len(absent), 'column')} that the model needs: {listing(absent)}. "
            f"It has {listing(table.columns)}."
        )
    return table.frame[list(found.values())].set_axis(list(found), axis=1)


def _predict(model: Any, X: pd.DataFrame, probabilities: bool) -> pd.DataFrame:
    columns = {"prediction": model.predict(X)}
    if probabilities:
        columns |= zip(
            (f"probability_{label}" for label in model.classes_), model.predict_proba(X).T, strict=True
        )
    return pd.DataFrame(columns, X.index)


def _write(predictions: pd.DataFrame, out: Path | None) -> None:
    if out is None:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        write_csv(predictions, sys.stdout)
        return
    with replacing(out) as draft:
        if out.suffix.lower() == ".parquet":
            predictions.to_parquet(draft, index=False)
        else:
            write_csv(predictions, draft, "\t" if ".tsv" in out.name.lower() else ",")
