"""Lets LightGBM's and XGBoost's scikit-learn models predict before ``fit`` has returned."""

from typing import Any


def lightgbm_attributes(booster: Any) -> dict[str, Any]:
    """What makes a model in the middle of its fit predict with ``booster``."""
    return {"_Booster": booster, "_n_features": booster.num_feature(), "fitted_": True}


def xgboost_attributes(booster: Any) -> dict[str, Any]:
    return {"_Booster": booster}
