"""Lets boosters predict before ``fit`` has returned."""

from collections.abc import Callable, Mapping
from typing import Any


def lightgbm_attributes(booster: Any) -> dict[str, Any]:
    """What makes a model in the middle of its fit predict with ``booster``."""
    return {"_Booster": booster, "_n_features": booster.num_feature(), "fitted_": True}


def xgboost_attributes(booster: Any) -> dict[str, Any]:
    return {"_Booster": booster}


class HistogramFit:
    """The fit of a histogram booster, which has no callback. ``test`` is predicted after each round."""

    def __init__(self, model: Any, test: Any) -> None:
        self._kind, self._state, self._test = type(model), vars(model), test
        self._summed = 0

    def fit(self, X: Any, y: Any, params: Mapping[str, Any], on_rounds: Callable[[int], None]) -> None:
        """``on_rounds`` is told how many rounds there are: at the end, and as a rule after each one."""
        state = self._state

        def read(_: object) -> bool:  # The fit asks this when a round has ended.
            on_rounds(len(state.get("_predictors", ())))
            return state["do_early_stopping_"]

        def write(_: object, value: bool) -> None:
            state["do_early_stopping_"] = value

        watched: Any = object.__new__(
            type(self._kind.__name__, (self._kind,), {"do_early_stopping_": property(read, write)})
        )
        watched.__dict__ = state
        try:
            watched.fit(X, y, **params)
            on_rounds(watched.n_iter_)
        finally:  # The class lives until a collection, and would keep the trees and the rows.
            del type(watched).do_early_stopping_

    def first_rounds(self, rounds: int) -> Any:
        model = object.__new__(self._kind)
        vars(model).update(self._state, _in_fit=False, _predictors=self._state["_predictors"][:rounds])
        vars(model).pop("_raw_predict", None)  # Left there by early stopping on a scorer.
        return model

    def on_test_rows(self, rounds: int) -> Any:
        """A model for the test rows alone, which adds only the new trees. ``rounds`` must never fall."""
        if not self._summed:
            self._tested = model = self.first_rounds(0)
            self._rows, self._raw = (
                model._preprocess_X(self._test, reset=False),
                model._raw_predict(self._test),
            )
            raw = self._raw
            model._raw_predict = lambda _: raw.copy(order="K")
        new, self._summed = self._state["_predictors"][self._summed : rounds], rounds
        self._tested._predict_iterations(self._rows, new, self._raw, False, 1)
        return self._tested
