import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mtreg
from mtreg import DataWarning, InputError, make_model
from mtreg.evaluation.single_pass import fit_and_evaluate

COVARIANCE = np.array([[1.0, 1.6], [1.6, 4.0]])  # a correlation of 0.8
RELEASED = Path(__file__).parents[1] / "release1"


def gaussian(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 2))
    Y = 3 * X + rng.multivariate_normal([0, 0], COVARIANCE, n_rows)
    return pl.DataFrame(X, schema=["a", "b"]), pl.DataFrame(Y, schema=["u", "v"])


def width(box):
    return box[1] - box[0]


@pytest.fixture(scope="module")
def model():
    return make_model("br").fit(*gaussian(3000))


def test_gaussian_errors_give_their_closed_forms(model):
    p = model.predict_distribution({"a": 0.0, "b": 1.0})
    assert_array_equal(p.mean, model.predict({"a": 0.0, "b": 1.0}))
    assert_allclose(p.std, [[1, 2]], rtol=0.05)
    assert_allclose(width(p.interval(0.9, joint=False)), 2 * 1.645 * np.array([[1, 2]]), rtol=0.06)
    law = stats.multivariate_normal([0, 3], COVARIANCE)
    chance = law.cdf([1, np.inf], lower_limit=[-0.5, 3])
    assert p.probability({"u": (-0.5, 1), "v": (3, None)}) == pytest.approx(chance, abs=0.03)
    draws = p.sample(20_000, random_state=0)[:, 0]
    assert_allclose(np.cov(draws.T), COVARIANCE, rtol=0.1)
    assert_allclose(draws.mean(axis=0), p.mean[0], atol=0.05)
    assert_allclose(p.std**2, p.noise_std**2 + p.model_std**2)
    assert (p.model_std < 0.2 * p.std).all()


def test_a_known_target_conditions_the_other_as_a_gaussian_does(model):
    rows, known = [{"a": 0.0, "b": 1.0}] * 2, [{"u": 1.0}, {"u": None}]
    p, plain = model.predict_distribution(rows, known), model.predict_distribution(rows)
    assert_allclose(p.mean[0], [1, 3 + 1.6], atol=0.15)
    assert_allclose(p.std[0], [0, 2 * 0.6], rtol=0.06)
    assert_allclose(width(p.interval(0.9))[0], [0, 2 * 1.645 * 1.2], rtol=0.08)
    assert_array_equal(p.interval(0.9)[0][1], plain.interval(0.9)[0][1])
    assert (p.sample(5, random_state=0)[:, 0, 0] == 1).all()
    assert p.probability({"u": (1.5, None)})[0] == 0
    expected = stats.norm(4.6, 1.2).sf(4)
    assert p.probability({"u": (0, 1), "v": (4, None)})[0] == pytest.approx(expected, abs=0.05)
    assert_array_equal(model.predict_interval(rows, known=known), p.interval())


def test_skew_reaches_the_chances():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 2))
    fitted = make_model("br").fit(X, X[:, 0] + rng.exponential(size=2000))
    p = fitted.predict_distribution([[0, 0]])
    assert p.mean.shape == p.std.shape == (1,) and p.sample(3).shape == (3, 1)
    for limit in (0.2, 1, 3):
        assert p.probability({0: (limit, None)}) == pytest.approx(np.exp(-limit), abs=0.04)


def test_a_count_is_drawn_as_a_count():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 1))
    p = make_model("br").fit(X, rng.poisson(0.5, 1000)).predict_distribution([[0]])
    draws = p.sample(4000, random_state=0)
    assert draws.min() == 0 and (draws % 1 == 0).all()
    for low, high in [(0, 0), (0.5, 1), (1, 9), (-2, -1)]:
        expected = stats.poisson(0.5).pmf(range(int(np.ceil(low)), high + 1)).sum()
        assert p.probability({0: (low, high)}) == pytest.approx(expected, abs=0.05)
        assert ((low <= draws) & (draws <= high)).mean() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_the_chance_is_the_share_of_draws_that_pass(seed):
    rng = np.random.default_rng(seed)
    X, Y = gaussian(80, seed)
    Y = Y.with_columns(pl.col("u").clip(-3, 3), pl.when(pl.col("v") > -6).then("v"))
    p = make_model("br", bounds={"u": (-3, 3)}).fit(X, Y).predict_distribution(X[:10])
    draws = p.sample(5000, random_state=seed)
    assert abs(draws[..., 0]).max() == 3
    for low, high in [(-3, 3), (3, 9), (-9, -3), (3.5, 9), *np.sort(rng.normal(0, 3, (3, 2)))]:
        inside = (draws >= [low, -2]) & (draws <= [high, np.inf])
        chance = p.probability({"u": (low, high), "v": (-2, None)})
        assert_allclose(chance, inside.all(axis=2).mean(axis=0), atol=0.03)


@pytest.mark.parametrize("name", ["br", "fca", "morf"])
def test_it_widens_away_from_the_data(name):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (70, 1))
    fitted = make_model(name, random_state=0).fit(X, X[:, 0] + 0.3 * rng.normal(size=70))
    with pytest.warns(DataWarning, match="far outside"):
        p = fitted.predict_distribution([[5], [14], [40]])
    assert p.std[0] < p.std[1] < p.std[2] > 5 * p.std[0]
    assert p.unusual.tolist() == [False, p.unusual[1], True]


@pytest.mark.parametrize("coverage", [None, 0.9])
def test_an_empty_input_widens_it_only_if_the_input_matters(coverage):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"a": rng.uniform(0, 10, 300), "b": rng.uniform(0, 10, 300)})
    y = 2 * X["a"] + 0.1 * rng.normal(size=300)
    fitted, _ = fit_and_evaluate(make_model("br"), X, y, coverage=coverage, with_importance=False)
    assert width(fitted.predict_interval({"a": 3, "b": None})) < 0.5
    for predict in (fitted.predict, fitted.predict_interval):
        with pytest.warns(DataWarning, match="1 of 1 rows has an empty cell in 'a'") as caught:
            result = predict({"a": None, "b": 3})
        assert caught[0].message.columns == ("a",)
    assert width(result) / 2 == pytest.approx(10, rel=0.15)


def test_rows_with_and_without_gaps_are_each_covered():
    def rows(count):
        X = rng.uniform(0, 10, (count, 2))
        y = X.sum(axis=1) + 0.2 * rng.normal(size=count)
        X[rng.random(count) < 0.3, 0] = np.nan
        return X, y

    rng = np.random.default_rng(0)
    fitted, (X, y) = make_model("br").fit(*rows(1500)), rows(3000)
    with pytest.warns(DataWarning, match="empty cell in 'x0'"):
        lower, upper = fitted.predict_interval(X)
    inside, is_missing_cell = (lower <= y) & (y <= upper), np.isnan(X[:, 0])
    assert (
        0.84 < inside[is_missing_cell].mean() < 0.97
        and 0.84 < inside[~is_missing_cell].mean() < 0.97
    )


def test_a_broken_total_is_unusual_and_its_parts_are_blamed():
    rng = np.random.default_rng(0)
    parts = rng.dirichlet([5, 5, 5], 300)
    X = pl.DataFrame(np.column_stack([parts, rng.random(300)]), schema=["p", "q", "r", "heat"])
    fitted = make_model("br").fit(X, X["p"] + X["heat"])
    assert fitted.predict_distribution(X).unusual.mean() < 0.03
    with pytest.warns(DataWarning, match="unusual") as caught:
        assert fitted.predict_distribution({"p": 0.4, "q": 0.4, "r": 0.4, "heat": 0.5}).unusual
    assert set(caught[0].message.columns) == {"p", "q", "r"}


def test_another_librarys_regressor_needs_folds_and_says_how():
    X, Y = gaussian(300)
    wrapped = mtreg.TableRegressor(Ridge())
    with pytest.raises(InputError, match=r"set_params\(cv=5\)"):
        wrapped.fit(X, Y).predict(X, return_std=True)
    _, std = wrapped.set_params(cv=5).fit(X, Y).predict(X, return_std=True)
    assert_allclose(std.mean(axis=0), [1, 2], rtol=0.1)


def test_a_pipeline_that_reads_the_table_itself_gets_a_distribution():
    X, Y = gaussian(200)
    X = X.to_pandas().assign(kind=["p", "q"] * 100, number=range(200))
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["a", "b"]))
    fitted = mtreg.KnownTargets(make_pipeline(columns, Ridge()), cv=3, random_state=0).fit(X, Y)
    assert_allclose(fitted.predict_distribution(X).std.mean(axis=0), [1, 2], rtol=0.15)
    assert_array_equal(fitted.predict(X.drop(columns="number")), fitted.predict(X))


def test_a_file_and_a_pickle_give_the_same_numbers(tmp_path):
    X, Y = gaussian(100)
    fitted = make_model("br").fit(X, Y)
    pickled = pickle.dumps(fitted)  # before anything was learned of the errors
    mtreg.save(fitted, tmp_path / "model.mtr")
    asked = {"coverage": 0.8, "std": True, "spec": {"u": (0, None)}, "flag": True}
    expected = fitted.predict_distribution(X).columns(**asked)
    for other in (pickle.loads(pickled), mtreg.load(tmp_path / "model.mtr")):
        np.testing.assert_equal(other.predict_distribution(X).columns(**asked), expected)


def test_a_code_for_missing_stays_with_the_model(tmp_path):
    loaded = mtreg.load(RELEASED / "plant.mtr")
    mtreg.save(loaded, tmp_path / "again.mtr")
    row = mtreg.read_table(RELEASED / "new.csv").row(0, named=True)
    name = loaded.encoding_.schema.names_of("number")[0]
    expected = loaded.predict(row | {name: None})
    for fitted in (loaded, mtreg.load(tmp_path / "again.mtr")):
        for code in (-200, -200.0, "-200"):
            assert_array_equal(fitted.predict(row | {name: code}), expected)
        assert_array_equal(fitted.predict(row, known={"u": -200}), fitted.predict(row))


def test_an_older_file_says_to_fit_again():
    loaded, X = mtreg.load(RELEASED / "plant.mtr"), mtreg.read_table(RELEASED / "new.csv")
    for view in ("std", "unusual"):
        with pytest.raises(InputError, match="Fit it again"):
            getattr(loaded.predict_distribution(X), view)


def test_a_column_that_resembles_a_target_is_named():
    X, Y = gaussian(60)
    fitted = make_model("br").fit(X, Y.rename({"u": "slump", "v": "strength"}))
    with pytest.warns(DataWarning, match="'strenght' is not used. If it holds 'strength'"):
        fitted.predict(X[0], known={"slump": 1, "strenght": 2, "a": 3, "batch": 4})


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"w": (0, 1)}, "does not predict"),
        ({"u": (1, 0)}, "low not above high"),
        ({"u": 3}, "low not above high"),
        ({"u": (np.nan, 1)}, "low not above high"),
        ([(0, 1)], "must look like"),
    ],
)
def test_a_faulty_spec_is_named(model, spec, message):
    with pytest.raises(InputError, match=message):
        model.predict_distribution({"a": 0, "b": 0}).probability(spec)


def test_too_many_draws_are_refused(model):
    with pytest.raises(InputError, match="fewer draws"):
        model.predict_distribution({"a": 0, "b": 0}).sample(10**9)


def test_cost_and_file_grow_with_the_targets_and_no_faster(tmp_path):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(100, 5)), rng.normal(size=(100, 2000))
    fitted, _ = fit_and_evaluate(make_model("br"), X, Y, cv=2, with_importance=False)
    mtreg.save(fitted, tmp_path / "model.mtr")
    assert "correlation" not in vars(fitted.fitted_.errors)  # its cost is cubic
    assert (tmp_path / "model.mtr").stat().st_size < 4 * Y.nbytes


def test_a_known_value_that_cannot_be_right_is_named():
    X, Y = gaussian(100)
    model = make_model("br", transforms={"u": "log"}).fit(X, Y.with_columns(u=(Y["u"] / 9).exp()))
    usual = model.predict(X[:1])[0, 0]
    for slip in (usual * 1e4, -1.0):
        with pytest.warns(DataWarning, match="In 1 of 2 rows, the known 'u' is far"):
            model.predict(X[[0, 0]], known={"u": [usual, slip]})


def test_too_few_rows_for_a_box_name_the_rare_target():
    X, Y = gaussian(100)
    Y = Y.with_columns(v=pl.when(pl.int_range(100) < 8).then("v"))
    with pytest.raises(mtreg.InputError, match="most often lack 'v'"):
        fit_and_evaluate(make_model("br"), X, Y, cv=2, coverage=0.9)


def test_predicting_from_a_file_loads_no_scikit_learn(model, tmp_path):
    mtreg.save(model, tmp_path / "model.mtr")
    gaussian(3)[0].write_csv(tmp_path / "new.csv")
    line = "predict model.mtr new.csv --coverage 0.9 --std --spec u=0: --flag"
    command = [sys.executable, "-X", "importtime", "-m", "mtreg", *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.startswith(
        "u,u_lower,u_upper,u_std,v,v_lower,v_upper,v_std,p_pass,unusual"
    )
    assert " numpy" in result.stderr and " sklearn" not in result.stderr
