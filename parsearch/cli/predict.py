"""``parsearch predict``: apply a run's model to a new table."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from parsearch.automl.new_rows import aligned, note_unlike_training, predict_rows
from parsearch.automl.respelling import known_categories, respell_categories
from parsearch.cli import folder as files
from parsearch.cli.failures import RunError
from parsearch.cli.folder import RunFolder
from parsearch.cli.output import Terminal, check_destination, replacing, write_csv
from parsearch.cli.settings import Reading
from parsearch.core.imports import without_collections
from parsearch.tables.errors import InputError, counted, quoted
from parsearch.tables.layout import unique_names
from parsearch.tables.options import Column, find_column
from parsearch.tables.reading import read_table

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
    options = replace(reading.read_options(), like=features, layouts=layouts, missing=missing, every_row=True)
    table = read_table(data, options)
    terminal.say(f"{data.name}: {table.describe()}")
    copied = [find_column(name, list(table.columns)) for name in keep]
    X = aligned(table, features).drop(index=list(table.empty_rows))
    notes = list(table.notes)
    X = respell_categories(model["prepare"], X, notes)
    # A guessed encoding is borne out by the training table's being the same, or by categories that match.
    known, as_trained = (
        known_categories(model["prepare"]),
        f"encoding {table.guessed_encoding}," in manifest["table"],
    )
    doubtful = [name for name in X if not as_trained and not X[name].dropna().isin(known.get(name, ())).all()]
    for name in (*copied, *(find_column(name, list(table.columns)) for name in doubtful)):
        table.require_known_encoding(name)
    note_unlike_training(X, manifest.get("ranges", {}), notes)
    terminal.notes(notes)

    try:
        predictions = predict_rows(model, X, probabilities)
    except (ValueError, TypeError, AttributeError) as error:
        raise RunError(f"The model cannot predict these rows: {error}") from error
    if out is not None and out.suffix.lower() == ".parquet":
        predictions["prediction"] = _in_target_type(predictions["prediction"], manifest)
    if len(table.empty_rows) and predictions["prediction"].dtype.kind == "i":
        predictions = predictions.astype({"prediction": "Int64"})
    names = unique_names([*predictions.columns, *copied], [])[predictions.shape[1] :]
    kept = [table.as_typed(name).rename(own) for name, own in zip(copied, names, strict=True)]
    _write(pd.concat([*kept, predictions.reindex(table.frame.index)], axis=1), out)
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


def _in_target_type(predicted: pd.Series, manifest: Mapping[str, Any]) -> pd.Series:
    """A model holds booleans and fractional classes as text, which Parquet need not."""
    kind = manifest.get("target_type")
    if kind == "boolean":
        return (predicted.str.lower() == "true").astype("boolean")
    return pd.to_numeric(predicted) if kind == "number" else predicted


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
