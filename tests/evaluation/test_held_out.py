import json
import warnings
from datetime import date, timedelta
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVR

import mtreg
from mtreg import DataWarning, InputError, TableRegressor, evaluate, make_model
from mtreg.data.splits import plan_folds
from mtreg.models import LinearRegressor


def linear_data(n_rows=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, :2] + 0.3 * rng.normal(size=(n_rows, 2))


class Watched(LinearRegressor):
    """Notes the first input of the rows in each of its inner hold-outs."""

    _standardises_inputs = False
    hold_outs: ClassVar[list] = []

    def _fit(self, problem):
        self.hold_outs.extend((problem.X[a, 0], problem.X[b, 0]) for a, b in problem.folds)
        return super()._fit(problem)


@pytest.fixture
def inner_hold_outs():
    Watched.hold_outs.clear()
    return Watched.hold_outs


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_predictions_equal_scikit_learns(n_jobs):
    X, Y = linear_data()
    cv = KFold(4, shuffle=True, random_state=1)
    evaluation = evaluate(Ridge(), X, Y, cv=cv, n_jobs=n_jobs)
    assert_allclose(evaluation.predictions, cross_val_predict(Ridge(), X, Y, cv=cv))
    for number, (train, test) in enumerate(cv.split(X)):
        assert (evaluation.folds[test] == number).all()
        assert_allclose(evaluation.fold_means[number], Y[train].mean(axis=0))


def test_pooled_and_per_fold_ratios_by_hand():
    # The model says 2x. The folds' training means are 7 and 2.
    X, y = np.array([[1.0], [1.0], [3.0], [3.0]]), np.array([1.0, 3.0, 5.0, 9.0])

    class Doubler(LinearRegression):
        def predict(self, X):
            return 2 * X[:, 0]

    evaluation = evaluate(Doubler(), X, y, cv=KFold(2))
    assert evaluation.rrmse == pytest.approx(np.sqrt((2 + 10) / (52 + 58)))
    assert evaluation.rrmse_per_fold == pytest.approx((np.sqrt(2 / 52) + np.sqrt(10 / 58)) / 2)
    assert evaluation.scores.mae == pytest.approx([1.5])


def test_the_mean_scores_exactly_one_with_gaps_and_weights():
    X, Y = linear_data()
    Y[::3, 0] = np.nan
    evaluation = evaluate(make_model("mean"), X, Y, sample_weight=np.arange(60) % 4)
    assert_allclose(evaluation.scores.rrmse, 1)
    assert evaluation.scores.counts.tolist() == [30, 45]
    assert evaluation.model == "mean"


@pytest.mark.parametrize(
    ("n_rows", "n_folds", "n_tested"),
    [(4, 4, 4), (1000, 10, 1000), (1001, 5, 1001), (20_000, 5, 20_000), (20_005, 1, 4001)],
)
def test_default_folds_follow_the_size(n_rows, n_folds, n_tested):
    folds = plan_folds(None, n_rows).folds
    assert len(folds) == n_folds
    assert len(np.unique(np.concatenate([fold.test for fold in folds]))) == n_tested


@given(st.lists(st.integers(0, 12), min_size=2).filter(lambda times: len(set(times)) > 1))
def test_time_folds_train_on_the_past_and_reach_the_end(times):
    time = np.unique(times, return_inverse=True)[1]
    folds = plan_folds(None, len(time), time=time).folds
    assert all(time[train].max() < time[test].min() for train, test in folds)
    assert time[folds[-1].test].max() == time.max()


def test_groups_stay_whole_outside_and_inside(inner_hold_outs):
    X, Y = linear_data()
    X[:, 0] = np.arange(60) % 12
    groups = [f"batch {number:.0f}" for number in X[:, 0]]
    evaluation = evaluate(TableRegressor(Watched()), X, Y, groups=groups, cv=3)
    assert all(len(set(evaluation.folds[X[:, 0] == group])) == 1 for group in range(12))
    assert len(inner_hold_outs) == 15
    assert not any(set(train) & set(test) for train, test in inner_hold_outs)


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(3)])
def test_time_order_holds_outside_and_inside(inner_hold_outs, cv):
    X, Y = linear_data()
    X[:, 0] = np.random.default_rng(0).permutation(60)
    days = pl.Series([date(2024, 1, 1) + timedelta(day) for day in X[:, 0]])
    evaluation = evaluate(TableRegressor(Watched()), X, Y, time=days, cv=cv)
    assert_array_equal(evaluation.folds, X[:, 0] // 15 - 1)
    assert np.isnan(evaluation.predictions[evaluation.folds < 0]).all()
    assert evaluation.scores.n_rows == 45
    assert len(inner_hold_outs) > 6
    assert all(train.max() < test.min() for train, test in inner_hold_outs)


def test_groups_and_time_together():
    time = np.arange(60)
    groups = (time + 3 * (time % 2)) // 6  # neighbouring groups overlap in time
    folds = plan_folds(3, 60, groups=groups, time=time).folds
    assert len(folds) == 3
    for train, test in folds:
        assert time[train].max() < time[test].min()
        assert not set(groups[train]) & set(groups[test])


def test_groups_that_overlap_in_time_get_a_warning():
    X, Y = linear_data()
    with pytest.warns(DataWarning, match="overlap in time"):
        evaluate(Ridge(), X, Y, groups=np.arange(60) % 12, time=np.arange(60), cv=3)


def test_times_written_as_text_are_not_sorted_as_text():
    X, Y = linear_data()
    as_text = evaluate(Ridge(), X, Y, time=[str(step) for step in range(60)], cv=3)
    assert_array_equal(as_text.folds, np.arange(60) // 15 - 1)


@pytest.mark.parametrize("option", ["groups", "time"])
@pytest.mark.parametrize(
    "model", [SVR(), RidgeCV(), GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2)], ids=repr
)
def test_any_regressor_takes_gaps_groups_and_time(model, option):
    X, Y = linear_data(90)
    Y[::7, 1] = np.nan
    evaluation = evaluate(model, pl.DataFrame(X), Y, cv=2, **{option: np.arange(90) // 3})
    assert evaluation.rrmse < 0.7


def test_a_pipeline_gets_the_frame_as_it_came():
    X, Y = linear_data()
    frame = pd.DataFrame({"a": X[:, 0], "sign": np.where(X[:, 1] > 0, "+", "-")}, index=-X[:, 2])
    encoder = make_column_transformer((OneHotEncoder(), ["sign"]), remainder="passthrough")
    evaluation = evaluate(
        make_pipeline(encoder, Ridge()), frame, pd.DataFrame(Y, columns=["u", "v"])
    )
    assert (evaluation.inputs, evaluation.targets) == (["a", "sign"], ["u", "v"])
    assert evaluation.rrmse < 0.6


def test_repeated_splits_are_pooled():
    X, Y = linear_data()
    pairs = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    first, second, both = (evaluate(Ridge(), X, Y, cv=cv) for cv in (pairs[:2], pairs[2:], pairs))
    assert_allclose(both.scores.mse, (first.scores.mse + second.scores.mse) / 2)
    assert_array_equal(both.predictions, first.predictions)
    assert both.scores.n_rows == 60


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 60)])
def test_a_constant_target_is_undefined_and_left_out(weights):
    X, Y = linear_data()
    with_constant = np.column_stack([Y, np.full(60, 0.1)])
    evaluation = evaluate(make_model("br"), X, with_constant, sample_weight=weights)
    assert (evaluation.predictions[:, 2] == 0.1).all()
    assert json.loads(json.dumps(evaluation.scores.to_dict()))["targets"]["y2"]["rrmse"] is None
    without = evaluate(make_model("br"), X, Y, sample_weight=weights)
    assert evaluation.rrmse == pytest.approx(without.rrmse)
    assert evaluation.rrmse_per_fold == pytest.approx(without.rrmse_per_fold)


def test_a_target_measured_only_lately_is_scored_where_it_can_be():
    X, Y = linear_data()
    Y[:30, 1] = np.nan
    with pytest.warns(DataWarning, match="'y1' is measured so rarely"):
        evaluation = evaluate(make_model("br"), X, Y, time=np.arange(60), cv=3)
    assert evaluation.scores.counts.tolist() == [45, 15]
    assert evaluation.rrmse < 0.5


@pytest.mark.parametrize("has_identifier", [False, True])
def test_repeated_rows_give_a_warning_that_groups_cure(has_identifier):
    X, Y = np.tile(np.random.default_rng(0).normal(size=(2, 50, 2)), (1, 2, 1))
    model = KNeighborsRegressor(1)
    if has_identifier:
        X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "id": np.arange(100)})
        model = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), model)
    with pytest.warns(DataWarning, match="optimistic.*groups=") as caught:
        flattered = evaluate(model, X, Y)
    assert flattered.warnings == [str(warning.message) for warning in caught]
    assert flattered.rrmse < 0.7
    assert evaluate(model, X, Y, groups=np.arange(100) % 50).rrmse > 1


def test_coarse_inputs_are_not_taken_for_repeats():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(200, 3))
    assert evaluate(Ridge(), X, X[:, :2] + rng.integers(2, size=(200, 2))).warnings == []


def test_a_splitter_that_ignores_the_groups_is_named():
    with pytest.warns(DataWarning, match="have their group among the training rows"):
        evaluate(Ridge(), *linear_data(), cv=KFold(3), groups=np.arange(60) % 5)


def test_the_folds_warn_once_and_not_of_their_own_surprises():
    X, Y = linear_data()
    frame = pl.DataFrame({"a": X[:, 0], "kind": ["rare"] + ["usual"] * 59})
    model = make_model("br", bounds={"u": (-1, None)})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        evaluation = evaluate(model, frame, pl.DataFrame(Y, schema=["u", "v"]))
    assert len(caught) == 1
    assert "outside its bounds" in evaluation.warnings[0]
    assert evaluation.predictions[:, 0].min() == -1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 61}, "need 61 rows, but the table has 60"),
        ({"cv": "ten"}, "cv cannot split"),
        ({"cv": [(np.arange(40), np.arange(30, 60))]}, "in both parts"),
        ({"groups": np.zeros(60)}, "need 2 groups"),
        ({"groups": np.arange(59)}, "one group for each"),
        ({"time": [np.nan, *range(59)]}, "empty in 1 rows"),
        ({"time": ["01/02/2024"] * 60}, "2024-01-31"),
        ({"time": np.arange(60) // 2, "groups": np.arange(60) % 2}, "begins at the same time"),
        ({"sample_weight": -np.ones(60)}, "negative"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(Ridge(), *linear_data(), **options)


def test_a_name_is_not_a_model():
    with pytest.raises(InputError, match="make_model"):
        evaluate("fca", *linear_data())


def test_compact_keeps_the_scores_and_the_worst_row(tmp_path):
    X, Y = linear_data(30_000)
    model = make_model("br").fit(X, Y)
    Y[12_345, 0] += 50
    whole = evaluate(Ridge(), X, Y, cv=2)
    compact = whole.compact()
    assert len(compact.rows) <= 20_100
    assert compact.rrmse == whole.rrmse
    assert compact.rows[compact.worst(1)].tolist() == [12_345]
    mtreg.save(model, tmp_path / "model.mtr", evaluation=whole)
    assert (tmp_path / "model.mtr").stat().st_size < 1_500_000
