"""scikit-learn's bundled data sets as tables, for trying the command without a file."""

from sklearn import datasets

from parsearch.tables.errors import unknown
from parsearch.tables.reading import Table, from_frame

EXAMPLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def load_example(name: str) -> Table:
    """Return a bundled set. Its column ``target`` holds the names of the classes, where they have names."""
    if name not in EXAMPLES:
        raise unknown("example", name, EXAMPLES)
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = bunch.frame
    if "target_names" in bunch:
        frame["target"] = bunch.target_names[bunch.target]
    return from_frame(frame, "bundled with scikit-learn")
