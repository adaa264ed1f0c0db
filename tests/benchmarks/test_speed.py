"""The speed benchmark is fair: it catches wrong answers, and stops only peers that have lost."""

import pytest

from benchmarks.common.agreement import disagreement
from benchmarks.common.harness import ResultLog, RunFailed, run_fresh
from benchmarks.speed.run import Runs, report


def answer(scores=(0.5, 0.75, 0.75), best_index=1, refit_score=0.9):
    return {
        "scores": {"score": [list(scores)] * 5},
        "deciding_metric": "score",
        "best_index": best_index,
        "refit_score": refit_score,
    }


def store(runs, library, seconds, **fields):
    defaults = {"revision": None, "stopped": False, "answer": answer()}
    runs.log.append(**runs.key, library=library, seconds=seconds, **defaults | fields)


@pytest.fixture
def runs(tmp_path):
    return Runs("forest", ResultLog("speed", tmp_path))


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (answer((0.5 + 1e-8, 0.75, 0.75)), "differs by 1e-08"),
        (answer((float("nan"), 0.75, 0.75)), "differs by nan"),
        (answer((0.5, 0.75)), "each candidate"),
        (answer(best_index=0), "candidate 0 won"),
        (answer(best_index=2), "candidate 2 won"),
        (answer(refit_score=0.8), "refitted"),
    ],
)
def test_a_wrong_answer_is_named(wrong, complaint):
    assert complaint in disagreement(wrong, answer(), "rounding")


def test_noise_may_scatter_but_not_lean():
    assert disagreement(answer((0.51, 0.74, 0.75), best_index=2), answer(), "noise") is None
    assert "on average" in disagreement(answer((0.49, 0.74, 0.74)), answer(), "noise")


def test_only_a_peer_that_trails_is_stopped(runs):
    store(runs, "dask-ml-threads", 15)
    assert runs.limit("sklearn") > 100, "its scores are the reference"
    store(runs, "sklearn", 20)
    assert runs.limit("sklearn") == runs.limit("dask-ml-cluster") == 15
    assert min(map(runs.limit, ["dask-ml-threads", "parsearch", "sklearn-serial"])) > 100


def test_the_report_compares_the_latest_revision_with_the_fastest_peer(runs, tmp_path):
    store(runs, "sklearn", 20)
    store(runs, "sklearn-serial", 12)
    store(runs, "dask-ml-cluster", 18, stopped=True)
    store(runs, "parsearch", 50, revision="old")
    for seconds in (4, 5, 9):
        store(runs, "parsearch", seconds, revision="new", cpu_seconds=6)
    text = report([Runs("forest", ResultLog("speed", tmp_path))])
    assert all(cell in text for cell in ("4.00x |", "> 18.0 s", "agree"))

    store(runs, "parsearch", 1, revision="new", answer=answer(best_index=0))
    assert "DIFFER" in report([runs])


def test_a_fresh_process_returns_its_result_or_its_error():
    assert run_fresh("builtins:dict", rows=[1, 2]) == {"rows": [1, 2]}
    with pytest.raises(RunFailed, match="JSONDecodeError"):
        run_fresh("json:loads", s="{")
