"""The folder that a run writes, and the rule that one run never overwrites another."""

import hashlib
import json
import math
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from parsearch.cli.output import replacing, to_json
from parsearch.cli.settings import RunSettings
from parsearch.tables.errors import InputError

if TYPE_CHECKING:
    from parsearch.automl.problem import Problem

FORMAT = 1

MANIFEST, JOURNAL, SUMMARY, MODEL = "run.json", "journal.sqlite", "summary.json", "model.joblib"
RESULTS, HOLDOUT, REPORT = "results.csv", "holdout.csv", "report.html"
FILES = (MANIFEST, JOURNAL, SUMMARY, MODEL, RESULTS, HOLDOUT, REPORT)


@dataclass(frozen=True)
class RunFolder:
    """``run.json`` is written when a run starts, and ``summary.json`` last of all."""

    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def read(self, name: str) -> dict[str, Any]:
        try:
            content = json.loads((self / name).read_text(encoding="utf-8"))
            version = int(content["format"])
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{self.path} is not a folder that 'parsearch run' wrote: it has no {name}."
            ) from None
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{self / name} is damaged, or was not written by parsearch.") from None
        if version > FORMAT:
            raise InputError(f"{self.path} was written by a later release of parsearch. Upgrade to open it.")
        return content

    def write(self, name: str, content: dict[str, Any]) -> str:
        text = to_json({"format": FORMAT, **content})
        with replacing(self / name) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
        return text

    def earlier_run(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        """Return the manifest of the run here that this one resumes or extends, or an empty one."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. --out names a folder.")
        if not (present := [name for name in FILES if (self / name).exists()]):
            return {}
        if MANIFEST not in present:
            raise InputError(
                f"{self.path} already holds {present[0]}, which a run would replace. Use another --out."
            )
        earlier = self.read(MANIFEST)
        summary = self.read(SUMMARY) if SUMMARY in present else {}
        if differences := _differences(earlier, manifest, summary.get("candidates", 0)):
            raise InputError(
                f"{self.path} holds a different run (it differs in {', '.join(differences)}). A run can be "
                "extended by a larger --n-iter, a further --model or --refit-all. Otherwise use another "
                "--out, or delete the folder."
            )
        if "holdout_looks" not in earlier and summary:  # Release 0.1.0 did not count them.
            earlier["holdout_looks"] = [look(earlier["identity"], summary["best_params"])]
        return earlier

    def take_over(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        """Copy the fits of the last finished run nearby that this new one extends, and give its manifest."""
        stem = self.path.name.rpartition("-")[0]
        summaries = self.path.parent.glob(f"{stem}-*/{SUMMARY}")
        for summary in sorted(summaries, key=lambda path: -path.stat().st_mtime):
            other = RunFolder(summary.parent)
            try:
                earlier = other.earlier_run(manifest)
            except InputError:
                continue
            self.write(MANIFEST, dict(manifest))
            if (other / JOURNAL).exists():
                with (
                    closing(sqlite3.connect(other / JOURNAL)) as old,
                    closing(sqlite3.connect(self / JOURNAL)) as new,
                ):
                    old.backup(new)
            return earlier
        return {}

    def release(self) -> None:
        """Withdraw a new run that has stored nothing, so that a corrected command can use the folder."""
        for name in (MANIFEST, JOURNAL):
            (self / name).unlink(missing_ok=True)


def _differences(earlier: Mapping[str, Any], manifest: Mapping[str, Any], tried: int) -> list[str]:
    """What keeps a run from being the earlier one, or an extension of it and its ``tried`` candidates."""
    old, new = earlier.get("identity", {}), manifest["identity"]
    old_names, names = ({model["name"] for model in each.get("models", ())} for each in (earlier, manifest))
    own_models = [model for model in old.get("models", ()) if not isinstance(model, str)]
    extends = {
        "refit_all": True,
        "n_iter": (new["n_iter"] or math.inf) >= (old.get("n_iter") or tried),
        "models": old_names <= names and all(model in new["models"] for model in own_models),
    }
    return [name for name in new | old if old.get(name) != new.get(name) and not extends.get(name)]


def look(identity: Mapping[str, Any], best_params: Mapping[str, Any]) -> str:
    """Name a look at the holdout. The same winner of the same search shows nothing new."""
    seen = json.loads(to_json([identity["models"], identity["n_iter"], best_params]))
    return hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()[:16]


def identify(problem: "Problem", settings: RunSettings) -> dict[str, Any]:
    """What makes a run the run that it is. Where it runs, for how long, and how its file was saved do not."""
    data = hashlib.sha256(repr([problem.y.name, *problem.X.columns]).encode())
    for part in (problem.X, problem.y, *([] if problem.weights is None else [problem.weights])):
        data.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
    split = hashlib.sha256(problem.split.train.tobytes())
    for _, test in problem.split.folds:
        split.update(test.tobytes() + b"|")
    chosen = settings.model_dump(include={"models", "search", "n_iter", "race", "seed", "refit_all"})
    chosen |= settings.model_dump(include={"search_rows"}, exclude_none=True)
    scoring = {"task": problem.task, "scoring": problem.scoring, "pos_label": problem.pos_label}
    return json.loads(
        to_json({"data": data.hexdigest()[:32], "split": split.hexdigest()[:32], **scoring, **chosen})
    )


def default_folder(name: str, identity: dict[str, Any]) -> Path:
    """A folder that the same command finds again, and that another never does."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
    stem = re.sub(r"[^\w-]+", "-", name.split(".")[0])[:60]
    return Path("parsearch-runs", f"{stem}-{digest}")
