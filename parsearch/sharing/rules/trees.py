"""Decision trees, random forests and extra trees."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn import ensemble, tree

from parsearch._compat.sklearn import count_rows
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced
from parsearch.sharing.rule import RunningSum, SharingRule, Training, Variant, grouped, per_input, stand_in
from parsearch.sharing.rules.forest_builder import FittedTree, ForestBuilder, pruned, repays
from parsearch.sharing.rules.tree_builder import Limits

Numbered = list[tuple[int, UntypedEstimator]]


def _size(variant: UntypedEstimator) -> int:
    return getattr(variant, "n_estimators", 1)


def _ascending(variants: Sequence[UntypedEstimator]) -> Numbered:
    return sorted(enumerate(variants), key=lambda item: _size(item[1]))


class SameTrees(SharingRule):
    """Grows each distinct tree once: a forest is the start of a larger one, a limit that a tree never met
    changes nothing, and pruning comes after growing."""

    parameters: ClassVar[tuple[str, ...]] = ("n_estimators", "ccp_alpha")
    sequential: ClassVar[tuple[str, ...]] = ("max_depth", "min_samples_split")
    fits_faster = True
    reseeds = True
    check_rows = 1000

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        seed = 0 if variants[0].random_state is None else variants[0].random_state
        first, last = (replaced(variants[at], random_state=seed) for at in (0, -1))
        if not hasattr(first, "n_estimators"):
            return [first, last]
        return [replaced(first, n_estimators=size, oob_score=False) for size in (2, 3)]

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        first = variants[0]
        if len(variants) == 1 and not repays(first, training.X, training.y):
            return
        # Out-of-bag scores belong to the whole forest. They may be skipped if nobody can look at them.
        out_of_bag = getattr(first, "oob_score", False)
        if out_of_bag and (callable(out_of_bag) or not (first.bootstrap and training.outputs_only)):
            return
        training.begin()
        builder = ForestBuilder(first, training, may_round=self.approximate or first.random_state is None)
        served = _ascending(variants)
        if out_of_bag:  # A smaller forest is left to scikit-learn, which has a warning to give.
            fewest = builder.min_trees_for_out_of_bag(_size(served[-1][1]))
            served = [item for item in served if _size(item[1]) >= fewest]
        if served and builder.usable():
            yield from self._from_builder(served, builder, training)
        elif builder.forest:
            yield from _from_whole_forests(served, training)

    def _from_builder(
        self, variants: Numbered, builder: ForestBuilder, training: Training
    ) -> Iterator[Variant]:
        rows, summed = _rows(builder), training.outputs_only and len(variants) > 1
        earlier: dict[Hashable, int] = {}
        for limits, alike in grouped(variants, lambda item: builder.limits(item[1])).items():
            grown = builder.trees(limits, _size(alike[-1][1]))
            for alpha, equal in grouped(alike, lambda item: item[1].ccp_alpha).items():
                trees = [pruned(builder.member, each.tree, alpha) for each in grown[: _size(equal[-1][1])]]
                votes = _votes(trees, partial(_leaves, trees, rows))
                before = None
                for position, variant in equal:
                    used = grown[: _size(variant)]
                    model = _answer(builder, votes, len(used)) if summed else builder.model(variant, trees)
                    same = earlier.setdefault((alpha, *(each.limits for each in used)), position)
                    seconds = sum(each.seconds for each in used)
                    yield Variant(position, model, seconds, same_as=same, extends=before)
                    before = position if summed and same == position else None


class CutTrees(SameTrees):
    """Cuts one deep forest to each limit. That draws from the same distribution as growing it anew."""

    parameters = ("n_estimators", "max_depth", "min_samples_split")
    sequential = ()
    outputs_only = True

    def applies(self, estimator: UntypedEstimator) -> bool:
        return estimator.random_state is None and estimator.max_leaf_nodes is None and not estimator.ccp_alpha

    def cut_down(
        self, variants: Sequence[UntypedEstimator], training: Training
    ) -> Sequence[UntypedEstimator]:
        """Trees that are not cut, since only those can equal a plain fit."""
        return super().cut_down(variants[:1], training)

    def _from_builder(
        self, variants: Numbered, builder: ForestBuilder, training: Training
    ) -> Iterator[Variant]:
        if len(variants) == 1:
            yield from super()._from_builder(variants, builder, training)
            return
        by_limits = grouped(variants, lambda item: builder.limits(item[1]))
        loosest = Limits(max(each.depth for each in by_limits), min(each.rows for each in by_limits))
        grown = builder.trees(loosest, _size(variants[-1][1]))
        rows = _rows(builder)
        leaves = per_input(lambda X: [each.tree.apply(rows(X)) for each in grown])
        for limits, alike in by_limits.items():
            votes = _votes([each.tree for each in grown], _cutter(grown, leaves, limits))
            before = None
            for position, variant in alike:
                seconds = sum(each.seconds for each in grown[: _size(variant)])
                yield Variant(position, _answer(builder, votes, _size(variant)), seconds, extends=before)
                before = position


class CutSeededTrees(CutTrees):
    """Also cuts a forest that has a seed. Its scores are those of some other seed."""

    approximate = True

    def applies(self, estimator: UntypedEstimator) -> bool:
        return super().applies(replaced(estimator, random_state=None))


def _leaves(trees: Sequence[Any], rows: Callable[[Any], Array], X: Any, index: int) -> Array:
    return trees[index].apply(rows(X))


def _cutter(
    grown: Sequence[FittedTree], leaves: Callable[[Any], list[Array]], limits: Limits
) -> Callable[[Any, int], Array]:
    return lambda X, index: grown[index].cut(leaves(X)[index], limits)


def _rows(builder: ForestBuilder) -> Callable[[Any], Array]:
    check = builder.template._validate_X_predict
    return per_input(lambda X: check(X) if builder.forest else check(X, check_input=True))


def _votes(trees: Sequence[Any], nodes: Callable[[Any, int], Array]) -> RunningSum:
    def add(X: Any, total: Array, members: range) -> None:
        for index in members:
            total += trees[index].value[:, 0].take(nodes(X, index), axis=0)

    return RunningSum(lambda X: np.zeros((count_rows(X), trees[0].value.shape[2])), add)


def _answer(builder: ForestBuilder, votes: RunningSum, size: int) -> UntypedEstimator:
    def mean(X: Any) -> Array:
        return votes.of(X, size) / size

    if not hasattr(builder.template, "classes_"):
        return stand_in(builder.template, predict=lambda X: mean(X)[:, 0])
    classes = builder.template.classes_
    return stand_in(
        builder.template, predict_proba=mean, predict=lambda X: classes.take(mean(X).argmax(axis=1))
    )


def _from_whole_forests(variants: Numbered, training: Training) -> Iterator[Variant]:
    def others(item: tuple[int, UntypedEstimator]) -> str:
        return training.describe([item[1].max_depth, item[1].min_samples_split, item[1].ccp_alpha])

    for alike in grouped(variants, others).values():
        fitted, seconds = training.fit(alike[-1][1])
        for position, variant in alike:
            model = replaced(
                fitted, n_estimators=_size(variant), estimators_=fitted.estimators_[: _size(variant)]
            )
            yield Variant(position, model, seconds * _size(variant) / _size(fitted))


RULES = dict.fromkeys(
    (
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        tree.ExtraTreeClassifier,
        tree.ExtraTreeRegressor,
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    ),
    (CutTrees(), CutSeededTrees(), SameTrees()),
)
