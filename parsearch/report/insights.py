"""The report's sections on which parameters mattered and on the winner's curves: see ``insights.html``."""

from typing import TYPE_CHECKING, Any

from parsearch.report.curve_plots import Curve, plot_curve, winner_scores
from parsearch.report.figures import ACCENT, MUTED, as_image, canvas, label
from parsearch.report.record import Record, from_search
from parsearch.results.importances import edges, importances
from parsearch.results.search_result import FittedSearch

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_BARS = 15
# With fewer for each parameter, a forest cannot tell their effects apart.
_MIN_CANDIDATES_PER_PARAMETER = 2


def plot_importances(search: FittedSearch | Record, ax: "Axes | None" = None) -> "Figure":
    """Plot the largest 15 of ``search.importances()`` as bars.

    Parameters
    ----------
    search : fitted search
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from parsearch import GridSearchCV
    >>> grid = {"C": [0.01, 1], "tol": [1e-3, 1e-4]}
    >>> search = GridSearchCV(SVC(), grid, n_jobs=1).fit(*load_iris(return_X_y=True))
    >>> [name.get_text() for name in plot_importances(search).axes[0].get_yticklabels()]
    ['C', 'tol']
    """
    shares = importances(from_search(search).result)
    if shares.empty:
        raise ValueError("No parameter took several values, so there are no importances to plot.")
    return _bars(shares, ax)


def _bars(shares: "pd.Series", ax: "Axes | None" = None) -> "Figure":
    shares = shares.head(_MAX_BARS)
    figure, ax = canvas(ax, 4.8, 0.8 + 0.28 * len(shares))
    bars = ax.barh(range(len(shares)), shares, height=0.65, color=ACCENT)
    ax.bar_label(bars, fmt="{:.0%}", padding=3, color=MUTED, fontsize=9)
    ax.set_yticks(range(len(shares)), [label(name, 32) for name in shares.index])
    ax.set(xlabel="importance", xticks=[], xlim=(0, 1.15 * shares.max()), ylim=(len(shares) - 0.5, -0.5))
    return figure


def insights(record: Record) -> dict[str, Any]:
    """Among several kinds of model, only the leader's counts, since each has parameters of its own."""
    result = record.result
    if result.leader is None:
        return {"edges": [], "importances": None, "curves": {}}
    best = record.entries[result.leader]
    among = [at for at, entry in enumerate(record.entries) if entry.model == best.model]

    def shown(name: str) -> str:
        """An entry leaves off the name of the model's step."""
        return name if name in best.params else name.partition("__")[2] or name

    # The forest needs scikit-learn, which a report on a journal would otherwise not load.
    names = {name for at in among for name in result.params[at]}
    shares = importances(result, among=among).rename(shown) if len(names) > 1 else ()
    telling = 1 < len(shares) <= len(among) / _MIN_CANDIDATES_PER_PARAMETER
    return {
        "model": best.model,
        "edges": [
            (shown(name), result.params[result.leader][name], side)
            for name, side in edges(result, among).items()
        ],
        "importances": as_image(_bars(shares)) if telling else None,
        "curves": _curves(record),
    }


def _curves(record: Record) -> dict[Curve, str]:
    """Only from what the search kept: a report fits nothing."""
    details = record.result.details
    if details is None:
        return {}
    try:
        found = winner_scores(record.result, None, only_probabilities=False)
    except ValueError:  # It is no classifier, or it kept only labels.
        return {}
    curves: list[Curve] = ["roc", "precision-recall", "calibration"]
    return {
        curve: as_image(plot_curve(curve, found, details.pos_label))
        for curve in curves[: 2 + found.are_probabilities]
    }
