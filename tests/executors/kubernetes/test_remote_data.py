"""Data that does not start on the caller: files that the workers read, and Dask collections."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.comm.tcp import TCP
from sklearn import model_selection
from sklearn.linear_model import Ridge

import parsearch
from parsearch import read_on_workers
from tests.executors.kubernetes.searches import X, assert_local_scores, slow_search, workers_used, y

TABLE = X.assign(kind=y)


@pytest.fixture
def path(tmp_path):
    TABLE.to_parquet(tmp_path / "wine.parquet")
    return tmp_path / "wine.parquet"


def test_a_search_on_a_file_gives_the_local_scores(path, where):
    data, target = read_on_workers(path, "kind", client=where.get("client"))
    assert data.shape == X.shape
    assert len(pickle.dumps(data)) < 1000
    assert_local_scores(slow_search(0, 3, **where).fit(data, target))


def test_the_caller_never_reads_the_file(path, client):
    caller = os.getpid()

    def reader(source):
        assert os.getpid() != caller
        return pd.read_parquet(source)

    data, target = read_on_workers(path, "kind", reader=reader, client=client.scheduler.address)
    assert_local_scores(slow_search(0, 3, client=client).fit(data, target))
    ours = parsearch.cross_val_predict(Ridge(), data, target, client=client)
    np.testing.assert_allclose(ours, model_selection.cross_val_predict(Ridge(), X, y))
    ours = parsearch.cross_val_score(Ridge(), data, target, client=client)
    np.testing.assert_allclose(ours, model_selection.cross_val_score(Ridge(), X, y))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("wine.v2.CSV.gz", lambda path: TABLE.to_csv(path, index=False)),
        ("wine.tsv", lambda path: TABLE.to_csv(path, index=False, sep="\t")),
        ("wine.feather", TABLE.to_feather),
        ("folder.parquet", lambda path: dd.from_pandas(TABLE, npartitions=3).to_parquet(path)),
    ],
)
def test_formats(tmp_path, name, write):
    write(tmp_path / name)
    data, target = read_on_workers((tmp_path / name).as_uri(), "kind")
    np.testing.assert_allclose(data.load(), X)
    np.testing.assert_array_equal(target, y)


def test_a_file_that_changed_is_refused(path, client):
    data, target = read_on_workers(path, "kind", client=client)
    TABLE[::-1].to_parquet(path)
    assert read_on_workers(path, "kind")[0].fingerprint != data.fingerprint
    with pytest.raises(ValueError, match="has changed since"):
        slow_search(0, 2, client=client).fit(data, target)


def test_mistakes_name_their_cause(path, client):
    with pytest.raises(FileNotFoundError, match="Every worker must be able to read"):
        read_on_workers(path.with_name("absent.csv"), client=client)
    with pytest.raises(ValueError, match=r"no column 'knid'.*'kind'"):
        read_on_workers(path, "knid", client=client)
    with pytest.raises(ValueError, match="Pass reader="):
        read_on_workers("wine.json")
    data, target = read_on_workers(path, "kind")
    with pytest.raises(TypeError, match=r"X\.load\(\)"):
        Ridge().fit(data, target)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        slow_search(0, 2, client=client).fit(data, target[:-1])


def test_dask_frames_give_the_local_scores(where):
    table = dd.from_pandas(TABLE, npartitions=4)
    assert_local_scores(slow_search(0, 3, **where).fit(table.drop(columns="kind"), table["kind"]))


def test_persisted_arrays_and_weights(client):
    weights = np.linspace(0.1, 2, len(y))
    lazy = [client.persist(da.from_array(np.asarray(part), chunks=50)) for part in (X, y, weights)]
    ours = parsearch.cross_val_score(Ridge(), *lazy[:2], params={"sample_weight": lazy[2]}, client=client)
    theirs = model_selection.cross_val_score(Ridge(), X, y, params={"sample_weight": weights})
    np.testing.assert_allclose(ours, theirs)


def test_a_collection_is_computed_once_and_on_the_cluster(client, tmp_path):
    def make(table=TABLE):
        with (tmp_path / "makers").open("a") as makers:
            print(os.getpid(), file=makers)
        return table

    table = dd.from_delayed([dask.delayed(make)()], meta=TABLE.head(0))
    search = slow_search(0, 3, client=client.scheduler.address).fit(table.drop(columns="kind"), table["kind"])
    assert_local_scores(search)
    (maker,) = (tmp_path / "makers").read_text().split()
    assert int(maker) in client.run(os.getpid).values()


def test_a_collection_survives_the_loss_of_every_worker():
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        doomed = list(client.run(os.getpid).values())

        def kill_once(result):
            while doomed:
                os.kill(doomed.pop(), 9)

        search = slow_search(0.1, 3, client=client, on_result=kill_once)
        assert_local_scores(search.fit(dd.from_pandas(X, npartitions=2), y))


def test_the_data_leaves_the_caller_once(client, monkeypatch):
    sent, write = [], TCP.write

    async def counting(comm, *arguments, **keywords):
        size = await write(comm, *arguments, **keywords)
        # The scheduler of this cluster runs in the same process, and its connections have other names.
        if "Client" in (comm.name or "") or comm in client.rpc._created:
            sent.append(size)
        return size

    monkeypatch.setattr(TCP, "write", counting)
    data = np.random.default_rng(0).random((20_000, 50))
    search = parsearch.GridSearchCV(Ridge(), {"alpha": [1, 2, 3]}, client=client, share=False)
    search.fit(data, data[:, 0].copy())
    assert len(workers_used(search)) == 2
    assert data.nbytes < sum(sent) < 1.2 * data.nbytes


@pytest.mark.parametrize("kind", ["file", "collection"])
def test_a_journal_knows_remote_data_by_its_content(path, tmp_path, client, kind):
    def fit():
        if kind == "file":
            data, target = read_on_workers(path, "kind", client=client)
        else:
            data, target = dd.read_parquet(path).drop(columns="kind"), y
        search = parsearch.GridSearchCV(
            Ridge(), {"alpha": [1, 2]}, client=client, journal=tmp_path / "journal"
        )
        return search.fit(data, target).work_.resumed

    assert (fit(), fit()) == (0, 10)
    TABLE.assign(ash=1.0).to_parquet(path)
    assert fit() == 0
