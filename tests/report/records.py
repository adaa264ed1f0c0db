"""Records of invented searches, of any size, for drawing pages without fitting anything."""

import numpy as np
import pandas as pd

from parsearch.report.record import Entry, Predictions, Record


def invented(candidates=5, labels=("no", "yes"), folds=3, text="plain"):
    """A search over two models on four workers, in which every fifth candidate fails."""
    random = np.random.default_rng(0)
    rates = 10 ** random.uniform(-3, 0, candidates)
    entries = {
        at: Entry(("boosting", text)[at % 2], {"rate": rate, text: random.choice(["deep", text]).item()})
        for at, rate in enumerate(rates)
    }
    candidate, rows = np.arange(candidates).repeat(folds), np.arange(candidates * folds)
    failed = candidate % 5 == 4
    score = 0.9 - 0.02 * (np.log10(rates[candidate]) + 1) ** 2 + random.normal(0, 0.004, len(rows))
    results = pd.DataFrame(
        {
            "candidate": candidate,
            "fold": rows % folds,
            "worker": (rows % 4).astype(str),
            "started": 1e9 + rows // 4,
            "finished": 1e9 + rows // 4 + 0.9,
            "cpu_seconds": 0.9,
            "fit_time": 0.8,
            "score_time": 0.1,
            "error": np.where(
                failed, f'Traceback:\n  File "model.py", line 1\n    fit()\nValueError: {text}', None
            ),
            "score": np.where(failed, np.nan, score),
        }
    )
    size = len(labels)
    matrix = np.diag(random.integers(20, 60, size)) + random.poisson(4 / size, (size, size))
    work = {
        "asked": len(rows),
        "run": len(rows) - 3,
        "shared": 3,
        "raced_out": 0,
        "resumed": 0,
        "cpu_seconds": 12.0,
    }
    predictions = Predictions("holdout rows", labels, matrix)
    return Record(
        f"Predicting {text}", "f1", folds, entries, results, work=work, notes=[text], predictions=predictions
    )
