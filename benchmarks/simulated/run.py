"""Searches on up to 1,000 simulated workers: ``python -m benchmarks.simulated``.

The planner, the coordinator and the run loop are the real ones. Each distinct piece of work that they ask for
is really run once, on the first fold, and its CPU time then stands for that piece on every fold. The workers
and the clock are simulated. Left out: moving data, starting processes, the refit, and what a worker remembers
between tasks.
"""

import argparse
import heapq
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from time import process_time

from sklearn import model_selection
from sklearn.metrics import check_scoring
from threadpoolctl import threadpool_limits

from benchmarks.common.harness import ResultLog, describe_environment, markdown_table, parsearch_revision
from benchmarks.speed.workloads import FOLDS, WORKLOADS
from parsearch.core.records import Candidate, Fold, Outcome, Request
from parsearch.engine import loop
from parsearch.engine.coordinator import Coordinator
from parsearch.engine.events import Event, Finished, Resized
from parsearch.planning.job import Job
from parsearch.planning.plan import FitTask, Group, PrefixTask, StagedGroup, Task, TaskReport, Unit
from parsearch.planning.planner import Planner
from parsearch.strategies.exhaustive import Exhaustive
from parsearch.worker.context import WorkerContext
from parsearch.worker.prefixes import Export
from parsearch.worker.runner import run_task

WIDTHS = (1, 4, 16, 64, 256, 1000)
#: CPU time of the caller and the scheduler for one task, charged in series. See `benchmarks.scaling.run`.
TASK_SECONDS = 0.004
#: From the caller to a worker, and the same again back.
LATENCY = 0.005
_WORKER_MEMORY = 2 * 2**30
_LARGE_SEARCH = 10_000


class Recording:
    """The measured times of one workload's pieces of work."""

    def __init__(self, name: str, reuse: bool) -> None:
        from benchmarks.common import datasets

        workload = WORKLOADS[name]
        search = workload.define().build(model_selection)
        X, y = getattr(datasets, workload.dataset)()
        if isinstance(search, model_selection.GridSearchCV):
            self.settings = list(model_selection.ParameterGrid(search.param_grid))
        else:
            sampler = model_selection.ParameterSampler
            self.settings = list(sampler(search.param_distributions, search.n_iter, random_state=0))
        self.job = Job(search.estimator, X, y, check_scoring(search.estimator, search.scoring))
        self._fold = Fold.of(0, *next(search.cv.split(X, y)), len(y))
        self._key, self._log = {"workload": name, "revision": parsearch_revision()}, ResultLog("simulated")
        self._times = {row["piece"]: row for row in self._log.matching(**self._key)} if reuse else {}
        self._exports: dict[str, Export | None] = {}
        self._warm = False

    def unit(self, group: Group, has_prefix: bool) -> float:
        """Seconds for a group. A group of one without its prefix is the same fit as under ``share=False``."""
        piece = repr([has_prefix, *(each.index % len(self.settings) for each in group.candidates)])
        if piece not in self._times:
            export = None
            if has_prefix and isinstance(group, StagedGroup):
                export = self._export(PrefixTask(0, 0, group.members[:1], len(group.nodes), group.returns))
            self._run(piece, FitTask(0, [[Unit(group, 0)]]), [lambda: export] if export else [])
        return self._times[piece]["seconds"]

    def prepare(self, prepare: PrefixTask) -> TaskReport:
        """Timed from the first step, even where a shorter prefix would be at hand."""
        if _prefix_name(prepare) not in self._times:
            self._export(prepare)
        row = self._times[_prefix_name(prepare)]
        return TaskReport(cpu_seconds=row["seconds"], exported=row["exported"])

    def _export(self, prepare: PrefixTask) -> Export | None:
        piece = _prefix_name(prepare)
        if piece not in self._exports:
            self._exports[piece] = self._run(piece, replace(prepare, fold=0), [])
        return self._exports[piece]

    def _run(self, piece: str, task: Task, imports: Sequence[Callable[[], Export]]) -> Export | None:
        for _ in range(1 if self._warm else 2):  # The very first run also imports modules.
            bench = WorkerContext(self.job, _WORKER_MEMORY, heartbeat=lambda: None)
            bench.folds[0] = self._fold
            report, export = run_task(bench, task, imports, "recording", lambda position: None)
        self._warm = True
        if errors := [outcome.error for outcome in report.outcomes if outcome.error]:
            raise RuntimeError(errors[0])
        if piece not in self._times:
            self._times[piece] = {"seconds": report.cpu_seconds, "exported": report.exported}
            self._log.append(**self._key, piece=piece, **self._times[piece])
        return export


def _prefix_name(prepare: PrefixTask) -> str:
    return repr(["prefix", prepare.depth, *(member.candidate.index for member in prepare.members)])


class SimulatedCluster:
    """An executor, and its own listener. Each worker has one slot, and keeps the tasks that it was given."""

    exports = True

    def __init__(self, recording: Recording, workers: int) -> None:
        self.work = 0.0
        self.tasks = 0
        self.results = 0
        self._recording = recording
        self._clock = 0.0
        self._cpu = process_time()
        self._load = [0] * workers
        self._free_at = [0.0] * workers
        self._finishing: list[tuple[float, int, int, TaskReport]] = []
        self._prefixes: dict[int, set[tuple[int, int]]] = {}

    def size(self) -> Resized:
        return Resized(len(self._load), "always" if len(self._load) == 1 else "while plenty")

    def now(self) -> float:
        """What the planner and the coordinator have really spent since the last call also passes."""
        self._clock += process_time() - self._cpu
        self._cpu = process_time()
        return self._clock

    def submit(self, task: Task) -> None:
        self._clock = self.now() + TASK_SECONDS
        report = self._report(task)
        worker = self._load.index(min(self._load))
        self._load[worker] += 1
        self._free_at[worker] = max(self._free_at[worker], self._clock + LATENCY) + report.cpu_seconds
        heapq.heappush(self._finishing, (self._free_at[worker] + LATENCY, task.id, worker, report))
        self.work += report.cpu_seconds
        self.tasks += 1
        self._cpu = process_time()

    def wait(self, timeout: float) -> list[Event]:
        self._clock = max(self.now(), self._finishing[0][0] if timeout else 0)
        events: list[Event] = []
        while self._finishing and self._finishing[0][0] <= self._clock:
            _, task, worker, report = heapq.heappop(self._finishing)
            self._load[worker] -= 1
            events.append(Finished(task, report))
        return events

    def _report(self, task: Task) -> TaskReport:
        if isinstance(task, PrefixTask):
            self._prefixes[task.id] = {(task.fold, each.stages[task.depth - 1].key) for each in task.members}
            return self._recording.prepare(task)
        report = TaskReport()
        at_hand = set().union(*(self._prefixes[source] for source in task.inputs))
        for run in task.runs:
            for group, fold in run:
                prefix = (fold, group.members[0].stages[-2].key) if group.nodes else None
                report.seconds.append(self._recording.unit(group, prefix in at_hand))
                report.outcomes += [Outcome(each.index, fold) for each in group.candidates]
                at_hand |= {prefix} if prefix else set()
            report.cpu_seconds = sum(report.seconds)
            if report.cpu_seconds > 2 * task.seconds:
                break
        return report

    def deliver(self, outcomes: Sequence[Outcome]) -> None:
        self.results += len(outcomes)

    def _ignore(self, *arguments: object) -> None:
        pass

    add_folds = release = expect = cancel = close = reported = tick = _ignore


def simulate(
    recording: Recording, settings: Sequence[Mapping[str, object]], workers: int, share: bool
) -> SimulatedCluster:
    """Run a search to its end. The cluster's clock then shows how long it took."""
    request = Request([Candidate(index, params) for index, params in enumerate(settings)], range(FOLDS))
    cluster = SimulatedCluster(recording, workers)
    coordinator = Coordinator(Exhaustive(request), Planner(recording.job, share), count(), True, False)
    loop.run(coordinator, cluster, cluster)
    assert cluster.results == len(settings) * FOLDS
    return cluster


def sharing_row(name: str, reuse: bool) -> list[str]:
    recording = Recording(name, reuse)
    cells = [name]
    for workers in WIDTHS:
        alone, shared = (
            simulate(recording, recording.settings, workers, share).now() for share in (False, True)
        )
        cells.append(f"{shared:.2f} / {alone:.2f}")
    return cells


def large_search_rows(reuse: bool) -> list[list[str]]:
    """A search whose candidates take, in turn, the recorded times of the one with nothing to share."""
    recording = Recording("nothing-to-share", reuse)
    settings = [recording.settings[index % len(recording.settings)] for index in range(_LARGE_SEARCH)]
    rows = []
    for workers in WIDTHS:
        cluster = simulate(recording, settings, workers, share=False)
        seconds = cluster.now()
        busy, dispatch = cluster.work / (workers * seconds), cluster.tasks * TASK_SECONDS / seconds
        rows.append(
            [f"{workers:,}", f"{seconds:,.1f}", f"{busy:.0%}", f"{cluster.tasks:,}", f"{dispatch:.0%}"]
        )
    return rows


def main() -> None:
    parts = ["large", *(name for name, workload in WORKLOADS.items() if workload.shares)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--reuse", action="store_true", help="keep the times that earlier runs recorded")
    options = parser.parse_args()
    chosen, reuse = options.only, options.reuse
    with threadpool_limits(1):
        if "large" in chosen:
            print(f"Simulated: {_LARGE_SEARCH * FOLDS:,} fits\n")
            header = ["workers", "seconds", "workers busy", "tasks", "caller busy"]
            print(markdown_table(header, large_search_rows(reuse)), end="\n\n", flush=True)
        if rows := [sharing_row(name, reuse) for name in chosen if name != "large"]:
            print("Simulated: seconds with sharing / with share=False, by number of workers\n")
            print(markdown_table(["search", *(f"{workers:,}" for workers in WIDTHS)], rows), end="\n\n")
    print(describe_environment())
