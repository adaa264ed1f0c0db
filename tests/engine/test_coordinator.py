"""The coordinator on a fake clock: each candidate's ``level`` is the seconds that its fit takes."""

import heapq
from collections import Counter
from itertools import count

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from parsearch.core.records import Candidate, Outcome, Request
from parsearch.engine.coordinator import Coordinator
from parsearch.engine.events import Crashed, Deliver, Finished, Release, Resized, Submit
from parsearch.planning.job import Job
from parsearch.planning.plan import FitTask, PrefixTask, TaskReport
from parsearch.planning.planner import Planner
from parsearch.strategies.exhaustive import Exhaustive
from tests.doubles import NotedScaler, NotedSleeper

PIPELINE = Pipeline([("a", NotedScaler()), ("b", NotedScaler()), ("m", NotedSleeper())])


class Rehearsal:
    prefix_seconds = 0.0
    exports = True

    def __init__(self, estimator, grid, folds=5, slots=2, by_candidate=False, mishaps=(), fixed=True):
        candidates = [Candidate(index, params) for index, params in enumerate(ParameterGrid(grid))]
        planner = Planner(Job(estimator, np.zeros((9, 2)), np.zeros(9)), share=True)
        strategy = Exhaustive(Request(candidates, range(folds)))
        coordinator = Coordinator(strategy, planner, count(), self.exports, by_candidate)
        self.asked = {(candidate.index, fold) for candidate in candidates for fold in range(folds)}
        self.tasks, self.delivered, self.held, self.most_held, self.most_submitted = [], [], set(), 0, 0
        self.now, free, events, mishaps = 0.0, [0.0] * slots, [], list(mishaps)
        coordinator.handle(Resized(slots, "always", fixed))
        commands = coordinator.advance()
        while True:
            for command in commands:
                if isinstance(command, Submit):
                    assert set(command.task.inputs) <= self.held
                    event, seconds = self._run(command.task, mishaps.pop() if mishaps else None)
                    finish = max(heapq.heappop(free), self.now) + seconds
                    heapq.heappush(free, finish)
                    heapq.heappush(events, (finish, command.task.id, event))
                elif isinstance(command, Release):
                    self.held.remove(command.task)
                elif isinstance(command, Deliver):
                    self.delivered += [(each.candidate, each.fold) for each in command.outcomes]
            self.most_submitted = max(self.most_submitted, len(events))
            if coordinator.done:
                break
            self.now, _, event = heapq.heappop(events)
            commands = coordinator.handle(event) + coordinator.advance()

    def _run(self, task, mishap):
        self.tasks.append(task)
        if isinstance(task, PrefixTask):
            self.held.add(task.id)
            self.most_held = max(self.most_held, len(self.held))
        if mishap:
            return Crashed(task.id, mishap, "It died."), 0.01
        report = TaskReport(exported=isinstance(task, PrefixTask), cpu_seconds=self.prefix_seconds)
        for run in () if report.exported else task.runs:
            for group, fold in run:
                params = group.candidates[0].params
                report.seconds.append(params.get("level", params.get("m__level")))
                report.outcomes += [Outcome(candidate.index, fold) for candidate in group.candidates]
            if sum(report.seconds) > 2 * task.seconds:
                break
        return Finished(task.id, report), sum(report.seconds) + 0.002


@settings(max_examples=60)
@given(
    first=st.integers(1, 3),
    second=st.integers(1, 3),
    costs=st.lists(st.sampled_from([0.0001, 0.002, 0.1, 5.0]), min_size=1, max_size=5),
    folds=st.integers(1, 4),
    slots=st.sampled_from([1, 2, 9]),
    by_candidate=st.booleans(),
    mishaps=st.lists(st.sampled_from([None, None, "worker", "killed"]), max_size=12),
)
def test_every_result_arrives_once_and_every_prefix_is_freed(first, second, costs, mishaps, **options):
    levels = [cost * (1 + index / 100) for index, cost in enumerate(costs)]
    grid = {"a__factor": list(range(first)), "b__factor": list(range(second)), "m__level": levels}
    run = Rehearsal(PIPELINE, grid, mishaps=mishaps, **options)
    assert Counter(run.delivered) == Counter(run.asked)
    assert not run.held
    assert run.most_submitted <= 2 * options["slots"]


def test_small_fits_travel_in_batches():
    run = Rehearsal(NotedSleeper(), {"level": list(np.linspace(0.001, 0.002, 2000))})
    assert len(run.delivered) == 10_000
    assert len(run.tasks) < 120


def test_long_fits_start_first_once_they_are_known():
    run = Rehearsal(NotedSleeper(), {"level": [*np.linspace(1, 1.1, 10), 20.0]}, folds=4)
    work = 4 * (10.5 + 20)
    assert run.now < 1.03 * work / 2


def test_few_prefixes_are_alive_at_once():
    grid = {"b__factor": list(range(40)), "m__level": [1.0, 1.01, 1.02]}
    run = Rehearsal(PIPELINE, grid)
    assert sum(isinstance(task, PrefixTask) for task in run.tasks) == 5 * 41
    assert run.most_held <= 12


def test_slow_prefixes_of_quick_fits_are_spread_over_the_slots(monkeypatch):
    monkeypatch.setattr(Rehearsal, "prefix_seconds", 1.0)
    run = Rehearsal(PIPELINE, {"m__level": [0.0001, 0.0002]}, folds=8)
    unprepared = [
        {unit.fold for unit in task.units} - {0, 1} for task in run.tasks if isinstance(task, FitTask)
    ]
    assert max(map(len, unprepared)) == 1


def test_a_fit_is_not_given_up_for_a_timeout_that_another_variant_may_have_caused(monkeypatch):
    monkeypatch.setattr(Rehearsal, "exports", False)
    pipeline = Pipeline([("select", SelectKBest()), ("m", NotedSleeper())])
    run = Rehearsal(pipeline, {"select__k": [1, 2], "m__level": [1.0]}, folds=2, slots=1, mishaps=["timeout"])
    first, again = run.tasks[:2]
    assert first.later_members and not again.later_members
    assert again.units == first.units


def test_a_time_budget_finishes_one_candidate_before_the_next():
    run = Rehearsal(NotedSleeper(), {"level": [1.0, 1.01, 1.02]}, slots=1, by_candidate=True)
    assert [candidate for candidate, _ in run.delivered] == [0] * 5 + [1] * 5 + [2] * 5


def test_the_quick_folds_of_one_model_take_one_task_for_each_slot():
    assert len(Rehearsal(NotedSleeper(), {"level": [0.002]}, folds=10).tasks) == 2


def test_slow_folds_that_were_dealt_out_come_back():
    run = Rehearsal(NotedSleeper(), {"level": [10.0]}, folds=12, slots=3)
    assert run.now < 40.1


def test_a_cluster_that_may_grow_is_dealt_no_unmeasured_folds():
    run = Rehearsal(NotedSleeper(), {"level": [10.0]}, folds=12, fixed=False)
    assert {len(task.units) for task in run.tasks} == {1}
