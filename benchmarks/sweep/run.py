"""Time every feature through each interface, beside what a user would otherwise run.

    inline    n_jobs=1, against scikit-learn with n_jobs=1
    default   the cluster that starts by itself, against scikit-learn with n_jobs=-1
    client    a Client with a process for each core, against joblib's Dask backend on that Client
    command   parsearch run and predict, against a pandas and scikit-learn script

The cases of one Python interface share a process, and are timed warm. The two sides take turns, at least
twice unless the case is long. A cell is our median time over the peer's. Of an even number of times the lower
middle one counts, since whoever goes first pays for touching new memory. A cell fails if the answers differ.

Cells are stored in benchmarks/results/, and only the missing ones are timed. A change to parsearch's source
or to the cases calls for all anew. Run nothing else meanwhile.
"""

import argparse
import gc
import pickle
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from statistics import median, median_low
from typing import Any

import joblib
import numpy as np

from benchmarks.common import datasets, harness
from benchmarks.common.harness import Record, ResultLog, Stopwatch
from benchmarks.sweep.cases import CASES, Case, Side
from benchmarks.sweep.commands import Commands

INTERFACES = ("inline", "default", "client", "command")
SIZES = ("small", "large")
ALLOWED = 1.1

_MAX_ROUNDS = 15
_LONG_SECONDS = 7
_START_UP = (
    "The first tiny search in a process, with its imports, takes {parsearch:.2f} s. scikit-learn takes "
    "{sklearn-serial:.2f} s in one process, and {sklearn:.2f} s with n_jobs=-1."
)


def cases_of(interface: str, folder: Path = Path()) -> dict[str, Case]:
    return Commands(folder).cases() if interface == "command" else CASES


def definition() -> str:
    return harness.digest(*(path.read_text() for path in sorted(Path(__file__).parent.glob("*.py"))))


@contextmanager
def sides_of(interface: str) -> Iterator[list[Side]]:
    """Ours and the peer's."""
    if interface == "client":
        from distributed import Client

        options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        with Client(n_workers=harness.cores(), **options):
            yield [Side(True, {}), Side(False, {"n_jobs": -1})]
    elif interface == "inline":
        yield [Side(True, {"n_jobs": 1}), Side(False, {"n_jobs": 1})]
    else:
        yield [Side(True, {}), Side(False, {"n_jobs": -1})]


def _backend(side: Side, interface: str) -> AbstractContextManager[Any]:
    return joblib.parallel_config("dask") if interface == "client" and not side.ours else nullcontext()


def time_cell(case: Case, rows: int, sides: list[Side], interface: str, seconds: float) -> Record:
    """Time both sides in turn, until that has taken ``seconds``. The gap is the largest between answers."""
    X, y = case.load(rows)
    times: dict[bool, list[float]] = {True: [], False: []}
    answers = {}
    for _, side in harness.alternate(sides, _MAX_ROUNDS):
        rounds, spent = len(times[True]), sum(times[True] + times[False])
        if rounds == len(times[False]) > 0 and spent >= (
            max(seconds, _LONG_SECONDS) if rounds == 1 else seconds
        ):
            break
        with _backend(side, interface), (clock := Stopwatch()).running():
            answer = case.run(side, X, y)
        times[side.ours].append(clock.seconds)
        answers[side.ours] = np.asarray(answer(), dtype=float)
    same_shape = answers[True].shape == answers[False].shape
    gap = float(np.abs(answers[True] - answers[False]).max()) if same_shape else float("inf")
    # Written so that NaN fails: no case has a fit that should.
    return {"ours": times[True], "theirs": times[False], "gap": gap, "agree": gap <= case.tolerance}


def measure(
    interface: str, cells: list[tuple[str, str]], seconds: float, results: str, key: Record
) -> Record:
    """Time some cells of one interface, and store each as it ends."""
    warnings.simplefilter("ignore")
    log, warm = ResultLog("sweep", Path(results)), set()
    with tempfile.TemporaryDirectory() as folder, sides_of(interface) as sides:
        for name, size in cells:
            case = cases_of(interface, Path(folder))[name]
            if interface != "command" and name not in warm:
                time_cell(case, case.small, sides, interface, seconds=0)
                warm.add(name)
            gc.collect()
            found = time_cell(case, getattr(case, size), sides, interface, seconds)
            log.append(**key, interface=interface, case=name, size=size, **found)
    return {}


def time_start_up() -> Record:
    """The median seconds of `benchmarks.speed.run`'s small search in a fresh process, by library."""
    seconds: dict[str, list[float]] = {"parsearch": [], "sklearn-serial": [], "sklearn": []}
    harness.compile_bytecode()
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.pickle")
        data.write_bytes(pickle.dumps(datasets.iris()))
        given = {"workload": "small-search", "data": str(data), "limit": None, "warm": False}
        for _, library in harness.alternate(list(seconds), 3):
            run = harness.run_fresh("benchmarks.speed.timed_search:measure", library=library, **given)
            seconds[library].append(run["seconds"])
    return {library: median(each) for library, each in seconds.items()}


def ratio(cell: Record) -> float:
    return median_low(cell["ours"]) / median_low(cell["theirs"])


def report(cells: list[Record]) -> str:
    """A row for each case."""
    latest = {(cell["case"], cell["size"], cell["interface"]): cell for cell in cells}
    if not latest:
        return "Nothing has been timed."

    def text(name: str, size: str, interface: str) -> str:
        # A command uses the default cluster.
        cell = latest.get((name, size, interface if name in CASES or interface != "default" else "command"))
        if cell is None:
            return ""
        figure = f"{ratio(cell):.2f}" if ratio(cell) <= ALLOWED else f"**{ratio(cell):.2f}**"
        return f"{figure} of {median_low(cell['theirs']):.2g} s" if cell["agree"] else "DIFFERS"

    columns = [(size, interface) for size in SIZES for interface in INTERFACES[:-1]]
    rows = [
        [name, f"{case.small:,}; {case.large:,}", *(text(name, *column) for column in columns)]
        for name, case in (CASES | cases_of("command")).items()
        if any(name == key[0] for key in latest)
    ]
    slower = sum(ratio(cell) > ALLOWED for cell in latest.values())
    return (
        harness.markdown_table(["case", "rows", *(", ".join(column) for column in columns)], rows)
        + f"\n\nEach cell is our time as a share of the peer's time. {slower} of {len(latest)} are over "
        f"{ALLOWED:.2f}, and the median is {median(map(ratio, latest.values())):.2f}."
    )


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.sweep",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    names = [*CASES, *cases_of("command"), "start-up"]
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", default=names, help=f"default: all of {', '.join(names)}")
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    add("--seconds", type=float, default=0.7, help="repeat a cell until it has taken this long (0.7)")
    add("--again", action="store_true", help="also time the cells that are stored")
    add("--stored", action="store_true", help="time nothing, and print the latest of each cell")
    add("--results", type=Path, default=harness.RESULTS, help="where cells are stored")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in names]:
        parser.error(f"no case is called {', '.join(unknown)}; choose from {', '.join(names)}")
    return options


def main() -> int:
    options = _parse_arguments()
    key = {"definition": definition(), "revision": harness.parsearch_revision()}
    current = {} if options.stored else key
    problems, shown = [], []
    for interface in options.interfaces:
        names = [name for name in cases_of(interface) if name in options.cases]
        wanted = [(name, size) for name in names for size in options.sizes]
        log = ResultLog("sweep", options.results)
        stored = {(cell["case"], cell["size"]) for cell in log.matching(**key, interface=interface)}
        if not options.stored and (cells := [each for each in wanted if options.again or each not in stored]):
            print(f"{interface}: timing {len(cells)} cells", file=sys.stderr)
            harness.compile_bytecode()
            given = {"cells": cells, "seconds": options.seconds, "results": str(options.results), "key": key}
            try:
                harness.run_fresh("benchmarks.sweep.run:measure", interface=interface, **given)
            except harness.RunFailed as error:
                problems.append(str(error))
        log = ResultLog("sweep", options.results)
        for name, size in wanted:
            shown += log.matching(**current, interface=interface, case=name, size=size)[-1:]
    print(report(shown), end="\n\n")
    if "start-up" in options.cases:
        log = ResultLog("start-up", options.results)
        if not options.stored and (options.again or not log.matching(**key)):
            log.append(**key, **time_start_up())
        for record in log.matching(**current)[-1:]:
            print(_START_UP.format(**record), end="\n\n")
    print(harness.describe_environment())
    problems += [
        f"{cell['case']}, {cell['size']}, {cell['interface']}: the answers differ by {cell['gap']:.3g}"
        for cell in shown
        if not cell["agree"]
    ]
    for problem in problems:
        print(f"FAILED: {problem}", file=sys.stderr)
    return int(bool(problems))
