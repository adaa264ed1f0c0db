"""Fits each pipeline prefix once on a fold, and keeps its output."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from time import perf_counter
from typing import Any, NamedTuple

from parsearch.core import specs
from parsearch.core.protocols import Estimator
from parsearch.core.records import FoldId, ReturnOptions
from parsearch.core.sizes import size_of
from parsearch.planning.job import EXPORT_LIMIT
from parsearch.planning.plan import Member
from parsearch.worker.context import WorkerContext
from parsearch.worker.failures import FitFailed
from parsearch.worker.rows import FoldRows, is_read_only, split
from parsearch.worker.rule_runner import RuleRunner
from parsearch.worker.training import StageTraining


class Prefix(NamedTuple):
    """A fold's X after the first steps of a pipeline."""

    train: Any
    #: The test rows, and the training rows as ``transform`` gives them, where scoring will need them.
    test: Any
    train_again: Any
    #: The fitted steps, kept only for scorers that need the whole pipeline.
    steps: tuple[Estimator, ...] = ()
    fit_seconds: float = 0.0
    test_seconds: float = 0.0
    #: Not cached, so the one who receives it may write to it.
    owned: bool = False


#: By fold, the key of the last stage, and whether the prefix has ``train_again``.
Export = dict[tuple[FoldId, int, bool], Prefix]


class Prefixes:
    """Serves the members of one task. ``imports`` load the output of earlier tasks, on demand."""

    def __init__(
        self, context: WorkerContext, members: Sequence[Member], imports: Sequence[Callable[[], Export]]
    ) -> None:
        self._context = context
        self._imports = imports
        self._failed: dict[tuple[FoldId, int], BaseException] = {}
        self._siblings: dict[int, dict[int, Member]] = {}
        for member in members:
            for stage in member.stages[:-1]:
                self._siblings.setdefault(stage.family, {}).setdefault(stage.key, member)

    def targets(self, fold: FoldId) -> FoldRows:
        """The fold's targets and parameters, without X."""
        rows = self._context.cache.get((fold, "targets"))
        if rows is None:
            rows = split(self._context.job, self._context.fold(fold), with_X=False)
            self._context.cache.put((fold, "targets"), rows)
        return rows

    def raw(self, fold: FoldId) -> Prefix:
        cache = self._context.cache
        prefix = cache.get((fold, "raw"))
        if prefix is None:
            cache.drop_cheap()
            rows = split(self._context.job, self._context.fold(fold), views=True)
            cache.put((fold, "targets"), rows.without_X())
            prefix = Prefix(rows.train.X, rows.test and rows.test.X, rows.train.X)
            # Slicing large data again costs little beside a fit, and far less memory than a second copy.
            if size_of(prefix[:2]) > min(EXPORT_LIMIT, cache.limit // 2):
                return prefix._replace(owned=not is_read_only(prefix.train))
            cache.put((fold, "raw"), prefix)
        return prefix

    def get(self, member: Member, depth: int, fold: FoldId, returns: ReturnOptions) -> Prefix:
        """The output of the member's first ``depth`` stages."""
        if depth == 0:
            return self.raw(fold)
        stage = member.stages[depth - 1]
        key = (fold, stage.key, returns.train_scores)
        prefix = self._context.cache.get(key)
        if prefix is None and not self._context.verdicts.dropped:
            prefix = next((found[key] for load in self._imports if key in (found := load())), None)
        if prefix is not None:
            return prefix
        for failed in (stage.key, stage.family):
            if (fold, failed) in self._failed:
                raise self._failed[fold, failed]
        try:
            return self._compute(member, depth, fold, returns)
        except FitFailed as failure:
            self._failed[fold, stage.key] = failure
            raise
        except BaseException:
            self._failed[fold, stage.family] = RuntimeError("This prefix has already failed.")
            raise

    def _compute(self, member: Member, depth: int, fold: FoldId, returns: ReturnOptions) -> Prefix:
        context, stage = self._context, member.stages[depth - 1]
        before = self.get(member, depth - 1, fold, returns)
        siblings = self._siblings.get(stage.family, {})
        lacking = {
            key: each
            for key, each in siblings.items()
            if (fold, key, returns.train_scores) not in context.cache
        }
        members = list({stage.key: member, **lacking}.values())
        whole = [context.spec(each) for each in members]
        training = self.training(members, depth - 1, fold, whole[0], before, returns)
        runner = RuleRunner(context, training)
        input_reused = (
            returns.train_scores or len(context.job.scorers) > 1
        )  # The same rows are transformed again.
        variants = [specs.stages(spec)[depth - 1][1] for spec in whole]
        wanted, room, made, longest = before, context.cache.limit // 4, 0, 0.0
        for variant in runner.variants(variants, [each.stages[depth - 1].key for each in members]):
            if isinstance(variant, FitFailed):
                if variant.position:  # Its own candidates will meet that failure.
                    continue
                raise variant
            if room < 0 and variant.position:  # The others would push earlier ones out of the cache.
                continue
            model, output, test, again = variant.model, variant.output, None, None
            with runner.using(variant) if not variant.position else nullcontext():
                if output is None:
                    output = training.transform(model, before.train, "train", input_reused)
                began = perf_counter()
                if context.outputs_only and before.test is not None:
                    test = training.transform(model, before.test, "test", input_reused)
                test_seconds = before.test_seconds + perf_counter() - began
                if context.outputs_only and returns.train_scores:
                    again = training.transform(model, before.train_again, "train", input_reused)
            steps = () if context.outputs_only else (*before.steps, model)
            prefix = Prefix(
                output, test, again, steps, before.fit_seconds + (variant.seconds or 0), test_seconds
            )
            key = (fold, members[variant.position].stages[depth - 1].key, returns.train_scores)
            longest = max(longest, prefix.fit_seconds)  # Making a variant again takes the fit that served it.
            context.cache.put(key, prefix, longest + test_seconds)
            wanted = wanted if variant.position else prefix
            room, made = room - size_of(prefix), made + 1
            if room < 0 and wanted is not before:
                break
        context.report.steps_run += min(training.fits, made)
        return wanted

    def training(
        self,
        members: Sequence[Member],
        index: int,
        fold: FoldId,
        whole: Estimator,
        before: Prefix,
        returns: ReturnOptions,
    ) -> StageTraining:
        """The training rows of the members' stage at ``index``. ``whole`` is the first one's spec."""
        member, rows = members[0], self.targets(fold)
        read_only = all(each.stages[index].never_mutates_input for each in members)
        checked = all(each.stages[index].checked for each in members)
        params: Mapping[str, Any] = specs.route(whole, rows.fit_params)[index] if rows.fit_params else {}
        earlier = member.stages[index - 1].key if index else 0
        # Steps with other names may be given other fit parameters, so the name is part of the cache key.
        name = specs.stages(whole)[index][0]
        return StageTraining(
            self._context,
            (earlier, name) if name else (earlier,),
            member.stages[index]._replace(never_mutates_input=read_only, checked=checked),
            (before.train, rows.train.y, params),
            test=before.test if self._context.outputs_only else None,
            fold=fold,
            transformer=index < len(member.stages) - 1,
            owned=before.owned,
            input_reused=returns.train_scores,
            ends_pipeline=specs.ends_pipeline(whole, index),
        )
