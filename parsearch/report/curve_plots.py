"""ROC, precision-recall and calibration curves of a search's winner, drawn by scikit-learn's displays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from parsearch.core.records import Array
from parsearch.report.figures import PALETTE, RULE, canvas, label
from parsearch.results.search_result import FittedSearch, SearchResult, result_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from parsearch.results.out_of_fold import FitInputs

Curve = Literal["roc", "precision-recall", "calibration"]

_MAX_BINS = 10
_ROWS_PER_BIN = 20


@dataclass(frozen=True)
class ClassScores:
    """A classifier's confidence in each class, on rows that it was not trained on."""

    labels: Array
    actual: Array
    #: A column for each of ``labels``.
    scores: Array
    are_probabilities: bool
    weights: Array | None = None


def winner_scores(result: SearchResult, inputs: "FitInputs | None", only_probabilities: bool) -> ClassScores:
    """Probabilities, or else decision values. Without ``inputs``, whichever the search kept."""
    from parsearch.core.specs import configure
    from parsearch.results.out_of_fold import NotKeptError, Predictions

    details, winner = result.require_details(), result.leader
    labels = details.predictions.labels
    if winner is None or labels is None:
        raise ValueError("This plot needs a search over a classifier, with a candidate that has all folds.")
    model = configure(details.estimator, result.params[winner])
    wanted = ["predict_proba"] + ["decision_function"] * (not only_probabilities)
    methods = [method for method in wanted if hasattr(model, method)]
    if not methods:
        raise ValueError(f"This plot needs {' or '.join(wanted)}, which the winner does not have.")
    tested = Predictions(result, result.rounds[winner], inputs)
    for method in methods:
        try:
            ((_, _, scores),) = tested.of([winner], [method], labels)
        except NotKeptError:
            continue
        probabilities = method == "predict_proba"
        if scores.ndim == 1:
            scores = np.column_stack([probabilities - scores, scores])
        return ClassScores(labels, tested.actual, scores, probabilities, tested.weights)
    raise NotKeptError


def plot_curve(
    curve: Curve, found: ClassScores, pos_label: object = None, ax: "Axes | None" = None
) -> "Figure":
    """The positive class against the rest. With several classes and none named, each of the commonest."""
    from sklearn.calibration import CalibrationDisplay
    from sklearn.metrics import PrecisionRecallDisplay, RocCurveDisplay

    labels = found.labels.tolist()
    if pos_label is not None and pos_label not in labels:
        raise ValueError(f"pos_label={pos_label!r} is not one of the classes, which are {labels}.")
    if pos_label is not None or len(labels) == 2:
        shown = [1 if pos_label is None else labels.index(pos_label)]
    else:
        counts = np.array([np.count_nonzero(found.actual == each) for each in labels])
        shown = sorted(at for at in np.argsort(-counts, kind="stable")[: len(PALETTE)] if counts[at])
    figure, ax = canvas(ax, 3.8, 3.6)
    for at, colour in zip(shown, PALETTE, strict=False):
        pair = found.actual == labels[at], found.scores[:, at]
        # matplotlib leaves out of a legend any name that starts with an underscore.
        options: dict[str, Any] = {"name": " " + label(labels[at], 18), "ax": ax}
        if curve == "calibration":
            bins = int(np.clip(len(found.actual) // _ROWS_PER_BIN, 3, _MAX_BINS))
            display = CalibrationDisplay.from_predictions(*pair, n_bins=bins, strategy="quantile", **options)
        else:
            kind = RocCurveDisplay if curve == "roc" else PrecisionRecallDisplay
            chance = len(shown) == 1
            display = kind.from_predictions(
                *pair, sample_weight=found.weights, plot_chance_level=chance, **options
            )
        display.line_.set(color=colour, markersize=4)
    names = {
        "roc": ("false positive rate", "true positive rate"),
        "precision-recall": ("recall", "precision"),
        "calibration": ("predicted probability", "share that is positive"),
    }
    ax.set(xlabel=names[curve][0], ylabel=names[curve][1], xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect=1)
    ax.grid(color=RULE)
    ax.legend(fontsize=8, framealpha=0.7, loc="lower left" if curve == "precision-recall" else "lower right")
    return figure


def _plot_winner(
    curve: Curve, search: Any, X: Any, y: Any, params: Mapping[str, Any], pos_label: object, ax: "Axes | None"
) -> "Figure":
    result = result_of(search)
    found = winner_scores(result, search._fit_inputs(X, y, params), curve == "calibration")
    return plot_curve(
        curve, found, result.require_details().pos_label if pos_label is None else pos_label, ax
    )


def plot_roc(
    search: FittedSearch,
    X: Any = None,
    y: Any = None,
    *,
    pos_label: object = None,
    ax: "Axes | None" = None,
    **params: Any,
) -> "Figure":
    """Plot the ROC curve of the winner's out-of-fold predictions, pooled over the folds.

    Parameters
    ----------
    search : fitted search over a classifier
    X, y, **params
        As given to ``fit``. They are needed unless the search kept probabilities or decision values.
    pos_label : label, optional
        By default the search's own, or the second of two classes, or else each of the eight commonest.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from parsearch import GridSearchCV
    >>> X, y = load_iris(return_X_y=True)
    >>> len(plot_roc(GridSearchCV(GaussianNB(), {}, n_jobs=1).fit(X, y), X, y).axes[0].lines)
    3
    """
    return _plot_winner("roc", search, X, y, params, pos_label, ax)


def plot_precision_recall(
    search: FittedSearch,
    X: Any = None,
    y: Any = None,
    *,
    pos_label: object = None,
    ax: "Axes | None" = None,
    **params: Any,
) -> "Figure":
    """Plot precision against recall for the winner's out-of-fold predictions.

    Parameters
    ----------
    search, X, y, pos_label, ax, **params
        As for :func:`plot_roc`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot_winner("precision-recall", search, X, y, params, pos_label, ax)


def plot_calibration(
    search: FittedSearch,
    X: Any = None,
    y: Any = None,
    *,
    pos_label: object = None,
    ax: "Axes | None" = None,
    **params: Any,
) -> "Figure":
    """Plot how often a class occurs against the winner's out-of-fold probability for it.

    Each of up to ten dots stands for equally many rows. Sample weights are not used.

    Parameters
    ----------
    search, X, y, pos_label, ax, **params
        As for :func:`plot_roc`. The winner must have ``predict_proba``.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot_winner("calibration", search, X, y, params, pos_label, ax)
