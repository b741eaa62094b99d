import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, cross_val_predict

import mtreg
from mtreg.models import PLSRegressor


def mixtures(n_rows, n_inputs, n_targets, noise=0.05):
    """Inputs and targets that both follow four hidden amounts, in units of their own."""
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(n_rows, 4)) * [3, 2, 1, 0.5]
    X, Y = (
        amounts @ rng.normal(size=(4, width)) + noise * rng.normal(size=(n_rows, width))
        for width in (n_inputs, n_targets)
    )
    return X * rng.lognormal(size=n_inputs) + 5, Y * rng.lognormal(size=n_targets) - 3


def reference(n_components):
    """By default, scikit-learn stops its power iteration at about three digits."""
    return PLSRegression(n_components, tol=1e-24, max_iter=10**5)


@pytest.mark.parametrize(("n_inputs", "n_targets"), [(9, 1), (9, 3), (9, 12), (700, 3)])
@pytest.mark.parametrize("n_components", [1, 3, 6])
def test_it_equals_scikit_learn(n_inputs, n_targets, n_components):
    X, Y = mixtures(60, n_inputs, n_targets)
    ours = PLSRegressor(n_components=n_components).fit(X[:40], Y[:40]).predict(X)
    assert_allclose(ours, reference(n_components).fit(X[:40], Y[:40]).predict(X), atol=1e-8)


def test_it_takes_the_number_with_the_least_held_out_error():
    X, Y = mixtures(30, 12, 2, noise=0.7)
    folds = KFold(5)
    refits = [cross_val_predict(reference(count), X, Y, cv=folds) for count in range(1, 13)]
    losses = [np.sqrt(np.mean((refit - Y) ** 2, axis=0) / Y.var(axis=0)).mean() for refit in refits]
    model = PLSRegressor(cv=folds)
    held_out = model.fit_and_hold_out(X, Y)
    assert 1 < model.n_components_ == np.argmin(losses) + 1 < 12
    assert_allclose(held_out, refits[model.n_components_ - 1], atol=1e-5)


def test_a_target_with_gaps_is_fitted_on_its_own_rows():
    X, Y = mixtures(40, 9, 3)
    Y[:15, 1] = np.nan
    predictions = PLSRegressor(n_components=2).fit(X, Y).predict(X)
    assert_allclose(predictions[:, ::2], reference(2).fit(X, Y[:, ::2]).predict(X), atol=1e-8)
    assert_allclose(predictions[:, 1], reference(2).fit(X[15:], Y[15:, 1]).predict(X), atol=1e-8)


def test_a_weight_counts_a_row_that_many_times():
    X, Y = mixtures(30, 9, 2)
    counts = np.arange(30) % 4
    expected = reference(3).fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0)).predict(X)
    assert_allclose(PLSRegressor(n_components=3).fit(X, Y, counts).predict(X), expected, atol=1e-8)


def test_more_components_than_the_inputs_hold_give_least_squares():
    X, Y = mixtures(30, 3, 2)
    X = np.c_[X, X, X.sum(axis=1)]
    model = PLSRegressor(n_components=50).fit(X, Y)
    design = np.c_[X, np.ones(30)]
    assert model.n_components_ == 7
    assert_allclose(model.predict(X), design @ np.linalg.lstsq(design, Y)[0], atol=1e-8)
    with pytest.raises(mtreg.InputError, match="n_components"):
        PLSRegressor(n_components=0).fit(X, Y)


def test_its_components_and_vip_are_those_of_scikit_learn():
    X, Y = mixtures(50, 9, 3)
    ours, theirs = PLSRegressor(n_components=3).fit(X, Y), reference(3).fit(X, Y)
    for name in ("x_weights_", "x_loadings_", "y_loadings_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    explained = (theirs.x_scores_**2).sum(axis=0) * (theirs.y_loadings_**2).sum(axis=0)
    vip = np.sqrt(9 * theirs.x_weights_**2 @ explained / explained.sum())
    assert_allclose(ours.vip_, vip, atol=1e-7)
    assert_allclose(ours.y_explained_.sum(), theirs.score(X, Y))


def test_it_describes_its_components_and_leading_inputs():
    X = np.random.default_rng(0).normal(size=(200, 3))
    table = dict(zip(["heat", "flow", "noise"], X.T, strict=True))
    text = mtreg.make_model("pls", n_components=2).fit(table, X[:, 0] + 3 * X[:, 1]).describe()
    assert "2 components" in text
    assert "(VIP): flow 1.6" in text
