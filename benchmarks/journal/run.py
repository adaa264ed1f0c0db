"""What ``journal=`` adds to a search of tiny fits: ``python -m benchmarks.journal``."""

import argparse
import pickle
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import datasets
from benchmarks.common.harness import (
    Record,
    Stopwatch,
    alternate,
    describe_environment,
    markdown_table,
    run_fresh,
)
from benchmarks.common.resuming import once
from benchmarks.speed.workloads import WORKLOADS

WORKLOAD = WORKLOADS["tiny-fits"]


def measure(data: str, journal: bool) -> Record:
    """A search from its import to the end of its refit, as in the speed benchmark, and a second."""
    X, y = pickle.loads(Path(data).read_bytes())
    seconds = {}
    for name in ("first search", "later search"):
        with tempfile.TemporaryDirectory(dir=Path(data).parent) as folder, (clock := Stopwatch()).running():
            import parsearch

            WORKLOAD.define().build(parsearch, journal=f"{folder}/journal" if journal else None).fit(X, y)
        seconds[name] = clock.seconds
    return seconds


def _run(journal: bool) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        data.write_bytes(pickle.dumps(getattr(datasets, WORKLOAD.dataset)()))
        return run_fresh("benchmarks.journal.run:measure", data=str(data), journal=journal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    runs: dict[bool, list[Record]] = {False: [], True: []}
    for repeat, journal in alternate([False, True], parser.parse_args().repeats):
        runs[journal].append(once(_run, journal, repeat=repeat))
    rows = []
    for name in runs[False][0]:
        plain, stored = ([run[name] for run in runs[journal]] for journal in (False, True))
        cells = [f"{median(each):.2f} s ({min(each):.2f} to {max(each):.2f})" for each in (plain, stored)]
        rows.append([name, *cells, f"{median(stored) / median(plain) - 1:+.1%}"])
    print(markdown_table(["", "no journal", "journal", "cost"], rows), describe_environment(), sep="\n\n")
