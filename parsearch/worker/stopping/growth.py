"""For each library, a booster that gains rounds on demand, and predicts the test rows after each one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from types import MethodType
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from parsearch._compat.boosters import HistogramFit, lightgbm_attributes, xgboost_attributes
from parsearch._compat.catboost import without_catboost_files
from parsearch._compat.sklearn import count_rows
from parsearch.core import specs
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.sharing.outputs import outputs_agree
from parsearch.sharing.rule import stand_in
from parsearch.worker.stopping.pausing import PausableFit

_METHODS = ("predict", "predict_proba", "decision_function")


class Growth(ABC):
    """``model`` is unfitted, and its ``parameter`` holds the most rounds that it may get."""

    def __init__(
        self, model: UntypedEstimator, parameter: str, X: Any, y: Any, params: Mapping[str, Any], test: Any
    ) -> None:
        #: The rounds so far.
        self.rounds = 0
        self._model, self._parameter = model, parameter
        self._X, self._y, self._params, self._test = X, y, params, test
        self._ceiling: int = specs.parameters(model)[parameter]
        self._stages: dict[str, tuple[int, Iterator[Array], Array]] = {}
        self._quick_agrees: dict[str, bool] = {}

    @property
    def exact(self) -> bool:
        """Whether `model` surely predicts as a plain fit of so many rounds does."""
        return set(self._params) <= {"sample_weight"}

    @abstractmethod
    def grow(self, rounds: int, on_round: Callable[[], None]) -> None:
        """Go on to ``rounds``, unless the model's own early stopping comes first."""

    def close(self) -> None:  # noqa: B027
        """No more rounds or predictions are needed."""

    def model(self, rounds: int) -> UntypedEstimator:
        """Predicts with the first rounds only."""
        return self._stand_in(lambda method, X: self._predict(method, X, rounds))

    def latest(self) -> UntypedEstimator:
        """Predicts with all the rounds so far. The test rows cost it only the last round's trees."""

        def respond(method: str, X: Any) -> Array:
            if X is self._test and method not in self._quick_agrees:
                plain, self._quick_agrees[method] = self._predict(method, X, self.rounds), False
                with suppress(Exception):  # As with several labels for each row.
                    self._quick_agrees[method] = outputs_agree(self._predict_test(method), plain)
            quick = X is self._test and self._quick_agrees[method]
            return self._predict_test(method) if quick else self._predict(method, X, self.rounds)

        return self._stand_in(respond)

    def _stand_in(self, respond: Callable[[str, Any], Array]) -> UntypedEstimator:
        methods = {name: partial(respond, name) for name in _METHODS if hasattr(self._model, name)}
        return stand_in(self._model, **methods)

    def _predict(self, method: str, X: Any, rounds: int) -> Array:
        return next(islice(getattr(self._model, f"staged_{method}")(X), rounds - 1, None))

    def _predict_test(self, method: str) -> Array:
        done, stages, output = self._stages.get(method) or (
            0,
            getattr(self._model, f"staged_{method}")(self._test),
            np.empty(0),
        )
        if done < self.rounds:
            output = next(islice(stages, self.rounds - done - 1, None))
        self._stages[method] = (self.rounds, stages, output)
        return output


class _PausedGrowth(Growth):
    """One fit, which waits in the library's callback."""

    _fitting: PausableFit | None = None

    @abstractmethod
    def _fit(self) -> None:
        """Must call `_end_round` after each round."""

    def grow(self, rounds: int, on_round: Callable[[], None]) -> None:
        self._fitting = self._fitting or PausableFit(self._fit, type(self._model).__module__)
        self._wanted, self._on_round = rounds, on_round
        if self.rounds < rounds and not self._fitting.ended:
            self._fitting.resume()

    def _end_round(self) -> None:
        assert self._fitting is not None
        self.rounds += 1
        self._on_round()
        self._fitting.checkpoint(pause=self.rounds >= self._wanted)

    def close(self) -> None:
        if self._fitting is not None:
            self._fitting.abandon()
        vars(self).clear()  # Its callbacks refer to it, and a collection might come many folds' rows later.

    def _from_probabilities(self, method: str, output: Array) -> Array:
        """What a method gives, from a booster's own output."""
        if not hasattr(self._model, "predict_proba"):
            return output
        output = np.column_stack([1 - output, output]) if output.ndim == 1 else output
        return self._model.classes_[output.argmax(axis=1)] if method == "predict" else output


class GradientGrowth(_PausedGrowth):
    def _fit(self) -> None:
        own = self._params.get("monitor")

        def monitor(*state: object) -> bool:
            self._end_round()
            return bool(own and own(*state))

        self._model.fit(self._X, self._y, **{**self._params, "monitor": monitor})


class LightGBMGrowth(_PausedGrowth):
    def _fit(self) -> None:
        from lightgbm import Dataset

        fitting = self._model
        #: A round that finds no split is discarded, so these are the trees after each round.
        self._kept: list[int] = []
        #: A number of trees, and the sum of their scores for the test rows.
        self._raw: tuple[int, Array] = (0, np.zeros(()))

        def callback(state: Any) -> None:
            if not self.rounds:
                self._model = specs.replaced(fitting, **lightgbm_attributes(state.model))
                labels, trained = np.ones(count_rows(self._test)), state.model.train_set
                self._test_set = Dataset(self._test, labels, reference=trained, params=trained.get_params())
            self._kept.append(state.model.current_iteration())
            self._end_round()

        if self.exact:  # It would compute its own metric on the test rows after each round.
            fitting.set_params(metric="None")
        callbacks = [*(self._params.get("callbacks") or ()), callback]
        fitting.fit(self._X, self._y, **{**self._params, "callbacks": callbacks})

    def _predict(self, method: str, X: Any, rounds: int) -> Array:
        return getattr(self._model, method)(X, num_iteration=self._kept[rounds - 1])

    def _predict_test(self, method: str) -> Array:
        # The model's own early stopping would watch a further set too.
        if not self.exact or isinstance(self._test, list):
            return self._from_raw_scores(method)
        outputs = []

        def keep(output: Array, _: object) -> tuple[str, float, bool]:
            outputs.append(output.copy())
            return "", 0.0, True

        self._model.booster_.eval(self._test_set, "test", keep)
        if method == "decision_function":
            return logit(outputs[0].clip(1e-300, 1 - 1e-16))
        return self._from_probabilities(method, outputs[0])

    def _from_raw_scores(self, method: str) -> Array:
        """Right for the usual objectives. For others, the comparison with a plain prediction fails."""
        trees, raw = self._raw
        if more := self._kept[-1] - trees:
            raw = raw + self._model.predict(
                self._test, raw_score=True, start_iteration=trees, num_iteration=more
            )
            self._raw = (self._kept[-1], raw)
        if method == "decision_function" or not hasattr(self._model, "predict_proba"):
            return raw
        return self._from_probabilities(method, expit(raw) if raw.ndim == 1 else softmax(raw, axis=1))


class XGBoostGrowth(_PausedGrowth):
    @property
    def exact(self) -> bool:
        return super().exact and not self._own_callbacks

    def _fit(self) -> None:
        from xgboost import DMatrix
        from xgboost.callback import TrainingCallback

        fitting = self._model
        self._own_callbacks = list(fitting.callbacks or ())
        options = ("missing", "enable_categorical", "feature_types")
        self._test_matrix = DMatrix(self._test, **{name: getattr(fitting, name) for name in options})

        class Callback(TrainingCallback):
            def __init__(self, growth: XGBoostGrowth, fitting: UntypedEstimator) -> None:
                self.growth, self.fitting = growth, fitting

            def after_iteration(self, model: Any, epoch: int, evals_log: object) -> bool:
                if not epoch:
                    self.growth._model = specs.replaced(self.fitting, **xgboost_attributes(model))
                self.growth._end_round()
                return False

        fitting.callbacks = [*self._own_callbacks, Callback(self, fitting)]
        fitting.fit(self._X, self._y, **self._params)

    def _predict(self, method: str, X: Any, rounds: int) -> Array:
        return getattr(self._model, method)(X, iteration_range=(0, rounds))

    def _predict_test(self, method: str) -> Array:
        output = self._model.get_booster().predict(self._test_matrix, validate_features=False)
        return self._from_probabilities(method, output)


class HistogramGrowth(_PausedGrowth):
    def _fit(self) -> None:
        self._histograms = HistogramFit(self._model, self._test)
        self._histograms.fit(self._X, self._y, self._params, self._on_trees)

    def _on_trees(self, rounds: int) -> None:
        while self.rounds < rounds:
            if not self.rounds:
                self._model = self._histograms.first_rounds(1)
            self._end_round()

    def _predict(self, method: str, X: Any, rounds: int) -> Array:
        return getattr(self._histograms.first_rounds(rounds), method)(X)

    def _predict_test(self, method: str) -> Array:
        return getattr(self._histograms.on_test_rows(self.rounds), method)(self._test)


class CatBoostGrowth(Growth):
    """Its callbacks cannot predict. So it is fitted well ahead of the need, and again when that is passed."""

    # Below this, CatBoost changes some of its defaults. So its first rounds only guide the choice.
    _FEWEST = 200
    #: The rounds that the latest fit was asked for.
    _asked = 0

    @property
    def exact(self) -> bool:
        return False

    def grow(self, rounds: int, on_round: Callable[[], None]) -> None:
        if self._asked < rounds:
            self._stages.clear()
            self._asked = min(max(2 * rounds, self._FEWEST), self._ceiling)
            self._model = specs.instantiate(self._model, {self._parameter: self._asked})
            with without_catboost_files(self._model):
                self._model.fit(self._X, self._y, **self._params)
        while self.rounds < min(rounds, self._model.tree_count_):
            self.rounds += 1
            on_round()

    def _predict(self, method: str, X: Any, rounds: int) -> Array:
        return getattr(self._model, method)(X, ntree_end=rounds)

    def _stand_in(self, respond: Callable[[str, Any], Array]) -> UntypedEstimator:
        # Its own score is the same metric, but does not go through predict, and would use every tree.
        model = super()._stand_in(respond)
        mixin = ClassifierMixin if hasattr(model, "predict_proba") else RegressorMixin
        return specs.replaced(model, score=MethodType(mixin.score, model))


#: By the name of the family.
GROWTHS: Mapping[str | None, type[Growth]] = {
    "lightgbm": LightGBMGrowth,
    "xgboost": XGBoostGrowth,
    "catboost": CatBoostGrowth,
    "histogram boosting": HistogramGrowth,
    "gradient boosting": GradientGrowth,
}
