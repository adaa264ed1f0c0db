"""imbalanced-learn's pipeline. This module is imported only when one turns up."""

from imblearn.pipeline import Pipeline

from parsearch.sharing.wrapper import InsideWrapper

RULES = {Pipeline: (InsideWrapper("steps"),)}
