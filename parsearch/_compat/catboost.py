"""Keeps CatBoost's fits from writing to one folder at once. CatBoost is never imported here."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_FILE_PARAMETERS = {"allow_writing_files", "train_dir", "save_snapshot"}


@contextmanager
def without_catboost_files(estimator: Any) -> Iterator[None]:
    """No CatBoost model in the estimator writes to ``catboost_info``, unless its parameters ask for files."""
    kind = getattr(sys.modules.get("catboost"), "CatBoost", None)
    parts = [estimator, *estimator.get_params().values()] if kind else []
    models = [part for part in parts if kind and isinstance(part, kind)]
    models = [model for model in models if not _FILE_PARAMETERS & model._init_params.keys()]
    for model in models:
        model._init_params["allow_writing_files"], model._canonized_params = False, None
    try:
        yield
    finally:
        for model in models:
            model._init_params.pop("allow_writing_files", None)
            model._canonized_params = None
