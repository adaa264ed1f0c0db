"""``fit_ensemble`` on pipelines that do more than run their steps."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from parsearch import fit_ensemble

X, y = load_iris(return_X_y=True)
WEIGHTS = 1.0 + np.arange(150) % 5
FOREST = RandomForestClassifier(5, max_depth=2, random_state=0)


class EveryOtherRow(Pipeline):
    def fit(self, X, y):
        return super().fit(X[::2], y[::2])


def assert_fits_as_itself(pipeline, where, **params):
    fitted = fit_ensemble(pipeline, X, y, **where, **params)
    assert repr(fitted) == repr(pipeline) and not hasattr(pipeline, "classes_")
    assert np.array_equal(fitted.predict_proba(X), clone(pipeline).fit(X, y, **params).predict_proba(X))


def test_a_verbose_pipeline_prints_its_steps(where, capsys):
    pipeline = Pipeline([("scale", StandardScaler()), ("forest", FOREST)], verbose=True)
    assert_fits_as_itself(pipeline, where, forest__sample_weight=WEIGHTS)
    assert capsys.readouterr().out.count("(step 2 of 2) Processing forest") == 2


@pytest.mark.parametrize(
    "pipeline",
    [
        make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), FOREST, verbose=True)),
        EveryOtherRow([("scale", StandardScaler()), ("forest", FOREST)]),
    ],
)
def test_inner_pipelines_and_subclasses(pipeline):
    assert_fits_as_itself(pipeline, {"n_jobs": 1})


@pytest.mark.parametrize("options", [{"verbose": True}, {"transform_input": ["X_val"]}])
def test_routed_weights_reach_the_ensemble(options):
    with sklearn.config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scale, clone(FOREST).set_fit_request(sample_weight=True), **options)
        assert_fits_as_itself(pipeline, {"n_jobs": 1}, sample_weight=WEIGHTS)


def test_the_refusal_names_the_last_step():
    with pytest.raises(TypeError, match="not GradientBoostingClassifier"):
        fit_ensemble(make_pipeline(GradientBoostingClassifier(), verbose=True), X, y)
