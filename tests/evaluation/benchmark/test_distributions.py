"""Scores of distributions, repeats, labels and tests of significance, against other libraries."""

from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scoringrules
from command_line import refusal, run
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import KFold

import mtreg
from mtreg.evaluation.benchmark.significance import corrected_t_test, holm

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
Y = (X[:, :2] + 0.5 * rng.normal(size=(120, 2))) * [1, 100]


class Oracle(RegressorMixin, BaseEstimator):
    """It knows the law of Y, and states `width` times its true spread."""

    def __init__(self, width=1.0):
        self.width = width

    def fit(self, X, y):
        self.units_ = np.array([1, 100])
        return self

    def predict(self, X, return_std=False):
        mean = np.asarray(X)[:, :2] * self.units_
        std = np.full(mean.shape, 0.5 * self.width) * self.units_
        return (mean, std) if return_std else mean


def test_a_return_std_is_scored_as_a_normal_law():
    methods = {"true": Oracle(), "sure": Oracle(0.1), "wrapped": mtreg.TableRegressor(Oracle(0.1))}
    comparison = mtreg.compare(methods, X, Y, cv=5, metric="crps")
    found = comparison.to_dict()["models"]
    mean, std = Oracle().fit(X, Y).predict(X, return_std=True)
    for label, width in {"true": 1, "sure": 0.1, "wrapped": 0.1}.items():
        crps = scoringrules.crps_normal(Y, mean, width * std).mean(axis=0) / Y.std(axis=0)
        assert found[label]["crps"] == pytest.approx(crps.mean(), rel=0.01)
        is_held = np.abs(Y - mean) <= stats.norm.ppf(0.95) * width * std
        assert found[label]["coverage"] == pytest.approx(is_held.mean())
    draws = rng.normal(mean[:, None], std[:, None], (120, 150, 2)) / Y.std(axis=0)
    energy = scoringrules.es_ensemble(Y / Y.std(axis=0), draws, estimator="fair", backend="numpy")
    assert found["true"]["energy"] == pytest.approx(energy.mean(), rel=0.02)
    assert comparison.best == "true"
    assert comparison.is_ahead


def test_every_kind_of_method_gets_a_distribution_that_covers():
    methods = {"br": "br", "per target": BayesianRidge(), "no std": Ridge()}
    methods["bare"] = mtreg.models.LinearRegressor()
    frame = mtreg.compare(methods, X, Y, cv=2, metric="energy").to_frame()
    assert frame["model"].to_list()[-1] == "mean"
    assert frame["coverage"].to_numpy() == pytest.approx(0.9, abs=0.06)
    assert frame["crps"][:4].to_numpy() == pytest.approx(frame["crps"][0], rel=0.05)


def test_a_benchmark_scores_as_compare_does_and_keeps_the_other_metric(tmp_path):
    def benchmark(methods, **options):
        return mtreg.benchmark(methods, {"t": (X, Y)}, tmp_path, cv=3, **options)

    ridge = benchmark({"ridge": Ridge()}).scores["ridge"][0]
    with pytest.warns(mtreg.DataWarning, match="'ridge' have no CRPS"):
        result = benchmark({"true": Oracle()}, metric="crps")
    compared = mtreg.compare({"true": Oracle()}, X, Y, cv=3, metric="crps").to_frame()
    assert pl.read_csv(tmp_path / "scores.csv").row(0) == ("t", pytest.approx(compared["crps"][0]))
    assert result.coverage["true"][0] == pl.read_csv(tmp_path / "coverage.csv")["true"][0]
    with pytest.warns(mtreg.DataWarning, match="have no energy score"):
        again = benchmark({"true": Oracle()}, metric="energy")
    assert (again.n_run, again.scores["true"][0]) == (0, pytest.approx(compared["energy"][0]))
    benchmark("mean")
    assert pl.read_csv(tmp_path / "scores.csv")["ridge"][0] == ridge


def test_repeats_add_other_folds_to_those_that_are_stored(tmp_path):
    runs = [mtreg.benchmark("br", "demo", tmp_path, cv=2, repeats=n) for n in (1, 3)]
    assert [(result.n_run, result.n_reused) for result in runs] == [(2, 0), (4, 2)]
    evaluation = mtreg.compare("br", X, Y, cv=2, repeats=3)["br"]
    assert evaluation.scheme == "3 × 2 shuffled folds"
    assert len(np.unique(evaluation.fold_rrmse[:, 0])) == 6


@pytest.mark.parametrize(
    "options", [{"time": np.arange(120)}, {"cv": KFold(3)}, {"groups": np.arange(120) % 3}]
)
def test_folds_that_cannot_change_are_not_repeated(options):
    with pytest.raises(mtreg.InputError, match="repeats"):
        mtreg.compare("br", X, Y, repeats=2, **options)


def test_the_corrected_t_test_is_scipys_with_a_wider_error():
    differences = rng.normal(0.5, size=10)
    plain = stats.ttest_1samp(differences, 0)
    assert corrected_t_test(differences, 0) == pytest.approx(plain.pvalue)
    statistic = abs(plain.statistic) / np.sqrt(1 + 10 / 9)
    assert corrected_t_test(differences, 1 / 9) == pytest.approx(2 * stats.t.sf(statistic, 9))


def test_compare_tells_a_real_lead_from_a_chance_one():
    comparison = mtreg.compare({"a": Ridge(1), "b": Ridge(2)}, X, Y)
    assert not comparison.is_ahead
    assert "cannot tell it apart from" in comparison.verdict
    assert "significantly ahead of 'mean'" in comparison.verdict
    assert comparison.to_latex().count(r"\dagger") == 1
    assert mtreg.compare({"a": Ridge(1)}, X, Y).is_ahead
    once = mtreg.compare({"a": Ridge(1)}, X, Y, cv=[(np.arange(60), np.arange(60, 120))])
    assert (once.is_ahead, once.p_values) == (False, {})


def test_holm_by_hand():
    adjusted = holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005})
    assert adjusted == pytest.approx({"a": 0.03, "b": 0.06, "c": 0.06, "d": 0.02})


def test_signed_ranks_agree_with_scipy_and_scikit_posthocs():
    posthocs = pytest.importorskip("scikit_posthocs")
    table = np.random.default_rng(1).normal([0, -0.2, 1.5, 3], 0.5, size=(14, 4))
    scores = dict(zip("abcd", table.T, strict=True))
    ranking = mtreg.rank(scores, test="wilcoxon")
    expected = posthocs.posthoc_wilcoxon(table.T.tolist(), p_adjust="holm").to_numpy()
    assert len(ranking.pairs) == 6
    for better, worse, p, p_holm in ranking.pairs:
        assert p == pytest.approx(stats.wilcoxon(scores[better], scores[worse]).pvalue)
        assert p_holm == pytest.approx(expected["abcd".index(better), "abcd".index(worse)])
    assert set(ranking.differences) == set(combinations("abcd", 2)) - {("a", "b")}
    assert [sorted(group) for group in ranking.groups] == [["a", "b"]]
    assert len(mtreg.rank(scores, test="wilcoxon", control="c").pairs) == 3
    assert ("d", "a") in mtreg.rank(scores, test="wilcoxon", higher_is_better=True).differences
    assert mtreg.rank({"a": [1.0, 2], "b": [1.0, 2]}, test="wilcoxon").pairs[0].p == 1


def test_the_commands_take_labels_and_say_what_was_ranked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(np.c_[X, Y], schema=list("abcuv")).write_csv("t.csv")
    methods = "-m 'Ours & co=sklearn.linear_model:Ridge:alpha=2' -m mean --folds 4"
    answer = run(f"compare t.csv --last 2 {methods} --latex t.tex --json").json()
    assert (answer["best"], answer["is_ahead"]) == ("Ours & co", True)
    assert r"dataset & Ours \& co & mean" in Path("t.tex").read_text()
    run(f"benchmark Mine=t.csv dataset:demo --last 2 {methods} -o out")
    spread = pl.read_csv("out/scores_std.csv")["mean"][0]
    rows = Path("out/scores_per_fold.tex").read_text().splitlines()
    (row,) = (row for row in rows if row.startswith("Mine"))
    assert row.endswith(rf"& 1.0000 $\pm$ {spread:.4f}$^\dagger$ \\")
    assert "Ranked by pooled aRRMSE" in run("rank out --test wilcoxon --plot ranks.svg").out
    assert "Ranked by aRRMSE per fold" in run("rank out/scores_per_fold.csv").out
    assert "crps" in refusal("compare t.csv --last 2 --metric crsp")
