"""The holdout's interval is scikit-learn's metric on each resample, however it is computed."""

import json

import pytest
from click.testing import CliRunner

from parsearch.cli import holdout, main


@pytest.mark.parametrize(
    ("example", "scoring"),
    [("iris", "f1_macro"), ("breast_cancer", "recall"), ("diabetes", "neg_mean_absolute_error")],
)
def test_quick_metrics_give_the_same_interval(example, scoring, tmp_path, monkeypatch):
    monkeypatch.setattr("parsearch.cli.run.write_page", lambda *_: None)

    def figures():
        options = f"run --example {example} --scoring {scoring} --model linear --n-iter 1 --jobs 1 --out"
        assert CliRunner().invoke(main, [*options.split(), str(tmp_path)]).exit_code == 0
        found = json.loads((tmp_path / "summary.json").read_text())["holdout"]
        return [found["score"], found["baseline"], *(found["interval"] or ())]

    quick = figures()
    monkeypatch.setattr(holdout, "quick_version", lambda *_: None)
    assert quick == pytest.approx(figures(), abs=1e-12)
