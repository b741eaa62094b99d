"""Transforms, detection limits, totals and spectra, through the public interface."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import savgol_filter
from sklearn.linear_model import LinearRegression, RidgeCV

import mtreg
from mtreg import DataWarning, InputError, TableRegressor, make_model
from mtreg.features.spectra import Pretreatment
from mtreg.targets.tobit import beyond_limits
from mtreg.targets.totals import Total, find_total


def auto(**options):
    return make_model("auto", members="linear+whitened-gaussian", random_state=0, **options)


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))


def told(fit, *arguments, **options):
    """The result, and the messages of its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = fit(*arguments, **options)
    assert all(each.category is DataWarning for each in caught), caught
    return result, [str(each.message) for each in caught]


def process(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n_rows, 3))
    X = pd.DataFrame({"a": Z[:, 0], "b": Z[:, 1], "heat": 70 + 5 * Z[:, 2]})
    return X, pd.Series(50 + Z @ [2, -1, 1] + 0.3 * rng.standard_normal(n_rows), name="strength")


X_NEW, Y_NEW = process(500, seed=99)


def reloaded(model, tmp_path):
    mtreg.save(model, tmp_path / "m.mtr")
    return mtreg.load(tmp_path / "m.mtr")


def log_normal(n_rows, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 2))
    return X, np.exp(X @ [1.5, 1] + noise * rng.standard_normal(n_rows))


@pytest.mark.parametrize("seed", range(3))
def test_auto_takes_the_logarithm_of_a_log_normal_target(seed):
    (X, y), (X_new, y_new) = log_normal(300, seed), log_normal(1000, 99)
    model = auto().fit(X, y)
    predictions = told(model.predict, X_new)[0]
    assert "log(y0)" in model.describe() and predictions.min() > 0
    by_hand = told(auto().fit(X, np.log(y)).predict, X_new)[0]
    assert rmse(predictions, y_new) < 1.1 * rmse(np.exp(by_hand), y_new)
    assert_allclose(
        told(auto().fit(X, 1e-10 * y).predict, X_new)[0], 1e-10 * predictions, rtol=1e-5
    )


def test_nothing_is_transformed_unasked_by_other_methods_or_without_gain():
    X, y = log_normal(300)
    assert make_model("br").fit(X, y).predict(X).min() < 0
    assert "log(" not in auto(transforms={0: "none"}).fit(X, y).describe()
    skewed = np.exp(X[:, :1])  # a skewed target that is linear in a skewed input
    assert not auto().fit(skewed, 3 * skewed[:, 0] + 1 + 0.1 * X[:, 1]).fitted_.targets.transforms


def test_a_line_whose_noise_grows_with_it_gets_no_root():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(0, [1.5, 0.2, 0.2], (120, 3))
        y = X[:, 0] * rng.lognormal(0, 0.25, 120)
        assert "sqrt(" not in told(auto().fit, X, y)[0].describe()


def test_a_logarithm_unasked_does_not_explode_along_a_skewed_input():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 0.4, (200, 2))
    y, far = np.exp(X @ [2, 1] + rng.normal(0, 0.1, 200)), 2 * X.max(axis=0, keepdims=True)
    model = auto().fit(X, y)
    assert "log(y0)" in model.describe()
    assert told(model.predict, far)[0] < 2.1 * y.max()
    assert told(auto(transforms={0: "log"}).fit(X, y).predict, far)[0] > 100 * y.max()


def test_a_power_law_is_fitted_as_a_line_and_holds_beyond_the_data(tmp_path):
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(0, 0.7, (150, 2)), rng.standard_normal(150)]
    y = X[:, 0] ** 2 / X[:, 1] * rng.lognormal(0.3 * X[:, 2], 0.05)
    model = reloaded(auto().fit(X, y), tmp_path)
    new = np.array([[15, 1, 0], [1, 20, 0], [0, 1, 0], [-1, 1, 0]], dtype=float)
    predictions = told(model.predict, new)[0]
    assert_allclose(predictions[:2], [225, 0.05], rtol=0.15)
    assert 0 < predictions[2] == predictions[3] < y.min()

    beside_a_constant = auto().fit(X, np.c_[y, np.ones(150)])
    assert_allclose(told(beside_a_constant.predict, new)[0][:, 0], predictions, rtol=1e-6)

    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(mtreg.to_onnx(model, exact=True).SerializeToString())
    (exported,) = session.run(None, {f"x{at}": new[:, [at]] for at in range(3)})
    assert_allclose(exported[:, 0], predictions, rtol=1e-6)


def test_auto_takes_the_root_of_a_square():
    rng = np.random.default_rng(0)
    X = rng.random((80, 6))
    y = (X @ [4, 2, 2, 1, 1, 1] - 1.5 + rng.normal(0, 0.05, 80)) ** 2
    assert "sqrt(y0)" in auto().fit(X, y).describe()


@pytest.mark.parametrize("regressor", [mtreg.models.LinearRegressor(), LinearRegression()])
@pytest.mark.parametrize("name", ["log", "sqrt", "logit"])
def test_a_transformed_prediction_is_the_mean(name, regressor, tmp_path):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (4000, 1)), 0.7 * rng.standard_normal(4000)
    undo = {
        "log": np.exp,
        "sqrt": lambda t: (t + 4) ** 2,
        "logit": lambda t: 100 / (1 + np.exp(-t)),
    }[name]
    bounds = {0: (0, 100)} if name == "logit" else None
    model = TableRegressor(regressor, transforms={0: name}, bounds=bounds)
    model.fit(x, undo(1.5 * x[:, 0] + noise))
    at = np.array([[-0.8], [0.0], [0.8]])
    draws = undo(1.5 * at + 0.7 * stats.norm.ppf(np.arange(0.5, 5000) / 5000))
    assert_allclose(model.predict(at), draws.mean(axis=1), rtol=0.03)
    if not isinstance(regressor, LinearRegression):
        assert_array_equal(reloaded(model, tmp_path).predict(at), model.predict(at))
        p = model.predict_distribution(at)
        assert_allclose(p.std, draws.std(axis=1), rtol=0.1)
        median = undo(0.0)
        assert_allclose(
            p.probability({0: (median, None)}), (draws > median).mean(axis=1), atol=0.03
        )


def test_counts_with_zeros_take_a_logarithm_and_are_never_negative():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 2))
    counts = pl.Series("count", rng.poisson(np.exp(X[:, 0])))
    model = make_model("br", transforms={"count": "log"}).fit(X, counts)
    assert model.fitted_.targets.fitted_names == ["log(count + 1)"]
    for fitted in (model, auto().fit(X, counts)):
        p = told(fitted.predict_distribution, 2 * X)[0]
        assert min(p.mean.min(), p.interval()[0].min(), p.sample(20, random_state=0).min()) >= 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transforms": {"p": "log"}}, "no value below 0, but target 'p' has -1"),
        ({"transforms": {"q": "logit"}}, "from 0 to 1, but target 'q' has 2. Give bounds"),
        ({"transforms": {"q": "lg"}}, "Did you mean 'log'"),
        ({"transforms": "log"}, "transforms must look like"),
        ({"total": 100}, "total must look like"),
        ({"total": (["p", "p"], 100)}, "each named once"),
        ({"total": (["p", "r"], 100)}, "no column 'r'"),
        (
            {"total": (["p", "q"], 9), "bounds": {0: (-1, 3), 1: (0, 4)}},
            "between -1 and 7, never to 9",
        ),
        ({"spectrum": "x0"}, "must be a list"),
        ({"spectrum": [0]}, "5 columns or more"),
    ],
)
def test_impossible_options_are_refused(options, message):
    Y = pl.DataFrame({"p": [-1.0, 2, 3], "q": [1.0, 2, 4]})
    with pytest.raises(InputError, match=message):
        make_model("br", **options).fit([[1.0], [2], [3]], Y)


@pytest.mark.parametrize("side", [-1, 1])
def test_the_fill_is_the_mean_of_a_truncated_normal(side):
    rng = np.random.default_rng(0)
    means = rng.uniform(-2, 2, (5000, 1))
    values = means + rng.standard_normal(means.shape)
    sides = np.where(side * values > 0.5, side, 0)
    # Predictions that are too flat, as a fit without those cells gives, do no harm.
    arguments = (
        np.where(sides, 0.5 * side, values),
        sides,
        [0.7 * means - 0.3 * side],
        np.ones(5000),
    )
    rows = sides[:, 0] != 0
    expected = side * stats.truncnorm.mean(0.5 - side * means[rows], np.inf, loc=side * means[rows])
    assert_allclose(beyond_limits(*arguments)[rows], expected, atol=0.07)
    draws = beyond_limits(*arguments, rng)[rows]
    assert_allclose(
        [draws.mean(), draws.std()], [values[rows].mean(), values[rows].std()], atol=0.1
    )


@pytest.mark.parametrize("model", [auto(), make_model("br"), TableRegressor(LinearRegression())])
def test_censored_values_beat_their_limit_and_being_dropped(model):
    X, y = process(400)
    y += np.random.default_rng(1).standard_normal(400)
    limit = round(y.quantile(0.3), 1)
    errors = [
        rmse(told(model.fit(X, given).predict, X_NEW)[0], Y_NEW)
        for given in (
            y.astype(object).mask(y < limit, f"< {limit}"),
            y.clip(limit),
            y.mask(y < limit),
        )
    ]
    assert errors[0] < 0.6 * errors[1] and errors[0] < 0.8 * errors[2]


def test_limits_on_both_sides_go_through_folds_scores_and_the_distribution():
    X, y = process(400)
    cells = pl.Series("y", np.select([y < 48, y > 53], ["n.d.", "≥53"], y.astype(str)))
    evaluation, messages = told(mtreg.evaluate, make_model("br"), X, cells)
    assert f"not detected in {(y < 48).sum()} of 400" in messages[0]
    assert f"below its least value, {y[y >= 48].min():.12g}" in messages[0]
    assert f"leave out {((y < 48) | (y > 53)).sum()} values" in messages[1]
    assert evaluation.scores.counts == y.between(48, 53).sum()
    assert rmse(evaluation.predictions[:, 0], y) < 0.31

    model, _ = told(make_model("br").fit, X, cells)
    lower, upper = told(model.predict_interval, X_NEW)[0]
    assert 0.85 < Y_NEW.between(lower, upper).mean() < 0.95
    assert model.score(X, cells) > 0.9
    with pytest.raises(InputError, match=r"Wrap it in mtreg\.TableRegressor"):
        mtreg.evaluate(LinearRegression(), X, cells)
    with pytest.raises(InputError, match="'<half'"):
        model.fit(X, cells.scatter(0, "<half"))


def mixture(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 4))
    parts = np.exp(0.5 * np.sin(X) + 0.05 * rng.standard_normal(X.shape))
    Y = pl.DataFrame(98.1 * parts / parts.sum(axis=1, keepdims=True), schema=list("abcd"))
    return X, Y.with_columns(other=X[:, 0] + rng.standard_normal(n_rows))


@pytest.mark.parametrize("method", ["fca", "pct"])
def test_predictions_and_samples_keep_total_bounds_and_known_values(method, tmp_path):
    X, Y = mixture(100)
    bounds = {"a": (Y["a"].min(), Y["a"].max()), "b": (0, None)}
    model = make_model(method, total=(list("abcd"), 98.1), bounds=bounds, transforms={"c": "log"})
    model = reloaded(model.fit(X, Y), tmp_path)
    for known in (None, Y[["d"]]):
        p = told(model.predict_distribution, 3 * X, known=known)[0]
        values = np.vstack([p.mean[None], p.sample(50, random_state=0)])
        assert_allclose(values[..., :4].sum(axis=2), 98.1, rtol=0, atol=1e-9)
        assert bounds["a"][0] <= values[..., 0].min() and values[..., 0].max() <= bounds["a"][1]
    assert (values[..., 3] == Y["d"].to_numpy()).all()


def test_a_total_is_imposed_as_the_nearest_row_within_bounds():
    from scipy.optimize import minimize

    rng = np.random.default_rng(0)
    total, bounds = (
        Total(np.arange(4), 2.0, rng.uniform(0.1, 1, 4)),
        np.array([[0.0] * 4, [1.0] * 4]),
    )
    for row in rng.random((20, 4)) ** rng.choice([0.2, 5], (20, 1)):
        nearest = minimize(
            lambda v, row=row: ((v - row) ** 2 / total.shares).sum(),
            row,
            bounds=bounds.T,
            constraints={"type": "eq", "fun": lambda v: v.sum() - 2},
            tol=1e-12,
        )
        assert_allclose(total.impose(row, bounds), nearest.x, atol=1e-5)


def test_a_total_in_the_data_is_pointed_out_and_kept_by_auto():
    X, Y = mixture(100)
    model, (message,) = told(auto().fit, X, Y)
    assert "add up to 98.1 in every row" in message and "total=(names, 98.1)" in message
    assert_allclose(model.predict(X)[:, :4].sum(axis=1), 98.1, rtol=0, atol=1e-9)
    model, (message,) = told(make_model("pct").fit, X, Y.select(pl.all().round(1)))
    assert "about 98.1 " in message and model.fitted_.targets.total is None
    assert "not to 100" in told(make_model("br", total=(list("abcd"), 100)).fit, X, Y)[1][0]
    values = Y.to_numpy()
    assert (
        find_total(values[:, 1:])
        is find_total(np.c_[values[:, :2], values[:, :2].sum(axis=1)])
        is None
    )


@pytest.mark.parametrize("model", [auto(), make_model("br")])
def test_a_hundred_levels_are_as_good_as_one_hot_ridge(model):
    rng = np.random.default_rng(0)
    Z, lots = rng.standard_normal((1500, 3)), rng.integers(100, size=1500)
    y = Z @ [2, -1, 1] + rng.standard_normal(100)[lots] + 0.3 * rng.standard_normal(1500)
    X, one_hot = pl.DataFrame(Z).with_columns(lot=lots.astype(str)), np.c_[Z, np.eye(100)[lots]]
    ridge = RidgeCV(np.logspace(-3, 3, 13)).fit(one_hot[:500], y[:500]).predict(one_hot[500:])
    ours = told(model.fit(X[:500], y[:500]).predict, X[500:])[0]
    assert rmse(ours, y[500:]) < 1.05 * rmse(ridge, y[500:])


@pytest.mark.parametrize("n_channels", [40, 700])
@pytest.mark.parametrize("derivative", [1, 2])
def test_the_filter_is_scipys(n_channels, derivative):
    X = np.random.default_rng(0).standard_normal((3, n_channels + 1))
    treatment = Pretreatment(np.arange(n_channels, 0, -1), True, 11, derivative)
    expected = savgol_filter(stats.zscore(X[:, :0:-1], axis=1), 11, 2, deriv=derivative)
    treated = treatment.predictor(n_channels + 1).predict(X)
    assert_allclose(treated, np.c_[X[:, 0], expected[:, treatment.outputs]], atol=1e-12)
    assert treated.shape[1] <= 257


def scattered_spectra():
    rng = np.random.default_rng(0)
    channels, amounts = np.linspace(0, 1, 60), rng.dirichlet([8, 8, 8], 260)
    pure = np.exp(-(((channels - np.array([[0.2], [0.5], [0.7]])) / 0.06) ** 2))
    gain, offset, slope = rng.standard_normal((3, 260, 1))
    curves = amounts @ pure * np.exp(0.3 * gain) + offset + slope * channels
    X = pl.DataFrame(curves + rng.normal(0, 0.001, curves.shape))
    others = {"site": rng.choice(["north", "south"], 260), "heat": rng.random(260)}
    return pl.DataFrame(others).hstack(X), X.columns, amounts[:, 0]


def test_a_spectrum_is_freed_of_scatter_and_baseline(tmp_path):
    X, spectrum, y = scattered_spectra()
    treated = make_model("br", spectrum=spectrum).fit(X[:60], y[:60])
    errors = [
        rmse(told(model.predict, X[60:])[0], y[60:])
        for model in (reloaded(treated, tmp_path), make_model("br").fit(X[:60], y[:60]))
    ]
    assert errors[0] < 0.4 * errors[1]
    assert "then SNV" in treated.describe()


def test_auto_alone_finds_a_spectrum_unless_told_that_there_is_none():
    X, spectrum, y = scattered_spectra()
    X, y = X[:60], y[:60]
    found = auto().fit(X, y).fitted_
    assert found.spectrum == spectrum
    assert str(found.pretreatment) == str(auto(spectrum=spectrum).fit(X, y).fitted_.pretreatment)
    assert not auto(spectrum=[]).fit(X, y).fitted_.spectrum
    assert not make_model("br").fit(X, y).fitted_.spectrum
    # Columns that are alike, but in no order, are no curve.
    jumbled = np.random.default_rng(0).permutation(X[spectrum].to_numpy(), axis=1)
    assert not auto().fit(jumbled, y).fitted_.spectrum
