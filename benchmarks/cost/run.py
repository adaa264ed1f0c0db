"""What each search finds against what it costs, on real tables, beside other libraries.

    python -m benchmarks.cost [TABLE...] [--quick] [--searches NAME...] [--n-iter N] [--seeds N]

Every search gets the same rows, folds, space and number of candidates, and all the cores. Starting workers is
off the clock for all. The same command resumes, and runs parsearch again only if its source has changed.
"""

import argparse
import json
import sys
from dataclasses import asdict, replace
from functools import partial
from importlib import metadata
from itertools import product
from math import nan
from pathlib import Path

import joblib
from threadpoolctl import threadpool_limits

from benchmarks.bayes.problems import Split
from benchmarks.common.harness import (
    RESULTS,
    Record,
    ResultLog,
    RunFailed,
    describe_environment,
    markdown_table,
    parsearch_revision,
    run_fresh,
)
from benchmarks.cost.peers import PEERS, run_peer
from benchmarks.cost.problems import TABLES, splitter
from parsearch._compat.sklearn import split_rows
from parsearch.compare.compare_searches import describe_run, in_order, split_data
from parsearch.compare.runner import ComparisonRunner
from parsearch.compare.searches import SEARCHES, Contenders
from parsearch.report.cost import Run, SearchComparison
from parsearch.report.page import failure_reason
from parsearch.report.text import setting
from parsearch.runtime.settings import Settings

FULL = {"tables": list(TABLES), "searches": [*SEARCHES, *PEERS], "n_iter": 50, "seeds": 5}
QUICK = {
    "tables": ["churn"],
    "searches": [name for name in FULL["searches"] if name != "Optuna"],
    "n_iter": 20,
    "seeds": 3,
}

#: The distribution that holds each peer, where the harness does not record its version.
_PACKAGES = {"skopt": "scikit-optimize", "Optuna": "optuna", "pruned Optuna": "optuna", "FLAML": "flaml"}


def measure(table: str, searches: list[str], seeds: list[int], n_iter: int) -> Record:
    """Run some of parsearch's searches, or one peer."""
    problem = TABLES[table]
    X, y = problem.load()
    data = split_data(problem.estimator, X, y, None, len(y) - problem.rows, splitter(problem))
    arena = ComparisonRunner(problem.estimator, *data, problem.scoring, None, Settings())
    if searches[0] in PEERS:
        held_out = split_rows(problem.estimator, X, y, arena.held_out)
        split = Split(problem, *arena.training_data, list(arena.folds), *held_out)
        unjudged = [run_peer(searches[0], split, seed, n_iter) for seed in seeds]
        with threadpool_limits(1):
            runs = list(map(replace(arena, settings=Settings(n_jobs=1)).judged, unjudged))
    else:
        contenders = Contenders(problem.estimator, problem.spaces, n_iter)
        makers = {name: partial(contenders.make, name) for name in searches}
        runs = list(arena.runs(makers, seeds, contenders.middles))
    return {"runs": json.loads(json.dumps(list(map(asdict, runs)), default=setting))}


def _version(search: str) -> str:
    if search in SEARCHES:
        return parsearch_revision()
    return metadata.version(_PACKAGES.get(search, search))


def compare(table: str, searches: list[str], n_iter: int, n_seeds: int, log: ResultLog) -> SearchComparison:
    """Each library has a process of its own."""
    problem = TABLES[table]
    recipe = joblib.hash((problem.rows, problem.estimator, problem.spaces, problem.scoring))
    keys = {
        search: {
            "table": table,
            "recipe": recipe,
            "n_iter": n_iter,
            "search": search,
            "version": _version(search),
        }
        for search in searches
    }
    ours = [search for search in searches if search in SEARCHES]
    libraries = [ours, *([search] for search in searches if search in PEERS)]
    runs: list[Run] = []
    seeds = list(range(n_seeds))
    for names in filter(None, libraries):
        if not all(log.matching(**keys[name], seed=seed) for name in names for seed in seeds):
            try:
                made = run_fresh(
                    "benchmarks.cost.run:measure", table=table, searches=names, seeds=seeds, n_iter=n_iter
                )
            except RunFailed as error:
                print(error, file=sys.stderr)
                reason = failure_reason(str(error))
                runs += [Run(name, seed, nan, nan, 0, [], reason) for name in names for seed in seeds]
                continue
            for run in made["runs"]:
                log.append(**keys[run["search"]], seed=run["seed"], run=run)
        for name, seed in product(names, seeds):
            runs.append(Run.from_json(log.matching(**keys[name], seed=seed)[-1]["run"]))
            print(table, describe_run(runs[-1], len(runs), len(searches) * n_seeds), file=sys.stderr)
    return SearchComparison(in_order(runs, searches), problem.scoring)


def main(arguments: list[str] | None = None) -> int:
    from benchmarks.cost.summary import summary_plot, summary_table
    from parsearch.report.cost_plot import plot_costs

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--quick", action="store_true", help="one table and short searches")
    parser.add_argument("--searches", nargs="+", choices=FULL["searches"], metavar="NAME")
    parser.add_argument("--n-iter", type=int)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for results and plots")
    options = parser.parse_args(arguments)
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"no such table: {', '.join(unknown)}")
    plan = {
        name: getattr(options, name) or usual for name, usual in (QUICK if options.quick else FULL).items()
    }
    name = "cost-quick" if options.quick else "cost"
    log, failed = ResultLog(name, options.results), False
    options.results.mkdir(parents=True, exist_ok=True)
    comparisons = {}
    for table in plan["tables"]:
        comparison = comparisons[table] = compare(table, plan["searches"], plan["n_iter"], plan["seeds"], log)
        failed |= any(run.error for run in comparison.runs)
        plot = options.results / f"{name}-{table}.png"
        plot_costs(comparison, PEERS, f"{table}, {plan['n_iter']} candidates.").savefig(plot)
        print(
            f"## {table}",
            markdown_table(*comparison.cells()),
            *comparison.notes(),
            f"Plot: {plot}\n",
            sep="\n\n",
        )
    if len(comparisons) > 1 and "scikit-learn" in plan["searches"]:
        plot = options.results / f"{name}.png"
        summary_plot(comparisons, PEERS).savefig(plot)
        print("## All tables", summary_table(comparisons, "scikit-learn"), f"Plot: {plot}\n", sep="\n\n")
    peers = {_PACKAGES[search]: _version(search) for search in plan["searches"] if search in _PACKAGES}
    print(describe_environment(), ", ".join(f"{package} {version}" for package, version in peers.items()))
    return int(failed)
