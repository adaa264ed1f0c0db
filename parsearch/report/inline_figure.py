"""A figure that a notebook shows. Importing this loads matplotlib."""

import io

from matplotlib.figure import Figure


class InlineFigure(Figure):
    """A kernel learns to show a plain `Figure` only once pyplot has drawn something."""

    def _repr_png_(self) -> bytes:
        drawn = io.BytesIO()
        self.savefig(drawn, format="png")
        return drawn.getvalue()
