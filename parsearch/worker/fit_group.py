"""One group on one fold: the shared prefix, then the variants of the last stage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter

from scipy.sparse import issparse

from parsearch.core import specs
from parsearch.core.records import FoldId, Outcome
from parsearch.planning.plan import Member, StagedGroup
from parsearch.sharing.rule import Variant, grouped
from parsearch.worker.context import WorkerContext
from parsearch.worker.copying import copy_fitted
from parsearch.worker.failures import FitFailed
from parsearch.worker.prefixes import Prefixes
from parsearch.worker.rows import protect_from_writes
from parsearch.worker.rule_runner import RuleRunner


def fit_group(
    context: WorkerContext, prefixes: Prefixes, group: StagedGroup, fold: FoldId
) -> Iterator[Outcome]:
    """Yield outcomes until done or until anything raises. The caller fits what is left one by one."""
    returns, first = group.returns, group.members[0]
    depth = len(first.stages) - 1
    equals = list(grouped(group.members, lambda member: member.stages[-1].key).values())
    whole = [context.spec(members[0]) for members in equals]
    read_only = all(member.stages[-1].never_mutates_input for member in group.members)
    try:
        prefix = prefixes.get(first, depth, fold, returns)
    except FitFailed as failure:
        yield from _failed(context, group, fold, group.members, failure)
        return
    if (
        read_only
        and returns.train_scores
        and prefix.train_again is prefix.train
        and not issparse(prefix.train)
    ):
        # Only when it scores the very object that it fitted is a row's distance to itself exactly 0.
        same = protect_from_writes(prefix.train, True)
        prefix = prefix._replace(train=same, train_again=same)
    training = prefixes.training(group.members, depth, fold, whole[0], prefix, returns)
    runner = RuleRunner(context, training)
    rows = prefixes.targets(fold)
    assert rows.test is not None
    source = prefix if context.outputs_only or not depth else prefixes.raw(fold)
    # scikit-learn's own models may all see the same objects, which lets a rule recognise them.
    same_rows = read_only and context.outputs_only
    test = rows.test._replace(X=protect_from_writes(source.test, True) if same_rows else source.test)
    again = source.train_again
    train = rows.train._replace(
        X=protect_from_writes(again, True) if same_rows and returns.train_scores else again
    )

    def assess(variant: Variant, candidate: int) -> Outcome:
        model = variant.model
        if not context.outputs_only:
            # A custom scorer may change the model, by refitting it for instance.
            steps = copy_fitted(prefix.steps, all(stage.never_mutates_input for stage in first.stages[:-1]))
            model = copy_fitted(model, read_only) if first.stages[-1].rule and len(equals) > 1 else model
            model = specs.assemble(whole[variant.position], iter((*steps, model)))
        outcome = Outcome(candidate, fold, fit_time=prefix.fit_seconds + (variant.seconds or 0.0))
        began = perf_counter()
        context.assess(
            outcome,
            returns,
            model,
            test if same_rows else test._replace(X=protect_from_writes(test.X, False)),
            quick=True,
        )
        earlier = assessed.get(variant.extends)
        outcome.score_time = (earlier.score_time if earlier else prefix.test_seconds) + perf_counter() - began
        if returns.train_scores:
            X = train.X if same_rows else protect_from_writes(train.X, False)
            context.assess_training(outcome, model, train._replace(X=X), quick=True)
        return outcome

    fits = 0
    assessed: dict[int | None, Outcome] = {}
    keys = [members[0].stages[-1].key for members in equals]
    for variant in runner.variants([specs.stages(spec)[-1][1] for spec in whole], keys):
        members = equals[variant.position]
        if isinstance(variant, FitFailed):
            yield from _failed(context, group, fold, members, variant)
            continue
        outcome = assessed.get(variant.same_as) if context.outputs_only else None
        with runner.using(variant):
            outcome = assessed[variant.position] = outcome or assess(variant, members[0].candidate.index)
        if outcome.error and (suspect := runner.suspect(variant, outcome.error)):
            raise suspect
        if outcome.error and (depth or first.stages[-1].rule):
            continue  # Only a fit of its own shows whether sharing caused this.
        for member in members:
            yield replace(outcome, candidate=member.candidate.index, shared=training.fits == fits)
            fits = training.fits


def _failed(
    context: WorkerContext, group: StagedGroup, fold: FoldId, members: Sequence[Member], failure: FitFailed
) -> Iterator[Outcome]:
    if isinstance(failure.error, Exception) and (context.job.raises or not group.returns.scores):
        raise failure
    for member in members:
        yield Outcome(member.candidate.index, fold, fit_error=failure.traceback)
