"""The work of ``parsearch compare``: the searches of ``parsearch run``, side by side."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import click
from sklearn.model_selection import ParameterGrid

from parsearch.cli.failures import RunError
from parsearch.cli.folder import RunFolder, default_folder, identify
from parsearch.cli.output import Terminal, replacing, to_json, write_csv
from parsearch.cli.run import brief_warnings, read_problem
from parsearch.cli.settings import RunSettings
from parsearch.cli.tuning.searching import Plan, cluster
from parsearch.compare.compare_searches import describe_run, in_order
from parsearch.compare.runner import ComparisonRunner
from parsearch.executors.machine import core_count
from parsearch.report import text
from parsearch.report.cost import Run, SearchComparison
from parsearch.runtime.settings import Settings
from parsearch.search.halving import HalvingGridSearchCV
from parsearch.tables.errors import InputError, counted

RUNS, TABLE, LEADERS, PLOT = "comparison.json", "comparison.csv", "leaders.csv", "comparison.png"

#: Times are comparable only while these stay the same.
_PACE = {"jobs", "scheduler", "kubernetes", "workers", "worker_threads", "time_budget", "fit_timeout"}


def compare_table(settings: RunSettings, searches: Sequence[str], n_seeds: int, as_json: bool) -> None:
    terminal = Terminal(stderr=as_json)
    if settings.weight:
        raise InputError("parsearch compare does not weight rows. Take 'weight' out of the config file.")
    # A config file may be one that was written for a run.
    settings = settings.model_copy(update={"search": "random", "race": None, "refit_all": False})
    name, _, plan, _ = read_problem(settings, terminal)
    for search in searches:
        _make(plan, search, settings.seed)  # What cannot be built is refused before any fit.
    pace = settings.model_dump(include=_PACE) | {"cores": core_count()}
    identity = identify(plan.problem, settings) | pace
    folder = RunFolder(settings.out or default_folder(name, identity))
    stored = _stored_runs(folder, identity)
    seeds = [(settings.seed + number) % 2**32 for number in range(n_seeds)]
    runs = [run for run in stored if run.search in searches and run.seed in seeds]
    terminal.say()
    terminal.say(
        f"Comparing {', '.join(searches)}: {counted(n_seeds, 'seed')} each, on {', '.join(plan.names)}."
        + (f" Resuming from {folder.path}, which holds {counted(len(runs), 'run')}." if runs else "")
    )
    total, done = len(searches) * n_seeds, {(run.search, run.seed) for run in runs}
    if len(runs) < total:
        with brief_warnings(), cluster(settings) as client:
            makers = {search: partial(_make, plan, search) for search in searches}
            template = _make(plan, "random", settings.seed)
            openers = {
                plan.entry(each).model: each for each in reversed(list(ParameterGrid(template.param_grid)))
            }
            for run in _runner(plan, template.estimator, client).runs(
                makers, seeds, [*openers.values()], done
            ):
                runs.append(_in_words(plan, run))
                terminal.say(describe_run(run, len(runs), total), "dim")
                if len(runs) == len(searches) and not any(each.leaders for each in runs):
                    raise RunError(f"No search found a usable candidate. {run.error}")
                if run.leaders:
                    stored.append(runs[-1])
                    folder.write(RUNS, {"identity": identity, "runs": list(map(asdict, stored))})
    _present(SearchComparison(in_order(runs, searches), plan.problem.scoring), folder, terminal, as_json)


def _make(plan: Plan, search: str, seed: int) -> Any:
    """What ``parsearch run`` would run. Halving starts from the candidates of its random search."""
    changes: dict[str, Any] = {"search": search if search in ("grid", "bayes") else "random"}
    changes |= {"race": True} if search == "raced" else {"n_iter": None} if search == "grid" else {}
    own = Plan(replace(plan.problem, seed=seed), plan.families, plan.settings.model_copy(update=changes))
    made = own.search()
    return (
        HalvingGridSearchCV(made.estimator, made.param_grid, random_state=seed)
        if search == "halving"
        else made
    )


def _runner(plan: Plan, estimator: Any, client: Any) -> ComparisonRunner:
    problem, split, given = plan.searched, plan.searched.split, plan.settings
    settings = Settings(given.jobs, client, fit_timeout=given.fit_timeout, time_budget=given.time_budget)
    rows = (split.train, split.holdout, split.folds)
    return ComparisonRunner(
        estimator, problem.X, problem.y, *rows, problem.scoring, problem.pos_label, settings
    )


def _in_words(plan: Plan, run: Run) -> Run:
    """Name each leader's model, in place of the pipeline steps that stand for it."""
    entries = [plan.entry(leader.params) for leader in run.leaders]
    named = [json.loads(to_json({"model": entry.model, **entry.params})) for entry in entries]
    return replace(
        run, leaders=[replace(each, params=own) for each, own in zip(run.leaders, named, strict=True)]
    )


def _stored_runs(folder: RunFolder, identity: dict[str, Any]) -> list[Run]:
    if folder.path.exists() and not folder.path.is_dir():
        raise InputError(f"--out names a folder, but {folder.path} is a file.")
    if not (folder / RUNS).exists():
        if present := [name for name in (TABLE, LEADERS, PLOT) if (folder / name).exists()]:
            raise InputError(f"The comparison would replace {folder / present[0]}. Use another --out.")
        folder.path.mkdir(parents=True, exist_ok=True)
        return []
    content = folder.read(RUNS)
    try:
        changed = [name for name in identity if content["identity"].get(name) != identity[name]]
        runs = list(map(Run.from_json, content["runs"]))
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"{folder / RUNS} is damaged. Delete it to start again.") from None
    if changed:
        raise InputError(
            f"{folder.path} holds a comparison with another {', '.join(changed)}. Use another --out, or "
            "delete the folder."
        )
    return runs


def _present(comparison: SearchComparison, folder: RunFolder, terminal: Terminal, as_json: bool) -> None:
    table, leaders = comparison.table().reset_index(), comparison.to_frame()
    leaders["params"] = leaders["params"].map(text.settings)
    for name, frame in ((TABLE, table), (LEADERS, leaders)):
        with replacing(folder / name) as draft:
            write_csv(frame, draft)
    with replacing(folder / PLOT) as draft:
        comparison.plot().savefig(draft)
    terminal.say()
    for line in repr(comparison).split("\n"):
        terminal.say(line)
    terminal.say(f"Plot: {folder / PLOT}")
    if as_json:
        scores = {
            "scoring": comparison.metric,
            "best_score": comparison.best_score,
            "target": comparison.target,
        }
        click.echo(to_json({"out": str(folder.path), **scores, "searches": table.to_dict("records")}))
