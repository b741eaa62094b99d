"""ST, SST, ERC, RLC and tsf-stack, reduced to what scikit-learn computes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.multioutput import MultiOutputRegressor, RegressorChain
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtreg
from mtreg.methods.learners.named import LEARNERS
from mtreg.methods.rlc import _random_weights
from mtreg.methods.tsf_stack import _medoids
from mtreg.model.making import model_from_text
from mtreg.models import (
    ChainEnsembleRegressor,
    FeatureStackRegressor,
    RandomCombinationsRegressor,
    SingleTargetRegressor,
    StackedRegressor,
)

WRAPPERS = [
    SingleTargetRegressor,
    StackedRegressor,
    ChainEnsembleRegressor,
    RandomCombinationsRegressor,
    FeatureStackRegressor,
]
NEIGHBOURS = KNeighborsRegressor(3)  # not linear, so that added inputs change its predictions


@pytest.fixture
def data():
    """Training inputs, standardised targets, and new inputs."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3)) * [1, 2, 0.5] + 1
    Y = np.sin(X @ rng.normal(size=(3, 3)) / 2) + 0.1 * rng.normal(size=(80, 3))
    return X[:60], StandardScaler().fit_transform(Y[:60]), X[60:]


@pytest.mark.parametrize("estimator", [Ridge(30), NEIGHBOURS])
def test_st_is_multi_output_regressor(data, estimator):
    X, Y, new = data
    Y = Y * [1, 1000, 0.01] + 5
    expected = MultiOutputRegressor(estimator).fit(X, Y).predict(new)
    assert_allclose(SingleTargetRegressor(estimator=estimator).fit(X, Y).predict(new), expected)


def test_st_fits_each_target_on_its_measured_rows(data):
    X, Y, new = data
    Y[:25, 0] = Y[25:, 1] = np.nan
    predicted = SingleTargetRegressor(estimator=Ridge()).fit(X, Y).predict(new)
    assert_allclose(predicted[:, 0], Ridge().fit(X[25:], Y[25:, 0]).predict(new))
    assert_allclose(predicted[:, 1], Ridge().fit(X[:25], Y[:25, 1]).predict(new))


@pytest.mark.parametrize("inputs", ["true", "train", "cv"])
def test_sst_is_two_stages_built_by_hand(data, inputs):
    X, Y, new = data
    first = clone(NEIGHBOURS).fit(X, Y)
    added = {
        "true": Y,
        "train": first.predict(X),
        "cv": cross_val_predict(NEIGHBOURS, X, Y, cv=KFold(4)),
    }[inputs]
    model = StackedRegressor(estimator=NEIGHBOURS, inputs=inputs, cv=KFold(4)).fit(X, Y)
    for target, others in enumerate([[1, 2], [0, 2], [0, 1]]):
        second = clone(NEIGHBOURS).fit(np.c_[X, added[:, others]], Y[:, target])
        expected = second.predict(np.c_[new, first.predict(new)[:, others]])
        assert_allclose(model.predict(new)[:, target], expected)
    assert not np.allclose(model.predict(new), first.predict(new))


@pytest.mark.parametrize("n_chains", [1, 10])
@pytest.mark.parametrize(("inputs", "cv"), [("true", None), ("cv", KFold(4))])
def test_erc_is_the_mean_of_regressor_chains(data, n_chains, inputs, cv):
    X, Y, new = data
    model = ChainEnsembleRegressor(
        estimator=NEIGHBOURS, n_chains=n_chains, inputs=inputs, cv=cv, random_state=1
    ).fit(X, Y)
    assert len(np.unique(model.orders_, axis=0)) == len(model.orders_) == min(n_chains, 6)
    chains = [RegressorChain(NEIGHBOURS, order=order, cv=cv).fit(X, Y) for order in model.orders_]
    assert_allclose(model.predict(new), np.mean([chain.predict(new) for chain in chains], axis=0))


def test_chain_orders_name_the_columns_of_y(data):
    X, Y, _ = data
    Y[:, 1] = 7
    orders = ChainEnsembleRegressor(estimator="ridge").fit(X, Y).orders_
    assert sorted(orders.tolist()) == [[0, 2], [2, 0]]


def test_true_inputs_can_be_asked_for_in_text(data):
    X, Y, new = data
    from_text = model_from_text("sst:inputs=true").fit(X, Y)
    assert_allclose(from_text.predict(new), StackedRegressor(inputs="true").fit(X, Y).predict(new))


@pytest.mark.parametrize("wrapper", [StackedRegressor, ChainEnsembleRegressor])
def test_a_well_measured_target_helps_a_rare_one_that_follows_it(wrapper):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (400, 2))
    signal = np.sin(2 * X[:, 0]) * np.cos(2 * X[:, 1])
    Y = np.c_[signal, signal][:200] + 0.02 * rng.normal(size=(200, 2))
    Y[25:, 1] = np.nan

    def error(model):
        return np.std(model.fit(X[:200], Y).predict(X[200:])[:, 1] - signal[200:])

    assert error(wrapper(random_state=0)) < 0.8 * error(SingleTargetRegressor())


@pytest.mark.parametrize(("count", "size"), [(None, 2), (3, 2), (3, 1), (7, 9)])
def test_rlc_over_least_squares_is_least_squares(data, count, size):
    X, Y, new = data
    Y = Y * [1, 1000, 0.01] + 5
    model = RandomCombinationsRegressor(
        estimator=LinearRegression(), n_combinations=count, combination_size=size, random_state=0
    )
    assert_allclose(model.fit(X, Y).predict(new), LinearRegression().fit(X, Y).predict(new))


def test_rlc_uses_the_targets_evenly():
    is_used = _random_weights(7, 100, 2, np.random.default_rng(0)) > 0
    assert (is_used.sum(axis=0) == 2).all()
    assert np.ptp(is_used.sum(axis=1)) <= 1


@pytest.mark.parametrize("wrapper", WRAPPERS[:4])
def test_one_target_is_the_base_learner(data, wrapper):
    X, Y, new = data
    expected = clone(NEIGHBOURS).fit(X, Y[:, 0]).predict(new)
    assert_allclose(wrapper(estimator=NEIGHBOURS).fit(X, Y[:, 0]).predict(new), expected)


def medoids_of(model):
    first_stage = model.predictor_.steps[0].features
    return [part.steps[0].features.medoids for part in first_stage.parts]


def test_tsf_stack_is_stacking_on_distances_to_training_rows(data):
    X, Y, new = data
    Y = Y[:, :2]
    model = FeatureStackRegressor(estimator=NEIGHBOURS, n_medoids=4, cv=KFold(4)).fit(X, Y)
    medoids = medoids_of(model)
    assert all((row == X).all(axis=1).any() for row in np.vstack(medoids))

    def distances(rows, target):
        return np.linalg.norm((rows[:, None] - medoids[target]) / X.std(axis=0), axis=2) / 2

    for target, other in [(0, 1), (1, 0)]:
        extended = np.c_[X, distances(X, other)]
        held_out = cross_val_predict(NEIGHBOURS, extended, Y[:, other], cv=KFold(4))
        first = clone(NEIGHBOURS).fit(extended, Y[:, other])
        second = clone(NEIGHBOURS).fit(np.c_[X, held_out, distances(X, target)], Y[:, target])
        guesses = first.predict(np.c_[new, distances(new, other)])
        expected = second.predict(np.c_[new, guesses, distances(new, target)])
        assert_allclose(model.predict(new)[:, target], expected)


def test_medoids_follow_their_own_target():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    model = FeatureStackRegressor(estimator="ridge", random_state=0).fit(X, np.sign(X))
    for target, medoids in enumerate(medoids_of(model)):
        assert set(np.sign(medoids[:, target])) == {-1, 1}


def test_medoids_are_the_middles_of_clusters():
    points = np.array([0, 1, 2, 10, 11, 12, 30, 31, 32])
    similarity = 1 - np.abs(points[:, None] - points) / 32
    assert_array_equal(_medoids(similarity, np.ones(9), 3, np.random.default_rng(0)), [1, 4, 7])


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3)])
def test_named_learners_learn_through_gaps_and_reload(data, tmp_path, name, cv):
    X, new = data[0][:, :1], data[2][:, :1]
    Y = np.c_[X, -X]
    Y[::2, 0] = Y[1::2, 1] = np.nan
    model = mtreg.make_model("sst", estimator=name, cv=cv, random_state=0).fit(X, Y)
    assert mtreg.metrics.r2(np.c_[new, -new], model.predict(new)) > 0.6
    mtreg.save(model, tmp_path / "model.mtr")
    assert_array_equal(mtreg.load(tmp_path / "model.mtr").predict(new), model.predict(new))


def test_only_a_regressor_of_our_own_can_be_saved(data, tmp_path):
    X, Y, new = data
    ours = mtreg.make_model("st", estimator=mtreg.models.LinearRegressor()).fit(X, Y)
    mtreg.save(ours, tmp_path / "ours.mtr")
    assert_array_equal(mtreg.load(tmp_path / "ours.mtr").predict(new), ours.predict(new))
    with pytest.raises(mtreg.InputError, match="Ridge"):
        mtreg.save(mtreg.make_model("st", estimator=Ridge()).fit(X, Y), tmp_path / "theirs.mtr")
    assert not (tmp_path / "theirs.mtr").exists()


def test_the_links_of_an_ensemble_store_the_rows_once(tmp_path):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(100, 300)), rng.normal(size=(100, 4))
    mtreg.save(ChainEnsembleRegressor().fit(X, Y), tmp_path / "model.mtr")
    assert (tmp_path / "model.mtr").stat().st_size < 4 * X.nbytes  # and there are 40 links


def test_weights_reach_the_end_of_a_pipeline_and_of_a_search(data):
    X, Y, new = data
    weights = np.tile([0.2, 1.8], 30)
    expected = LinearRegression().fit(X, Y, sample_weight=weights).predict(new)
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    search = GridSearchCV(LinearRegression(), {"fit_intercept": [True]}, cv=2)
    for estimator in (pipeline, search):
        model = SingleTargetRegressor(estimator=estimator).fit(X, Y, sample_weight=weights)
        assert_allclose(model.predict(new), expected)
    with pytest.raises(mtreg.InputError, match="KNeighborsRegressor does not take sample weights"):
        SingleTargetRegressor(estimator=NEIGHBOURS).fit(X, Y, sample_weight=weights)


def test_the_seed_reaches_a_random_regressor_whatever_the_threads(data):
    X, Y, new = data
    trees = make_pipeline(ExtraTreesRegressor(2))

    def predict(seed, n_jobs):
        model = ChainEnsembleRegressor(estimator=trees, inputs="true", n_chains=2)
        return model.set_params(random_state=seed, n_jobs=n_jobs).fit(X, Y).predict(new)

    assert_array_equal(predict(0, 1), predict(0, 2))
    assert not np.allclose(predict(0, 1), predict(1, 1))
    assert trees[0].random_state is None


def test_a_grid_search_reaches_the_wrapped_regressor(data):
    X, _, _ = data
    grid = {"regressor__estimator__alpha": [1e6, 1e-3]}
    model = mtreg.make_model("sst", estimator=Ridge(), inputs="train")
    search = GridSearchCV(model, grid, cv=2).fit(X, X[:, :2])
    assert search.best_params_ == {"regressor__estimator__alpha": 1e-3}
    report = mtreg.evaluate(search, X, X[:, :2], cv=2).scores.to_dict()["targets"]
    assert [report[target]["r2"] > 0.99 for target in ("y0", "y1")] == [True, True]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SingleTargetRegressor(estimator="bagged"), "Did you mean 'bagged-trees'"),
        (SingleTargetRegressor(estimator=Ridge), r"Pass an instance: Ridge\(\)"),
        (SingleTargetRegressor(estimator=3), "must be a scikit-learn regressor"),
        (SingleTargetRegressor(estimator=PoissonRegressor()), "standardised to mean 0"),
        (StackedRegressor(inputs="oob"), "inputs must be one of"),
        (ChainEnsembleRegressor(n_chains=0), "n_chains"),
        (RandomCombinationsRegressor(n_combinations=2), "at least 3"),
        (FeatureStackRegressor(n_medoids=0), "n_medoids"),
    ],
)
def test_bad_settings_are_named(data, model, message):
    with pytest.raises(mtreg.InputError, match=message):
        model.fit(*data[:2])
