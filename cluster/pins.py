"""Print this environment's versions of what an image must match, for ``--build-arg PACKAGES``."""

from importlib.metadata import version

SHARED = (
    "scikit-learn",
    "numpy",
    "scipy",
    "pandas",
    "pyarrow",
    "skrub",
    "dask",
    "distributed",
    "cloudpickle",
)

print(*(f"{name}=={version(name)}" for name in SHARED))
