"""Runs one task in a worker process."""

from collections.abc import Callable, Iterator, Sequence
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
from parsearch.planning.training import FitFailed, SuspectRule


def run_task(
    bench: Bench,
    task: Task,
    imports: Sequence[Callable[[], Export]],
    worker: str,
    on_unit: Callable[[int], None],
) -> tuple[Report, Export | None]:
    """Raises only what scikit-learn would raise too. ``on_unit`` is told the position of each unit."""
    report = bench.report = Report()
    export, cpu_began = None, process_time()
    bench.learn(task.verdicts)

    def clock() -> float:
        return perf_counter() - bench.check_seconds

    began = clock()
    with sklearn.config_context(**bench.job.config):
        if task.prepare is not None:
            export = _prepare(Prefixes(bench, task.prepare.members, imports), task.prepare)
        prefixes = Prefixes(bench, [*(unit.group.members[0] for unit in task.units), *task.kin], imports)
        for run in task.runs:
            for unit in run:
                on_unit(len(report.seconds))
                unit_began = clock()
                report.outcomes += _timed(bench, _evaluate(bench, prefixes, unit), worker)
                report.seconds.append(clock() - unit_began)
            if clock() - began > 2 * task.seconds:
                break
    if report.rules_used & bench.verdicts.dropped.keys():  # The coordinator will hand out the units again.
        report.outcomes, report.seconds, report.fallbacks, export = [], [], 0, None
    report.cpu_seconds = process_time() - cpu_began
    report.exported, report.verdicts = export is not None, bench.verdicts.copy()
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
    suspect = fatal = None
    if unit.group.members[0].stages:
        try:
            for outcome in evaluate_together(bench, prefixes, unit):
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
    for candidate in left.values():
        outcome = evaluate_alone(bench, candidate, unit.fold, unit.group.ask)
        suspect = None if outcome.error else suspect
        yield outcome
    if suspect is not None:
        bench.drop_rule(suspect.rule, suspect.reason)


def _timed(bench: Bench, outcomes: Iterator[Outcome], worker: str) -> Iterator[Outcome]:
    started, cpu = time(), process_time() - bench.check_cpu_seconds
    for outcome in outcomes:
        outcome.worker, outcome.started, outcome.finished = worker, started, time()
        outcome.cpu_seconds = process_time() - bench.check_cpu_seconds - cpu
        started, cpu = outcome.finished, cpu + outcome.cpu_seconds
        yield outcome
