import io
import json
from dataclasses import asdict
from math import inf, isnan, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from parsearch.cli.output import to_json
from parsearch.report.cost import Leader, Run, SearchComparison, confidence, spread, trimming


def run(search, seed, *steps):
    leaders = [Leader(at, 2 * at, 10 * at, {"at": at}, score, score - 0.1) for at, score in steps]
    return Run(search, seed, 10.0, 20.0, 100, leaders)


RUNS = [
    run("steady", 0, (1, 0.5), (4, 0.995)),
    run("steady", 1, (2, 0.6), (6, 1.0)),
    run("steady", 2, (3, 0.9)),
    *(run("$lucky_{$", seed, (1, 0.999), (2, 0.7), (8, 0.991)) for seed in range(3)),
]


def test_the_table_has_medians_intervals_and_arrival_times():
    table = SearchComparison(RUNS).table()
    steady = table.loc["steady"]
    assert steady[["cv_score_low", "cv_score", "cv_score_high"]].tolist() == [0.9, 0.995, 1.0]
    assert steady.held_out_score == pytest.approx(0.895)
    assert steady.filter(like="to_target").tolist() == [6, 4, inf]
    assert steady.reached == 2
    assert table.seconds_to_target["$lucky_{$"] == 8  # Its first leader was within reach, and was dropped.
    assert "6.0 s (4.0 s to never)" in repr(SearchComparison(RUNS))


def test_a_curve_counts_seeds_that_have_no_leader_yet():
    spent, scores = SearchComparison(RUNS).curve("steady", "fits", "cv_score")
    assert spent.tolist() == [10, 20, 30, 40, 60, 100]
    assert scores.median.tolist() == [-inf, 0.5, 0.6, 0.9, 0.995, 0.995]


def test_the_plot_draws_those_curves_and_keeps_names_as_text():
    figure = SearchComparison(RUNS, "cost in $ and $_{").plot()
    figure.savefig(io.BytesIO(), format="png")
    assert len(figure.axes) == 6
    spent, scores = figure.axes[4].lines[0].get_data()
    assert spent.tolist() == [2, 4, 6, 8, 12, 20]
    np.testing.assert_allclose(scores, [nan, 0.4, 0.5, 0.8, 0.895, 0.895])


@given(st.integers(5, 300))
def test_the_interval_is_the_narrowest_that_holds_the_median_nine_times_in_ten(seeds):
    low, _, high = spread(np.arange(seeds)[::-1])
    covered = binom.cdf(high, seeds, 0.5) - binom.cdf(low, seeds, 0.5)
    assert covered == pytest.approx(confidence(seeds, trimming(seeds)))
    assert covered >= 0.9 > binom.cdf(high - 1, seeds, 0.5) - binom.cdf(low + 1, seeds, 0.5)


def test_a_run_survives_json():
    assert Run.from_json(json.loads(to_json(asdict(RUNS[0])))) == RUNS[0]
    assert isnan(Run.from_json(json.loads(to_json(asdict(run("a", 0, (1, nan)))))).leaders[0].cv_score)
