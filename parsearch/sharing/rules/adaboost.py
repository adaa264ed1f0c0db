"""AdaBoost: the stages of the longest, and one sort of the data for all its stumps."""

from collections.abc import Callable

from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.sizes import size_of
from parsearch.core.specs import never_mutates_input, parameters, replaced
from parsearch.sharing.rule import Training, per_input, stand_in
from parsearch.sharing.rules.stages import FirstStages
from parsearch.sharing.rules.stumps import SortedColumns, Stump


class AdaBoostStages(FirstStages):
    fits_faster = True
    incremental = True

    def fit_longest(self, spec: UntypedEstimator, training: Training) -> tuple[UntypedEstimator, float]:
        if training.outputs_only and isinstance(spec, AdaBoostClassifier) and _is_plain_stump(spec.estimator):
            columns = training.remember("sorted columns", lambda: SortedColumns.of(training))
            if columns is not None:
                return training.fit(
                    replaced(spec, estimator=Stump(columns, training.memory // spec.n_estimators))
                )
        return training.fit(spec)

    def shortener(self, fitted: UntypedEstimator, training: Training) -> Callable[[int], UntypedEstimator]:
        members = fitted.estimators_
        known = isinstance(members[0], Stump) or never_mutates_input(fitted.estimator_)
        if training.outputs_only and known and len(members) * size_of(training.y) < training.memory:
            fitted = stand_in(fitted, _check_X=per_input(fitted._check_X))
            members = [stand_in(member, predict=per_input(member.predict)) for member in members]

        def shorten(size: int) -> UntypedEstimator:
            kept = {
                name: getattr(fitted, name)[:size] for name in ("estimator_weights_", "estimator_errors_")
            }
            return replaced(fitted, n_estimators=size, estimators_=members[:size], **kept)

        return shorten


def _is_plain_stump(estimator: UntypedEstimator) -> bool:
    if type(estimator) is not DecisionTreeClassifier:
        return estimator is None
    given = parameters(replaced(estimator, random_state=None))
    return repr(given) == repr(parameters(DecisionTreeClassifier(max_depth=1)))


RULES = dict.fromkeys((AdaBoostClassifier, AdaBoostRegressor), (AdaBoostStages(),))
