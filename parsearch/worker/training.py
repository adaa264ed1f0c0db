"""One stage's training rows on one fold, and the fits that a sharing rule or a fallback makes on them."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partialmethod
from time import perf_counter
from typing import Any, TypeVar

from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

from parsearch._compat.catboost import without_catboost_files
from parsearch._compat.estimators import validate_params
from parsearch._compat.sklearn import slice_parameters, take
from parsearch.core import specs
from parsearch.core.keys import digest
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array, FoldId
from parsearch.core.sizes import size_of
from parsearch.planning.plan import Stage
from parsearch.sharing.registry import find_rule
from parsearch.sharing.rule import FitData, Methods, SharingRule, Variant
from parsearch.sharing.threads import spread_over
from parsearch.worker.context import WorkerContext
from parsearch.worker.failures import FitFailed, own_failures
from parsearch.worker.rows import protect_from_writes, require_equal
from parsearch.worker.rule_runner import RuleRunner

T = TypeVar("T")


class StageTraining:
    """The `parsearch.sharing.rule.Training` that rules receive.

    X may be written to if it is ``owned``. With ``input_reused``, scikit-learn would use X again as the
    fit left it, so a fit that writes to it cannot be shared.
    """

    def __init__(
        self,
        context: WorkerContext,
        cache_key: tuple[Hashable, ...],
        stage: Stage,
        data: FitData,
        *,
        test: Any = None,
        fold: FoldId,
        transformer: bool,
        owned: bool = False,
        input_reused: bool = False,
        ends_pipeline: bool = False,
    ) -> None:
        self.X, self.y, self.params = data
        #: The test rows, where they are at hand, for the check.
        self.test = test
        self.transformer = transformer
        self.outputs_only = context.outputs_only
        self.memory = 2 * context.cache.limit
        self.cores = context.cores
        self.describe = context.describe
        #: Estimator fits made so far.
        self.fits = 0
        #: Whether a plain fit has failed on read-only rows, and worked on a copy.
        self.needed_writable_rows = False
        #: What the values that `remember` has reused first took to compute.
        self.recalled_seconds = 0.0
        self._context = context
        self._cache_key = cache_key
        self.stage = stage
        self._fold = fold
        self._owned = owned and stage.rule is None and not input_reused
        self._input_reused = input_reused and not stage.never_mutates_input
        self._ends_pipeline = ends_pipeline
        self._seed = stage.family
        #: The latest fit with nothing replaced: its spec, and the model.
        self._latest_plain: tuple[UntypedEstimator, UntypedEstimator] = (None, None)
        #: What `remember` has stored in a trial, which must not use or fill the worker's cache.
        self._trial_cache: dict[Hashable, Any] | None = None
        #: Which part of each enclosing wrapper this is. Parts run in turns, so they must not share buffers.
        self._inner_path: tuple[int, ...] = ()
        self._part = ["train"]  # Shared with the trainings of branches.

    @property
    def is_trial(self) -> bool:
        return self._trial_cache is not None

    def plain_model(self, spec: UntypedEstimator) -> UntypedEstimator | None:
        """The untouched model, if the latest fit was a plain fit of this spec."""
        latest, model = self._latest_plain
        return model if latest is spec else None

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Surrounds a rule's check, whose fits must not be taken for the real ones."""
        latest, self._part[0] = self._latest_plain, "check"
        try:
            yield
        finally:
            self._latest_plain, self._part[0] = latest, "train"

    def begin(self, key: int | None = None) -> None:
        self._context.heartbeat()
        self._seed = self.stage.family + self.fits if key is None else key
        self._context.seed(self._fold, self._seed)
        self.fits += 1

    def begin_check(self) -> None:
        """Announce a fit that is made only as a check. It gets the seed of the latest real one."""
        self._context.heartbeat()
        self._context.seed(self._fold, self._seed)
        self._context.report.checks += 1

    def trial(self, rows: Array | None) -> "StageTraining":
        """For a check on some of the training rows, or on all. It shares nothing with this one."""
        trial = copy.copy(self)
        trial._trial_cache, trial._owned, trial._part, trial.cores = {}, False, ["check"], 1
        if rows is not None:
            trial.X, trial.y = take(self.X, rows), None if self.y is None else take(self.y, rows)
            trial.params = slice_parameters(self.X, self.params, rows)
        return trial

    def is_plain(self, variants: Sequence[UntypedEstimator], answer: Variant) -> bool:
        """Whether a rule's answer is the untouched model from a plain fit of that variant."""
        return self.plain_model(variants[answer.position]) is answer.model

    def fit_plainly(self, spec: UntypedEstimator, position: int = 0) -> Variant:
        try:
            return Variant(position, *self._fit(spec, None, self.transformer))
        except Exception:
            if not self.stage.never_mutates_input:
                raise
        # Read-only rows may be why it failed. If it fails on a copy too, the failure is its own.
        stage, self.stage = self.stage, self.stage._replace(never_mutates_input=False)
        self._context.seed(self._fold, self._seed)
        try:
            answer = Variant(position, *self._fit(spec, None, self.transformer))
        finally:
            self.stage = stage
        self.needed_writable_rows = True
        return answer

    def fit(
        self,
        spec: UntypedEstimator,
        X: Any = None,
        order: Any = None,
        methods: Methods | None = None,
        y: Any = None,
        seed: int | None = None,
    ) -> tuple[UntypedEstimator, float]:
        self.begin(seed)
        return self._fit(spec, X, transform=False, order=order, methods=methods, y=y)[:2]

    def fit_inner(
        self,
        variants: Sequence[UntypedEstimator],
        rule: SharingRule | None,
        parts: Sequence[FitData],
        key: int,
    ) -> list[Iterator[Variant]]:
        def answers(index: int) -> Iterator[Variant]:
            seed = digest(self.stage.family, key, index)
            inner = StageTraining(
                self._context,
                (*self._cache_key, key, index),
                Stage(seed, seed, None if self.is_trial else rule, self.stage.never_mutates_input),
                parts[index],
                fold=self._fold,
                transformer=False,
                input_reused=True,  # In scikit-learn the next part would see what this one writes.
            )
            inner.memory, inner.cores = self.memory // len(parts), self.cores
            inner._trial_cache, inner._inner_path = self._trial_cache, (*self._inner_path, index)
            seeds, counted = [digest(seed, position) for position in range(len(variants))], 0
            for answer in RuleRunner(self._context, inner).variants(variants, seeds):
                self.fits, counted = self.fits + inner.fits - counted, inner.fits
                if not isinstance(answer, FitFailed):
                    yield answer

        return [answers(index) for index in range(len(parts))]

    def fit_transform(self, spec: UntypedEstimator) -> tuple[UntypedEstimator, float, Any]:
        self.begin()
        return self._fit(spec, None, transform=True)

    def part(self) -> str:
        return self._part[0]

    def transform(self, model: UntypedEstimator, X: Any, part: str, input_reused: bool) -> Any:
        """Apply a fitted variant to the test or training rows."""
        self._part[0] = part
        return _transform(model, X, self.stage.never_mutates_input, input_reused)

    def _fit(
        self,
        spec: UntypedEstimator,
        X: Any,
        transform: bool,
        order: Any = None,
        methods: Methods | None = None,
        y: Any = None,
    ) -> tuple[UntypedEstimator, float, Any]:
        began = perf_counter()
        model, read_only, output = specs.fresh(spec), self.stage.never_mutates_input, None
        plain = X is None and y is None and not methods
        original = self.X if X is None else X
        if X is None and not self._owned:
            X = protect_from_writes(self.X, read_only)
        X = original if X is None else X
        targets = self.y if y is None else y
        y, params = protect_from_writes(targets, read_only), protect_from_writes(dict(self.params), read_only)
        if order is not None:
            y, params = take(y, order), slice_parameters(self.X, params, order)
        checked = config_context(skip_parameter_validation=True) if self.stage.checked else nullcontext()
        # scikit-learn's own code gets read-only rows, which may be why it fails.
        with checked, own_failures(spec) if plain and not read_only else nullcontext():
            if transform:
                output = specs.fit_transform(model, X, y, params)
            else:
                # A pipeline always passes y on, even None. A search leaves it out.
                arguments = (X,) if y is None and len(self._cache_key) == 1 else (X, y)
                with spread_over(model, self.cores), without_catboost_files(model):
                    (_with_methods(model, methods) if methods else model).fit(*arguments, **params)
        seconds = perf_counter() - began
        if self._input_reused:
            require_equal(original, X)
        if order is None and not read_only and (self.transformer or self._input_reused):
            require_equal(targets, y)
        if self._ends_pipeline and not specs.is_native(model):
            check_is_fitted(model)
        self._latest_plain = (spec, model) if plain else (None, None)
        return model, seconds, output

    def branch(self, whole: UntypedEstimator, index: int, X: Any, name: str, key: Hashable) -> Variant:
        path, spec = specs.stages(whole, name)[index]
        if specs.is_native(spec):
            validate_params(spec)
        seed = digest(self.stage.family, path)
        inner = StageTraining(
            self._context,
            (*self._cache_key, key),
            Stage(seed, seed, find_rule(spec), specs.never_mutates_input(spec)),
            (X, self.y, {}),
            fold=self._fold,
            transformer=True,
            input_reused=index == 0,  # In scikit-learn the other branches may see what this one writes.
            ends_pipeline=specs.ends_pipeline(whole, index),
        )
        inner._part, inner._trial_cache = self._part, self._trial_cache
        (variant,) = RuleRunner(self._context, inner).variants([spec], [seed])
        if isinstance(variant, FitFailed):
            raise variant.error
        self.fits += inner.fits
        output = self.apply(variant.model, X, index == 0) if variant.output is None else variant.output
        return replace(variant, output=output)

    def apply(self, model: UntypedEstimator, X: Any, first: bool) -> Any:
        return _transform(model, X, specs.never_mutates_input(model), first)

    def remember(self, key: Hashable, compute: Callable[[], T], across_folds: bool = False) -> T:
        key = (key, self._inner_path) if across_folds else (self._fold, self._cache_key, key)
        if self._trial_cache is not None:
            if key not in self._trial_cache:
                self._trial_cache[key] = compute()
            return self._trial_cache[key]
        entry = self._context.cache.get(key)
        if entry is not None:
            self.recalled_seconds += entry[1]
            return entry[0]
        began = perf_counter()
        value = compute()
        if size_of(value) <= self._context.cache.limit:
            seconds = perf_counter() - began
            self._context.cache.put(key, (value, seconds), float("inf") if across_folds else seconds)
        return value


def _with_methods(model: UntypedEstimator, methods: Methods) -> UntypedEstimator:
    """An instance of a throwaway subclass that shares the model's attributes, and so fits the model."""
    own = {name: partialmethod(method) for name, method in methods.items()}
    fitter: UntypedEstimator = object.__new__(type(type(model).__name__, (type(model),), own))
    fitter.__dict__ = model.__dict__
    return fitter


def _transform(model: UntypedEstimator, X: Any, read_only: bool, input_reused: bool) -> Any:
    protected = protect_from_writes(X, read_only)
    output = model.transform(protected)
    if input_reused and not read_only:
        require_equal(X, protected)
    return output
