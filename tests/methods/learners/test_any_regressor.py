import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import MultiTaskLasso, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import mtreg
from mtreg import InputError
from mtreg.methods.learners.any_regressor import fit_any_regressor
from mtreg.models import LinearRegressor, SingleTargetRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
Y = X[:, :2] + rng.normal(size=(40, 2))
GAPPED = np.where(rng.random(Y.shape) < 0.3, np.nan, Y)
WEIGHTS = rng.random(40) + 0.1


def per_target(regressor, Y, weights=None):
    fits = []
    for y, rows in zip(Y.T, ~np.isnan(Y.T), strict=True):
        options = {} if weights is None else {"sample_weight": weights[rows]}
        fits.append(clone(regressor).fit(X[rows], y[rows], **options))
    return np.column_stack([fit.predict(X) for fit in fits])


@pytest.mark.parametrize(
    ("regressor", "single"),
    [
        (SVR(), SVR()),
        (Ridge(), Ridge()),
        (MultiOutputRegressor(SVR()), SVR()),
        (make_pipeline("passthrough", SVR()), SVR()),
        (GridSearchCV(SVR(), {"C": [2]}, cv=2), SVR(C=2)),
        (TransformedTargetRegressor(SVR()), SVR()),
    ],
    ids=["single", "multi", "multi-only", "pipeline", "search", "transformed"],
)
@pytest.mark.parametrize("targets", [Y, GAPPED], ids=["whole", "gaps"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])
def test_each_target_is_fitted_on_its_measured_rows(regressor, single, targets, weights):
    fitted = fit_any_regressor(regressor, X, targets, weights, None)
    assert_allclose(fitted.predict(X), per_target(single, targets, weights), atol=1e-9)


@pytest.mark.parametrize(
    "regressor", [MultiTaskLasso(0.3), DecisionTreeRegressor(max_depth=2)], ids=repr
)
def test_a_joint_model_stays_joint(regressor):
    with_empty_rows = np.where(np.arange(40)[:, None] < 5, np.nan, Y)
    fitted = fit_any_regressor(regressor, X, with_empty_rows, None, None)
    assert_allclose(fitted.predict(X), clone(regressor).fit(X[5:], Y[5:]).predict(X))


def test_a_pipeline_gets_its_frame():
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(40)[::-1])
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["c", "b", "a"])), Ridge())
    fitted = fit_any_regressor(pipeline, frame, GAPPED, None, None)
    assert_allclose(fitted.predict(frame), per_target(Ridge(), GAPPED))


def test_weights_are_never_silently_dropped():
    with pytest.raises(InputError, match="does not take sample weights"):
        fit_any_regressor(KNeighborsRegressor(), X, Y, WEIGHTS, None)
    fitted = fit_any_regressor(KNeighborsRegressor(), X, Y, 1.0 * (np.arange(40) >= 9), None)
    assert_allclose(fitted.predict(X), KNeighborsRegressor().fit(X[9:], Y[9:]).predict(X))


def test_weights_follow_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler(with_std=False).set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, Ridge().set_fit_request(sample_weight=True))
        fitted = fit_any_regressor(pipeline, X, Y, WEIGHTS, np.arange(40) // 4)
    assert_allclose(fitted.predict(X), per_target(Ridge(), Y, WEIGHTS))


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_keeps_groups_together(routing):
    groups, grid = np.arange(40) % 6, {"alpha": [1, 10]}
    expected = GridSearchCV(Ridge(), grid, cv=GroupKFold(3)).fit(X, Y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=routing):
        fitted = fit_any_regressor(GridSearchCV(Ridge(), grid, cv=3), X, Y, None, groups)
    assert fitted.best_score_ == pytest.approx(expected.best_score_)


@pytest.mark.parametrize("regressor", ["fca", Ridge, None])
def test_what_is_no_regressor_is_refused(regressor):
    with pytest.raises(InputError, match="is not a regressor"):
        fit_any_regressor(regressor, X, Y, None, None)


def test_a_stack_is_a_regressor_though_it_hides_predict():
    stack = StackingRegressor([("a", Ridge())], cv=2)
    expected = per_target(stack, Y)
    assert_allclose(mtreg.TableRegressor(stack).fit(X, Y).predict(X), expected)
    assert SingleTargetRegressor(estimator=stack).fit(X, Y).score(X, expected) > 0.95
    assert np.isfinite(mtreg.evaluate(stack, X, Y, cv=2).scores.rmse).all()


@pytest.mark.parametrize("last", [Ridge(), LinearRegressor()], ids=repr)
@pytest.mark.parametrize("targets", [Y, GAPPED], ids=["whole", "gaps"])
def test_a_step_that_wants_one_target_gets_one_at_a_time(last, targets):
    pipeline = make_pipeline(SelectKBest(f_regression, k=1), last)
    fitted = fit_any_regressor(pipeline, X, targets, None, None)
    assert_allclose(fitted.predict(X), per_target(pipeline, targets))


def unscaled(regressor):
    return make_pipeline(StandardScaler(with_std=False), regressor)


@pytest.mark.parametrize(
    "regressor",
    [
        TransformedTargetRegressor(Ridge()),
        TransformedTargetRegressor(unscaled(Ridge())),
        VotingRegressor([("a", Ridge()), ("b", "drop")]),
        unscaled(Ridge()),
    ],
    ids=["transformed", "transformed-pipeline", "voting", "pipeline"],
)
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrapper", [mtreg.TableRegressor, SingleTargetRegressor])
def test_weights_reach_the_learner_inside(regressor, routing, wrapper):
    weights = WEIGHTS / WEIGHTS.mean()
    model = wrapper(**{"regressor" if wrapper is mtreg.TableRegressor else "estimator": regressor})
    with sklearn.config_context(enable_metadata_routing=routing):
        model.fit(X, Y, sample_weight=weights)
    assert_allclose(model.predict(X), per_target(Ridge(), Y, weights))


def test_weights_that_only_the_last_step_requests_are_used():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = unscaled(Ridge().set_fit_request(sample_weight=True))
        fitted = fit_any_regressor(pipeline, X, Y, WEIGHTS, None)
    assert_allclose(fitted.predict(X), per_target(Ridge(), Y, WEIGHTS))


@pytest.mark.parametrize(
    "regressor",
    [
        TransformedTargetRegressor(KNeighborsRegressor()),
        VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]),
    ],
    ids=["transformed", "voting"],
)
def test_a_part_that_takes_no_weights_is_refused_in_words(regressor):
    with pytest.raises(InputError, match="does not take sample weights"):
        fit_any_regressor(regressor, X, Y, WEIGHTS, None)


class Untagged(RegressorMixin, BaseEstimator):
    def __init__(self, inner=None):
        self.inner = inner

    def fit(self, X, y):
        self.inner_ = clone(self.inner).fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


def test_a_class_without_the_tag_is_fitted_jointly_if_it_takes_several_targets(tmp_path):
    joint = PLSRegression(1)  # one component for all targets is not one for each
    methods = {"untagged": Untagged(joint), "wrapped": mtreg.TableRegressor(Untagged(joint))}
    methods |= {"joint": joint, "apart": MultiOutputRegressor(joint)}
    methods |= {"untagged svr": Untagged(SVR()), "svr": SVR()}
    scores = mtreg.benchmark(methods, {"t": (X, Y)}, tmp_path, cv=2).scores.row(0, named=True)
    assert scores["untagged"] == pytest.approx(scores["joint"]) == scores["wrapped"]
    assert scores["joint"] != pytest.approx(scores["apart"])
    assert scores["untagged svr"] == pytest.approx(scores["svr"])
