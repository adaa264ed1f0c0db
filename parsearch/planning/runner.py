"""Runs one task in a worker process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from time import perf_counter, process_time, time

import sklearn

from parsearch.core.records import Outcome
from parsearch.core.sizes import size_of
from parsearch.planning.alone import evaluate_alone
from parsearch.planning.bench import Bench
from parsearch.planning.job import EXPORT_LIMIT
from parsearch.planning.plan import Prepare, Report, Task, Unit
from parsearch.planning.prefixes import Export, Prefixes
from parsearch.planning.together import evaluate_together


def run_task(
    bench: Bench,
    task: Task,
    imports: Sequence[Callable[[], Export]],
    worker: str,
    on_unit: Callable[[int], None],
) -> tuple[Report, Export | None]:
    """Raises only what scikit-learn would raise too. ``on_unit`` is told the position of each unit."""
    report, export = Report(), None
    began, cpu_began, steps_before = perf_counter(), process_time(), bench.steps_run
    with sklearn.config_context(**bench.job.config):
        if task.prepare is not None:
            export = _prepare(Prefixes(bench, task.prepare.members, imports), task.prepare)
            report.exported = export is not None
        prefixes = Prefixes(bench, [*(unit.group.members[0] for unit in task.units), *task.kin], imports)
        for run in task.runs:
            for unit in run:
                on_unit(len(report.seconds))
                unit_began = perf_counter()
                report.outcomes += _timed(_evaluate(bench, prefixes, unit), worker)
                report.seconds.append(perf_counter() - unit_began)
            if perf_counter() - began > 2 * task.seconds:
                break
    report.cpu_seconds = process_time() - cpu_began
    report.steps_run = bench.steps_run - steps_before
    return report, export


def _prepare(prefixes: Prefixes, prepare: Prepare) -> Export | None:
    export: Export = {}
    for member in prepare.members:
        key = (prepare.fold, member.stages[prepare.depth - 1].key, prepare.ask.train_scores)
        try:
            export[key] = prefixes.get(member, prepare.depth, prepare.fold, prepare.ask)
        except (Exception, SystemExit):  # Each candidate will meet the failure again, and report it.
            return None
        if size_of(tuple(export.values())) > EXPORT_LIMIT:
            return None
    return export


def _evaluate(bench: Bench, prefixes: Prefixes, unit: Unit) -> Iterator[Outcome]:
    left = {member.candidate.index: member.candidate for member in unit.group.members}
    if unit.group.members[0].stages:
        with suppress(Exception, SystemExit):
            for outcome in evaluate_together(bench, prefixes, unit):
                del left[outcome.candidate]
                yield outcome
    for candidate in left.values():
        yield evaluate_alone(bench, candidate, unit.fold, unit.group.ask)


def _timed(outcomes: Iterator[Outcome], worker: str) -> Iterator[Outcome]:
    started, cpu = time(), process_time()
    for outcome in outcomes:
        outcome.worker, outcome.started, outcome.finished = worker, started, time()
        outcome.cpu_seconds = process_time() - cpu
        started, cpu = outcome.finished, cpu + outcome.cpu_seconds
        yield outcome
