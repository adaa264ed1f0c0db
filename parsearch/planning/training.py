"""Fits the variants of one stage on one fold, through its rule where there is one."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

from parsearch.core import specs
from parsearch.core.keys import digest
from parsearch.core.records import Estimator
from parsearch.core.sizes import size_of
from parsearch.core.sklearn_private import slice_parameters, take
from parsearch.planning.bench import Bench
from parsearch.planning.plan import Stage
from parsearch.planning.rows import lend, require_equal
from parsearch.sharing.registry import find_rule
from parsearch.sharing.rule import Methods, Variant
from parsearch.sharing.threads import spread_over

T = TypeVar("T")


class StageTraining:
    """The `parsearch.sharing.rule.Training` that rules receive.

    X may be written to if it is ``owned``. If it is ``watched``, scikit-learn would use it again as the fit
    left it, so a fit that writes to it cannot be shared.
    """

    def __init__(
        self,
        bench: Bench,
        place: tuple[Hashable, ...],
        stage: Stage,
        data: tuple[Any, Any, Mapping[str, Any]],
        *,
        fold: int,
        transformer: bool,
        owned: bool = False,
        watched: bool = False,
        ends_pipeline: bool = False,
    ) -> None:
        self.X, self.y, self.params = data
        self.outputs_only = bench.outputs_only
        self.memory = 2 * bench.cache.limit
        self.cores = bench.cores
        self.describe = bench.describe
        #: Estimator fits made so far.
        self.fits = 0
        self._bench = bench
        self._place = place
        self._stage = stage
        self._fold = fold
        self._transformer = transformer
        self._owned = owned and stage.rule is None and not watched
        self._watched = watched and not stage.harmless
        self._ends_pipeline = ends_pipeline
        self._recalled_seconds = 0.0
        self._part = ["train"]  # Shared with the trainings of branches.

    def variants(self, variants: Sequence[Estimator], keys: Sequence[int]) -> Iterator[Variant]:
        """Every variant, fitted, each with its seconds. ``keys`` seed those that the rule leaves out."""
        rule = self._stage.rule
        left = dict.fromkeys(range(len(variants)))
        began = perf_counter()
        for variant in rule.fit(variants, self) if rule else ():
            del left[variant.position]
            if variant.seconds is None:
                variant = replace(variant, seconds=perf_counter() - began + self._recalled_seconds)
            yield variant
            self._bench.heartbeat()
            began, self._recalled_seconds = perf_counter(), 0.0
        for position in left:
            self.begin(keys[position])
            yield Variant(position, *self._fit(variants[position], None, self._transformer))

    def begin(self, key: int | None = None) -> None:
        self._bench.heartbeat()
        self._bench.seed(self._fold, self._stage.family + self.fits if key is None else key)
        self.fits += 1

    def fit(
        self, spec: Estimator, X: Any = None, order: Any = None, methods: Methods | None = None
    ) -> tuple[Estimator, float]:
        self.begin()
        return self._fit(spec, X, transform=False, order=order, methods=methods)[:2]

    def fit_transform(self, spec: Estimator) -> tuple[Estimator, float, Any]:
        self.begin()
        return self._fit(spec, None, transform=True)

    def part(self) -> str:
        return self._part[0]

    def transform(self, model: Estimator, X: Any, part: str, watched: bool) -> Any:
        """Apply a fitted variant to the test or training rows."""
        self._part[0] = part
        return _transform(model, X, self._stage.harmless, watched)

    def _fit(
        self, spec: Estimator, X: Any, transform: bool, order: Any = None, methods: Methods | None = None
    ) -> tuple[Estimator, float, Any]:
        began = perf_counter()
        model, harmless, output = specs.fresh(spec), self._stage.harmless, None
        original = self.X if X is None else X
        if X is None and not self._owned:
            X = lend(self.X, harmless)
        X = original if X is None else X
        y, params = lend(self.y, harmless), lend(dict(self.params), harmless)
        if order is not None:
            y, params = take(y, order), slice_parameters(self.X, params, order)
        with config_context(skip_parameter_validation=True) if self._stage.checked else nullcontext():
            if transform:
                output = specs.fit_transform(model, X, y, params)
            else:
                # A pipeline always passes y on, even None. A search leaves it out.
                arguments = (X,) if y is None and len(self._place) == 1 else (X, y)
                with spread_over(model, self.cores), _overridden(model, methods or {}):
                    model.fit(*arguments, **params)
        seconds = perf_counter() - began
        if self._watched:
            require_equal(original, X)
        if order is None and not harmless and (self._transformer or self._watched):
            require_equal(self.y, y)
        if self._ends_pipeline and not specs.is_native(model):
            check_is_fitted(model)
        return model, seconds, output

    def branch(self, whole: Estimator, index: int, X: Any, name: str, key: Hashable) -> Variant:
        path, spec = specs.stages(whole, name)[index]
        if specs.is_native(spec):
            spec._validate_params()
        seed = digest(self._stage.family, path)
        inner = StageTraining(
            self._bench,
            (*self._place, key),
            Stage(seed, seed, find_rule(spec), specs.is_harmless(spec)),
            (X, self.y, {}),
            fold=self._fold,
            transformer=True,
            watched=index == 0,  # In scikit-learn the other branches may see what this one writes.
            ends_pipeline=specs.ends_pipeline(whole, index),
        )
        inner._part = self._part
        (variant,) = inner.variants([spec], [seed])
        self.fits += inner.fits
        output = self.apply(variant.model, X, index == 0) if variant.output is None else variant.output
        return replace(variant, output=output)

    def apply(self, model: Estimator, X: Any, first: bool) -> Any:
        return _transform(model, X, specs.is_harmless(model), first)

    def remember(self, key: Hashable, compute: Callable[[], T], across_folds: bool = False) -> T:
        key = (key,) if across_folds else (self._fold, self._place, key)
        entry = self._bench.cache.get(key)
        if entry is not None:
            self._recalled_seconds += entry[1]
            return entry[0]
        began = perf_counter()
        value = compute()
        if size_of(value) <= self._bench.cache.limit:
            seconds = perf_counter() - began
            self._bench.cache.put(key, (value, seconds), float("inf") if across_folds else seconds)
        return value


@contextmanager
def _overridden(model: Estimator, methods: Methods) -> Iterator[None]:
    for name, method in methods.items():
        setattr(model, name, partial(method, model))
    yield
    for name in methods:
        delattr(model, name)


def _transform(model: Estimator, X: Any, harmless: bool, watched: bool) -> Any:
    lent = lend(X, harmless)
    output = model.transform(lent)
    if watched and not harmless:
        require_equal(X, lent)
    return output
