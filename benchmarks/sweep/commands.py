"""What `benchmarks.sweep.run` times on the command line, from the start of the process to its end."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common.harness import PROJECT
from benchmarks.sweep import data as sweep_data
from benchmarks.sweep.cases import Answer, Case, Side
from parsearch.automl.splitting import split_at_random


@dataclass(frozen=True)
class Commands:
    """The cases, with their files in ``folder``."""

    folder: Path

    def cases(self) -> dict[str, Case]:
        return {
            "run-linear": Case(lambda side, *_: self._run(side, "linear"), self._write),
            "run-boosting": Case(lambda side, *_: self._run(side, "boosting"), self._write),
            "predict": Case(lambda side, *_: self._predict(side), self._write_and_train, large=300_000),
        }

    def _write(self, rows: int) -> tuple[None, None]:
        X, y = sweep_data.flights(rows)
        X.assign(target=y).to_csv(self.folder / "table.csv", index=False)
        np.save(self.folder / "train.npy", split_at_random(pd.Series(y), True, 0.2, 3, seed=0).train)
        return None, None

    def _write_and_train(self, rows: int) -> tuple[None, None]:
        """Both sides predict with the command's model."""
        if not (self.folder / "trained").exists():
            self._write(5000)
            self._run(Side(True, {}), "linear")
            (self.folder / "out").rename(self.folder / "trained")
        return self._write(rows)

    def _run(self, side: Side, model: str) -> Answer:
        table, out = self.folder / "table.csv", self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        options = ["--target=target", "--search=grid", "--folds=3", f"--model={model}", f"--out={out}"]
        _call(side, ["run", table, *options], ["run", table, out, model])
        summary = json.loads((out / "summary.json").read_text())
        return lambda: [summary["cv_score"], summary["holdout"]["score"]]

    def _predict(self, side: Side) -> Answer:
        table, trained = self.folder / "table.csv", self.folder / "trained"
        out = trained / "predictions.csv"
        out.unlink(missing_ok=True)
        _call(side, ["predict", trained, table, "--out", out], ["predict", table, trained])
        return lambda: pd.read_csv(out)["prediction"] == "late"


def _call(side: Side, ours: list[Any], theirs: list[Any]) -> None:
    arguments = ["parsearch", *ours] if side.ours else ["benchmarks.sweep.script", *theirs]
    subprocess.run([sys.executable, "-m", *arguments], check=True, cwd=PROJECT)
