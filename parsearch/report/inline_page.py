"""What ``report`` returns: the page, in a form that a notebook shows."""

import html
import os
from dataclasses import dataclass, field
from pathlib import PosixPath


@dataclass(frozen=True)
class Page:
    """A report that was not written to a file."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


class PagePath(PosixPath):
    """The path of a report. Paths that are derived from it have no ``page``."""

    page: Page | None = None

    def _repr_html_(self) -> str | None:
        return None if self.page is None else self.page._repr_html_()


def publish(text: str, path: str | os.PathLike[str] | None) -> Page | PagePath:
    if path is None:
        return Page(text)
    written = PagePath(path)
    written.write_text(text, encoding="utf-8")
    written.page = Page(text)
    return written
