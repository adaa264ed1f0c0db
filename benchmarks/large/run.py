"""Time a default ``parsearch run`` on a large generated table, from reading the file to writing the report.

    python -m benchmarks.large [--rows N] [--target churn|spend|segment ...]

The table has 16 columns of numbers, three of categories and a date. The targets are two classes, a number and
ten classes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.harness import Record, describe_environment, markdown_table
from benchmarks.common.resuming import once

TARGETS = ("churn", "spend", "segment")


def generate(rows: int, target: str) -> pd.DataFrame:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 16)).round(3)
    table = pd.DataFrame(X).add_prefix("x")
    signal = (
        X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:8].sum(axis=1) / 2 + random.normal(size=rows) / 2
    )
    for name, levels in (("plan", 4), ("region", 30), ("product", 200)):
        codes = random.integers(levels, size=rows)
        table[name] = name + pd.Series(codes).astype(str)
        signal += random.normal(size=levels)[codes] / 3
    table["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(1500, size=rows), "D")
    if target == "spend":
        return table.assign(spend=(100 + 20 * signal).round(2))
    labels = ["stayed", "left"] if target == "churn" else list("abcdefghij")
    return table.assign(**{target: pd.qcut(signal, len(labels), labels=labels)})


def default_run(rows: int, target: str) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        generate(rows, target).to_csv(Path(folder, "table.csv"), index=False)
        command = [sys.executable, "-m", "parsearch", "run", "table.csv", "--target", target, "--json"]
        began = time.perf_counter()
        summary = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
    found = {name: summary[name] for name in ("candidates", "best_model", "scoring")}
    return found | {"seconds": time.perf_counter() - began, "score": summary["holdout"]["score"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--target", nargs="+", choices=TARGETS, default=TARGETS)
    given = parser.parse_args()
    rows = []
    for target in given.target:
        run = once(default_run, given.rows, target)
        score = f"{run['scoring']} {run['score']:.3f}"
        rows.append(
            (
                target,
                f"{given.rows:,}",
                f"{run['seconds']:.0f} s",
                run["candidates"],
                run["best_model"],
                score,
            )
        )
    print(describe_environment(), end="\n\n")
    print(markdown_table(("target", "rows", "time", "candidates", "winner", "holdout"), rows))
