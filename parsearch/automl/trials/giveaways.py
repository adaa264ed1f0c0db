"""Name the columns that all but restate the target. Only the user knows whether they will be at hand."""

from collections.abc import Sequence

from parsearch.automl.splitting import Folds
from parsearch.automl.trials.quick_model import QuickModel
from parsearch.tables.errors import listing, quoted

_MAX_TRIED = 3
#: Shares of the target's variance that one column leaves unexplained: next to none, and little.
_OF_CLASSES, _OF_NUMBERS = (0.04, 0.25), (0.01, 0.07)
#: A column that leaves little is named only if all the others together leave this many times as much.
_LEAD = 2.5


def name_giveaways(model: QuickModel, ranking: Sequence[str], folds: Folds, notes: list[str]) -> None:
    """Try the leading columns alone, and note the score without those that nearly suffice."""
    next_to_none, little = _OF_NUMBERS if model.metric == "r2" else _OF_CLASSES
    alone = {name: model.trial(folds, [name]) for name in ranking[:_MAX_TRIED]}
    left = {name: trial.losses().mean() for name, trial in alone.items()}
    strong = [name for name in alone if left[name] <= little]
    if not strong:
        return
    # Honest measurements often come in pairs that are each strong, so only restatements go out together.
    named = [name for name in strong if left[name] <= next_to_none] or [min(strong, key=left.__getitem__)]
    rest = [name for name in ranking if name not in named]
    without = model.trial(folds, rest)
    if left[named[0]] > next_to_none and (not rest or without.losses().mean() < _LEAD * left[named[0]]):
        return
    for name in named:
        notes.append(
            f"Check {quoted(name)}: it gives the target away, or nearly. A quick model's {model.metric} is "
            f"{alone[name].score():.2f} with it alone, and {without.score():.2f} without "
            f"{'it' if len(named) == 1 else listing(named)}. If it is not known at the time of prediction, "
            "leave it out (--ignore)."
        )
