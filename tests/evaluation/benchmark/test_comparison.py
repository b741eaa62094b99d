import json

import numpy as np
import polars as pl
import pytest
from odd_regressors import FailsOnNarrowTables
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import mtreg
from mtreg import DataWarning, InputError

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
Y = X[:, :2] @ [[1, 2], [3, -1]] + 0.3 * rng.normal(size=(60, 2))


def test_predictions_are_those_of_scikit_learn_and_the_baseline_scores_one():
    comparison = mtreg.compare({"ridge": Ridge()}, X, Y, cv=KFold(4))
    assert list(comparison.evaluations) == ["ridge", "mean"]
    expected = cross_val_predict(Ridge(), X, Y, cv=KFold(4))
    np.testing.assert_allclose(comparison["ridge"].predictions, expected)
    assert comparison["mean"].rrmse == pytest.approx(1)
    assert comparison.best == "ridge"


def test_a_name_scores_as_it_does_in_evaluate():
    label = "fca:n_centers=8"
    alone = mtreg.evaluate(
        mtreg.make_model("fca", n_centers=8, random_state=5), X, Y, cv=3, random_state=5
    )
    assert mtreg.compare(label, X, Y, cv=3, random_state=5)[label].rrmse == alone.rrmse


def test_all_share_the_folds_of_a_splitter_that_never_repeats_itself():
    comparison = mtreg.compare(["br", Ridge()], X, Y, cv=KFold(3, shuffle=True))
    for label in ("Ridge", "mean"):
        np.testing.assert_array_equal(comparison[label].folds, comparison["br"].folds)


def test_groups_stay_together():
    groups = np.arange(60) // 6
    folds = mtreg.compare(["br"], X, Y, cv=3, groups=groups)["br"].folds
    assert (np.ptp(folds.reshape(10, 6), axis=1) == 0).all()


def test_an_unseeded_model_gets_the_seed_and_is_left_as_it_was():
    trees = ExtraTreesRegressor(2)
    scores = [mtreg.compare({"t": trees}, X, Y, cv=2, n_jobs=jobs)["t"].rrmse for jobs in (None, 2)]
    assert scores[0] == scores[1]
    assert trees.random_state is None


def test_a_bare_regressor_takes_text_and_gaps_and_a_pipeline_gets_the_frame():
    frame = pl.DataFrame({"a": [None, *X[1:, 0]], "b": X[:, 1], "kind": ["p", "q"] * 30})
    only_b = make_pipeline(make_column_transformer(("passthrough", ["b"])), Ridge())
    comparison = mtreg.compare({"svr": SVR(), "only b": only_b}, frame, Y, cv=KFold(3))
    assert comparison["svr"].rrmse < 0.7
    expected = cross_val_predict(Ridge(), X[:, [1]], Y, cv=KFold(3))
    np.testing.assert_allclose(comparison["only b"].predictions, expected)


def test_one_failure_is_reported_and_only_failures_are_an_error():
    with pytest.warns(DataWarning, match="'bad' failed: ZeroDivisionError: too narrow"):
        comparison = mtreg.compare({"bad": FailsOnNarrowTables(), "br": "br"}, X, Y, cv=2)
    assert list(comparison.evaluations) == ["br", "mean"]
    assert "too narrow" in repr(comparison)
    with pytest.raises(ZeroDivisionError):
        mtreg.compare([FailsOnNarrowTables()], X, Y, cv=2)


def test_its_forms_agree_and_an_undefined_figure_is_null():
    comparison = mtreg.compare(["mean", "br"], X, np.column_stack([Y, np.ones(60)]), cv=3)
    printed = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert list(printed["models"]) == ["mean", "br"]
    assert printed["models"]["br"]["targets"]["y2"]["rrmse"] is None
    frame = comparison.to_frame()
    assert frame["model"].to_list() == ["br", "mean"]
    assert frame["rrmse"][0] == printed["models"]["br"]["overall"]["rrmse"]
    assert frame["cpu_seconds"][0] > 0


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["br", "fcaa"], "Did you mean 'fca'"),
        (["br", "fca:n_centers=-1"], "n_centers must be"),
        ([Ridge(1), Ridge(2)], "Two methods are called 'Ridge'"),
        ([], "No method"),
        ([Ridge], "not a regressor"),
    ],
)
def test_faults_in_the_list_are_refused(models, message):
    with pytest.raises(InputError, match=message):
        mtreg.compare(models, X, Y)
