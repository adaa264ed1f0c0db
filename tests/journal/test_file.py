"""A journal that cannot be used gives a clear error, and is left as it was."""

import json
import resource
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import ensemble, linear_model, naive_bayes, svm

from parsearch import GridSearchCV, JournalError, read_journal
from parsearch.journal.database import JournalFile
from parsearch.journal.values import Unstorable, decode, encode
from tests.journal.test_resuming import TREE, Failing, X, grid, y
from tests.search.parity.compare import assert_same_results


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(statement)


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (rewrite(lambda data: b"a,b\n1,2\n"), "not a parsearch journal"),
        (rewrite(lambda data: b"\n"), "not a parsearch journal"),
        (rewrite(lambda data: data[: len(data) // 2]), "damaged"),
        (rewrite(lambda data: data[:4096] + bytes(len(data) - 4096)), "damaged"),
        (rewrite(lambda data: data.replace(b'"score":0.66', b'"score":0.99', 1)), "checksum"),
        (rewrite(lambda data: data.replace(b'"score":0.66', b'"score":\xff\xff\xff\xff', 1)), "damaged"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not a parsearch journal"),
        (lambda path: execute(path, "PRAGMA user_version = 2"), "format version 2"),
    ],
)
def test_a_bad_file_is_named_and_untouched(tmp_path, harm, message):
    journal = tmp_path / "journal"
    grid(journal)
    harm(journal)
    before = journal.read_bytes()
    for use in (grid, read_journal):
        with pytest.raises(JournalError, match=message):
            use(journal)
    assert journal.read_bytes() == before


def test_a_folder_or_a_missing_file(tmp_path):
    with pytest.raises(JournalError, match="Check that it is a file"):
        grid(tmp_path)
    with pytest.raises(FileNotFoundError, match="no journal"):
        read_journal(tmp_path / "missing")
    (tmp_path / "empty").touch()
    assert read_journal(tmp_path / "empty").empty
    assert grid(tmp_path / "empty").work_.run


def test_a_full_disk_destroys_nothing(tmp_path):
    """The system refuses to let any file grow, part of the way through."""
    journal, wide = tmp_path / "journal", {"min_samples_leaf": range(1, 40)}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(result):
        resource.setrlimit(resource.RLIMIT_FSIZE, (Path(f"{journal}-wal").stat().st_size + 100, limits[1]))

    search = GridSearchCV(TREE, wide, cv=3, n_jobs=1, share=False, journal=journal, on_result=fill)
    try:
        with pytest.raises(JournalError, match="disk is not full"):
            search.fit(X, y)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    resumed = grid(journal, param_grid=wide)
    assert 0 < resumed.work_.resumed < len(search.history_)
    assert_same_results(resumed, grid(None, param_grid=wide))


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(3),
        ensemble.BaggingClassifier(svm.SVC(), 2),
        linear_model.LogisticRegression(max_iter=500, random_state=np.random.RandomState(0)),
        naive_bayes.MultinomialNB(),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_fitted_models_are_stored_without_pickles(model, form):
    model.fit(form(X), np.array(["a", "b", "c"], dtype=object)[y])
    copy = decode(json.loads(json.dumps(encode(model))))
    assert_array_equal(copy.predict_proba(form(X)), model.predict_proba(form(X)))
    assert_array_equal(copy.predict(form(X)), model.predict(form(X)), strict=True)


def test_only_scikit_learns_classes_are_stored_or_built():
    for value in (Failing(), print, [{"a": object()}]):
        with pytest.raises(Unstorable):
            encode(value)
    for path in ("collections:Counter", "sklearn.model_selection:KFold"):
        with pytest.raises(Unstorable):
            decode(["estimator", path, ["dict"]])


def mount_as_nfs(monkeypatch, folder, options):
    """Only the table of mounts is made up. The files and their locks are real, and local."""
    mounts = [("/", "ext4", "rw"), (str(folder), "autofs", "rw"), (str(folder), "nfs4", options)]
    table = [SimpleNamespace(mountpoint=place, fstype=kind, opts=opts) for place, kind, opts in mounts]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: table)


def test_on_a_network_volume_a_journal_shares_no_memory_and_has_one_writer(tmp_path, monkeypatch):
    journal = tmp_path / "journal"
    first = grid(journal)
    mount_as_nfs(monkeypatch, tmp_path, "rw,local_lock=none")
    with closing(JournalFile(journal, "one machine")):
        assert len(read_journal(journal)) == len(first.history_)
        assert sorted(path.name for path in tmp_path.iterdir()) == ["journal", "journal-lock"]
        with pytest.raises(JournalError, match="one machine"):
            grid(journal)
    assert grid(journal).work_.resumed == len(first.history_)
    assert grid(tmp_path / "new").work_.resumed == 0 < grid(tmp_path / "new").work_.resumed


def test_a_network_volume_whose_locks_are_local_is_refused(tmp_path, monkeypatch):
    mount_as_nfs(monkeypatch, tmp_path, "rw,nolock")
    with pytest.raises(JournalError, match=r"nfs4.*nolock"):
        grid(tmp_path / "journal")
    assert not list(tmp_path.iterdir())
