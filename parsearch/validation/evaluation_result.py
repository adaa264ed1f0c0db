"""What `parsearch.evaluate` returns."""

import warnings
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from parsearch.core.records import Array
from parsearch.metrics.class_counts import ClassCounts, confusion_matrix
from parsearch.metrics.labels import column_of, encode
from parsearch.metrics.summary import BY_CLASS, averaged_summary, class_summary, regression_summary
from parsearch.tracking.predictions import rows_tested
from parsearch.validation.folds import Folded

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_FOLDS_SHOWN = 6
_MAX_LABELS_SHOWN = 12
_MAX_CLASSES_LISTED = 30


class Evaluation:
    """A model's figures on rows that it was not trained on.

    Attributes
    ----------
    scores : dict of arrays
        Each metric on each fold: ``accuracy``, ``precision``, ``recall`` and ``f1``, or ``r2``, ``mae`` and
        ``rmse``. Without a positive class, or with more than two classes, there are also ``precision_macro``,
        ``precision_weighted`` and so on.
    pooled : dict of floats
        The same metrics over all test rows at once.
    labels : array or None
        The classes, in the order of the confusion matrix. None for regression.
    pos_label : label or None
        The class that ``precision``, ``recall`` and ``f1`` describe. If None, they are means over classes.
    predictions, actual, rows, folds : arrays
        For each test of a row, in the order of the rows: the prediction, the target, the row's position and
        the fold. With k folds there is one entry for each row of X.
    best_params : list of dict
        In nested cross-validation, the parameters that each fold's search chose.
    work : Work
        The fits that were run, shared and resumed.
    """

    def __init__(
        self, folded: Folded, y: Any, labels: Array | None, pos_label: Any, weights: Array | None
    ) -> None:
        self.labels, self.pos_label, self.work = labels, pos_label, folded.work
        self.best_params = [search.best_params_ for search in folded.searches]
        parts = [column_of((outcome.responses or {})["predict"]) for outcome in folded.outcomes]
        tested = rows_tested(folded.folds)
        order = np.argsort(tested, kind="stable")
        self.rows, self.predictions = tested[order], np.concatenate(parts)[order]
        self.actual = column_of(y)[self.rows]
        self.folds = np.repeat(np.arange(len(parts)), [len(part) for part in parts])[order]
        self._weights = None if weights is None else weights[self.rows]
        self._parts = np.split(np.argsort(order), np.cumsum([len(part) for part in parts])[:-1])

        each = [self._summary(part) for part in self._parts]
        self.scores = {name: np.array([scores[name] for scores in each]) for name in each[0]}
        self.pooled = self._summary(np.arange(len(self.rows)))
        for name in folded.metrics:
            self.scores[name] = np.array([outcome.scores[name] for outcome in folded.outcomes])
        if pos_label is not None and pos_label not in self.predictions:
            message = (
                f"The model never predicted {pos_label!r}, so its precision is undefined and given as 0."
            )
            warnings.warn(message, UserWarning, stacklevel=3)

    @cached_property
    def _codes(self) -> tuple[Array, Array]:
        if self.labels is None:
            raise AttributeError("A regression has no classes, and so no confusion matrix.")
        return encode(self.actual, self.labels), encode(self.predictions, self.labels)

    def _encoded(self, part: Array | slice) -> tuple[Array, Array, Array | None, int]:
        actual, predicted = self._codes
        weights = None if self._weights is None else self._weights[part]
        return actual[part], predicted[part], weights, np.size(self.labels)  # type: ignore[arg-type]

    def _summary(self, part: Array) -> dict[str, float]:
        if self.labels is None:
            weights = None if self._weights is None else self._weights[part]
            return regression_summary(self.actual[part], self.predictions[part], weights)
        counts = ClassCounts.of(*self._encoded(part))
        scores = {"accuracy": float(counts.accuracy())}
        if self.pos_label is None:
            scores |= averaged_summary(counts, "macro", "")
        else:
            scores |= class_summary(counts, self.labels.tolist().index(self.pos_label))
        if self.pos_label is None or len(self.labels) > 2:
            for average in ("macro", "weighted"):
                scores |= averaged_summary(counts, average, f"_{average}")
        return scores

    @property
    def confusion_matrix(self) -> Array:
        """Counts over all folds, with a row for each true class and a column for each predicted one."""
        return confusion_matrix(*self._encoded(slice(None)))

    @property
    def confusion_matrices(self) -> Array:
        """The confusion matrix of each fold."""
        return np.array([confusion_matrix(*self._encoded(part)) for part in self._parts])

    @property
    def per_class(self) -> "pd.DataFrame":
        """Each class's pooled precision, recall, F1 and support."""
        import pandas as pd

        counts = ClassCounts.of(*self._encoded(slice(None)))
        columns = {name: counts.by_class(name) for name in BY_CLASS}
        return pd.DataFrame({**columns, "support": counts.actual}, index=self.labels)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each metric, with its mean, standard deviation, pooled value and value on each fold."""
        import pandas as pd

        folds = pd.DataFrame(self.scores).T.add_prefix("fold ")
        columns = {"mean": folds.mean(axis=1, skipna=False), "std": folds.std(axis=1, ddof=0, skipna=False)}
        return pd.concat([pd.DataFrame(columns).assign(pooled=pd.Series(self.pooled)), folds], axis=1)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Plot the confusion matrix, or a regression's errors, and return the figure."""
        from parsearch.report import plot_confusion_matrix, plot_residuals

        if self.labels is None:
            return plot_residuals(self.actual, self.predictions, ax=ax)
        return plot_confusion_matrix(self.confusion_matrix, self.labels.tolist(), ax=ax)

    def _sections(self) -> "list[tuple[str, pd.DataFrame]]":
        import pandas as pd

        from parsearch.report.text import number, visible

        count, table = len(self._parts), self.to_frame()
        title = f"{count:,} folds" if count > 1 else "One split"
        title += f", {len(self.rows):,} test rows" + ", weighted" * (self._weights is not None)
        if count == 1:
            table = table[["mean"]].rename(columns={"mean": "score"})
        elif count > _MAX_FOLDS_SHOWN:
            table = table[["mean", "std", "pooled"]]
        table = table.map(number)
        if self.labels is None:
            return [(title, table)]
        if self.pos_label is None:
            title += ". Precision, recall and f1 are means over the classes"
            table = table.drop([f"{name}_macro" for name in BY_CLASS])
        else:
            title += f". The positive class is {visible(repr(self.pos_label), 40)}"
        names, classes = [visible(label, 24) for label in self.labels], self.per_class
        listed = classes.assign(**{name: classes[name].map(number) for name in BY_CLASS}).set_axis(names)
        if len(names) > _MAX_CLASSES_LISTED:
            worst = listed.iloc[np.argsort(classes["f1"].to_numpy(), kind="stable")[:_MAX_LABELS_SHOWN]]
            return [(title, table), (f"The weakest of {len(names):,} classes (all are in per_class)", worst)]
        sections = [(title, table), ("By class", listed)]
        if len(names) <= _MAX_LABELS_SHOWN:
            matrix = pd.DataFrame(self.confusion_matrix, index=names, columns=names).round(2)
            sections.append(("Confusion matrix (rows are true, columns predicted)", matrix))
        return sections

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{table.to_string()}" for title, table in self._sections())

    def _repr_html_(self) -> str:
        return "\n".join(f"<p>{escape(title)}</p>\n{table.to_html()}" for title, table in self._sections())
