import signal
import subprocess
import sys
from functools import partial

from click.testing import CliRunner
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from parsearch import GridSearchCV
from parsearch.cli import main


def search(journal, depths):
    scoring = {"accuracy": "accuracy", "small": lambda model, X, y: -model.max_depth}
    model = DecisionTreeClassifier(random_state=0)
    options = {"scoring": scoring, "refit": False, "journal": journal, "n_jobs": 1}
    GridSearchCV(model, {"max_depth": depths}, **options).fit(*load_iris(return_X_y=True))


def test_it_follows_a_journal_that_another_process_writes_until_ctrl_c(tmp_path):
    search(journal := tmp_path / "search.db", [1])
    command = [sys.executable, "-m", "parsearch", "watch", journal]
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=interruptible) as watcher:
        try:
            assert any("max_depth=1" in line for line in watcher.stdout)
            search(journal, [1, 2])
            assert any(line.split()[:3] == ["1", "0.9333", "5/5"] for line in watcher.stdout)
        finally:
            watcher.send_signal(signal.SIGINT)
            watcher.stdout.read()  # It may still be printing, so the pipe must stay open.
    assert watcher.returncode == 0


def test_options_and_bad_input(tmp_path):
    search(journal := tmp_path / "search.db", [1, 2])
    (tmp_path / "other").write_text("a,b\n" * 100)

    def watch(path, *options):
        return CliRunner().invoke(main, ["watch", str(path), "--once", *options])

    shown = watch(journal, "--metric", "small", "--top", "1").output
    assert "max_depth=1" in shown and "max_depth=2" not in shown
    for done, cause in [
        (watch(journal, "--metric", "f1"), "--metric must be one of"),
        (watch(tmp_path / "missing"), "There is no journal"),
        (watch(tmp_path), "is not a folder that"),
        (watch(tmp_path / "other"), "journal"),
    ]:
        assert done.exit_code and cause in done.output
