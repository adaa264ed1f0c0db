"""The manual's notebook runs in a real kernel, and shows what it says it does."""

from pathlib import Path

import joblib
import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

NOTEBOOK = Path(__file__).parents[1] / "docs" / "tune-a-booster.ipynb"
CHECKS = """
assert search.work_.resumed >= 10 and search.cv_results_["proposal"][-1] == 19
assert search.best_params_["learning_rate"] > 0.01 and search.best_score_ > first_score
"""


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    config = Config({"KernelManager": {"transport": "ipc", "ip": str(tmp_path / "kernel")}})
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}, config=config).execute()
    shown = {cell.source.splitlines()[-1].partition("(")[0]: cell.outputs[-1].data for cell in code[1:]}
    assert shown["search.importances"]["text/plain"].splitlines()[1].startswith("learning_rate")
    assert any(kind.startswith("image/") for kind in shown["plot_parameter"])
    assert joblib.load(tmp_path / "model.joblib").learning_rate > 0.01
