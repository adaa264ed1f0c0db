"""What is the same for every task of a run, and so travels once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline

from parsearch._compat.scorers import MetricScorer, MultimetricScorer, PassthroughScorer, named_scorers
from parsearch.core.protocols import Estimator, Scorer
from parsearch.core.remote import RemoteData

#: The most bytes of one pipeline prefix that are passed between processes. Larger ones stay where they are.
EXPORT_LIMIT = 256 * 2**20
#: The name of a function's return value among an outcome's responses.
RETURN_VALUE = "result"


@dataclass(frozen=True)
class Job:
    estimator: Estimator
    X: Any
    y: Any
    scorer: Scorer | None = None
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    score_params: Mapping[str, Any] = field(default_factory=dict)
    error_score: Any = np.nan
    #: The root of the seeds for estimators that have none.
    seed: int = 0
    config: Mapping[str, Any] = field(default_factory=sklearn.get_config)
    #: The metadata for each hook of scikit-learn's callbacks.
    hook_params: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def loaded(self) -> "Job":
        """The job with its data in memory, where the data is only a reference for workers to read."""
        return replace(self, X=self.X.load()) if isinstance(self.X, RemoteData) else self

    @property
    def code(self) -> object:
        """What is run for each candidate. Workers need its modules, and a journal its fingerprint."""
        return self.estimator

    @property
    def raises(self) -> bool:
        return isinstance(self.error_score, str)

    @property
    def scorers(self) -> Mapping[str, Any]:
        if isinstance(self.scorer, MultimetricScorer):
            return named_scorers(self.scorer)
        return {} if self.scorer is None else {"score": self.scorer}

    @property
    def outputs_only(self) -> bool:
        """Whether scoring needs only the last stage's outputs. A custom scorer needs the whole model."""
        # With routing, a pipeline's own score method checks metadata, and may hand it to its transformers.
        routed = self.config["enable_metadata_routing"] and isinstance(self.estimator, Pipeline)
        known = (MetricScorer,) if routed else (MetricScorer, PassthroughScorer)
        scorers = self.scorers.values()
        return all(type(scorer) in known or getattr(scorer, "outputs_only", False) for scorer in scorers)


@dataclass(frozen=True)
class FunctionJob(Job):
    """Calls ``function(params, X)`` for each candidate. X is any data, and calls must not write to it."""

    function: Callable[[Mapping[str, Any], Any], Any] = field(kw_only=True)
    X: Any = None
    error_score: Any = "raise"
    estimator: Any = field(default=None, init=False)
    y: None = field(default=None, init=False)

    @property
    def code(self) -> object:
        return self.function
