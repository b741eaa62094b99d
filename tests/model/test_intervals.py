import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import mtreg
from mtreg import DataWarning, InputError, JointIntervals, KnownTargets, make_model
from mtreg.models import LinearRegressor
from mtreg.uncertainty.quantiles import conformal_scores

METHODS = ["split", "cv+"]


def skewed(n_rows, rng, n_targets=3):
    """Linear targets with skewed errors that share a cause."""
    X = rng.normal(size=(n_rows, n_targets))
    return X, X + rng.exponential(size=(n_rows, 1)) + 0.4 * rng.exponential(size=X.shape)


def inside(model, X, Y, **options):
    lower, upper = model.predict_interval(X, **options)
    return (lower <= Y) & (upper >= Y)


def width(model, X, **options):
    lower, upper = model.predict_interval(X, **options)
    return upper - lower


def radius(scores, coverage, units=None):
    units = np.arange(len(scores)) if units is None else units
    return conformal_scores(scores, units, coverage, joint=True, unit_name="rows")[0].radius


def test_nine_rows_give_the_worst_error_and_eight_are_refused():
    scores = np.array([[1, 0], [0, 2], [3, 1], [4, 4], [2, 5], [6, 0], [1, 7], [8, 3], [0, 9.0]])
    assert radius(scores, 0.9) == 9
    with pytest.raises(InputError, match="needs 9 calibration rows, but there are 8"):
        radius(scores[:8], 0.9)


def test_the_same_through_the_estimator():
    zero, errors = DummyRegressor(strategy="constant", constant=0), np.arange(1.0, 10)
    X = np.zeros((12, 1))
    model = JointIntervals(zero, method="split", cv=[(np.arange(9, 12), np.arange(9))])
    assert model.fit(X, np.r_[errors, 0, 0, 0]).predict_interval(X[:1]) == ([-9], [9])
    with pytest.raises(InputError, match="needs 9 calibration rows, but there are 8"):
        JointIntervals(zero).fit(X[:8], errors[:8]).predict_interval(X)


@given(st.integers(1, 99), st.integers(0, 300))
def test_the_rank_is_exact_at_every_level(percent, extra):
    n_rows = -(-percent // (100 - percent)) + extra
    rank = -(-percent * (n_rows + 1) // 100)
    scores = np.arange(1.0, n_rows + 1)[:, None]
    assert radius(scores, percent / 100) == rank
    # A group of three equal rows counts as one row.
    assert radius(scores.repeat(3, 0), percent / 100, np.arange(n_rows).repeat(3)) == rank


@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.95])
def test_split_agrees_with_mapie(coverage):
    mapie = pytest.importorskip("mapie.regression")
    X, Y = skewed(330, np.random.default_rng(0))
    y, train, test = Y[:, 0], np.arange(200), np.arange(200, 330)
    theirs = mapie.SplitConformalRegressor(Ridge(), confidence_level=coverage, prefit=False)
    theirs.fit(X[train], y[train]).conformalize(X[test], y[test])
    ours = JointIntervals(Ridge(), method="split", cv=[(train, test)], adaptive=False).fit(X, y)
    limits = np.column_stack(ours.predict_interval(X, coverage=coverage))
    assert_allclose(limits, theirs.predict_interval(X)[1][:, :, 0])


def test_cv_plus_equals_its_definition_by_real_refits():
    X, Y = skewed(49, np.random.default_rng(0))
    y, new, folds = Y[:, 0], X[:5] + 0.5, list(KFold(7).split(X))
    models = [Ridge().fit(X[train], y[train]) for train, _ in folds]
    errors = np.array(
        [abs(y[t] - m.predict(X[t])) for m, (_, t) in zip(models, folds, strict=True)]
    )
    centres = np.array([model.predict(new) for model in models]).repeat(7, axis=0)
    lower, upper = JointIntervals(Ridge(), cv=folds).fit(X, y).predict_interval(new)
    assert_allclose(upper, np.sort(centres + errors.reshape(-1, 1), axis=0)[44])
    assert_allclose(lower, np.sort(centres - errors.reshape(-1, 1), axis=0)[4])


@pytest.mark.parametrize("method", METHODS)
def test_coverage_on_120_rows_of_skewed_dependent_noise(method):
    rng = np.random.default_rng(0)
    new = skewed(300, rng)
    model = JointIntervals(LinearRegression(), method=method, random_state=0)
    joint, single = [], []
    for _ in range(40):
        model.fit(*skewed(120, rng))
        joint.append(inside(model, *new).all(axis=1).mean())
        single.append(inside(model, *new, joint=False).mean())
    assert 0.88 <= np.mean(joint) <= 0.95
    assert 0.88 <= np.mean(single) <= 0.93


@pytest.mark.parametrize(("name", "most"), [("jura", 0.95), ("enb", 0.95), ("andro", 1)])
def test_coverage_on_standard_sets(standard_sets, name, most):
    X, Y = (frame.to_numpy() for frame in mtreg.read_xy(f"dataset:{name}"))
    model = JointIntervals(LinearRegressor(), cv=5, adaptive=False, random_state=0)
    covered = [
        inside(model.fit(X[train], Y[train]), X[test], Y[test]).all(axis=1)
        for train, test in mtreg.MulanKFold(10).split(X)
    ]
    assert 0.88 <= np.concatenate(covered).mean() <= most


@pytest.mark.parametrize("method", METHODS)
def test_dependent_errors_make_a_narrower_box(method):
    X, Y = skewed(600, np.random.default_rng(0))
    model = JointIntervals(Ridge(), method=method, adaptive=False, random_state=0).fit(X, Y)
    bonferroni = width(model, X, coverage=1 - 0.1 / 3, joint=False)
    assert width(model, X).mean() < 0.9 * bonferroni.mean()
    model.fit(X, Y[:, [0, 0]])
    assert_allclose(width(model, X), width(model, X, joint=False))


def test_the_width_follows_the_noise():
    def rows(count):
        X = rng.uniform(-1, 1, size=(count, 6))
        return X, X[:, 1:4] + np.where(X[:, :1] > 0, 3, 1) * rng.normal(size=(count, 3))

    rng = np.random.default_rng(0)
    model = JointIntervals(Ridge(), random_state=0).fit(*rows(5000))
    assert model.method_ == "split"
    X, Y = rows(6000)
    covered = inside(model, X, Y).all(axis=1)
    assert 0.85 < covered[X[:, 0] > 0].mean() < 0.95
    assert 0.85 < covered[X[:, 0] < 0].mean() < 0.95


def test_even_noise_keeps_a_constant_width():
    X, Y = skewed(3000, np.random.default_rng(0))
    widths = width(JointIntervals(Ridge(), random_state=0).fit(X, Y), X)
    assert_allclose(widths, widths[:1].repeat(3000, axis=0))


@pytest.mark.parametrize("method", METHODS)
def test_new_groups_are_covered(method):
    def batches(count):
        X, Y = (part.repeat(4, axis=0) for part in skewed(count, rng, n_targets=2))
        return X + 0.01 * rng.normal(size=X.shape), Y + 0.01 * rng.normal(size=Y.shape)

    rng = np.random.default_rng(0)
    training, new = batches(300), batches(200)
    model = JointIntervals(
        KNeighborsRegressor(1), method=method, cv=4, adaptive=False, random_state=0
    )
    assert inside(model.fit(*training), *new).all(axis=1).mean() < 0.7
    model.fit(*training, groups=np.arange(1200) // 4)
    assert 0.85 < inside(model, *new).all(axis=1).mean() < 0.98


def test_too_few_groups_are_counted_as_groups():
    X, Y = skewed(100, np.random.default_rng(0))
    model = JointIntervals(Ridge()).fit(X, Y, groups=np.arange(100) % 5)
    with pytest.raises(InputError, match=r"9 calibration groups, but there are 5.*at most 0\.83"):
        model.predict_interval(X)
    assert np.isfinite(model.predict_interval(X, coverage=0.83)).all()


@pytest.mark.parametrize("has_complete_rows", [True, False])
def test_gaps_do_not_lower_the_joint_coverage(has_complete_rows):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2, 5500, 4))
    gappy = Y[:1500].copy()
    if has_complete_rows:
        gappy[rng.random(gappy.shape) < 0.3] = np.nan
    else:
        gappy[np.arange(1500) % 4 != 0, 0] = np.nan
        gappy[np.arange(1500) % 4 == 0, 1:] = np.nan
    model = JointIntervals(LinearRegressor(), random_state=0).fit(X[:1500], gappy)
    assert 0.87 < inside(model, X[1500:], Y[1500:]).all(axis=1).mean() < 0.94


def test_too_few_rows_with_gaps_names_both_ways_out():
    X, Y = skewed(30, np.random.default_rng(0), n_targets=2)
    Y[:15, 0] = Y[15:, 1] = np.nan
    with pytest.raises(InputError, match=r"9 .* every target measured, or 19 .* are 0 and 15"):
        JointIntervals(LinearRegressor()).fit(X, Y).predict_interval(X)


@pytest.mark.parametrize("method", METHODS)
def test_units_and_constant_targets(method):
    X, Y = skewed(260, np.random.default_rng(0))
    Y[:, 2] = 0.1
    model = JointIntervals(LinearRegressor(), method=method, cv=5, random_state=0)
    widths = width(model.fit(X, Y), X)
    assert (widths[:, 2] == 0).all()
    factors = np.array([2.0**20, 1e-10, 1])
    assert_allclose(width(model.fit(X, Y * factors), X), widths * factors, rtol=1e-3)


def test_rows_of_weight_zero_do_not_calibrate():
    X, Y = skewed(100, np.random.default_rng(0))
    Y[:30] += 1000
    model = JointIntervals(Ridge(), random_state=0).fit(X, Y, sample_weight=np.arange(100) >= 30)
    assert width(model, X).max() < 10


@pytest.mark.parametrize("method", METHODS)
def test_tables_bounds_and_model_files(tmp_path, method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(1700), "kind": rng.choice(["calm", "wild"], 1700)})
    noise = np.where(X["kind"] == "wild", 3, 0.3)[:, None] * rng.exponential(size=(1700, 2))
    Y = pd.DataFrame(noise + X[["a"]].to_numpy(), columns=["u", "v"])
    inner = make_model("br", bounds={"u": (0, None)})
    model = JointIntervals(inner, method=method, cv=3, random_state=0).fit(X, Y)
    lower, upper = model.predict_interval(X)
    assert lower[:, 0].min() == 0 > lower[:, 1].min()
    assert inside(model, X, model.predict(X)).all()
    assert (upper - lower)[X["kind"] == "wild"].mean() > 3 * (upper - lower)[
        X["kind"] == "calm"
    ].mean()

    mtreg.save(model, tmp_path / "model.mtr")
    loaded = mtreg.load(tmp_path / "model.mtr")
    assert_array_equal(loaded.predict_interval(X[["kind", "a"]]), (lower, upper))
    assert list(loaded.predict_table(X).columns) == ["u", "v"]
    with pytest.warns(DataWarning, match="new category") as caught:
        loaded.predict_interval(X.assign(kind="other"))
    assert len(caught) == 1


@pytest.mark.parametrize("coverage", [0, 1, 90, "0.9", None, np.nan])
def test_a_bad_coverage_is_named(coverage):
    X, Y = skewed(20, np.random.default_rng(0))
    with pytest.raises(InputError, match="between 0 and 1"):
        JointIntervals(Ridge(), cv=2).fit(X, Y).predict_interval(X, coverage=coverage)


def test_wrappers_nest_and_are_searched():
    X, Y = skewed(60, np.random.default_rng(0))
    model = JointIntervals(KnownTargets(Ridge(), cv=2), cv=2, random_state=0)
    search = GridSearchCV(model, {"estimator__estimator__alpha": [1e6, 0.1]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"estimator__estimator__alpha": 0.1}
    assert inside(search.best_estimator_, X, Y).mean() > 0.85


@parametrize_with_checks(
    [JointIntervals(LinearRegressor(), cv=2), JointIntervals(make_model("br"), cv=2)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
