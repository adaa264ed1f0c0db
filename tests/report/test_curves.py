"""The curves are scikit-learn's, of the winner's out-of-fold predictions."""

import numpy as np
import pytest
from sklearn import calibration, metrics
from sklearn.datasets import load_iris, make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

from parsearch import GridSearchCV
from parsearch.report import plot_calibration, plot_importances, plot_precision_recall, plot_roc

X, codes = make_classification(100, flip_y=0.2, random_state=0)
y = np.array(["_no", "$yes$"])[codes]


def searched(model, grid, data=(X, y), **options):
    return GridSearchCV(model, grid, cv=2, n_jobs=1, **options).fit(*data)


def points(figure):
    return figure.axes[0].lines[-1].get_xydata().T


@pytest.mark.parametrize(("pos_label", "column"), [(None, 1), ("$yes$", 0)])
def test_curves_match_scikit_learns(pos_label, column):
    search = searched(LogisticRegression(), {"C": [0.01, 1]}, pos_label=pos_label)
    scores = cross_val_predict(search.best_estimator_, X, y, cv=2, method="predict_proba")[:, column]
    pair = y == search.labels_[column], scores
    assert metrics.auc(*plot_roc(search, X, y).axes[0].lines[0].get_data()) == pytest.approx(
        metrics.roc_auc_score(*pair)
    )
    recall, precision = plot_precision_recall(search, X, y).axes[0].lines[0].get_data()
    assert np.array([precision, recall]) == pytest.approx(np.array(metrics.precision_recall_curve(*pair)[:2]))
    expected = calibration.calibration_curve(*pair, n_bins=5, strategy="quantile")
    assert points(plot_calibration(search, X, y)) == pytest.approx(np.array(expected[::-1]))


def test_what_a_curve_needs_is_named():
    search = searched(SVC(), {}, scoring="roc_auc")
    assert "AUC" in plot_roc(search).axes[0].get_legend().get_texts()[0].get_text()
    with pytest.raises(ValueError, match="needs predict_proba"):
        plot_calibration(search)
    with pytest.raises(ValueError, match="not one of the classes"):
        plot_roc(search, pos_label="maybe")
    with pytest.raises(ValueError, match="Pass X and y"):
        plot_roc(searched(SVC(), {}))
    with pytest.raises(ValueError, match="over a classifier"):
        plot_roc(searched(Ridge(), {}, (X, codes)), X, codes)
    with pytest.raises(ValueError, match="No parameter"):
        plot_importances(search)


def test_the_report_has_curves_importances_and_the_edge():
    grid = {"C": [1e-4, 1e-3, 1e-2], "fit_intercept": [True, False]}
    page = (
        searched(LogisticRegression(), grid, load_iris(return_X_y=True), scoring="neg_log_loss").report().html
    )
    for text in ("The calibration curve", "The importance of each", "<b>C</b>, 0.01, is at the high end"):
        assert text in page
