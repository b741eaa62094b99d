import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtreg
from mtreg.metrics import rrmse
from mtreg.models import FCARegressor, TargetSpecificFeatures

FIXED = {"n_centers": 12, "width": 0.7, "penalty": 0.05, "random_state": 0}


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 3))
    Y = np.column_stack([np.sin(X[:, 0]), X[:, 0] * X[:, 1], np.sin(X[:, 0]) + X[:, 2]])
    return X * [1, 50, 0.01] + 7, 10 * Y + rng.standard_normal(Y.shape)


X, Y = table(70)
X_NEW, Y_NEW = table(200, seed=1)


def features_by_hand(model, target, rows):
    scale = X.std(axis=0)
    squares = cdist(rows / scale, model.centers_[target] / scale, "sqeuclidean")
    return np.exp(-squares / (2 * model.widths_[target] ** 2))


def hidden_by_hand(model, standardised):
    """Each target's ridge model: on new rows, in sample, and by leave-one-out refits."""
    outputs = []
    for target, y in enumerate(standardised.T):
        design = features_by_hand(model, target, X)
        ridge = Ridge(FIXED["penalty"]).fit(design, y)
        new = ridge.predict(features_by_hand(model, target, X_NEW))
        left_out = cross_val_predict(ridge, design, y, cv=LeaveOneOut())
        outputs.append((new, ridge.predict(design), left_out))
    return map(np.column_stack, zip(*outputs, strict=True))


def test_tsf_is_ridge_on_gaussians_around_its_centres():
    model = FCARegressor(low_rank=False, **FIXED).fit(X, Y)
    new, _, _ = hidden_by_hand(model, Y)
    assert_allclose(model.predict(X_NEW), new, atol=1e-7)
    assert_array_equal(model.S_, np.eye(3))


def test_the_inputs_join_the_features_of_a_target_that_prefers_them():
    model = FCARegressor(low_rank=False, linear=True, **FIXED).fit(X, Y)
    scaler, used = StandardScaler().fit(X), []
    for target, y in enumerate(Y.T):
        ridge, rows = Ridge(FIXED["penalty"]), np.vstack([X, X_NEW])
        bumps = features_by_hand(model, target, rows)
        designs = [bumps, np.hstack([bumps, scaler.transform(rows) / np.sqrt(3)])]
        left_out = [cross_val_predict(ridge, each[:70], y, cv=LeaveOneOut()) for each in designs]
        used.append(np.argmin(np.square(left_out - y).sum(axis=1)))
        expected = ridge.fit(designs[used[-1]][:70], y).predict(designs[used[-1]][70:])
        assert_allclose(model.predict(X_NEW)[:, target], expected, atol=1e-6)
    assert set(used) == {0, 1}


def test_by_default_a_trend_goes_on_past_the_data():
    y, far = X[:, 0] - 7, np.array([[27, 7, 7]])
    assert FCARegressor(random_state=0).fit(X, y).predict(far) == pytest.approx(20, abs=1)
    assert FCARegressor(linear=False, random_state=0).fit(X, y).predict(far) < 15


def test_a_width_is_a_multiple_of_the_mean_distance_between_centres():
    model = FCARegressor(**FIXED).fit(X, Y)
    distances = [pdist(centers / X.std(axis=0)).mean() for centers in model.centers_]
    assert_allclose(model.widths_, 0.7 * np.array(distances), rtol=1e-6)


@pytest.mark.parametrize("hidden", ["train", "loo"])
def test_without_a_rank_penalty_the_layer_is_least_squares(hidden):
    model = FCARegressor(rank_penalty=0, hidden=hidden, **FIXED).fit(X, Y)
    scaler = StandardScaler().fit(Y)
    new, in_sample, left_out = hidden_by_hand(model, scaler.transform(Y))
    Z = in_sample if hidden == "train" else left_out
    layer = LinearRegression(fit_intercept=False).fit(Z, scaler.transform(Y))
    assert_allclose(model.S_, layer.coef_.T, atol=1e-6)
    assert_allclose(model.predict(X_NEW), scaler.inverse_transform(layer.predict(new)), atol=1e-4)


def test_the_rank_falls_as_its_penalty_grows():
    ranks = [FCARegressor(rank_penalty=size, **FIXED).fit(X, Y).rank_ for size in (0, 1.2, 9)]
    assert ranks == [3, 1, 0]


def test_centres_are_cluster_means_of_inputs_and_target():
    model = FCARegressor(clusterer=AgglomerativeClustering(), **FIXED).fit(X, Y)
    points = StandardScaler().fit_transform(np.column_stack([X, Y[:, 1]]))
    labels = AgglomerativeClustering(12).fit_predict(points)
    expected = np.array([X[labels == label].mean(axis=0) for label in range(12)])
    assert_allclose(np.sort(model.centers_[1], axis=0), np.sort(expected, axis=0))


def test_there_are_no_more_centres_than_distinct_rows():
    model = FCARegressor(n_centers=500, random_state=0).fit(np.tile(X[:10], (7, 1)), Y)
    assert [len(centers) for centers in model.centers_] == [10, 10, 10]


def test_a_learned_metric_ignores_useless_inputs():
    rng = np.random.default_rng(0)
    wide, wide_new = (np.hstack([rows, rng.random((len(rows), 10))]) for rows in (X, X_NEW))
    plain, plus = (mtreg.make_model(name, random_state=0) for name in ("fca", "fca-plus"))
    errors = [rrmse(Y_NEW, model.fit(wide, Y).predict(wide_new)) for model in (plain, plus)]
    assert errors[1] < 0.6 * errors[0]
    assert plus.regressor_.metric_[:3].min() > 3 * plus.regressor_.metric_[3:].max()


def test_the_transformer_gives_each_targets_features():
    transformer = TargetSpecificFeatures(n_centers=12, random_state=0).fit(X, Y)
    features = transformer.transform(X_NEW)
    for target in range(3):
        own = features[:, transformer.feature_targets_ == target]
        assert_allclose(own, features_by_hand(transformer, target, X_NEW), atol=1e-9)
    assert transformer.get_feature_names_out()[12] == "target1_center0"


def test_the_transformer_serves_a_pipeline():
    pipeline = make_pipeline(TargetSpecificFeatures(random_state=0), RidgeCV(np.logspace(-6, 1)))
    assert rrmse(Y_NEW, pipeline.fit(X, Y).predict(X_NEW)) < 0.5


@pytest.mark.parametrize(
    "params", [{"n_centers": 0}, {"width": -1}, {"hidden": "cv"}, {"clusterer": "dbscan"}]
)
def test_a_bad_setting_is_named(params):
    with pytest.raises(mtreg.InputError, match=next(iter(params))):
        FCARegressor(**params).fit(X, Y)
