"""``parsearch compare``: which search suits a table. Its work is imported only when it runs."""

from pathlib import Path
from typing import Any

import click

_SEARCHES = ("grid", "random", "raced", "halving", "bayes")
_ONLY_FOR_RUN = ("search", "race", "refit_all", "weight")


def compare_command(run: click.Command) -> click.Command:
    """The command, with those of ``run``'s options that describe the table, the models and the machines."""

    @click.command(
        params=[option for option in run.params if option.name not in _ONLY_FOR_RUN],
        short_help="Weigh what each kind of search finds against what it costs.",
    )
    @click.option(
        "--search",
        "searches",
        type=click.Choice(_SEARCHES),
        multiple=True,
        default=_SEARCHES,
        help="A search to compare. Repeat for several.  [default: all]",
    )
    @click.option(
        "--seeds", type=click.IntRange(1, 1000), default=5, metavar="N", help="Runs of each.  [default: 5]"
    )
    def compare(
        config: Path | None, as_json: bool, searches: tuple[str, ...], seeds: int, **options: Any
    ) -> None:
        """Run each kind of search on the table DATA, several times on the same folds, and compare them.

        The table, the models and their spaces are those of 'parsearch run'. The command prints the best CV
        score, its held-out score and their cost, and writes comparison.png, comparison.csv and leaders.csv.
        Run it again to resume, or to add seeds or searches.
        """
        from parsearch.cli.settings import load_settings

        settings = load_settings(config, options)

        from parsearch.cli.comparing import compare_table

        compare_table(settings, list(dict.fromkeys(searches)), seeds, as_json)

    return compare
