"""Runs one task in a worker process."""

from collections.abc import Callable, Iterator, Sequence
from time import perf_counter, process_time, time

import sklearn

from parsearch._compat.mlflow import without_autologging
from parsearch.core.records import Outcome
from parsearch.core.sizes import size_of
from parsearch.planning.job import EXPORT_LIMIT, FunctionJob
from parsearch.planning.plan import (
    FitTask,
    PrefixTask,
    SingleCandidate,
    StagedGroup,
    StoppedCandidate,
    Task,
    TaskReport,
    Unit,
)
from parsearch.worker.call_function import call_function
from parsearch.worker.context import WorkerContext
from parsearch.worker.failures import FitFailed, SuspectRule
from parsearch.worker.fit_group import fit_group
from parsearch.worker.fit_single import fit_single
from parsearch.worker.prefixes import Export, Prefixes
from parsearch.worker.stopping.fit_stopped import fit_stopped


def run_task(
    context: WorkerContext,
    task: Task,
    imports: Sequence[Callable[[], Export]],
    worker: str,
    on_unit: Callable[[int], None],
) -> tuple[TaskReport, Export | None]:
    """Raises only what scikit-learn would raise too. ``on_unit`` is told the position of each unit."""
    report = context.report = TaskReport()
    export, cpu_began = None, process_time()
    context.learn(task.verdicts)
    with sklearn.config_context(**context.job.config), without_autologging():
        if isinstance(task, PrefixTask):
            export = _fit_prefix(Prefixes(context, task.members, imports), task)
        else:
            _run_units(context, task, imports, worker, on_unit)
    if report.rules_used & context.verdicts.dropped.keys():  # The coordinator will hand out the units again.
        report.outcomes, report.seconds, report.fallbacks, export = [], [], 0, None
    report.cpu_seconds = process_time() - cpu_began
    report.exported, report.verdicts = export is not None, context.verdicts.copy()
    return report, export


def _run_units(
    context: WorkerContext,
    task: FitTask,
    imports: Sequence[Callable[[], Export]],
    worker: str,
    on_unit: Callable[[int], None],
) -> None:
    def clock() -> float:
        return perf_counter() - context.check_seconds

    report, began = context.report, clock()
    members = [group.members[0] for group, _ in task.units if isinstance(group, StagedGroup)]
    prefixes = Prefixes(context, [*members, *task.later_members], imports)
    for run in task.runs:
        for unit in run:
            on_unit(len(report.seconds))
            unit_began = clock()
            report.outcomes += _timed(context, _evaluate(context, prefixes, unit), worker)
            report.seconds.append(clock() - unit_began)
        if clock() - began > 2 * task.seconds:
            break


def _fit_prefix(prefixes: Prefixes, task: PrefixTask) -> Export | None:
    export: Export = {}
    for member in task.members:
        key = (task.fold, member.stages[task.depth - 1].key, task.returns.train_scores)
        try:
            export[key] = prefixes.get(member, task.depth, task.fold, task.returns)
        except (Exception, SystemExit):  # Each candidate will meet the failure again, and report it.
            return None
        if size_of(tuple(export.values())) > EXPORT_LIMIT:
            return None
    return export


def _evaluate(context: WorkerContext, prefixes: Prefixes, unit: Unit) -> Iterator[Outcome]:
    if isinstance(context.job, FunctionJob):
        for candidate in unit.group.candidates:
            yield call_function(context, context.job, candidate, unit.fold, unit.group.returns)
        return
    if isinstance(unit.group, StoppedCandidate):
        yield from fit_stopped(context, unit.group)
        return
    left = {candidate.index: candidate for candidate in unit.group.candidates}
    suspect = fatal = None
    if isinstance(unit.group, StagedGroup):
        try:
            for outcome in fit_group(context, prefixes, unit.group, unit.fold):
                del left[outcome.candidate]
                yield outcome
        except FitFailed as failure:
            fatal = failure.error
        except SuspectRule as error:
            suspect = error
        except (Exception, SystemExit):  # Plain fits show whether it is the candidates' own failure.
            pass
    if fatal is not None:
        raise fatal
    faster = isinstance(unit.group, SingleCandidate) and unit.group.faster
    for candidate in left.values():
        outcome = fit_single(context, candidate, unit.fold, unit.group.returns, faster)
        suspect = None if outcome.error else suspect
        yield outcome
    if suspect is not None:
        context.drop_rule(suspect.rule, suspect.reason)


def _timed(context: WorkerContext, outcomes: Iterator[Outcome], worker: str) -> Iterator[Outcome]:
    started, cpu = time(), process_time() - context.check_cpu_seconds
    for outcome in outcomes:
        outcome.worker, outcome.started, outcome.finished = worker, started, time()
        outcome.cpu_seconds = process_time() - context.check_cpu_seconds - cpu
        started, cpu = outcome.finished, cpu + outcome.cpu_seconds
        yield outcome
