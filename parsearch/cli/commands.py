"""The commands and their options. Each imports its work only when it runs, so that ``--help`` is instant."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from parsearch import __version__
from parsearch.cli.compare import compare_command
from parsearch.cli.doctor import doctor
from parsearch.cli.failures import Commands
from parsearch.core.imports import without_collections

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_PATH = click.Path(path_type=Path)
_JSON = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else on stdout."
)


def _options(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


_reading = _options(
    click.option("--encoding", metavar="NAME", help="Encoding of a text file, such as cp1251."),
    click.option("--separator", metavar="CHAR", help="What separates cells: one character, or 'tab'."),
    click.option("--quote", metavar="CHAR", help="What quotes cells, or '' for nothing."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    click.option(
        "--header-row", type=int, metavar="N", help="Line of the column names, or 0 if there are none."
    ),
    click.option("--sheet", metavar="NAME", help="Sheet of a workbook."),
    click.option(
        "--missing",
        multiple=True,
        metavar="MARK",
        help="Another mark for 'no value'. With '', NA and ? are values.",
    ),
    click.option(
        "--type", "types", multiple=True, metavar="COLUMN=TYPE", help="number, category, text or date."
    ),
)

_kubernetes = _options(
    click.option("--kubernetes", metavar="IMAGE", help="Run on a Kubernetes cluster made from this image."),
    click.option("--workers", metavar="MIN:MAX", help="Kubernetes: worker pods.  [default: 1:8]"),
    click.option(
        "--worker-threads", type=int, metavar="N", help="Kubernetes: fits at once per pod.  [default: 2]"
    ),
    click.option("--worker-memory", metavar="SIZE", help="Kubernetes: memory per pod.  [default: 4Gi]"),
    click.option("--namespace", metavar="NAME", help="Kubernetes: the namespace."),
    click.option("--context", metavar="NAME", help="Kubernetes: the kubeconfig context."),
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="parsearch")
def main() -> None:
    """From a table to a tuned model and a report.

    \b
    Try it:  parsearch run --example breast_cancer
    Then:    parsearch run customers.csv --target churned
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A label must not crash an ASCII terminal.
    atexit.register(gc.freeze)  # Python's last collections would go through every imported module.


main.add_command(doctor)


@main.command(short_help="Tune models on a table, and score the best on held-out rows.")
@click.argument("data", type=_PATH, required=False)
@click.option("--target", "-t", metavar="COLUMN", help="The column to predict, by name or position.")
@click.option(
    "--example", metavar="NAME", help="In place of DATA: breast_cancer, diabetes, digits, iris or wine."
)
@click.option(
    "--config", type=_PATH, metavar="FILE", help="Options and models of your own, in YAML, JSON or TOML."
)
@click.option(
    "--out", "-o", type=_PATH, metavar="DIR", help="Where to write.  [default: a folder in parsearch-runs]"
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="boosting, linear, svm, extra-trees, forest, neighbours, adaboost or bagging. Repeat for several.",
)
@click.option(
    "--search", type=click.Choice(["grid", "random", "bayes"]), help="The strategy.  [default: random]"
)
@click.option(
    "--n-iter", type=int, metavar="N", help="Candidates over all models.  [default: by the table's size]"
)
@click.option(
    "--search-rows",
    type=int,
    metavar="N",
    help="Most rows for a fit of the search.  [default: by the table's width]",
)
@click.option(
    "--race/--no-race", default=None, help="Stop giving folds to candidates that are clearly behind."
)
@click.option("--scoring", metavar="NAME", help="A scikit-learn metric, such as roc_auc or f1_macro.")
@click.option("--pos-label", metavar="LABEL", help="The class that precision, recall and F1 are about.")
@click.option("--task", type=click.Choice(["classification", "regression"]), help="The kind of prediction.")
@click.option(
    "--ignore", multiple=True, metavar="COLUMN", help="A column not to learn from. Repeat for several."
)
@click.option(
    "--folds", type=int, metavar="N", help="Cross-validation folds.  [default: 5, or 3 from 10,000 rows]"
)
@click.option(
    "--holdout", type=float, metavar="SHARE", help="Share of rows for the final score.  [default: 0.2]"
)
@click.option("--test", type=_PATH, metavar="FILE", help="A table to use as the holdout.")
@click.option("--weight", metavar="COLUMN", help="How much each row counts, in the fits and the scores.")
@click.option("--group", metavar="COLUMN", help="Keep rows with the same value on one side of every split.")
@click.option("--time", metavar="COLUMN", help="Always test on rows later than those trained on.")
@click.option(
    "--shuffle", is_flag=True, default=None, help="Split at random, whatever ties the rows together."
)
@click.option(
    "--refit-all", is_flag=True, default=None, help="After scoring, train the model on the holdout too."
)
@click.option(
    "--seed", type=int, metavar="N", help="Seed of the split, the draws and the models.  [default: 0]"
)
@click.option(
    "--time-budget", type=float, metavar="SECONDS", help="End the search then, with the best so far."
)
@click.option("--fit-timeout", type=float, metavar="SECONDS", help="Stop any one fit that takes longer.")
@click.option("--jobs", type=int, metavar="N", help="Fits at once.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@_JSON
@_reading
@_kubernetes
def run(config: Path | None, as_json: bool, **options: Any) -> None:
    """Tune models on the table DATA, and score the best on rows that the search never saw.

    DATA is CSV or TSV (compressed too), Excel or Parquet. The command prints each assumption that it makes,
    with the option that changes it, and writes model.joblib, report.html, results.csv and summary.json. Run
    it again to resume, or with a larger --n-iter, a further --model or --refit-all to extend it.
    """
    from parsearch.cli.settings import load_settings

    settings = load_settings(config, options)

    with without_collections():
        from parsearch.cli.run import run_table

    run_table(settings, as_json)


main.add_command(compare_command(run))


@main.command(short_help="Apply a run's model to a new table.")
@click.argument("folder", metavar="DIR", type=_PATH)
@click.argument("data", type=_PATH)
@click.option(
    "--out", "-o", type=_PATH, metavar="FILE", help="A .csv, .tsv or .parquet file.  [default: stdout]"
)
@click.option("--probabilities", "--proba", is_flag=True, help="Add a column with each class's probability.")
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy a column, such as an id. Repeat for several."
)
@_reading
def predict(
    folder: Path, data: Path, out: Path | None, probabilities: bool, keep: tuple[str, ...], **how: Any
) -> None:
    """Predict each row of the table DATA with the model in the run folder DIR.

    Columns are matched by name, and others are ignored. Loading a model runs code, so use only folders that
    you trust.
    """
    with without_collections():
        from parsearch.cli.predict import predict_table
        from parsearch.cli.settings import load_reading

    predict_table(folder, data, out, probabilities, keep, load_reading(how))


@main.command(short_help="Show how a table is read.")
@click.argument("data", type=_PATH)
@_JSON
@_reading
def inspect(data: Path, as_json: bool, **how: Any) -> None:
    """Show how the table DATA is read: its encoding, its shape, and each column's type."""
    from parsearch.cli.inspect import inspect_table
    from parsearch.cli.settings import load_reading

    inspect_table(data, load_reading(how).read_options(), as_json)


@main.command(short_help="Write the HTML report of a run, finished or not.")
@click.argument("source", metavar="DIR", type=_PATH)
@click.option(
    "--out", "-o", type=_PATH, metavar="FILE", help="The page to write.  [default: DIR/report.html]"
)
def report(source: Path, out: Path | None) -> None:
    """Write the report of the run in the folder DIR, which may still be running.

    DIR may also be the journal file of a search made in Python.
    """
    from parsearch.cli.report import write_run_report

    click.echo(click.format_filename(write_run_report(source, out)))


@main.command(short_help="Show the live leaderboard of a search that runs elsewhere.")
@click.argument("source", metavar="PATH", type=_PATH)
@click.option("--top", type=click.IntRange(1), default=10, metavar="N", help="Rows to show.  [default: 10]")
@click.option(
    "--metric", metavar="NAME", help="Of several metrics, the one to rank by.  [default: the first]"
)
@click.option("--once", is_flag=True, help="Show the leaderboard as it is now, and end.")
def watch(source: Path, top: int, metric: str | None, once: bool) -> None:
    """Show the leaderboard of the run folder or the journal at PATH, as results arrive.

    It ends when the run has finished. A journal does not say when that is, so end it with Ctrl-C, which
    leaves the search running.
    """
    from parsearch.cli.watch import watch_search

    watch_search(source, top, metric, once)
