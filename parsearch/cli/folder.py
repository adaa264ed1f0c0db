"""The folder that a run writes, and the rule that one run never overwrites another."""

import hashlib
import json
import re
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

    def claim(self, manifest: dict[str, Any]) -> bool:
        """Start a run here, and return whether the same one was started before."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. --out names a folder.")
        present = [name for name in FILES if (self / name).exists()]
        if present and MANIFEST not in present:
            raise InputError(
                f"{self.path} already holds {present[0]}, which a run would replace. Use another --out."
            )
        ours = manifest["identity"]
        theirs = self.read(MANIFEST).get("identity", {}) if present else ours
        if differences := [name for name in ours if theirs.get(name) != ours[name]]:
            raise InputError(
                f"{self.path} holds a different run (it differs in {', '.join(differences)}). Use another "
                "--out, or delete the folder."
            )
        self.write(MANIFEST, manifest)
        return bool(present)

    def release(self) -> None:
        """Withdraw a new run that has stored nothing, so that a corrected command can use the folder."""
        for name in (MANIFEST, JOURNAL):
            (self / name).unlink(missing_ok=True)


def identify(problem: "Problem", settings: RunSettings) -> dict[str, Any]:
    """What makes a run the run that it is. Where it runs, for how long, and how its file was saved do not."""
    data = hashlib.sha256(repr([problem.y.name, *problem.X.columns]).encode())
    for part in (problem.X, problem.y):
        data.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
    split = hashlib.sha256(problem.split.train.tobytes())
    for _, test in problem.split.folds:
        split.update(test.tobytes() + b"|")
    chosen = settings.model_dump(include={"models", "search", "n_iter", "race", "seed", "refit_all"})
    scoring = {"task": problem.task, "scoring": problem.scoring, "pos_label": problem.pos_label}
    return json.loads(
        to_json({"data": data.hexdigest()[:32], "split": split.hexdigest()[:32], **scoring, **chosen})
    )


def default_folder(name: str, identity: dict[str, Any]) -> Path:
    """A folder that the same command finds again, and that another never does."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
    stem = re.sub(r"[^\w-]+", "-", name.split(".")[0])[:60]
    return Path("parsearch-runs", f"{stem}-{digest}")
