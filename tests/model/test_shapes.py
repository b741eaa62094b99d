"""The distribution takes each target's real shape, and its confidence is earned."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mtreg
from mtreg import make_model
from mtreg.uncertainty.marginals import WeightedMarginal

pytestmark = pytest.mark.filterwarnings("ignore::mtreg.DataWarning")


def mostly_zero(X, rng):
    return np.where(rng.random(len(X)) < 0.38 * X[:, 0], rng.lognormal(1, 0.7, len(X)), 0)


def graded(X, rng):
    return np.digitize(X[:, 0] + 0.3 * rng.normal(size=len(X)), [0.2, 0.5, 0.8]) + 1.0


def skewed(X, rng):
    return 10 + np.exp(5 * X[:, 0] * X[:, 1] + rng.normal(size=len(X)))


def fitted_and_new(law, method="br", n_rows=500, **options):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows + 1000, 3))
    y = law(X, rng)
    model = make_model(method, random_state=0, **options).fit(X[:n_rows], y[:n_rows])
    return model.predict_distribution(X[n_rows:]), X[n_rows:], y[n_rows:]


@pytest.mark.parametrize(("law", "method"), [(mostly_zero, "br"), (graded, "br"), (skewed, "auto")])
def test_the_chances_of_lying_below_are_calibrated(law, method):
    p, _, y = fitted_and_new(law, method)
    for limit in np.quantile(y, [0.1, 0.3, 0.5, 0.7, 0.9]):
        assert p.probability({0: (None, limit)}).mean() == pytest.approx(
            (y <= limit).mean(), abs=0.05
        )
    lower, upper = p.interval(0.9)
    assert ((lower <= y) & (y <= upper)).mean() > 0.86


def test_grades_that_were_not_declared_are_drawn_as_grades():
    p, X, _ = fitted_and_new(graded)
    assert set(np.unique(p.sample(20, random_state=0))) == {1, 2, 3, 4}
    truth = stats.norm(X[:, 0], 0.3).cdf(0.8) - stats.norm(X[:, 0], 0.3).cdf(0.5)
    assert np.abs(p.probability({0: (3, 3)}) - truth).mean() < 0.07


def test_the_chance_of_a_pass_is_the_prediction_and_is_never_certain():
    p, _, _ = fitted_and_new(lambda X, rng: X[:, 0] + 0.1 * rng.normal(size=len(X)) > 0.5)
    assert_allclose(p.probability({0: True}), p.mean, atol=0.003)
    assert 0 < p.mean.min() < 0.05 and 0.95 < p.mean.max() < 1


def test_rare_failures_keep_their_chance():
    def law(X, rng):
        fails = rng.random(len(X)) < 0.035
        return 10 + 10 * X[:, 0] + rng.normal(size=len(X)) + fails * rng.uniform(100, 300, len(X))

    p, _, y = fitted_and_new(law)
    assert p.probability({0: (None, 50)}).mean() == pytest.approx(0.965, abs=0.02)
    lower, upper = p.interval(0.99)
    assert ((lower <= y) & (y <= upper)).mean() > 0.975


def test_a_finely_known_target_is_not_blurred_by_a_lumpy_one():
    def law(X, rng):
        return np.column_stack([100 * X[:, 1] + 0.01 * rng.normal(size=len(X)), skewed(X, rng)])

    p, _, _ = fitted_and_new(law, n_rows=200, bounds={0: (-50, None)})
    assert_allclose(np.median(p.std[:, 0]), 0.01, rtol=0.2)
    assert p.std[:, 0].max() < 0.04


def test_the_draws_go_on_past_the_best_value_so_far():
    rng = np.random.default_rng(0)
    X = rng.random((300, 1))
    y = np.maximum(10 * X[:, 0] - 5 + 0.3 * rng.normal(size=300), 0)
    p = make_model("br").fit(X, y).predict_distribution([[1.6]])
    assert p.probability({0: (y.max(), None)}) > 0.5


def test_a_wild_row_on_a_log_scale_is_wide_but_not_absurd():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    y = np.exp(3 * X[:, 0] + 0.5 * rng.normal(size=200))
    model = make_model("morf", transforms={0: "log"}, random_state=0).fit(X, y)
    p = model.predict_distribution([[0.9, 0.5], [300, 0.5]])
    upper = p.interval(0.9)[1]
    assert 2 * upper[0] < upper[1] < min(30 * y.max(), p.mean[1] + 10 * p.std[1])
    assert p.sample(2000, random_state=0).max() < 100 * y.max()


@pytest.mark.parametrize("n_inputs", [3, 10])
def test_the_noise_of_clean_linear_data_is_found(n_inputs):
    rng = np.random.default_rng(n_inputs)
    X, noise = rng.normal(size=(200, n_inputs)), rng.normal(size=200)
    model = make_model("br").fit(X, X @ rng.normal(size=n_inputs) + 0.1 * noise / noise.std())
    assert_allclose(model.predict_distribution(X).noise_std.mean(), 0.1, rtol=0.05)


@pytest.mark.parametrize("method", ["auto", "gp"])
def test_the_best_row_of_pure_noise_has_a_modest_chance(method):
    stated = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.random((20, 5))
        model = make_model(method, random_state=0).fit(X, rng.normal(size=20))
        rows = np.vstack([X, rng.random((200, 5))])
        stated.append(model.predict_distribution(rows).probability({0: (0, None)}).max())
    assert np.mean(stated) < 0.66


@pytest.mark.parametrize("method", ["auto", "gp"])
def test_a_clear_signal_in_a_small_table_is_not_discounted(method):
    rng = np.random.default_rng(0)
    X = rng.random((20, 5))
    model = make_model(method, random_state=0).fit(X, 10 * X[:, 0] + 0.3 * rng.normal(size=20))
    assert_allclose(model.predict([[0.1, *[0.5] * 4], [0.9, *[0.5] * 4]]), [1, 9], atol=0.4)
    assert mtreg.suggest(model, spec={"y0": (5, None)}, n=1, random_state=0)["p_pass"][0] > 0.95


def test_a_tilt_reaches_its_mean_and_keeps_the_values():
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(200, 30))
    law = WeightedMarginal(values, rng.dirichlet(np.ones(30), 200))
    means = np.quantile(values, 0.05, axis=1) + rng.random(200) * 0.9 * np.ptp(values, axis=1) / 2
    tilted = law.tilted_to(means)
    assert_allclose(tilted.mean, means, rtol=1e-3)
    assert tilted.weights.min() > 0 and tilted.values is values


def test_the_score_of_a_weighted_law_is_that_of_its_definition():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(1, 9)), rng.dirichlet(np.ones(9), 1)
    expected = (
        weights @ np.abs(values.T - 0.3) - weights @ np.abs(values - values.T) @ weights.T / 2
    )
    assert_allclose(WeightedMarginal(values, weights).crps(np.array([0.3])), expected[0])


def test_rows_that_were_held_out_for_only_some_targets_give_a_distribution():
    rng = np.random.default_rng(0)
    X = rng.random((160, 4))
    Y = X[:, :2] + 0.1 * rng.random((160, 2))
    Y[:5, 0] = np.nan
    model = make_model("morf", n_trees=7, random_state=0).fit(X, Y)
    assert 0.02 < model.predict_distribution(X).std.mean() < 0.2
    assert "99.9% of the time" in model.guarantee(0.999)
