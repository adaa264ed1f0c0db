"""Time parsearch beside scikit-learn and dask-ml, and check that the scores agree.

Each run is a fresh process, timed from importing the search library to the end of refit. The data is loaded
before the clock starts. Every library pays for importing scikit-learn; dask-ml is spared its own import and
Dask's. Libraries alternate, and times are medians. Run nothing else meanwhile.

Runs are stored in benchmarks/results/, and only the missing ones are made. A change to parsearch's source
calls for new runs of parsearch; a change to a workload, the versions or the hardware calls for all anew.
"""

import argparse
import inspect
import math
import pickle
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.common import datasets, harness
from benchmarks.common.agreement import disagreement
from benchmarks.common.harness import Record, ResultLog
from benchmarks.speed.timed_search import ALL_WORKLOADS, LIBRARIES
from benchmarks.speed.workloads import WORKLOADS, Workload

PEERS = ("sklearn", "dask-ml-threads", "dask-ml-cluster")

# Stopping a shorter run would save little, and would lose the small search's figures.
_SHORTEST_LIMIT = 10.0
# dask-ml retries a failing task for ever.
_LONGEST_LIMIT = 600.0


@dataclass(frozen=True)
class Runs:
    """The stored runs of one workload."""

    workload: str
    log: ResultLog

    @property
    def definition(self) -> Workload:
        return ALL_WORKLOADS[self.workload]

    @property
    def key(self) -> Record:
        workload = self.definition
        search = (
            repr(workload.define.args)
            if isinstance(workload.define, partial)
            else inspect.getsource(workload.define)
        )
        table = inspect.getsource(getattr(datasets, workload.dataset))
        return {"workload": self.workload, "definition": harness.digest(search, table, str(workload.rows))}

    def of(self, library: str) -> list[Record]:
        """A library's runs: for parsearch, those of the revision that was timed last."""
        runs = self.log.matching(**self.key, library=library)
        return [run for run in runs if run["revision"] == runs[-1]["revision"]]

    def seconds(self, library: str) -> float:
        """The median time. It is infinite with no runs, or if half of them were stopped."""
        return median(
            [math.inf if run["stopped"] else run["seconds"] for run in self.of(library)] or [math.inf]
        )

    def typical(self, library: str, field: str) -> float | None:
        values = [run[field] for run in self.of(library) if run.get(field) is not None]
        return median(values) if values else None

    def answers(self, library: str) -> list[Record]:
        return [run["answer"] for run in self.of(library) if not run["stopped"]]

    def ratio(self) -> float | None:
        """How many times sooner parsearch finishes than the fastest peer."""
        ours, theirs = self.seconds("parsearch"), min(map(self.seconds, PEERS))
        return theirs / ours if math.isfinite(ours + theirs) else None

    def limit(self, library: str) -> float:
        """When to stop a run: once a peer can no longer be the fastest."""
        leader = min(PEERS, key=self.seconds)
        gives_reference = library == "sklearn" and self.reference() is None
        if library not in PEERS or library == leader or gives_reference:
            return _LONGEST_LIMIT
        return min(max(self.seconds(leader), _SHORTEST_LIMIT), _LONGEST_LIMIT)

    def reference(self) -> Record | None:
        return next(iter(self.answers("sklearn") + self.answers("sklearn-serial")), None)

    def faults(self) -> list[str]:
        """Each way in which a run's answer is not scikit-learn's."""
        if (reference := self.reference()) is None:
            return []
        return [
            f"{self.workload}, {library}: {fault}"
            for library in LIBRARIES
            for answer in self.answers(library)
            if (fault := disagreement(answer, reference, self.definition.agreement))
        ]


def complete(runs: Runs, options: argparse.Namespace) -> list[str]:
    """Make the runs that are missing, and return the errors of those that failed."""
    small = runs.workload == "small-search"
    chosen = options.libraries or ["parsearch", *PEERS, *(["sklearn-serial"] if small else [])]
    ours = harness.parsearch_revision()
    errors: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.pickle")
        data.write_bytes(pickle.dumps(runs.definition.data()))
        for repeat, library in harness.alternate(
            [name for name in LIBRARIES if name in chosen], options.repeats
        ):
            revision = ours if library == "parsearch" else None
            stored = [run for run in runs.of(library) if run["revision"] == revision]
            if library in errors or len(stored) > repeat:
                continue
            warm = options.warm if options.warm is not None else small or library == "parsearch"
            limit = runs.limit(library) if options.stop_early else _LONGEST_LIMIT
            try:
                result = _run(runs.workload, library, data, limit, warm)
            except harness.RunFailed as error:
                errors[library] = str(error)
                continue
            runs.log.append(**runs.key, library=library, revision=revision, **result)
            print(
                f"{runs.workload}, {library}: {'> ' * result['stopped']}{result['seconds']:.2f} s",
                file=sys.stderr,
            )
    return list(errors.values())


def _run(workload: str, library: str, data: Path, limit: float, warm: bool) -> Record:
    harness.compile_bytecode()
    arguments: Record = {
        "workload": workload,
        "library": library,
        "data": str(data),
        "limit": limit,
        "warm": warm,
    }
    try:
        return harness.run_fresh("benchmarks.speed.timed_search:measure", **arguments) | {"stopped": False}
    except harness.OutOfTime:
        return {"seconds": limit, "stopped": True}


def report(workloads: list[Runs]) -> str:
    """The cold times, the mean ratio and the warm times, in Markdown."""
    libraries = [
        name for name in ("parsearch", *PEERS, "sklearn-serial") if any(w.of(name) for w in workloads)
    ]
    header = ["workload", *libraries, "vs fastest peer", "floor", "above floor", "scores", "runs"]
    parts = [harness.markdown_table(header, [_cold_row(runs, libraries) for runs in workloads])]

    sharing = [runs for runs in workloads if runs.definition.shares]
    aside = [runs for runs in sharing if runs.definition.set_aside]
    for kind, chosen in {"with something to share": sharing, "set aside": aside}.items():
        if ratios := [ratio for runs in chosen if (ratio := runs.ratio())]:
            parts.append(
                f"Geometric mean over {len(ratios)} workloads {kind}: "
                f"{geometric_mean(ratios):.2f}x the fastest peer. The least is {min(ratios):.2f}x."
            )
    warm = {runs.workload: [runs.typical(name, "warm_seconds") for name in libraries] for runs in workloads}
    if rows := [[name, *map(_seconds, times)] for name, times in warm.items() if any(times)]:
        parts.append(harness.markdown_table(["second fit", *libraries], rows))
    parts.append(
        "The floor is the CPU time of the work that parsearch did not share away, divided by the cores."
    )
    return "\n\n".join([*parts, harness.describe_environment()])


def _cold_row(runs: Runs, libraries: list[str]) -> list[str]:
    ratio, cpu_seconds = runs.ratio(), runs.typical("parsearch", "cpu_seconds")
    floor = None if cpu_seconds is None else cpu_seconds / harness.cores()
    return [
        runs.workload + " (set aside)" * runs.definition.set_aside,
        *(_cold_time(runs, library) for library in libraries),
        f"{ratio:.2f}x" if ratio else "",
        _seconds(floor),
        _seconds(None if floor is None else runs.seconds("parsearch") - floor),
        "unchecked" if runs.reference() is None else "DIFFER" if runs.faults() else "agree",
        "/".join(str(len(runs.of(library))) for library in libraries),
    ]


def _cold_time(runs: Runs, library: str) -> str:
    if not runs.of(library):
        return ""
    stopped = math.isinf(runs.seconds(library))
    return "> " + _seconds(runs.typical(library, "seconds")) if stopped else _seconds(runs.seconds(library))


def _seconds(value: float | None) -> str:
    return "" if value is None else f"{value:.{3 if value < 1 else 2 if value < 10 else 1}f} s"


def _parse_arguments(suite: str, workloads: Mapping[str, Workload]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        f"python -m benchmarks.{suite}",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    switch = argparse.BooleanOptionalAction
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(workloads)}")
    add("--repeats", type=int, default=3, help="runs to have of each library (3); 0 prints what is stored")
    add(
        "--libraries", nargs="+", choices=LIBRARIES, help="default: all, with serial on the small search only"
    )
    add("--warm", action=switch, help="time a second fit (default: for parsearch and for the small search)")
    add("--stop-early", action=switch, default=True, help="stop a peer that has fallen behind the fastest")
    add(
        "--results",
        type=Path,
        default=harness.RESULTS,
        help="where runs are stored; a new folder starts over",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.workloads if name not in workloads]:
        parser.error(f"no workload is called {', '.join(unknown)}; choose from {', '.join(workloads)}")
    return options


def main(suite: str = "speed", defined: Mapping[str, Workload] = WORKLOADS) -> int:
    options = _parse_arguments(suite, defined)
    log = ResultLog(suite, options.results)
    workloads = [Runs(name, log) for name in options.workloads or defined]
    problems = [problem for runs in workloads for problem in complete(runs, options) + runs.faults()]
    print(report(workloads))
    for problem in dict.fromkeys(problems):
        print(f"FAILED: {problem}", file=sys.stderr)
    return int(bool(problems))
