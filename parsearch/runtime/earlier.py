"""Earlier results, from a journal or from the last ``fit``, that a search can go on from."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

import numpy as np

from parsearch.core.records import Outcome, ReturnOptions
from parsearch.core.specs import ATOMS
from parsearch.engine.retries import CrashedOutcome
from parsearch.journal.fingerprint import Opaque, fingerprint
from parsearch.journal.records import is_machine_trouble, to_outcome, to_record
from parsearch.planning.job import Job

if TYPE_CHECKING:
    from parsearch.runtime.session import Session

_MAX_READINGS = 1024


@dataclass(eq=False)
class EarlierCandidate:
    params: Mapping[str, Any]
    #: The same for candidates that were asked for together.
    request: str
    #: By the number of the fold.
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    def lasting(self, train_scores: bool = False) -> dict[int, Outcome]:
        """The outcomes of fits that could tell nothing new if they ran again."""
        return {
            fold: each
            for fold, each in self.outcomes.items()
            if not (isinstance(each, CrashedOutcome) or is_machine_trouble(each.error))
            and (each.fit_error or each.train_scores or not train_scores)
        }

    def without_predictions(self) -> Self:
        return replace(
            self, outcomes={fold: replace(each, responses=None) for fold, each in self.outcomes.items()}
        )


def readings(
    described: Mapping[str, object], choices: Mapping[str, Sequence[object]]
) -> Iterator[dict[str, object]]:
    """The parameters that a journal's description may stand for, the likeliest first."""
    # The last names vary first, and a number's first reading is nearly always right.
    names = sorted(described, key=lambda name: not isinstance(described[name], int | float))
    options = [_possible_values(described[name], choices.get(name, ())) for name in names]
    for values in islice(product(*options), _MAX_READINGS):
        yield dict(zip(names, values, strict=True))


def _possible_values(described: object, choices: Sequence[object]) -> list[object]:
    if isinstance(described, list):
        return [tuple(described), described, *(each for each in choices if isinstance(each, list | tuple))]
    equal: list[object] = [each for each in choices if isinstance(each, ATOMS) and each == described]
    if isinstance(described, str):  # Any other object is described by its repr.
        return equal[:1] or [described, *(each for each in choices if not isinstance(each, ATOMS))]
    return list({type(each): each for each in (*equal, described, np.array(described)[()])}.values())


@dataclass(eq=False)
class LastFit:
    """What a search keeps for ``warm_start``: its candidates, and what their scores depend on."""

    #: For each thing that scores depend on, its fingerprint at the start and perhaps at the end.
    fingerprints: dict[str, set[str]]
    candidates: list[EarlierCandidate]

    @classmethod
    def of(cls, session: "Session", candidates: list[EarlierCandidate]) -> Self:
        job = session.job
        parts = {
            "data": (job.X, job.y, job.fit_params, job.score_params),
            "folds": [(fold.train, fold.test) for fold in session.folds],
            "share option": session.settings.share == "approximate",
            **_code(job),
        }
        return cls({name: {_fingerprint(part)} for name, part in parts.items()}, candidates)

    def __getstate__(self) -> dict[str, Any]:
        """A journal's records, which later releases can read, and which do not grow with the rows."""
        candidates = [
            (
                each.params,
                each.request,
                {fold: to_record(outcome, False) for fold, outcome in each.lasting().items()},
            )
            for each in self.candidates
        ]
        return {"fingerprints": self.fingerprints, "candidates": candidates}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.fingerprints = state["fingerprints"]
        self.candidates = [
            EarlierCandidate(
                params, request, {fold: to_outcome(each, fold) for fold, each in records.items()}
            )
            for params, request, records in state["candidates"]
        ]

    def conclude(self, job: Job, keep_predictions: bool) -> None:
        if not keep_predictions:
            self.candidates = [each.without_predictions() for each in self.candidates]
        # Fits in this process may have changed what the user's code refers to, such as a log.
        for name, part in _code(job).items():
            self.fingerprints[name].add(_fingerprint(part))

    def continues(self, last: "LastFit | None", returns: ReturnOptions) -> list[EarlierCandidate]:
        """The results of ``last`` that hold for this fit. Warns if none can."""
        changed = [
            name for name, own in self.fingerprints.items() if not (last and own & last.fingerprints[name])
        ]
        if last is None or changed:
            advice = " A splitter that shuffles needs a random_state." * (changed == ["folds"])
            warnings.warn(
                f"The search starts afresh despite warm_start=True: its {changed[0]} cannot be shown to be "
                f"the same as in the last fit.{advice}",
                UserWarning,
                stacklevel=2,
            )
            return []
        kept = (replace(each, outcomes=each.lasting(returns.train_scores)) for each in last.candidates)
        return [each for each in kept if each.outcomes]


def _code(job: Job) -> dict[str, object]:
    return {"estimator": job.code, "scoring": (job.scorer, job.error_score)}


def _fingerprint(value: object) -> str:
    try:
        return fingerprint(value)
    except Opaque:
        return uuid4().hex
