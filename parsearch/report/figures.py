"""The look that all plots share, and their embedding in a page."""

import base64
import io
from typing import TYPE_CHECKING, Any

from parsearch.core.ignoring import ignore_warnings
from parsearch.report.text import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, RULE, ACCENT, FAULT = "#1c2430", "#5b6675", "#e3e7ed", "#1f5fbf", "#c0392b"
# After Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = (ACCENT, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31", "#7a5cc7", "#7f8894")

MANY_MARKS = 600
"""Above this, marks are drawn as one bitmap, so that a page's size does not grow with its search."""


def canvas(ax: "Axes | None", width: float = 4.8, height: float = 3.2) -> "tuple[Figure, Axes]":
    """Return the caller's axes, or new ones in a figure that pyplot does not hold on to."""
    from parsearch.report.inline_figure import InlineFigure

    if ax is None:
        ax = InlineFigure(figsize=(width, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color("#b9c1cc")
        ax.tick_params(which="both", color="#b9c1cc", labelcolor=MUTED, labelsize=9)
        ax.xaxis.label.set_color(MUTED)
        ax.yaxis.label.set_color(MUTED)
        ax.set_axisbelow(True)
    figure: Any = ax.figure
    return figure, ax


def label(value: object, limit: int = 28) -> str:
    """Shorten a user's text, and keep matplotlib from taking its dollar signs for mathematics."""
    text = visible(value)
    if len(text) > limit:  # Long names often differ only at one end.
        text = text[: limit // 2] + "…" + text[-((limit - 1) // 2) :]
    return text.replace("$", r"\$")


def as_image(figure: "Figure") -> str:
    """Return a figure as an SVG data address. Its text stays text, set in the reader's own fonts."""
    import matplotlib

    drawn = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "parsearch"}),
        ignore_warnings("Glyph .* missing|Matplotlib currently does not support"),
    ):
        figure.savefig(drawn, format="svg", dpi=170, transparent=True, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode("ascii")
