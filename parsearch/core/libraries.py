"""Where installed libraries are. Code from anywhere else is the user's own, and may change at any time."""

import dis
import os

#: Libraries wherever they are, even in an editable install. They are known by version alone.
CORE_LIBRARIES = ("parsearch", "sklearn", "numpy", "scipy", "pandas", "joblib")
_STANDARD_LIBRARY = os.path.dirname(dis.__file__) + os.sep


def in_site_packages(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def is_installed(path: str) -> bool:
    """Whether a file or folder belongs to Python itself or to an installed package."""
    return path.startswith(_STANDARD_LIBRARY) or in_site_packages(path)
