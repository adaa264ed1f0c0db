"""Held-out loss of a tuned booster: parsearch with a quarter of the time, against Optuna and FLAML.

No table here had a part in the default spaces or the starting points. It resumes, and the peers run once.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from statistics import fmean, geometric_mean

from benchmarks.boosting.contenders import CONTENDERS, PEER_SPACES
from benchmarks.common.harness import (
    Record,
    ResultLog,
    describe_environment,
    markdown_table,
    parsearch_revision,
    run_fresh,
)

PEERS, OURS = ("Optuna", "FLAML"), ("no space", "Optuna's space")
#: The package, the table, its target, and the columns that are names or would give the target away.
TABLES = [
    ["modeldata", "lending_club", "Class"],
    ["modeldata", "hotel_rates", "avg_price_per_room", "arrival_date", "agent", "company", "country"],
    ["openintro", "email", "spam", "time"],
    ["Ecdat", "Computers", "price"],
    ["DAAG", "nassCDS", "dead", "injSeverity", "caseid"],
    ["Ecdat", "VietNamI", "lnhhexp"],
    ["modeldata", "wa_churn", "churn"],
    ["openintro", "nycflights", "arr_delay", "tailnum", "dest"],
]


def _result(log: ResultLog, contender: str, seconds: float, **case: object) -> Record:
    ours = contender in OURS
    arguments = {"contender": contender, "seconds": seconds / 4 if ours else seconds, **case}
    key = {**arguments, "revision": parsearch_revision() if ours else None}
    if not log.matching(**key):
        log.append(**key, **run_fresh("benchmarks.boosting.contenders:measure", **arguments))
    return log.matching(**key)[-1]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=32.0, help="the peers' time")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tables", type=int, default=len(TABLES), help="use only the first so many")
    parser.add_argument("--libraries", nargs="+", choices=PEER_SPACES, default=list(PEER_SPACES))
    options, log = parser.parse_args(arguments), ResultLog("boosting")
    tables = TABLES[: options.tables]
    for library in options.libraries:
        results: dict[tuple[str, str], list[Record]] = {}
        for seed, table, name in product(range(options.seeds), tables, CONTENDERS):
            result = _result(log, name, options.seconds, library=library, table=table, seed=seed)
            results.setdefault((name, table[1]), []).append(result)
        losses = {key: geometric_mean(each["loss"] for each in found) for key, found in results.items()}
        means = {name: geometric_mean(losses[name, table[1]] for table in tables) for name in CONTENDERS}
        rows = [[table[1], *(f"{losses[name, table[1]]:.4g}" for name in CONTENDERS)] for table in tables]
        better = min(means[name] for name in PEERS)
        rows.append(["against the better peer", *(f"{mean / better - 1:+.2%}" for mean in means.values())])
        took = (
            fmean(each["took"] for table in tables for each in results[name, table[1]]) for name in CONTENDERS
        )
        rows.append(["seconds, with the refit", *(f"{seconds:.1f}" for seconds in took)])
        late = (
            sum(each["late"] for table in tables for each in results[name, table[1]]) for name in CONTENDERS
        )
        rows.append(["no result in time, so untuned", *map(str, late)])
        print(markdown_table([library, *CONTENDERS], rows), end="\n\n", flush=True)
    print(describe_environment())
