import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import classification_report, confusion_matrix
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from parsearch import GridSearchCV, HalvingGridSearchCV, one_standard_error
from parsearch.report import plot_confusion_matrix, plot_parameter, plot_progress, plot_timeline
from parsearch.report.page import render
from parsearch.report.record import from_search
from parsearch.results.search_result import result_of
from tests.report.records import invented

X, y = load_iris(return_X_y=True)


def words(page):
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


@pytest.fixture(scope="module")
def search():
    grid = [
        {"model": [DecisionTreeClassifier(random_state=0)], "model__max_depth": [1, 2, None]},
        {"model": [LogisticRegression(max_iter=500)], "model__C": [0.01, 1, -1]},
    ]
    metrics = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}
    with pytest.warns(Warning):
        return GridSearchCV(Pipeline([("model", LogisticRegression())]), grid, n_jobs=1, **metrics).fit(X, y)


def test_the_leaderboard_agrees_with_cv_results(search):
    board = from_search(search).leaderboard
    assert board.index[0] == search.best_index_
    assert board["status"].tolist() == ["complete"] * 5 + ["failed"]
    np.testing.assert_allclose(board.sort_index()["mean"], search.cv_results_["mean_test_f1_macro"])
    np.testing.assert_allclose(board.sort_index()["error"], search.cv_results_["std_test_f1_macro"] / 2)


def test_a_search_reports_its_classes_and_its_failures(search, tmp_path):
    page = words(search.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    predicted = cross_val_predict(search.best_estimator_, X, y)
    assert (from_search(search).predictions.matrix == confusion_matrix(y, predicted)).all()
    expected = classification_report(y, predicted, output_dict=True)["1"]
    assert "1 {precision:.3f} {recall:.3f} {f1-score:.3f} 50".format(**expected) in page
    assert "5 fits of 1 candidate, such as LogisticRegression" in page
    assert "has not finished" not in page


def test_a_regression_search_reports_its_residuals(tmp_path):
    search = GridSearchCV(Ridge(), {"alpha": [0.1]}, n_jobs=1).fit(*load_diabetes(return_X_y=True))
    page = search.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Residuals against predicted" in page
    assert f"Cross-validation r2 {search.best_score_:.4f}" in words(page)


def test_an_interrupted_search_has_a_report(tmp_path):
    def interrupt(result):
        raise KeyboardInterrupt

    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, n_jobs=1, on_result=interrupt)
    with pytest.raises(ValueError, match="has no results"):
        search.report(tmp_path / "report.html")
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    page = search.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "has not finished" in page
    assert ">winner<" not in page


@pytest.mark.parametrize(
    ("rows", "text"), [(slice(0), "No fit has finished"), (slice(12, 15), "No candidate has a")]
)
def test_a_search_with_no_score_has_a_report(rows, text):
    record = invented(edit=lambda outcomes: outcomes[rows])
    assert text in render(replace(record, finished=False, predictions=None))


def test_a_candidate_that_lacks_folds_never_leads():
    record = invented(edit=lambda outcomes: [replace(outcomes[0], scores={"score": 1.0}), *outcomes[3:]])
    assert record.leaderboard["status"].tolist()[-2:] == ["partial", "failed"]


def test_the_progress_line_ends_at_the_best_score_and_the_whole_cost(search):
    cost, best = plot_progress(search).axes[0].lines[0].get_data()
    assert best[-1] == pytest.approx(search.best_score_)
    assert cost[-1] == pytest.approx(search.history_.to_frame()["cpu_seconds"].sum())
    assert (np.diff(best) >= 0).all()


def test_a_parameter_is_plotted_on_the_callers_axes(search):
    ax = Figure().add_subplot()
    assert plot_parameter(search, "max_depth", ax=ax) is ax.figure
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "None"]
    values, scores = plot_parameter(search, "model__C").axes[0].lines[0].get_data()
    assert list(values) == [0.01, 1]
    np.testing.assert_allclose(scores, search.cv_results_["mean_test_f1_macro"][3:5])
    with pytest.raises(ValueError, match="max_depth"):
        plot_parameter(search, "depth")


def test_the_timeline_cuts_out_the_pause_before_a_resume():
    def resumed_a_day_later(outcomes):
        later = [
            replace(each, started=each.started + 86_400, finished=each.finished + 86_400) for each in outcomes
        ]
        return outcomes[:12] + later[12:]

    ax = plot_timeline(invented(8, edit=resumed_a_day_later)).axes[0]
    assert (len(ax.collections[0].get_paths()), len(ax.lines)) == (24, 1)
    assert ax.get_xlim()[1] == pytest.approx(5.8)


def test_a_matrix_must_match_its_labels():
    with pytest.raises(ValueError, match="3 by 3"):
        plot_confusion_matrix(np.eye(2), "abc")


def test_halvings_earlier_rounds_do_not_compete_with_its_last(tmp_path):
    tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": range(1, 10)}
    search = HalvingGridSearchCV(tree, grid, random_state=4, n_jobs=1).fit(X, y)
    assert (
        result_of(search).cv_results()["mean_test_score"].max() > search.best_score_
    )  # By luck, on a few rows.
    board = from_search(search).leaderboard
    assert board["round"].is_monotonic_decreasing
    assert (board["status"] == "complete").sum() == search.n_candidates_[-1]
    assert plot_progress(search).axes[0].lines[0].get_ydata()[-1] == pytest.approx(search.best_score_)
    assert "round 1" in words(search.report(tmp_path / "report.html").read_text(encoding="utf-8"))


def test_the_metric_is_the_one_that_chose_the_winner():
    options = {"scoring": ["accuracy", "f1_macro"], "refit": one_standard_error(metric="f1_macro")}
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, n_jobs=1, **options).fit(X, y)
    assert from_search(search).metric == "f1_macro"


def test_no_candidate_is_plotted_before_the_fit_that_answered_it():
    def second_answers_first(outcomes):
        return [
            replace(each, cpu_seconds=1.0 * each.candidate, scores={"score": 1.0 - each.candidate})
            for each in reversed(outcomes)
        ]

    cost, best = plot_progress(invented(2, edit=second_answers_first)).axes[0].lines[0].get_data()
    assert min(cost) == 3 and best[-1] == 1


def test_doubts_about_the_table_come_before_the_leaderboard():
    page = render(replace(invented(), notes=["Read the dates.", "Check the table: it repeats."]))
    assert page.index("it repeats") < page.index('id="leaderboard"') < page.index("Read the dates")


def test_a_models_own_score_is_called_r2_only_if_it_is():
    assert (
        from_search(GridSearchCV(PoissonRegressor(), {}, n_jobs=1).fit(X[:, 1:], X[:, 0])).metric == "score"
    )
