"""Records of invented searches, of any size, for drawing pages without fitting anything."""

import numpy as np

from parsearch.core.history import History
from parsearch.core.records import Outcome
from parsearch.report.record import Entry, Record, WinnerPredictions
from parsearch.results.search_result import SearchResult
from parsearch.tracking.work import Work


def invented(candidates=5, labels=("no", "yes"), folds=3, text="plain", edit=list):
    """A search over two models on four workers, in which every fifth candidate fails.

    ``edit`` may change the list of its outcomes.
    """
    random = np.random.default_rng(0)
    rates = 10 ** random.uniform(-3, 0, candidates)
    entries = [
        Entry(("boosting", text)[at % 2], {"rate": rate, text: random.choice(["deep", text]).item()})
        for at, rate in enumerate(rates)
    ]
    outcomes = []
    for row in range(candidates * folds):
        times = {"started": 1e9 + row // 4, "finished": 1e9 + row // 4 + 0.9, "cpu_seconds": 0.9}
        outcome = Outcome(*divmod(row, folds), worker=str(row % 4), fit_time=0.8, score_time=0.1, **times)
        if outcome.candidate % 5 == 4:
            outcome.fit_error = f'Traceback:\n  File "model.py", line 1\n    fit()\nValueError: {text}'
        else:
            mean = 0.9 - 0.02 * (np.log10(rates[outcome.candidate]) + 1) ** 2
            outcome.scores = {"score": random.normal(mean, 0.004)}
        outcomes.append(outcome)
    size = len(labels)
    matrix = np.diag(random.integers(20, 60, size)) + random.poisson(4 / size, (size, size))
    work = Work(asked=len(outcomes), run=len(outcomes) - 3, shared=3, cpu_seconds=12.0)
    history = History()
    history.declare(["score"], multimetric=False)
    for outcome in edit(outcomes):
        history.add(outcome, outcome.fold)
    result = SearchResult(history, [entry.params for entry in entries], folds, work=work)
    predictions = WinnerPredictions("holdout rows", labels, matrix)
    return Record(f"Predicting {text}", "f1", result, entries, notes=[text], predictions=predictions)
