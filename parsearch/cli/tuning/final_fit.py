"""Fit the winner through the engine, so that a crash or a hang is an error like any other."""

from collections.abc import Mapping
from typing import Any

from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline

from parsearch.automl.calibration import N_FOLDS, calibrated
from parsearch.automl.splitting import Rows
from parsearch.cli.tuning.own_models import needs_numbered_classes
from parsearch.cli.tuning.searching import Plan
from parsearch.planning.job import Job
from parsearch.runtime.refit import refit
from parsearch.runtime.settings import Settings


def fit_winner(plan: Plan, params: Mapping[str, Any], rows: Rows) -> Pipeline:
    """Fit on this machine. A classifier that has only ``decision_function`` learns probabilities too."""
    problem, pipeline = plan.problem, plan.pipeline(params)
    if needs_numbered_classes(pipeline[-1]):
        # A vote of one numbers the classes and names them again, and loads where parsearch is not installed.
        pipeline.set_params(model=VotingClassifier([("model", pipeline[-1])], voting="soft"))
    chosen = pipeline[-1]
    pipeline.set_params(model=calibrated(chosen, problem, rows))
    # Rows are numbered afresh, because scikit-learn's calibration reads y[0].
    X, y = (part.reset_index(drop=True) for part in problem.rows(rows))
    weights = {} if problem.weights is None else {"model__sample_weight": problem.weights_of(rows)}
    job = Job(pipeline, X, y, fit_params=weights, error_score="raise", seed=problem.seed)
    settings = Settings(n_jobs=plan.settings.jobs, fit_timeout=plan.settings.fit_timeout, progress=False)
    (outcome,) = refit(job, settings, [{}])
    model: Pipeline = outcome.model
    if pipeline[-1] is not chosen:
        # The folds name these rows, and the saved model may be fitted again on others.
        model.set_params(model__cv=N_FOLDS)
    return model
