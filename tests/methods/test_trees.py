"""pct, opct, morf and fire. What all methods share is in test_contract.py."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from quiet import ignoring_warnings
from scipy.stats import f_oneway
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import mtreg
from mtreg.base.errors import InputError
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.rules import stagewise_path
from mtreg.methods.pct import _stopped
from mtreg.models import (
    ClusteringTreeRegressor,
    ForestRegressor,
    OptionTreeRegressor,
    RuleEnsembleRegressor,
)

QUICK = {"pct": {}, "opct": {}, "morf": {"n_trees": 20}, "fire": {"n_trees": 15}}


def waves(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).astype(np.float32).astype(float)
    Y = np.sin(2 * X[:, :2]) + X[:, [2]] + 0.2 * rng.normal(size=(n_rows, 2))
    return X, Y * [1, 1000] + [0, 5e4]


def field(n_rows=150):
    rng = np.random.default_rng(0)
    rain, soil = rng.uniform(200, 900, n_rows), rng.choice(["clay", "loam", "sand"], n_rows)
    age = rng.integers(1, 60, n_rows)
    crop = 0.01 * rain + 4 * (soil == "clay") * (age > 30) + rng.normal(0, 0.3, n_rows)
    ph = 7 - 0.5 * (soil == "sand") + 0.002 * age + rng.normal(0, 0.05, n_rows)
    X = pl.DataFrame({"rain": rain, "soil": soil, "age": age, "snow": rain + age})
    return X, pl.DataFrame({"crop": crop, "depth": np.full(n_rows, 0.3), "ph": ph})


def holds(condition, row):
    name, relation, value = re.fullmatch(r"(\w+) (≤|>|is not|is) (\S+)", condition).groups()
    if relation.startswith("is"):
        return (row[name] == value) == (relation == "is")
    return (row[name] > float(value)) == (relation == ">")


def read_values(text):
    return np.array(re.findall(r"= (-?[\d.]+)", text), dtype=float)


def follow_tree(lines, row):
    """The prediction that a reader gets from the printed tree."""
    starts = [number for number, line in enumerate(lines) if not line.startswith("|")]
    answers = []
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
        condition, _, leaf = lines[start].partition(": ")
        if condition.startswith("option") or holds(condition, row):
            inner = [line[4:] for line in lines[start + 1 : stop]]
            answers.append(read_values(leaf) if leaf else follow_tree(inner, row))
    return np.mean(answers, axis=0)


def follow_rules(lines, row, targets):
    total = read_values(lines[0])
    for head, body in zip(lines[1::2], lines[2::2], strict=True):
        if rule := re.fullmatch(r"if (.*) \(.*\)", head):
            times = all(holds(condition, row) for condition in rule[1].split(" and "))
        else:
            name, centre = re.fullmatch(r"for each unit of (.*) above (\S+)", head).groups()
            flag = re.fullmatch(r"\[1 if (.*), else 0\]", name)
            times = (holds(flag[1], row) if flag else row[name]) - float(centre)
        for amount, target in re.findall(r"(\S+) to (\w+)", body):
            total[targets.index(target)] += times * float(amount)
    return total


@given(st.integers(0, 999), st.integers(1, 8))
def test_without_the_test_pct_is_cart_on_standardised_targets(seed, leaf_size):
    X, Y = waves(60, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 60)
    scale = np.sqrt(np.cov(Y.T, aweights=weights).diagonal())
    cart = DecisionTreeRegressor(min_samples_leaf=leaf_size, max_depth=4).fit(X, Y / scale, weights)
    model = ClusteringTreeRegressor(significance=1, leaf_size=leaf_size, max_depth=4)
    assert_allclose(model.fit(X, Y, weights).predict(X), cart.predict(X) * scale)


def test_the_f_test_is_that_of_analysis_of_variance():
    x = np.repeat([0.0, 1.0], [12, 18])
    y = 0.8 * x + np.random.default_rng(0).normal(size=30)
    p = f_oneway(y[x == 0], y[x == 1]).pvalue
    for factor, n_leaves in ((1.001, 2), (0.999, 1)):
        model = ClusteringTreeRegressor(significance=factor * p).fit(x[:, None], y)
        assert len(set(model.predict(x[:, None]))) == n_leaves


def test_stopping_a_grown_tree_equals_growing_it_with_the_stricter_test():
    X, Y = waves(200)
    loose, strict = (ClusteringTreeRegressor(significance=p).fit(X, Y) for p in (0.25, 0.001))
    assert len(loose.predictor_.inputs) > len(strict.predictor_.inputs) > 0
    assert_allclose(_stopped(loose.predictor_, 0.001).predict(X), strict.predictor_.predict(X))


@pytest.mark.parametrize("name", ["pct", "fire"])
def test_tuning_learns_little_from_noise(name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 5)), rng.normal(size=300)
    assert mtreg.make_model(name, random_state=0, **QUICK[name]).fit(X, y).score(X, y) < 0.1


def test_a_leaf_averages_measured_cells_or_else_takes_its_parents_mean():
    X = np.arange(8.0)[:, None]
    Y = np.array([[0, 0, 0, 0, 9, 9, 9, 9], [1, np.nan, 3, 2, *[np.nan] * 4]]).T
    model = ClusteringTreeRegressor(significance=1, leaf_size=4).fit(X, Y)
    assert_allclose(model.predict([[0], [7]]), [[0, 2], [9, 2]], atol=1e-12)


def test_a_split_parts_adjacent_floats():
    for dtype in (np.float32, np.float64):
        low = np.nextafter(dtype(1), dtype(2))
        X = np.array([[low], [np.nextafter(low, dtype(2))]])
        model = ClusteringTreeRegressor(significance=1, leaf_size=1).fit(X, [0, 1])
        assert_allclose(model.predict(X), [0, 1], atol=1e-12)


def test_opct_with_one_option_is_pct():
    X, X_new = np.random.default_rng(0).normal(size=(2, 150, 6))
    Y = X.reshape(150, 2, 3).sum(axis=2)
    expected = ClusteringTreeRegressor(random_state=0).fit(X, Y).predict(X_new)
    one, five = (OptionTreeRegressor(max_options=k, random_state=0).fit(X, Y) for k in (1, 5))
    assert_array_equal(one.predict(X_new), expected)
    assert not np.allclose(five.predict(X_new), expected)


def test_opct_averages_the_splits_within_a_tenth_of_the_best_gain():
    X = np.indices((2, 2, 2)).reshape(3, -1).T.astype(float)
    heights = np.sqrt([1, 0.91, 0.89])  # a gain goes with the square
    model = OptionTreeRegressor(significance=1, max_depth=1).fit(X, X @ heights)
    assert_allclose(model.predict(X), heights.sum() / 2 + (X[:, :2] - 0.5) @ heights[:2] / 2)


def test_morf_is_as_good_as_scikit_learns_forest_on_standardised_targets():
    (X, Y), (X_new, Y_new) = waves(300), waves(1000, seed=1)
    mean, scale = Y.mean(axis=0), Y.std(axis=0)
    peer = RandomForestRegressor(max_features=2, min_samples_leaf=2, random_state=0)
    expected = peer.fit(X, (Y - mean) / scale).predict(X_new)
    model = ForestRegressor(max_features=2, random_state=0).fit(X, Y)
    assert np.std((model.predict(X_new) - mean) / scale - expected) < 0.07
    assert model.score(X_new, Y_new) > 0.75


def test_with_linear_terms_alone_the_path_ends_at_least_squares_on_measured_cells():
    X, Y = waves(80)
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    Y[:30, 1] = np.nan
    weights = np.linspace(0.5, 1.5, 80)
    (model,) = stagewise_path(Problem(X, Y, weights, [], 0), 0, 8, [3000])
    for target, rows in enumerate([slice(None), slice(30, None)]):
        exact = LinearRegression().fit(X[rows], Y[rows, target], weights[rows])
        assert_allclose(model.predict(X)[:, target], exact.predict(X), atol=1e-8)


def test_fire_recovers_a_single_rule():
    X = np.random.default_rng(0).integers(6, size=(300, 3)).astype(float)
    Y = np.outer((X[:, 0] > 2) & (X[:, 1] <= 3), [5, -200]) + np.array([1, 30])
    model = RuleEnsembleRegressor(n_trees=20, random_state=0).fit(X, Y)
    assert_allclose(model.predict(X), Y, rtol=1e-3)
    assert len(model.predictor_.rules) == 1


@pytest.mark.parametrize("linear", [True, False])
def test_fire_keeps_to_its_cap(linear):
    model = RuleEnsembleRegressor(max_rules=6, n_trees=15, linear=linear, random_state=0)
    X, Y = waves(200)
    ensemble = model.fit(X, np.column_stack([Y[:, 0], X[:, 3]])).predictor_
    assert len(ensemble.rules) + np.count_nonzero(ensemble.linear.coef) == 6
    assert ensemble.linear.coef.any() == linear


@pytest.mark.parametrize("name", ["pct", "opct", "fire"])
def test_following_the_text_gives_the_predictions(name):
    X, Y = field()
    with ignoring_warnings():
        model = mtreg.make_model(name, random_state=0, **QUICK[name]).fit(X, Y)
    text = model.describe()
    lines, rows = text.splitlines(), X.to_dicts()
    if name == "fire":
        followed = [follow_rules(lines, row, Y.columns) for row in rows]
    else:
        followed = [follow_tree(lines[2:], row) for row in rows]
    assert "soil is" in text
    assert {"pct": "age ≤", "opct": "option 2", "fire": "each unit of"}[name] in text
    assert (np.abs(followed - model.predict(X)) <= 0.005 * Y.std().to_numpy() + 1e-12).all()


@pytest.mark.filterwarnings("ignore:The rows follow each other")
def test_dates_are_printed_as_dates_and_never_parted_by_rounding_errors():
    days = np.arange("2021-01-04", "2021-07-01", dtype="datetime64[D]")
    X = pl.DataFrame({"day": days})
    step = mtreg.make_model("pct").fit(X, days > np.datetime64("2021-03-01"))
    assert "day ≤ 2021-03-01T12:00: y0 = 0" in step.describe()
    trend = mtreg.make_model("fire", n_trees=5, random_state=0).fit(X, np.arange(len(days)))
    assert "for each day of day above 2021-04-02T12:00" in trend.describe()
    weekend = mtreg.make_model("pct").fit(X, ~np.is_busday(days))
    assert weekend.regressor_.predictor_.margins.min() > 0.1


@pytest.mark.parametrize("gaps", [False, True])
def test_morf_names_its_first_splits(gaps):
    X = pl.DataFrame({"size": np.repeat([100.0, 300.0], 20), "noise": np.arange(40) % 7})
    Y = np.column_stack([X["size"], -X["size"]])
    Y[:3, 1] = np.nan if gaps else Y[:3, 1]
    model = mtreg.make_model("morf", n_trees=5, max_features=99, random_state=0).fit(X, Y)
    assert model.describe().endswith("100%  size > 200")


@pytest.mark.parametrize("name", QUICK)
def test_with_nothing_to_learn_the_text_says_so(name):
    model = mtreg.make_model(name, **QUICK[name])
    assert model.fit(np.eye(4), pl.DataFrame({"y": [0.1] * 4})).describe() == "Always y = 0.1"
    model.fit(np.ones((4, 1)), pl.DataFrame({"y": [1.0, 2, 3, 6]}))
    assert model.describe().endswith("20 leaves in all." if name == "morf" else "y = 3")


def test_a_name_cannot_forge_a_line():
    X = pl.DataFrame({"a\n\x1b[2J": np.repeat([0.0, 1.0], 5), "b": np.arange(10) % 5})
    text = mtreg.make_model("pct").fit(X, X[:, 0].alias("y\r") * 2).describe()
    assert [line.isprintable() for line in text.split("\n")] == [True] * 4


def test_a_huge_tree_is_printed_to_a_depth_and_says_so():
    model = mtreg.make_model("pct", significance=1, leaf_size=1).fit(*waves(800))
    lines = model.describe().splitlines()
    assert 500 < len(lines) <= 1002
    assert "cut off" in lines[0]


def test_impossible_trees_and_rules_are_refused():
    X, Y = waves(100)
    tree = ClusteringTreeRegressor(significance=1, max_depth=2).fit(X, Y).predictor_
    ensemble = RuleEnsembleRegressor(n_trees=5, random_state=0).fit(X, Y).predictor_
    rules = ensemble.rules
    for whole, damage in [
        (tree, {"parents": np.array([0, 3, 3])}),
        (tree, {"parents": np.array([-1, 1, 2])}),
        (tree, {"inputs": tree.inputs + 4}),
        (tree, {"values": tree.values[1:]}),
        (rules, {"lengths": rules.lengths + 1}),
        (ensemble, {"rules": replace(rules, inputs=rules.inputs + 4)}),
        (ensemble, {"effects": ensemble.effects * np.nan}),
    ]:
        with pytest.raises(InputError, match="inconsistent"):
            replace(whole, **damage)


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("pct", "significance", 5),
        ("pct", "max_depth", 0),
        ("opct", "leaf_size", 0.5),
        ("opct", "max_options", 0),
        ("morf", "max_features", "half"),
        ("morf", "max_features", 1.5),
        ("morf", "max_features", 0),
        ("fire", "max_rules", None),
        ("fire", "linear", "no"),
    ],
)
def test_a_bad_parameter_is_named(name, parameter, value):
    with pytest.raises(InputError, match=parameter):
        mtreg.make_model(name, **{parameter: value}).fit(*waves(20))
