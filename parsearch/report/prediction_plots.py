"""Plots of predictions against the truth."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from parsearch.report.figures import ACCENT, INK, MANY_MARKS, RULE, canvas, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_COUNTED = 12
_MAX_NAMED = 100
_MAX_DOTS = 20_000


def plot_confusion_matrix(matrix: ArrayLike, labels: Sequence[Any], ax: "Axes | None" = None) -> "Figure":
    """Plot a confusion matrix, shading each cell by its share of the true class.

    Right predictions are blue and wrong ones orange. Up to 12 classes show their counts, and up to 100 their
    names.

    Parameters
    ----------
    matrix : array of shape (n_classes, n_classes)
        Counts, with a row for each true class and a column for each predicted one.
    labels : sequence
        The classes, in the order of the rows.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = plot_confusion_matrix([[40, 2], [5, 13]], ["ham", "spam"])
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['40', '2', '5', '13']
    """
    from matplotlib import colormaps

    counts = np.asarray(matrix)
    size = len(labels)
    if counts.shape != (size, size):
        raise ValueError(f"{size} labels need a {size} by {size} matrix, but its shape is {counts.shape}.")
    names = [label(name, 18 if size <= _MAX_COUNTED else 28) for name in labels]
    longest = max(map(len, names))
    side = float(np.clip(2.4 + 0.16 * size, 3.0, 9.4)) + 0.05 * longest
    upright = size * (longest + 1) <= 13 * side - longest
    figure, ax = canvas(ax, side, side - 0.06 * longest * upright)

    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    # The root keeps rare mistakes visible beside a strong diagonal.
    depth = np.where(np.eye(size), shares, np.sqrt(shares))
    right, wrong = colormaps["Blues"](0.1 + 0.7 * depth), colormaps["Oranges"](0.1 + 0.8 * depth)
    colours = np.where(np.eye(size, dtype=bool)[..., None], right, wrong)
    colours[counts == 0] = (0.965, 0.972, 0.98, 1)
    ax.imshow(colours, interpolation="nearest")
    if size <= _MAX_NAMED:
        font = 9 if size <= 40 else 7
        ax.set_yticks(range(size), names, fontsize=font)
        ax.set_xticks(range(size), names, fontsize=font, rotation=0 if upright else 90)
        for draw in (ax.hlines, ax.vlines):
            draw(np.arange(size - 1) + 0.5, -0.5, size - 0.5, color="white", linewidth=min(2, 30 / size))
    if size <= _MAX_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            shade = "white" if depth[row, column] > 0.7 else INK if count else "#aab2bd"
            font = 13 if size <= 4 else 9
            ax.text(column, row, f"{count:,.0f}", ha="center", va="center", color=shade, fontsize=font)
    ax.set(xlabel="predicted", ylabel="actual")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return figure


def plot_residuals(
    actual: ArrayLike, predicted: ArrayLike, ax: "Axes | None" = None, *, against_actual: bool = False
) -> "Figure":
    """Plot each row's error, actual minus predicted, against its prediction.

    Parameters
    ----------
    actual, predicted : arrays of shape (n_rows,)
        Beyond 20,000 rows, an evenly spaced sample is drawn.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.
    against_actual : bool, default=False
        Plot the actual values in place of the errors, with the diagonal of perfect predictions.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = plot_residuals([1.0, 2.0, 4.0], [1.5, 2.0, 3.0])
    >>> figure.axes[0].collections[0].get_offsets()[:, 1].tolist()
    [-0.5, 0.0, 1.0]
    """
    truth, guess = (np.ravel(np.asarray(values, dtype=float)) for values in (actual, predicted))
    if len(truth) != len(guess):
        raise ValueError(f"There are {len(truth)} actual values but {len(guess)} predictions.")
    step = len(truth) // _MAX_DOTS + 1
    truth, guess = truth[::step], guess[::step]
    many = len(truth) > MANY_MARKS
    figure, ax = canvas(ax)
    dots: dict[str, Any] = {"s": 7 if many else 18, "alpha": 0.25 if many else 0.6, "rasterized": many}
    ax.scatter(guess, truth if against_actual else truth - guess, color=ACCENT, linewidths=0, **dots)
    middle = float(np.mean(guess))
    ax.axline((middle, middle * against_actual), slope=int(against_actual), color=INK, linewidth=1)
    ax.set(xlabel="predicted", ylabel="actual" if against_actual else "actual minus predicted")
    ax.grid(color=RULE)
    ax.locator_params(nbins=6)
    return figure
