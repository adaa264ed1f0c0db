"""Choose the split by measuring: a suspect counts if a quick model scores clearly lower when split by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from parsearch.automl.splitting import (
    Folds,
    Rows,
    TableSplit,
    split_at_random,
    split_by_group,
    split_by_group_and_time,
    split_by_time,
)
from parsearch.automl.trials.quick_model import SAMPLE, QuickModel, Trial
from parsearch.automl.trials.suspects import Suspect
from parsearch.tables.errors import InputError
from parsearch.tables.options import Column

TRIAL_FOLDS = 3

#: A loss is clear if it passes this share of the target's variance, and this many standard errors.
_MIN_LOSS, _MIN_ERRORS = 0.04, 2.5
_LARGE_LOSS = 0.25
_STRETCHES = 20
_MIN_SAMPLED_GROUPS = 40
_MIN_TESTED = 15

#: The trials without a suspect, by their rule, the column hidden from them and their rows.
_Known = dict[tuple[str, str | None, bytes], tuple[QuickModel, Trial]]


@dataclass(frozen=True)
class SplitRule:
    """What the rows are split by. With neither, they are split at random."""

    group: Suspect | None = None
    time: Suspect | None = None

    def adding(self, suspect: Suspect) -> "SplitRule":
        return replace(self, time=suspect) if suspect.is_time else replace(self, group=suspect)

    def has_room_for(self, suspect: Suspect) -> bool:
        return (self.time if suspect.is_time else self.group) is None

    def describe(self) -> str:
        return " and ".join(f"by {part.subject}" for part in (self.group, self.time) if part) or "at random"

    def split(self, y: pd.Series, stratify: bool, holdout: float, folds: int, seed: int) -> TableSplit:
        groups, times = (part and part.values.loc[y.index] for part in (self.group, self.time))
        if groups is not None and times is not None:
            return split_by_group_and_time(groups, times, holdout, folds, seed)
        if groups is not None:
            return split_by_group(y, groups, stratify, holdout, folds, seed)
        if times is not None:
            return split_by_time(times, holdout, folds)
        return split_at_random(y, stratify, holdout, folds, seed)


@dataclass(frozen=True)
class SplitTrial:
    """A quick model's scores on the same rows: split by ``rule``, and by the suspect too."""

    rule: SplitRule
    suspect: Suspect
    metric: str
    score: float
    cautious_score: float
    #: The further share of the target's variance that the cautious split leaves unexplained.
    loss: float
    clearly_lower: bool

    def describe(self) -> str:
        return (
            f"quick model's {self.metric} is {self.cautious_score:.2f} when split "
            f"{self.rule.adding(self.suspect).describe()}, and {self.score:.2f} {self.rule.describe()}"
        )


@dataclass(frozen=True)
class Trials:
    """Trial splits of the training rows."""

    X: pd.DataFrame
    y: pd.Series
    features: Sequence[Column]
    classifying: bool
    seed: int

    def choose(self, rule: SplitRule, suspects: Sequence[Suspect]) -> tuple[SplitRule, list[SplitTrial]]:
        """Add the suspect that costs most, and then one of the other kind if it still costs anything."""
        made: list[SplitTrial] = []
        known: _Known = {}
        while suspects := [suspect for suspect in suspects if rule.has_room_for(suspect)]:
            trials = [trial for suspect in suspects if (trial := self._compare(rule, suspect, known))]
            made += trials
            clear = [trial for trial in trials if trial.clearly_lower]
            suspects = [trial.suspect for trial in clear]
            if usable := [trial for trial in clear if not self._is_panel(rule.adding(trial.suspect))]:
                # Dates that differ only between subjects cost as much as the subjects do.
                worst = max(usable, key=lambda trial: trial.loss * (1 if trial.suspect.is_time else 1.25))
                rule = rule.adding(worst.suspect)
            else:
                break
        return rule, made

    def _is_panel(self, rule: SplitRule) -> bool:
        """Whether the same groups are followed through all the times, as shops are in a sales forecast."""
        if rule.group is None or rule.time is None:
            return False
        groups, times = (part.values.loc[self.y.index] for part in (rule.group, rule.time))
        filled = len(pd.DataFrame({"group": groups, "time": times}).drop_duplicates())
        changing = (self.y.groupby(groups).nunique() > 1).mean() > 0.5
        return bool(changing and filled > groups.nunique() * times.nunique() / 3)

    def _compare(self, rule: SplitRule, suspect: Suspect, known: _Known) -> SplitTrial | None:
        careful = rule.adding(suspect)
        rows = self._sample(careful)
        y = self.y.iloc[rows]
        try:
            plain_folds, cautious_folds = (self._folds(each, y) for each in (rule, careful))
        except InputError:  # There are too few groups or times.
            return None
        hidden = suspect.label if suspect.may_be_category else None
        if (key := (rule.describe(), hidden, rows.tobytes())) not in known:
            model = QuickModel(self.X.iloc[rows], y, self.features, self.classifying, self.seed)
            known[key] = (
                model,
                model.trial(plain_folds, learnt_from([name for name in model.names if name != hidden], rule)),
            )
        model, plain = known[key]
        cautious = model.trial(cautious_folds, learnt_from(model.names, careful))
        both = plain.tested & cautious.tested
        if both.sum() < _MIN_TESTED:
            return None
        plain, cautious = plain.on(both), cautious.on(both)
        units = pd.factorize(suspect.values.loc[y.index][both])[0]
        if suspect.label in model.names and rule.time is None and hidden is None:
            # A few trees learn less from a group's name than the search's models will.
            plain = min(plain, cautious.with_offsets(units), key=lambda trial: trial.losses().mean())
        loss = cautious.losses().mean() - plain.losses().mean()
        # Roots, so that a few huge errors do not hide a steady difference. Each group or moment counts once.
        gaps = np.sqrt(cautious.losses()) - np.sqrt(plain.losses())
        error = np.sqrt((np.bincount(units, gaps - gaps.mean()) ** 2).sum()) / len(gaps)
        # Few groups cannot give much evidence, so a large loss or a likely suspect needs less.
        steady = gaps.mean() > error * (
            _MIN_ERRORS / 2 if loss > _LARGE_LOSS or suspect.likely else _MIN_ERRORS
        )
        score, lower = plain.score(), cautious.score()
        clear = steady and loss > _MIN_LOSS and lower < score - _MIN_LOSS / 2
        return SplitTrial(rule, suspect, model.metric, score, lower, float(loss), bool(clear))

    def _folds(self, rule: SplitRule, y: pd.Series) -> Folds:
        split = rule.split(y, False, 0, TRIAL_FOLDS, self.seed)
        return [(split.train[train], split.train[test]) for train, test in split.folds]

    def _sample(self, rule: SplitRule) -> Rows:
        """Whole groups or stretches of time. Rows drawn one by one would lose the neighbours that leak."""
        if len(self.y) <= SAMPLE:
            return np.arange(len(self.y))
        random = np.random.default_rng(self.seed)
        if rule.group is not None:
            codes, names = pd.factorize(rule.group.values.loc[self.y.index], use_na_sentinel=False)
            order = random.permutation(len(codes))
            order = order[np.argsort(random.permutation(len(names))[codes[order]], kind="stable")]
            place = pd.Series(order).groupby(codes[order]).cumcount().to_numpy()
            return np.sort(order[place < SAMPLE // min(len(names), _MIN_SAMPLED_GROUPS)][:SAMPLE])
        assert rule.time is not None
        order = np.argsort(rule.time.values.loc[self.y.index].to_numpy(), kind="stable")
        return np.concatenate([part[: SAMPLE // _STRETCHES] for part in np.array_split(order, _STRETCHES)])


def learnt_from(names: Sequence[str], rule: SplitRule) -> list[str]:
    """The columns but for the one that only names the rule's groups."""
    return [name for name in names if rule.group is None or name != rule.group.label]
