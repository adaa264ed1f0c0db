"""What a fresh kernel shows, with no pyplot and no magic."""

import base64

import nbformat
from nbclient import NotebookClient

SETUP = """
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier
from parsearch import GridSearchCV, report
X, y = load_iris(return_X_y=True)
search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, n_jobs=1, progress=False).fit(X, y)
"""
CELLS = ["report.plot_progress(search)", "search.history_", "search.report()", "search.report('page.html')"]


def test_plots_the_history_and_the_report_show_inline(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in (SETUP, *CELLS)])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    (plot,), (history,), *pages = ([each.data for each in cell.outputs] for cell in notebook.cells[1:])
    assert base64.b64decode(plot["image/png"]).startswith(b"\x89PNG")
    assert "<th>test_score</th>" in history["text/html"]
    for (page,) in pages:
        assert page["text/html"].startswith("<iframe") and "&lt;h2&gt;Leaderboard" in page["text/html"]
    assert "<h2>Leaderboard" in (tmp_path / "page.html").read_text()
