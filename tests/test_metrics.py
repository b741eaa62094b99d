import numpy as np
import pandas as pd
import polars as pl
import pytest
import scoringrules
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics as reference

from mtreg import InputError, metrics
from mtreg.evaluation.results import Scores

REFERENCES = {
    metrics.mae: reference.mean_absolute_error,
    metrics.mse: reference.mean_squared_error,
    metrics.rmse: reference.root_mean_squared_error,
    metrics.r2: reference.r2_score,
    metrics.evs: reference.explained_variance_score,
}
TRUTH = [[1, 2, 3], [3, 4, 5], [5, 6, 7]]
PREDICTED = [[1.2, 2, 3.6], [3.3, 4, 5.7], [5.4, 6, 7.8]]


@pytest.mark.parametrize(
    ("metric", "multioutput", "expected"),
    [
        (metrics.rmse, "uniform_average", 0.338553),
        (metrics.rmse, "root_of_mean", 0.444722),
        (metrics.mae, "uniform_average", 0.333333),
        (metrics.mae, "raw_values", [0.3, 0, 0.7]),
        (metrics.mae, [0.25, 0.3, 0.45], 0.39),
        (metrics.mse, "uniform_average", 0.197778),
        (metrics.r2, "uniform_average", 0.925833),
        (metrics.evs, "uniform_average", 0.998333),
    ],
)
def test_three_targets_by_hand(metric, multioutput, expected):
    assert_allclose(metric(TRUTH, PREDICTED, multioutput=multioutput), expected, atol=1e-6)


def test_one_target_by_hand():
    figures = [metric([4, 5, 6, 7], [3, 4.2, 5, 6.3]) for metric in REFERENCES]
    assert_allclose(figures, [0.875, 0.7825, 0.88459, 0.374, 0.9865], atol=1e-5)


@given(seed=st.integers(0, 10**6), n_rows=st.integers(2, 40), n_targets=st.integers(2, 5))
def test_metrics_agree_with_scikit_learn(seed, n_rows, n_targets):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.standard_normal((2, n_rows, n_targets)) * 10 ** rng.uniform(-3, 3)
    weights = rng.random(n_rows) if seed % 2 else None
    for ours, theirs in REFERENCES.items():
        forms = ["uniform_average", "raw_values", rng.random(n_targets)]
        for form in forms + ["variance_weighted"] * (ours in (metrics.r2, metrics.evs)):
            options = {"sample_weight": weights, "multioutput": form}
            assert_allclose(ours(truth, predicted, **options), theirs(truth, predicted, **options))


@pytest.mark.parametrize("metric", [*REFERENCES, metrics.rrmse])
def test_a_gap_counts_as_a_row_left_out(metric):
    rng = np.random.default_rng(0)
    truth, predicted = rng.standard_normal((2, 30, 3))
    truth[rng.random(truth.shape) < 0.4] = np.nan
    kept = ~np.isnan(truth)
    expected = [metric(truth[rows, j], predicted[rows, j]) for j, rows in enumerate(kept.T)]
    assert_allclose(metric(truth, predicted, multioutput="raw_values"), expected)


def test_gaps_by_hand():
    truth, predicted = [[1, np.nan], [2, 4], [3, 6]], [[1, 9], [2, 5], [4, 6]]
    assert_allclose(metrics.mae(truth, predicted, multioutput="raw_values"), [1 / 3, 1 / 2])


def test_target_weights_are_normalised():
    assert metrics.mae([[0, 0]], [[1, 3]], multioutput=[3, 1]) == 1.5


def test_the_two_overall_rmses():
    truth, predicted = [[1, 2], [3, 4]], [[2, 1], [0, 4]]
    assert_allclose(metrics.rmse(truth, predicted), 1.4716, atol=1e-4)
    assert_allclose(metrics.rmse(truth, predicted, multioutput="root_of_mean"), 1.6583, atol=1e-4)


def test_rrmse_depends_on_which_mean():
    assert_allclose(metrics.rrmse([1, 3], [2, 2], train_mean=0), 0.4472, atol=1e-4)
    assert metrics.rrmse([1, 3], [2, 2]) == 1


def test_a_constant_target_is_left_out_of_arrmse():
    truth, predicted = [[1, 0.1], [3, 0.1], [2, 0.1]], [[2, 0.1], [2, 0.2], [2, 0.1]]
    assert_allclose(metrics.rrmse(truth, predicted, multioutput="raw_values"), [1, np.nan])
    assert metrics.rrmse(truth, predicted) == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    truth = frame({"a": [1.0, 2], "b": [10.0, 20]})
    predicted = frame({"b": [10.0, 24], "a": [1.0, 3]})
    assert_allclose(metrics.mae(truth, predicted, multioutput="raw_values"), [0.5, 2])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_named_training_means_are_matched_by_name(frame):
    truth, predicted = frame({"a": [1.0, 3], "b": [10.0, 30]}), [[2, 20], [2, 20]]
    means = frame({"b": [20.0], "a": [0.0]}).mean()
    ratios = metrics.rrmse(truth, predicted, train_mean=means, multioutput="raw_values")
    assert_allclose(ratios, [0.4472, 1], atol=1e-4)
    with pytest.raises(InputError, match="train_mean has no column 'a'"):
        metrics.rrmse(truth, predicted, train_mean=frame({"b": [20.0], "c": [0.0]}).mean())


@pytest.mark.parametrize(
    ("predicted", "options", "cause"),
    [
        ([1, 2, 3], {}, "shape"),
        ([1, np.nan], {}, "empty or infinite"),
        ([1, 2], {"sample_weight": [1, -1]}, "not negative"),
        ([1, 2], {"multioutput": "variance_weighted"}, "no multioutput"),
    ],
)
def test_bad_input_is_named(predicted, options, cause):
    with pytest.raises(InputError, match=cause):
        metrics.mae([1, 2], predicted, **options)


def test_bias_and_rpd_with_gaps_and_weights():
    truth = np.array([[1, np.nan], [2, 4], [6, 8]])
    predicted = np.array([[2, 9], [2, 3], [8, 7]])
    options = {"sample_weight": [2, 1, 1], "multioutput": "raw_values"}
    rpd = [np.std([1, 1, 2, 6]) / np.sqrt(6 / 4), 2]
    np.testing.assert_allclose(metrics.bias(truth, predicted, **options), [1, -1])
    np.testing.assert_allclose(metrics.rpd(truth, predicted, **options), rpd)
    scores = Scores.of(truth, predicted, ["a", "b"], sample_weight=np.array([2.0, 1, 1]))
    np.testing.assert_allclose([scores.bias, scores.rpd], [[1, -1], rpd])
    assert np.isnan([metrics.rpd([1, 2], [1, 2]), metrics.rpd([1, 1], [1, 2])]).all()


@pytest.mark.parametrize(("fair", "estimator"), [(False, "nrg"), (True, "fair")])
def test_the_scores_of_draws_agree_with_scoringrules(fair, estimator):
    rng = np.random.default_rng(0)
    truth, draws = rng.normal(size=(20, 3)), rng.gamma(2, size=(15, 20, 3)).round(1)
    weights = rng.random(20)
    options = {"estimator": estimator, "backend": "numpy"}
    per_cell = scoringrules.crps_ensemble(truth, np.moveaxis(draws, 0, -1), **options)
    found = metrics.crps(truth, draws, sample_weight=weights, multioutput="raw_values", fair=fair)
    np.testing.assert_allclose(found, np.average(per_cell, axis=0, weights=weights))
    per_row = scoringrules.es_ensemble(truth, np.moveaxis(draws, 0, 1), **options)
    found = metrics.energy_score(truth, draws, sample_weight=weights, fair=fair)
    assert found == pytest.approx(np.average(per_row, weights=weights))


def test_the_fair_crps_of_a_few_normal_draws_is_the_closed_form():
    draws = np.random.default_rng(0).normal(size=(4, 50_000))
    closed_form = (np.sqrt(2) - 1) / np.sqrt(np.pi)
    assert metrics.crps(np.zeros(50_000), draws, fair=True) == pytest.approx(closed_form, rel=0.01)


def test_missing_targets_do_not_count_in_the_scores_of_draws():
    rng = np.random.default_rng(0)
    truth, draws = rng.normal(size=(9, 2)), rng.normal(size=(7, 9, 2))
    truth[:, 1] = truth[0] = np.nan
    alone = metrics.crps(truth[1:, 0], draws[:, 1:, 0])
    assert metrics.crps(truth, draws) == pytest.approx(alone)
    assert metrics.energy_score(truth, draws) == pytest.approx(alone)


@pytest.mark.parametrize("score", [metrics.crps, metrics.energy_score])
def test_draws_of_another_shape_or_with_nan_are_refused(score):
    with pytest.raises(InputError, match=r"as \(draws, rows, targets\)"):
        score(np.zeros((4, 2)), np.zeros((4, 2)))
    with pytest.raises(InputError, match="A draw is empty"):
        score(np.zeros((4, 2)), np.full((3, 4, 2), np.nan))
